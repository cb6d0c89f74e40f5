//! Whether the text that a label has as its value could be a secret.

use super::REDACTED;
use super::label::{Hint, hint_of};
use crate::rules::CREDENTIALS;
use crate::support::terms::parts;
use crate::support::text::extension;

/// The part of `value` to remove: all of it, or what follows a scheme such as `Basic`.
pub fn secret_in<'a>(value: &'a str, label: &str, hint: Hint) -> Option<&'a str> {
    let value = value.trim();
    if let Some(default) = default_in(value).or(value.strip_prefix("!!str ")) {
        return secret_in(default, label, hint);
    }
    if is_placeholder(value) || is_place(value) || is_version(value) || repeats(value, label) {
        return None;
    }
    let Some((first, rest)) = value.split_once(' ') else {
        let has_digit = value.contains(|c: char| c.is_ascii_digit());
        let shortest = match hint {
            Hint::Sure if value.parse::<f64>().is_ok() => 4,
            Hint::Sure => 3,
            Hint::Likely if has_digit || !value.is_ascii() => 6,
            Hint::Likely => 9,
            Hint::Possible => {
                return (is_generated(value) || is_odd(value) || is_long_word(value) && value.len() >= 16)
                    .then_some(value);
            }
        };
        return (value.len() >= shortest && value.contains(char::is_alphanumeric)).then_some(value);
    };
    let is_secret = match hint {
        _ if CREDENTIALS.schemes.has(&first.to_lowercase()) && !is_sentence(rest) => {
            return secret_in(rest, label, if hint == Hint::Possible { hint } else { Hint::Sure });
        }
        Hint::Sure => !is_sentence(value),
        Hint::Likely => first.contains('=') || value.split(' ').any(is_generated) || is_long_word(rest),
        Hint::Possible => is_generated(first),
    };
    is_secret.then_some(value)
}

/// The `b` of `${A:-b}`, `${A:=b}` and `${a:b}`.
fn default_in(value: &str) -> Option<&str> {
    let inside = value.strip_prefix("${")?.trim_end_matches('}');
    let default = inside.trim_start_matches(|c: char| c.is_alphanumeric() || "_.".contains(c));
    [":-", ":=", "-", ":"].iter().find_map(|sign| default.strip_prefix(sign)).filter(|rest| !rest.starts_with('?'))
}

/// A variable, a hole in a template, or a word such as `null`.
pub fn is_placeholder(value: &str) -> bool {
    let value = value.trim_start_matches('\\');
    let is_name =
        |name: &str, signs: &str| name.chars().all(|c| c.is_alphanumeric() || signs.contains(c)) && !is_generated(name);
    let is_enclosed =
        [("<", ">"), ("{", "}"), ("[", "]"), ("%", "%"), ("%(", ")s"), ("__", "__")].iter().any(|(open, close)| {
            value
                .strip_prefix(open)
                .and_then(|rest| rest.strip_suffix(close))
                .is_some_and(|inside| is_name(inside, "_.-|/() []'\""))
        });
    // `$ecretword` is no variable that anyone would name so.
    let is_variable = |name: &str| {
        is_name(name, "_:.->")
            && (name.len() < 8
                || parts(name).len() > 1
                || !name.contains(char::is_lowercase)
                || CREDENTIALS.sure.has(name))
    };
    is_enclosed
        || value.strip_prefix('$').is_some_and(is_variable)
        || value.starts_with('%') && value.split([' ', ',', '\\']).next().is_some_and(|format| format.len() == 2)
        || ["${", "$(", "#{", "{{", "<%", "...\\", "!Ref ", "!Sub ", "`", REDACTED]
            .iter()
            .any(|start| value.starts_with(start))
        || is_plain(value)
}

/// A plain word, or a list of types or checks that starts with one: `string|null`, `required|min:8`.
fn is_plain(value: &str) -> bool {
    let mut items = value.split('|');
    let is_check = |item: &str| item.split_once(':').is_some_and(|(_, limit)| limit.parse::<u16>().is_ok());
    items.next().is_some_and(|first| CREDENTIALS.plain.has(&first.to_lowercase()))
        && items.all(|item| (is_prose(item) || is_check(item)) && !is_generated(item))
}

/// A file or an address says where the secret is kept.
fn is_place(value: &str) -> bool {
    let is_file = extension(value).is_some_and(|end| CREDENTIALS.holder_files.has(end))
        && (value.contains('/') || value.matches('.').count() == 1);
    let is_path =
        ["/", "./", "../", "~/", "$HOME/", "http://", "https://"].iter().any(|start| value.starts_with(start));
    (is_file || is_path) && !value.contains([' ', '!', '+']) && !is_generated(value)
}

/// Packages are named for what they do: `"jsonwebtoken": "^9.0.2"`.
fn is_version(value: &str) -> bool {
    let number =
        value.trim_start_matches(['^', '~', '>', '<', '=', 'v']).split(['-', ',', ' ']).next().unwrap_or_default();
    number.contains('.')
        && number.split('.').all(|part| part.len() <= 4 && (part.parse::<u16>().is_ok() || part == "*"))
}

/// It says no more than its label does, or is the name of another variable.
fn repeats(value: &str, label: &str) -> bool {
    let own = parts(label);
    let is_wordy = value.chars().all(|c| c.is_alphabetic() || "_- :".contains(c));
    let is_constant = value.contains('_') && !value.contains(char::is_lowercase);
    is_wordy
        && (parts(value).iter().all(|part| own.contains(part)) && hint_of(value).is_some()
            || is_constant && value.rsplit('_').next().and_then(hint_of).is_some())
}

/// Letters and digits in one long run, or a UUID.
pub fn is_generated(value: &str) -> bool {
    let switches_case = |run: &str| {
        let switches =
            run.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
        run.len() >= 16 && switches.count() * 6 >= run.len()
    };
    let is_mixed = |run: &str| run.contains(|c: char| c.is_ascii_digit()) && run.contains(char::is_alphabetic);
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    runs.clone().map(str::len).eq([8, 4, 4, 4, 12])
        || runs.any(|run| run.len() >= 8 && is_mixed(run) || switches_case(run))
}

/// Like a password or a key, and like no name: `9f3c1a7be2d04c55`, `x7Qp2mv9`, `Maplemoon63`, `two.words.42`, `s3cr!t#pw`.
pub fn is_odd(word: &str) -> bool {
    let switches =
        word.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit()).count();
    let (stem, number) = word.split_at(word.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let is_hash = matches!(word.len(), 0..=12 | 40 | 64) && word.bytes().all(|b| b.is_ascii_hexdigit());
    let is_mixed = switches >= 4 && word.chars().all(char::is_alphanumeric) && !is_hash;
    let is_numbered = stem.len() >= 6
        && number.len() >= 2
        && !number.parse::<u32>().is_ok_and(u32::is_power_of_two)
        && stem.chars().skip(1).all(|c| c.is_lowercase() || c == '.');
    let has_sign = switches > 0 && word.trim_matches(['!', '#']).contains(['!', '#']) && !word.contains(['.', '_']);
    word.len() >= 8 && word.contains(char::is_alphabetic) && (is_mixed || is_numbered || has_sign)
}

/// Several words run together, as few words of a language and few names are.
pub fn is_long_word(value: &str) -> bool {
    value.len() >= 12 && value.bytes().all(|b| b.is_ascii_lowercase()) && !is_prose(value)
}

pub fn is_prose(word: &str) -> bool {
    let word = word.trim_matches(|c: char| c.is_ascii_punctuation()).to_lowercase();
    let has_ending = || CREDENTIALS.endings.iter().any(|end| word.ends_with(end));
    CREDENTIALS.plain.has(&word) || word.chars().all(char::is_alphabetic) && has_ending()
}

/// A message, where a passphrase could have stood.
fn is_sentence(value: &str) -> bool {
    let words: Vec<&str> = value.split_whitespace().collect();
    let telling = words.iter().filter(|word| is_prose(word) || hint_of(word).is_some()).count();
    let is_written_out = value.starts_with(char::is_uppercase) && telling > 0;
    words.len() > 1
        && !is_generated(value)
        && (is_written_out || telling * 2 > words.len() || telling >= 2 && words.len() >= 6)
}
