//! Removes secrets. Text is redacted first and cut afterwards, since half a token no longer matches its pattern.

use std::borrow::Cow;
use std::ops::Range;

use crate::rules::{self, FILES, Secret};
use crate::text::is_among;

pub const REDACTED: &str = "[REDACTED]";

/// Values that stand where a secret would, and are none.
const PLAIN_WORDS: &[&str] = &[
    "true", "false", "none", "null", "nil", "string", "required", "missing", "invalid", "incorrect", "expired",
    "needed",
];

pub fn redact(text: &str) -> Cow<'_, str> {
    without(text, secrets_in(text))
}

pub fn without(text: &str, mut found: Vec<Range<usize>>) -> Cow<'_, str> {
    if found.is_empty() {
        return text.into();
    }
    found.sort_by_key(|range| range.start);
    let mut clean = String::new();
    let mut done = 0;
    for range in found {
        if range.start >= done {
            clean.extend([&text[done..range.start], REDACTED]);
        }
        done = done.max(range.end);
    }
    (clean + &text[done..]).into()
}

pub fn secrets_in(text: &str) -> Vec<Range<usize>> {
    // A backslash continues a command on the next line. The spaces keep every offset as it was.
    let text = &text.replace("\\\n", "  ");
    let lower = text.to_ascii_lowercase();
    let mut found: Vec<_> = rules::secrets().flat_map(|rule| matches(rule, text, &lower)).collect();
    found.extend(key_blocks(text));
    let speaks_of_secrets =
        ["pass", "secret", "token", "key", "auth", "cred", "login", "密"].iter().any(|word| lower.contains(word));
    found.extend(random_words(text, if speaks_of_secrets { 12 } else { 24 }));
    found
}

/// Not an example or a placeholder, and not a guess.
pub fn holds_certain_secret(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    let is_real = |range: Range<usize>| {
        let value = &lower[range];
        let distinct = (0..=127).filter(|byte| value.as_bytes().contains(byte)).count();
        distinct >= 12
            && !["example", "fake", "dummy", "your", "xxxx", "123456", "abcdef"].iter().any(|sign| value.contains(sign))
    };
    let mut certain = rules::secrets().filter(|rule| rule.certain);
    certain.any(|rule| matches(rule, text, &lower).into_iter().any(is_real))
        || key_blocks(text).any(|block| random_words(&text[block], 24).next().is_some())
}

pub fn is_secret_file(path: &str) -> bool {
    is_among(&FILES.secret, path) && !is_among(&FILES.not_secret, path)
}

fn matches(rule: &Secret, text: &str, lower: &str) -> Vec<Range<usize>> {
    let worth_trying =
        |lower: &str| rule.needles.is_empty() || rule.needles.iter().any(|needle| lower.contains(needle));
    let mut found = Vec::new();
    if !worth_trying(lower) {
        return found;
    }
    let mut start = 0;
    for line in text.split('\n') {
        let captures = worth_trying(&lower[start..start + line.len()]).then(|| rule.regex.regex().captures_iter(line));
        for groups in captures.into_iter().flatten() {
            let secret = groups.iter().skip(1).flatten().next().or(groups.get(0));
            let secret = secret.filter(|secret| !is_placeholder(secret.as_str()));
            found.extend(secret.map(|secret| start + secret.start()..start + secret.end()));
        }
        start += line.len() + 1;
    }
    found
}

fn is_placeholder(value: &str) -> bool {
    let value = value.trim_matches(['"', '\'']);
    let is_variable = value
        .strip_prefix('$')
        .is_some_and(|name| name.starts_with(['(', '{']) || name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_'));
    is_variable || value.starts_with(REDACTED) || PLAIN_WORDS.iter().any(|word| word.eq_ignore_ascii_case(value))
}

/// From `-----BEGIN … PRIVATE KEY` to its `END`, or to the end of the text if that was cut off.
fn key_blocks(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut done = 0;
    text.match_indices("-----BEGIN ").filter_map(move |(start, _)| {
        if start < done || !crate::text::head(&text[start..], 48).contains("PRIVATE KEY") {
            return None;
        }
        done = text[start..].find("-----END ").map_or(text.len(), |end| start + end);
        Some(start..done)
    })
}

/// Long runs that switch between digits and cases as no name does. Hashes are one-case hexadecimal, and survive.
fn random_words(text: &str, min_length: usize) -> impl Iterator<Item = Range<usize>> {
    let is_part = |b: &u8| b.is_ascii_alphanumeric() || b"+/_-".contains(b);
    let class = |b: u8| {
        u8::from(b.is_ascii_lowercase()) + 2 * u8::from(b.is_ascii_uppercase()) + 4 * u8::from(b.is_ascii_digit())
    };
    let mut start = 0;
    text.as_bytes().split(move |b| !is_part(b)).filter_map(move |word| {
        let range = start..start + word.len();
        start = range.end + 1;
        if word.len() < min_length {
            return None;
        }
        // A capital before a small letter is how names are written.
        let switches = word
            .windows(2)
            .filter(|pair| matches!((class(pair[0]), class(pair[1])), (1, 2 | 4) | (2, 4) | (4, 1 | 2)))
            .count();
        let share = |wanted: u8| word.iter().filter(|&&b| class(b) == wanted).count() * 100 / word.len();
        (share(1) >= 15 && share(2) >= 20 && share(0) <= 12 && switches * 100 / word.len() >= 24).then_some(range)
    })
}
