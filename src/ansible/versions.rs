//! What playgate says of an ansible-core that it was not made for.

use std::ops::RangeInclusive;

use crate::error::Error;
use crate::model::event::Patch;

/// The minor versions of ansible-core 2 from the oldest to the newest that the tests run on.
pub const TESTED: RangeInclusive<u32> = 16..=22;

fn tested() -> String {
    format!("2.{} to 2.{}", TESTED.start(), TESTED.end())
}

/// A warning, for a version outside the tested range.
pub fn doubt(version: &str) -> Option<String> {
    let minor = version.strip_prefix("2.").and_then(|rest| rest.split('.').next()?.parse().ok());
    minor.is_none_or(|minor| !TESTED.contains(&minor)).then(|| {
        format!(
            "playgate was not tested with ansible-core {version}, only with {}. It runs as long as each of its guards takes effect, and does not rehearse.",
            tested()
        )
    })
}

pub fn broken_guard(version: &str, Patch { name, cause }: &Patch) -> Error {
    Error::cannot_run(format!(
        "playgate's guard `{name}` did not take effect in ansible-core {version}, so no task was run: {cause}. Install an unchanged ansible-core {}, or upgrade playgate.",
        tested()
    ))
}

pub fn dropped_patch(version: &str, Patch { name, cause }: &Patch) -> String {
    match name.as_str() {
        "retries" => format!(
            "with ansible-core {version}, a retry lacks the facts, added hosts and notified handlers of the attempt before it: {cause}."
        ),
        _ => format!(
            "playgate's patch `{name}` did not take effect in ansible-core {version}, and was dropped: {cause}."
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_version_outside_the_tested_range_is_doubted() {
        let doubted =
            ["2.15.9", "2.16.0", "2.22.1rc1", "2.23.0.dev0", "3.19.0", ""].map(|one| doubt(one).is_some());
        assert_eq!(doubted, [true, false, false, true, true, true]);
    }
}
