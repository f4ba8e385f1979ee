//! Finds a secret by its letters and digits alone, whatever quoting or escaping has done to the rest.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::forms::is_common;
use super::patterns::Patterns;
use crate::text::regex;

/// A run of this length gives a secret away, if it is unlike a word.
const UNLIKE_A_WORD: usize = 8;
/// Words are in everybody's text, so a run of them must be longer.
const OF_WORDS: usize = 12;
/// The shortest secret that is looked for as a whole, if it is unlike a word.
const WHOLE: usize = 6;
/// Of a longer value only every twelfth run is kept, to bound the memory.
const MAX_SLIDING: usize = 256;

/// The length of a piece that is too short to give a secret away by itself, but not beside a run.
pub const PIECE: usize = 4;

static BLANK: LazyLock<Regex> = LazyLock::new(|| regex(r"[ \t\n]|\\+[nt]"));
/// The escapes that bring letters and digits of their own.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"\\+(?:u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|x[[:xdigit:]]{2}|[nrt])|%[[:xdigit:]]{2}|&#?[[:alnum:]]{2,6};",
    )
});

/// The letters and digits of a text, each with its place, less those within `skipped`.
fn skeleton(text: &str, skipped: &[Range<usize>]) -> (String, Vec<usize>) {
    let mut skipped = skipped.iter().peekable();
    let mut outside = |at: usize| {
        while skipped.next_if(|span| span.end <= at).is_some() {}
        skipped.peek().is_none_or(|span| at < span.start)
    };
    let kept = text.bytes().enumerate().filter(|(at, byte)| byte.is_ascii_alphanumeric() && outside(*at));
    kept.map(|(at, byte)| (char::from(byte), at)).unzip()
}

/// The skeleton of the text as it stands and, where it may have been escaped, without the escapes.
fn skeletons(text: &str) -> impl Iterator<Item = (String, Vec<usize>)> {
    let escapes: Vec<_> = ESCAPE.find_iter(text).map(|found| found.range()).collect();
    [Some(skeleton(text, &[])), (!escapes.is_empty()).then(|| skeleton(text, &escapes))].into_iter().flatten()
}

fn is_unlike_a_word(run: &str) -> bool {
    run.bytes().any(|byte| byte.is_ascii_digit())
        || run.as_bytes().windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
}

/// The runs to look for in a value: any that is long enough, forwards and backwards.
pub fn of_value(value: &str) -> Vec<String> {
    let mut runs = Vec::new();
    for (all, _) in skeletons(value).filter(|(all, _)| !is_common(all)) {
        let step = if all.len() > MAX_SLIDING { OF_WORDS } else { 1 };
        let of_length = |length: usize| {
            let starts = (0..(all.len() + 1).saturating_sub(length)).step_by(step);
            starts.map(|start| all[start..start + length].to_owned()).collect::<Vec<_>>()
        };
        runs.extend(of_length(UNLIKE_A_WORD).into_iter().filter(|run| is_unlike_a_word(run)));
        runs.extend(of_length(OF_WORDS));
        let least = if is_unlike_a_word(&all) && all.parse::<u64>().is_err() { WHOLE } else { UNLIKE_A_WORD };
        runs.extend((least..OF_WORDS).contains(&all.len()).then_some(all));
    }
    runs.iter().flat_map(|run| [run.to_lowercase(), run.to_lowercase().chars().rev().collect()]).collect()
}

/// The runs to look for in a line of a file: only all of it, since it also has keys and other common words.
pub fn of_line(line: &str) -> Vec<String> {
    skeletons(line).filter(|(all, _)| all.len() >= OF_WORDS).map(|(all, _)| all.to_lowercase()).collect()
}

/// Every piece of a value that `beside` looks for.
pub fn pieces(value: &str) -> Vec<[u8; PIECE]> {
    let letters = skeleton(value, &[]).0.to_lowercase();
    letters.as_bytes().windows(PIECE).take(MAX_SLIDING).filter_map(|piece| piece.try_into().ok()).collect()
}

/// On a line that has a run, the words that are all pieces of secrets: a filter may have put a blank in.
pub fn beside(pieces: &HashSet<[u8; PIECE]>, line: &str) -> Vec<Range<usize>> {
    let is_made_of_them = |word: &str| {
        let letters = skeleton(word, &[]).0.to_lowercase();
        letters.len() >= PIECE && letters.as_bytes().windows(PIECE).all(|piece| pieces.contains(piece))
    };
    words(line).into_iter().filter(|word| is_made_of_them(&line[word.clone()])).collect()
}

/// What lies between blanks, be they escaped or not.
fn words(line: &str) -> Vec<Range<usize>> {
    let blanks =
        BLANK.find_iter(line).map(|blank| blank.range()).chain(std::iter::once(line.len()..line.len()));
    blanks.scan(0, |start, blank| Some(std::mem::replace(start, blank.end)..blank.start)).collect()
}

/// Where `line` has one of the runs, less what `masked` covers already. Each is widened to the blanks
/// around it, since the rest of the secret is next to it in an unknown spelling.
pub fn find(runs: &Patterns, line: &str, masked: &[Range<usize>]) -> Vec<Range<usize>> {
    if runs.is_empty() {
        return Vec::new();
    }
    let mut covered = vec![false; line.len()];
    masked.iter().for_each(|span| covered[span.clone()].fill(true));
    let (mut spans, mut words) = (Vec::<Range<usize>>::new(), None);
    for (mut letters, places) in skeletons(line) {
        letters.make_ascii_lowercase();
        for run in runs.find(&letters) {
            let (start, end) = (places[run.start], places[run.end - 1] + 1);
            let known = spans.last().is_some_and(|last| last.start <= start && end <= last.end);
            if !known && !places[run].iter().all(|at| covered[*at]) {
                let words = words.get_or_insert_with(|| self::words(line));
                let around = |at: usize| &words[words.partition_point(|word| word.start <= at) - 1];
                spans.push(around(start).start..around(end - 1).end.max(end));
            }
        }
    }
    spans
}
