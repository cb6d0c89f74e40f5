//! Removes secrets. Text is redacted first and cut afterwards, since half a token no longer matches its pattern.

mod ignored;
mod label;
mod labelled;
mod literal;
mod outline;
pub mod paths;
pub mod record;
mod scrubber;
mod tokens;

use std::borrow::Cow;
use std::ops::Range;

pub use ignored::Ignored;
pub use labelled::{Syntax, labelled_secrets};
pub use outline::without_values;
pub use scrubber::Scrubber;

use crate::rules::{CREDENTIALS, FILES, Rules, Secret};
use crate::support::text::is_among;

pub const REDACTED: &str = "[REDACTED]";
/// Stands for a message or a script among the words of a command.
pub const UNKEPT: &str = "\"…\"";
/// Raise it when more is redacted. Stores then redact again what they hold.
pub const VERSION: i64 = 1;

pub fn redact<'a>(text: &'a str, rules: &Rules) -> Cow<'a, str> {
    redact_as(text, Syntax::Unknown, rules)
}

pub fn redact_as<'a>(text: &'a str, syntax: Syntax, rules: &Rules) -> Cow<'a, str> {
    without(text, secrets_in(text, syntax, rules))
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

/// The parts of `secrets` that lie in `piece`, counted from its start.
pub fn within(secrets: &[Range<usize>], piece: Range<usize>) -> Vec<Range<usize>> {
    let own = secrets.iter().filter(|secret| secret.start < piece.end && secret.end > piece.start);
    own.map(|secret| secret.start.max(piece.start) - piece.start..secret.end.min(piece.end) - piece.start).collect()
}

pub fn secrets_in(text: &str, syntax: Syntax, rules: &Rules) -> Vec<Range<usize>> {
    // A backslash continues a command on the next line. The spaces keep every offset as it was.
    let text = &text.replace("\\\n", "  ").replace("\\\r\n", "   ");
    let lower = text.to_ascii_lowercase();
    // A command may be written as a list.
    let signs = ["\", \"", "\",\"", "\"]"].iter().filter(|sign| text.contains(**sign));
    let as_command = signs.fold(text.clone(), |text, sign| text.replace(sign, &" ".repeat(sign.len())));
    let forms = if as_command == *text { &[text][..] } else { &[text, &as_command] };
    let mut found = Vec::new();
    for rule in rules.secrets() {
        found.extend(forms.iter().flat_map(|form| matches(rule, form, &lower)));
    }
    found.extend(labelled_secrets(text, syntax));
    found.extend(tokens::prefixed(text).chain(tokens::key_blocks(text)));
    let speaks_of_secrets = CREDENTIALS.topics.iter().any(|word| lower.contains(word));
    found.extend(tokens::random_words(text, if speaks_of_secrets { 12 } else { 24 }));
    found
}

/// Not an example or a placeholder, and not a guess.
pub fn holds_certain_secret(text: &str, rules: &Rules) -> bool {
    let lower = text.to_ascii_lowercase();
    let is_real = |range: Range<usize>| {
        let value = &lower[range];
        let distinct = (0..=127).filter(|byte| value.as_bytes().contains(byte)).count();
        distinct >= 12 && !CREDENTIALS.made_up.iter().any(|sign| value.contains(sign))
    };
    let by_rule = rules.secrets().filter(|rule| rule.certain).flat_map(|rule| matches(rule, text, &lower));
    by_rule.chain(tokens::prefixed(text)).any(is_real)
        || tokens::key_blocks(text).any(|block| tokens::random_words(&text[block], 24).next().is_some())
}

pub fn is_secret_file(path: &str) -> bool {
    is_among(FILES.secret, path) && !is_among(FILES.not_secret, path)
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
            let secret = secret.filter(|secret| !literal::is_placeholder(secret.as_str().trim_matches(['"', '\''])));
            found.extend(secret.map(|secret| start + secret.start()..start + secret.end()));
        }
        start += line.len() + 1;
    }
    found
}
