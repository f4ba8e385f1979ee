//! Host lists in Ansible's range notation: `web[001:018]`. A range never covers a missing host.

use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A name, split around one of its numbers.
type Split<'a> = (&'a str, &'a str, &'a str);

fn splits(name: &str) -> impl Iterator<Item = Split<'_>> {
    let bytes = name.as_bytes();
    let starts = (0..bytes.len())
        .filter(|&at| bytes[at].is_ascii_digit() && (at == 0 || !bytes[at - 1].is_ascii_digit()));
    starts.map(|start| {
        let end = start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (&name[..start], &name[start..end], &name[end..])
    })
}

pub fn compress<T: AsRef<str>>(hosts: &[T]) -> Vec<String> {
    let names: BTreeSet<&str> = hosts.iter().map(AsRef::as_ref).collect();
    let mut family_size: HashMap<(&str, &str), usize> = HashMap::new();
    for (before, _, after) in names.iter().flat_map(|name| splits(name)) {
        *family_size.entry((before, after)).or_default() += 1;
    }
    // Each name joins its largest family: in `web07.dc1` it is the 07 that varies.
    let mut families: BTreeMap<(&str, &str), Vec<(u64, &str)>> = BTreeMap::new();
    for name in names {
        let numbered = splits(name)
            .filter_map(|(before, digits, after)| Some(((before, after), (digits.parse().ok()?, digits))));
        let (family, member) =
            numbered.max_by_key(|(family, _)| family_size[family]).unwrap_or(((name, "\0"), (0, "")));
        families.entry(family).or_default().push(member);
    }
    let mut out = Vec::new();
    for ((before, after), mut members) in families {
        members.sort_unstable();
        let after = after.trim_start_matches('\0');
        let mut rest = &members[..];
        while let [(first, digits), ..] = rest {
            // Ansible pads a range to the width of a start that begins with a zero.
            let width = if digits.len() > 1 && digits.starts_with('0') { digits.len() } else { 0 };
            let follows = |(step, (_, text)): &(u64, &(u64, &str))| {
                first.checked_add(*step).is_some_and(|n| format!("{n:0width$}") == *text)
                    && (width == 0 || text.len() == width)
            };
            let length = (0..).zip(rest).take_while(follows).count();
            if length >= 3 {
                out.push(format!("{before}[{digits}:{}]{after}", rest[length - 1].1));
            } else {
                out.push(format!("{before}{digits}{after}"));
            }
            rest = &rest[if length >= 3 { length } else { 1 }..];
        }
    }
    out
}

/// For a sentence: the first few ranges, and an ellipsis if there are more.
pub fn summary<T: AsRef<str>>(hosts: &[T]) -> String {
    const SHOWN: usize = 5;
    let mut ranges = compress(hosts);
    if ranges.len() > SHOWN {
        ranges.truncate(SHOWN - 1);
        ranges.push("…".into());
    }
    ranges.join(", ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The names in a range, as Ansible's inventory reads it.
    fn expand(range: &str) -> Vec<String> {
        let Some((before, rest)) = range.split_once('[') else { return vec![range.into()] };
        let (bounds, after) = rest.split_once(']').unwrap();
        let (first, last) = bounds.split_once(':').unwrap();
        let width = if first.len() > 1 && first.starts_with('0') { first.len() } else { 0 };
        assert!(width == 0 || last.len() == width, "Ansible rejects {range}");
        (first.parse::<u64>().unwrap()..=last.parse().unwrap())
            .map(|n| format!("{before}{n:0width$}{after}"))
            .collect()
    }

    #[test]
    fn ranges_stop_at_gaps() {
        let hosts = ["web01.dc1", "web02.dc1", "web03.dc1", "web05.dc1", "db", "n8", "n9", "n10"];
        assert_eq!(compress(&hosts), ["db", "n[8:10]", "web[01:03].dc1", "web05.dc1"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn ranges_name_exactly_the_hosts(hosts in prop::collection::btree_set("(w|é|)(0|00|9|)[0-9]?(\\.dc[12])?x?", 0..150)) {
            let hosts: Vec<String> = hosts.into_iter().collect();
            let mut named: Vec<String> = compress(&hosts).iter().flat_map(|range| expand(range)).collect();
            named.sort();
            prop_assert_eq!(named, hosts);
        }
    }
}
