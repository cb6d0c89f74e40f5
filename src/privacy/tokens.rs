//! Secrets that are known by their own shape.

use std::ops::Range;

use super::literal::is_generated;
use crate::rules::CREDENTIALS;
use crate::support::text::head;

/// Each run of letters, digits and `signs` that is at least `min_length` long.
fn runs<'a>(text: &'a str, signs: &'a [u8], min_length: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    text.as_bytes().split(|b| !b.is_ascii_alphanumeric() && !signs.contains(b)).filter_map(move |run| {
        let range = start..start + run.len();
        start = range.end + 1;
        (run.len() >= min_length).then_some(range)
    })
}

/// Tokens that start as their service's do. A name that happens to start so does not look generated.
pub fn prefixed(text: &str) -> impl Iterator<Item = Range<usize>> {
    runs(text, b"_-.~+/=", 13).filter(|run| is_generated(&text[run.clone()])).filter_map(|run| {
        let word = text[run.clone()].trim_end_matches('.');
        let starts = CREDENTIALS.prefixes.iter().filter_map(|format| {
            let (prefix, length) = format.split_once(':')?;
            let is_start = |at: &usize| !word[..*at].ends_with(char::is_alphanumeric);
            let at = word.match_indices(prefix).map(|(at, _)| at).find(is_start)?;
            let rest = &word[at + prefix.len()..];
            // A path goes on in parts; of the tokens, only long ones in base64 hold a slash.
            let length = length.parse().ok()?;
            let rest = if length < 32 { rest.split('/').next()? } else { rest };
            (rest.len() >= length && is_generated(rest)).then_some(at)
        });
        starts.min().map(|at| run.start + at..run.start + word.len())
    })
}

/// From `-----BEGIN … PRIVATE KEY` to its `END`, or to the end of the text if that was cut off.
pub fn key_blocks(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut done = 0;
    text.match_indices("-----BEGIN ").filter_map(move |(start, _)| {
        if start < done || !head(&text[start..], 48).contains("PRIVATE KEY") {
            return None;
        }
        done = text[start..].find("-----END ").map_or(text.len(), |end| start + end);
        Some(start..done)
    })
}

/// Long runs that switch between digits and cases as no name does. Hashes are one-case hexadecimal, and survive.
pub fn random_words(text: &str, min_length: usize) -> impl Iterator<Item = Range<usize>> {
    let class = |b: u8| {
        u8::from(b.is_ascii_lowercase()) + 2 * u8::from(b.is_ascii_uppercase()) + 4 * u8::from(b.is_ascii_digit())
    };
    runs(text, b"+/_-", min_length).filter(move |run| {
        let word = text[run.clone()].as_bytes();
        // A capital before a small letter is how names are written.
        let switches = word
            .windows(2)
            .filter(|pair| matches!((class(pair[0]), class(pair[1])), (1, 2 | 4) | (2, 4) | (4, 1 | 2)))
            .count();
        let share = |wanted: u8| word.iter().filter(|&&b| class(b) == wanted).count() * 100 / word.len();
        let in_words: usize = word.split(|b| !b.is_ascii_lowercase()).map(<[u8]>::len).filter(|&run| run >= 3).sum();
        in_words * 100 / word.len() < 55
            && share(1) >= 15
            && share(2) >= 20
            && share(0) <= 12
            && switches * 100 / word.len() >= 24
    })
}
