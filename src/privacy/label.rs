//! Names whose parts suggest a credential, in any spelling: `DB_PASSWORD`, `apiKey`, `--auth-key`, `X-Auth-Token`.

use std::ops::Range;

use crate::rules::CREDENTIALS;
use crate::support::terms::{is_unspaced, parts};
use crate::support::text::tail;

/// No longer word is a name.
const LONGEST: usize = 120;

/// How strongly a label says that its value is a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    Possible = 1,
    Likely = 2,
    Sure = 3,
}

pub fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() && !is_unspaced(c) || matches!(c, '_' | '-' | '.')
}

/// In order, each with its hint.
pub fn labels(text: &str) -> Vec<(Range<usize>, Hint)> {
    let lower = text.to_ascii_lowercase();
    let mut names = Vec::new();
    for (word, _) in vocabulary() {
        // Only ASCII was put in lower case, so a first letter of another script may be a capital.
        let needle = word.strip_prefix(|c: char| !c.is_ascii() && c.is_lowercase()).unwrap_or(word);
        for at in memchr::memmem::find_iter(lower.as_bytes(), needle) {
            let end = at + needle.len();
            let before = length_of_name(text[..at].chars().rev());
            names.push(at - before..end + length_of_name(text[end..].chars()));
        }
    }
    names.sort_by_key(|name| name.start);
    names.dedup();
    let weigh = |name: Range<usize>| {
        let label = text[name.clone()].trim_end_matches(['.', '-']);
        let hint = hint_of(label).filter(|_| label.len() < LONGEST)?;
        // In a sentence, the qualifier is a word of its own: `API key`.
        let previous = lower[..name.start].strip_suffix(' ').and_then(|before| tail(before, 16).rsplit(' ').next());
        let is_qualified =
            label.eq_ignore_ascii_case("key") && previous.is_some_and(|word| CREDENTIALS.qualifiers.has(word));
        Some((name.start..name.start + label.len(), if is_qualified { Hint::Sure } else { hint }))
    };
    names.into_iter().filter_map(weigh).collect()
}

fn length_of_name(chars: impl Iterator<Item = char>) -> usize {
    chars.take(LONGEST).take_while(|&c| is_in_name(c)).map(char::len_utf8).sum()
}

fn vocabulary() -> impl Iterator<Item = (&'static str, Hint)> {
    [(&CREDENTIALS.sure, Hint::Sure), (&CREDENTIALS.likely, Hint::Likely), (&CREDENTIALS.possible, Hint::Possible)]
        .into_iter()
        .flat_map(|(words, hint)| words.iter().map(move |word| (word, hint)))
}

pub fn hint_of(name: &str) -> Option<Hint> {
    // The `-D` of Java and of C compilers is no part of the name.
    let name = name.strip_prefix("-D").unwrap_or(name);
    let last_parts = name.rsplit('.').next().map_or(0, |last| parts(last).len());
    let parts = parts(name);
    let is_constant = name.contains('_') && !name.contains(char::is_lowercase);
    // In `auth.enabled` and `token.go`, the word names only a section or a file.
    let last_section = parts.len() - last_parts;
    let hints = (0..parts.len()).filter_map(|at| {
        let hint = hint_of_part(&parts[at], parts[..at].last().map_or("", String::as_str), is_constant)?;
        let is_about = at < last_section || parts[at + 1..].iter().any(|part| CREDENTIALS.about.has(part));
        match hint {
            _ if at + 1 == parts.len() => Some(hint),
            Hint::Possible => (!is_about).then_some(hint),
            Hint::Sure if !is_about => Some(hint),
            _ if is_about => Some(Hint::Possible),
            _ => Some(if is_constant { hint } else { Hint::Possible }),
        }
    });
    hints.max()
}

fn hint_of_part(part: &str, previous: &str, is_constant: bool) -> Option<Hint> {
    let singular = part.strip_suffix('s').filter(|_| !part.ends_with("ss"));
    let (start, hint) = vocabulary().find_map(|(word, hint)| {
        let start = singular.unwrap_or(part).strip_suffix(word)?;
        // Too many words end in `key` or `pin`.
        (hint > Hint::Possible || word.len() > 5 || start.is_empty() || CREDENTIALS.qualifiers.has(start))
            .then_some((start, hint))
    })?;
    let qualifier = if start.is_empty() { previous } else { start };
    let hint = match hint {
        _ if CREDENTIALS.unrelated.has(part) => return None,
        _ if CREDENTIALS.disqualifiers.has(qualifier) && hint < Hint::Sure => Hint::Possible,
        Hint::Possible if CREDENTIALS.qualifiers.has(qualifier) && part.contains("key") => Hint::Sure,
        Hint::Possible if singular.is_some() => Hint::Possible,
        Hint::Possible if is_constant => Hint::Likely,
        Hint::Likely if is_constant || CREDENTIALS.qualifiers.has(qualifier) => Hint::Sure,
        hint => hint,
    };
    Some(if singular.is_some() && hint == Hint::Sure { Hint::Likely } else { hint })
}
