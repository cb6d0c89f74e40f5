//! What stays the same when a failure comes back: its words, codes and names, without positions, ids or folders.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use crate::rules::{CODE, OUTPUT};
use crate::support::key::Key;
use crate::support::terms::{is_unspaced, words};
use crate::support::text::file_name;

/// Raise it with any change here, or to what else episodes are looked up by. Stores then recompute their keys.
pub const FINGERPRINT_VERSION: i64 = 4;

/// Sets, because shells and tool versions order the same words differently.
#[derive(Debug, Default)]
pub struct Fingerprint {
    /// The wording, which the tool chose.
    pub words: BTreeSet<String>,
    /// Symbols, files and flags, which the user chose.
    pub names: BTreeSet<String>,
    pub numbers: BTreeSet<String>,
    /// The lint rule that was broken.
    pub rule: Option<String>,
    exact: OnceLock<Key>,
    name_parts: OnceLock<BTreeSet<String>>,
}

impl Fingerprint {
    pub fn of(message: &str) -> Self {
        if let Some(program) = missing_program(message) {
            return Self {
                words: ["command", "not", "found"].map(Into::into).into(),
                names: [program.into()].into(),
                ..Self::default()
            };
        }
        let mut print = Self { rule: rule_of(message).map(str::to_lowercase), ..Self::default() };
        let spaced = spaced_out(message);
        let pieces: Vec<&str> = spaced.split_whitespace().collect();
        let mut quote = None;
        for (at, &piece) in pieces.iter().enumerate() {
            let previous = if at == 0 { "" } else { pieces[at - 1] };
            let inner = piece
                .trim_start_matches(['(', '[', '{', '<'])
                .trim_end_matches([')', ']', '}', '>', ',', '.', ':', ';', '?']);
            let opens = inner.chars().next().filter(|c| "'\"`‘“«".contains(*c));
            let quoted = quote.or(opens).is_some();
            let closes =
                inner.ends_with(['\'', '"', '`', '’', '”', '»']) && (quote.is_some() || inner.chars().count() > 1);
            quote = quote.or(opens).filter(|_| !closes);
            let is_subject = at + 1 == pieces.len() && previous.ends_with(':') || previous == "undefined:";
            print.add(piece, previous, quoted || is_subject);
        }
        print
    }

    fn add(&mut self, piece: &str, previous: &str, is_name: bool) {
        let bare = piece.trim_start_matches(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
        let bare = bare.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
        if !bare.contains(char::is_alphanumeric) || is_id(bare) {
            return;
        }
        if bare.parse::<f64>().is_ok() && bare.ends_with(|c: char| c.is_ascii_digit()) {
            if !OUTPUT.positions.has(&previous.trim_start_matches('(').to_lowercase()) {
                self.numbers.insert(bare.to_owned());
            }
        } else if bare.contains(['/', '\\']) && self.rule.as_ref().is_none_or(|rule| !rule.eq_ignore_ascii_case(bare)) {
            let name = file_name(bare).split([':', '(']).next().unwrap_or_default();
            self.names.extend(Some(without_ids(name)).filter(|name| !name.is_empty()));
        } else if let Some(class) =
            bare.rsplit(['.', ':']).next().filter(|last| last.ends_with("Error") || last.ends_with("Exception"))
        {
            self.words.insert(class.to_lowercase());
        } else if let Some(code) = bare.split('[').find(|part| is_code(part)) {
            self.words.insert(code.to_lowercase());
        } else if self.rule.as_ref().is_some_and(|rule| rule.eq_ignore_ascii_case(bare)) || !is_name && is_plain(bare) {
            self.words.insert(bare.to_lowercase());
        } else {
            let without_position = bare.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
            self.names.insert(without_ids(if bare[without_position.len()..].contains(':') {
                without_position
            } else {
                bare
            }));
        }
    }

    /// The same failure. Numbers are left to the match gate: most are counts, and some are codes.
    pub fn exact(&self) -> Key {
        let parts = || self.words.iter().chain(&self.names).map(|part| part.to_lowercase());
        *self.exact.get_or_init(|| Key::of(BTreeSet::from_iter(parts())))
    }

    /// The same kind of failure, whatever it happened to.
    pub fn shape(&self) -> Key {
        self.rule.as_ref().map_or_else(|| Key::of(&self.words), |rule| Key::of([rule])).within("shape")
    }

    /// It says that something failed, and not why: `ERROR run failed: command exited (2)`.
    pub fn is_footer(&self) -> bool {
        let is_closing = || ["exit", "exited", "failed"].iter().any(|word| self.words.contains(*word));
        let telling = self.words.iter().filter(|word| !OUTPUT.footer_words.has(word)).count();
        let tells_status = self.words.contains("exited") && telling <= 1;
        tells_status || telling == 0 && (self.names.is_empty() || is_closing())
    }

    /// From 0 to 1: whether two messages tell of the same failure. `name_weight` is how much of that is lost if all
    /// their names differ.
    pub fn sameness(&self, other: &Self, name_weight: f32) -> f32 {
        let weight = |word: &&String| if OUTPUT.footer_words.has(word) { 0.25 } else { 1.0 };
        let (own, others) = (self.name_parts(), other.name_parts());
        // One tool quotes a name, and another leaves it among its words.
        let is_shared = |word: &&String| {
            (self.words.contains(*word) || own.contains(*word))
                && (other.words.contains(*word) || others.contains(*word))
        };
        let all_words = || self.words.union(&other.words);
        let shared: f32 = all_words().filter(is_shared).map(|word| weight(&word)).sum();
        let wording = if all_words().next().is_none() {
            1.0
        } else {
            shared / all_words().map(|word| weight(&word)).sum::<f32>()
        };
        let (shared_names, names) = (own.union(others).filter(is_shared).count() as f32, own.union(others).count());
        let naming = if names == 0 { 1.0 } else { shared_names / names as f32 };
        // Two short messages agree by chance.
        let substance = ((shared + 1.5 * shared_names) / 2.5).min(1.0);
        substance * wording * (1.0 - name_weight + name_weight * naming)
    }

    pub fn name_parts(&self) -> &BTreeSet<String> {
        let parts = || self.names.iter().flat_map(|name| words(name)).map(str::to_lowercase);
        self.name_parts.get_or_init(|| parts().filter(|part| !CODE.types.has(part)).collect())
    }
}

/// Every shell, and every program that starts another, has its own words for a program that is not there.
pub fn missing_program(message: &str) -> Option<&str> {
    let is_edge = |c: char| c.is_whitespace() || "'\"`‘’:".contains(c);
    // `contains` is several times quicker to say no.
    let split = |phrase| message.contains(phrase).then(|| message.split_once(phrase))?;
    let named_first = OUTPUT.after_missing_program.iter().find_map(|phrase| split(phrase)?.0.rsplit(is_edge).next());
    let named_last = || {
        OUTPUT
            .before_missing_program
            .iter()
            .filter(|phrase| **phrase != "env: " || message.contains("No such file"))
            .find_map(|phrase| split(phrase)?.1.split(is_edge).find(|word| !word.is_empty()))
    };
    named_first
        .filter(|_| {
            !message.contains(": not found")
                || message
                    .strip_suffix(": not found")
                    .is_some_and(|rest| !rest.rsplit(": ").next().unwrap_or(rest).contains(' '))
        })
        .or_else(named_last)
        .filter(|name| !name.is_empty())
}

/// Gives each character of an unspaced script the standing of a word.
fn spaced_out(message: &str) -> String {
    let mut spaced = String::with_capacity(message.len());
    for c in message.chars() {
        match c {
            '：' => spaced.push_str(": "),
            c if is_unspaced(c) => spaced.extend([' ', c, ' ']),
            c => spaced.push(c),
        }
    }
    spaced
}

fn is_plain(word: &str) -> bool {
    let letters = word.starts_with(char::is_alphabetic) && word.chars().all(|c| c.is_alphabetic() || "-'’".contains(c));
    letters && !(word.chars().skip(1).any(char::is_uppercase) && word.chars().any(char::is_lowercase))
}

/// `E0308`, `TS2345`, `PLR0913`.
fn is_code(word: &str) -> bool {
    let digits = word.trim_start_matches(|c: char| c.is_ascii_uppercase());
    (1..=5).contains(&(word.len() - digits.len()))
        && (3..=5).contains(&digits.len())
        && digits.bytes().all(|b| b.is_ascii_digit())
}

/// Hashes, addresses, times, durations and ranges.
fn is_id(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let only = |others: &str| word.chars().all(|c| c.is_ascii_digit() || others.contains(c));
    let unit = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    digits > 0
        && (word.starts_with("0x")
            || word.len() >= 6 && only("abcdef-")
            || only(":-/.TZ+,") && word[1..].contains([':', '-', '/', ','])
            || matches!(unit, "s" | "ms" | "µs" | "us" | "ns" | "m" | "h"))
}

fn without_ids(name: &str) -> String {
    let is_random = |part: &str| is_id(part) || part.bytes().filter(u8::is_ascii_digit).count() >= 4;
    name.split_inclusive(['-', '_', '.', ':', '@'])
        .filter(|part| !is_random(part.trim_end_matches(['-', '_', '.', ':', '@'])))
        .collect()
}

/// Linters put the rule last, in brackets, or first, as a code.
fn rule_of(message: &str) -> Option<&str> {
    let is_rule = |name: &&str| {
        name.len() >= 3
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_/@=".contains(c))
            && name.starts_with(|c: char| c.is_ascii_lowercase() || "-@".contains(c))
    };
    let last = message
        .strip_suffix([')', ']'])
        .and_then(|rest| rest.rsplit_once(' ')?.1.strip_prefix(['(', '[']))
        .filter(is_rule);
    let compiler = |code: &str| OUTPUT.compiler_codes.iter().any(|prefix| code.starts_with(prefix));
    let mut first = message.split([' ', ':']).filter(|word| !word.is_empty()).take(3);
    let is_cop = |word: &str| {
        word.split_once('/').is_some_and(|(a, b)| {
            [a, b].iter().all(|part| part.starts_with(char::is_uppercase) && part.chars().all(char::is_alphabetic))
        })
    };
    let has_code = |word: &str| word.split('/').next().is_some_and(|code| is_code(code) && !compiler(code));
    first.find(|word| has_code(word) || is_cop(word)).or(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drops_positions_ids_and_folders() {
        for (a, b) in [
            ("cannot open /home/a/app/data.db at line 3", r"cannot open C:\Users\b\app\data.db at line 71"),
            ("unable to read 3f2a9c81d07b after 1.5s", "unable to read e53647ba1f1e after 20ms"),
            ("pytest: command not found", "command not found: pytest"),
            ("sqlite3.OperationalError: no such table: t", "db.utils.OperationalError: no such table: t"),
        ] {
            assert_eq!(Fingerprint::of(a).exact(), Fingerprint::of(b).exact(), "{a}");
        }
    }

    #[test]
    fn keeps_codes_and_names() {
        let (a, b) = (Fingerprint::of("undefined: errors"), Fingerprint::of("undefined: bytes"));
        assert_ne!(a.exact(), b.exact());
        assert_eq!(a.shape(), b.shape());
        assert_ne!(Fingerprint::of("error TS2345: bad").shape(), Fingerprint::of("error TS2322: bad").shape());
        assert_eq!(Fingerprint::of("F401 `os` imported but unused").rule.as_deref(), Some("f401"));
    }
}
