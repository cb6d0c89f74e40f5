//! Finds the value that a label has, whatever the syntax: an assignment, a flag, a header, a call, a tag or a sentence.

mod code;
mod nearby;

use std::ops::Range;

use super::REDACTED;
use super::label::{Hint, is_in_name, labels};
use super::literal::{is_generated, is_long_word, is_prose, secret_in};
use crate::model::INLINE_SCRIPT;
use crate::rules::{CREDENTIALS, language_of};
use crate::support::terms::parts;
use crate::support::text::{head, tail};

const QUOTES: [char; 3] = ['"', '\'', '`'];
const BLANKS: [char; 2] = [' ', '\t'];
/// Longest first.
const SIGNS: &[&str] = &[
    "===", "!==", "||=", "??=", "%3D", "==", "!=", "=>", ":=", ":-", "?=", "+=", "<-", "=", ":", "：", "是", "为", "は",
];
/// How far from its label a value may begin, and how long it may be.
const NEAR: usize = 300;
const LONGEST: usize = 8 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Syntax {
    /// A word without quotes may be a literal, as in YAML or a command.
    #[default]
    Unknown,
    /// A word without quotes is a name.
    Code,
}

impl Syntax {
    pub fn of(file: &str) -> Self {
        let is_code = file == INLINE_SCRIPT || language_of(file).is_some_and(|language| language != "shell");
        if is_code { Self::Code } else { Self::Unknown }
    }
}

pub fn labelled_secrets(text: &str, syntax: Syntax) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    for (range, hint) in labels(text) {
        if found.last().is_some_and(|secret| secret.contains(&range.start)) {
            continue;
        }
        let (earlier, after) = (tail(&text[..range.start], NEAR), head(&text[range.end..], LONGEST));
        let before = earlier.rsplit('\n').next().unwrap_or_default();
        let label = Label { name: &text[range], hint, syntax, earlier, before, after };
        found.extend(label.secrets().into_iter().map(|secret| {
            let start = secret.as_ptr().addr() - text.as_ptr().addr();
            start..start + secret.len()
        }));
    }
    found
}

#[derive(Clone, Copy)]
struct Label<'a> {
    name: &'a str,
    hint: Hint,
    syntax: Syntax,
    /// The text before it, and the part of that which is on its own line.
    earlier: &'a str,
    before: &'a str,
    after: &'a str,
}

impl<'a> Label<'a> {
    fn secrets(self) -> Vec<&'a str> {
        let is_quoted = self.before.ends_with(QUOTES) && self.after.trim_start_matches('\\').starts_with(QUOTES);
        let closed = match is_quoted {
            true => self.after.trim_start_matches('\\')[1..].trim_start_matches([']', ')']),
            false => self.after.trim_start_matches(['*', '?']),
        };
        let rest = closed.trim_start_matches(BLANKS);
        let mut secrets = if let Some(value) = after_type(rest) {
            self.value(value, " = ")
        } else if let Some(sign) = SIGNS.iter().find(|sign| rest.starts_with(**sign) && !rest.starts_with("::")) {
            let value = rest[sign.len()..].trim_start_matches("**").trim_start_matches(BLANKS);
            let sign = &closed[..closed.len() - value.len()];
            // Without a space, a colon mostly joins the parts of a name: `auth:generate`.
            let is_name = sign == ":" && !is_quoted && !value.starts_with(QUOTES) && !line_of(value).is_empty();
            match self.hint {
                Hint::Possible if is_name => Vec::new(),
                Hint::Likely if is_name => self.as_if(Hint::Possible).value(value, sign),
                _ => self.value(value, sign),
            }
        } else if let Some(element) = rest.strip_prefix('>').filter(|_| self.before.contains('<')) {
            self.element(element)
        } else if closed.starts_with('(') && self.hint > Hint::Possible {
            let is_lookup = parts(self.name).iter().any(|part| CREDENTIALS.lookups.has(part));
            self.as_if(if is_lookup { Hint::Possible } else { self.hint }).expression(closed)
        } else if let Some(next) = rest.strip_prefix(',').filter(|_| is_quoted) {
            // Not the next of a list of field names.
            let is_pair = self.is_flag()
                || self
                    .before
                    .trim_end_matches(['"', '\''])
                    .strip_suffix('(')
                    .is_some_and(|call| call.ends_with(is_in_name));
            self.as_if(if is_pair { self.hint } else { Hint::Possible }).quoted(next.trim_start())
        } else if ["||", "??", "or ", "?:"].iter().any(|sign| rest.starts_with(sign)) {
            self.expression(rest)
        } else if self.is_flag() && line_of(rest).is_empty() {
            rest.trim_start().strip_prefix("- ").map_or_else(Vec::new, |item| self.argument(item))
        } else if rest.len() < closed.len() {
            self.after_space(rest)
        } else {
            Vec::new()
        };
        if secrets.is_empty() && self.is_given_as_name(is_quoted, rest) {
            secrets = self.held_value();
        }
        if secrets.is_empty() && self.hint > Hint::Possible { self.odd_words_beside() } else { secrets }
    }

    fn as_if(self, hint: Hint) -> Self {
        Self { hint, ..self }
    }

    fn is_flag(self) -> bool {
        self.name.starts_with('-')
    }

    fn starts_line(self) -> bool {
        !self.before.trim_end_matches("export ").contains(char::is_alphabetic)
    }

    /// The quote that is open where the label stands, as around a header.
    fn open_quote(self) -> Option<char> {
        if self.before.ends_with(QUOTES) && !self.after.trim_start_matches('\\').starts_with(QUOTES) {
            return self.before.chars().next_back();
        }
        let before = if self.after.starts_with(QUOTES) { self.before.trim_end_matches(QUOTES) } else { self.before };
        let toggle = |open: Option<char>, quote| if open == Some(quote) { None } else { open.or(Some(quote)) };
        before.chars().filter(|c| QUOTES.contains(c)).fold(None, toggle)
    }

    fn literal(self, value: &'a str) -> Vec<&'a str> {
        secret_in(value, self.name, self.hint).into_iter().collect()
    }

    fn quoted(self, text: &'a str) -> Vec<&'a str> {
        string_at(text).map_or_else(Vec::new, |(inside, _)| self.literal(inside))
    }

    /// `sign` is what joins `text` to the label, with its spaces.
    fn value(self, text: &'a str, sign: &str) -> Vec<&'a str> {
        let line = line_of(text);
        if line.is_empty() || line.len() <= 2 && line.starts_with(['|', '>']) {
            return self.on_next_lines(text, sign);
        }
        let ends_string = self.open_quote().is_some_and(|quote| text.starts_with(quote))
            && !text[1..].starts_with(|c: char| c.is_alphanumeric() || QUOTES.contains(&c));
        if ends_string || sign == "= " && line.contains(' ') && self.syntax == Syntax::Unknown {
            return Vec::new();
        }
        if let Some((inside, rest)) = string_at(text) {
            let more = if rest.trim_start().starts_with('+') { self.expression(rest) } else { Vec::new() };
            return [self.literal(inside), more].concat();
        }
        let word = self.word_at(line);
        if self.is_code(line, word, sign) {
            return self.expression(text);
        }
        // In YAML, in an INI file and in a header, spaces and signs are part of the value.
        let is_header = self.before.ends_with(QUOTES) && self.open_quote().is_some();
        let has_scheme = CREDENTIALS.schemes.has(&word.to_lowercase());
        if sign.ends_with(' ') && (self.starts_line() || is_header || has_scheme) {
            let end = [" #", " //", "\\n"].iter().filter_map(|mark| line.find(mark));
            let end = end.chain(self.open_quote().and_then(|quote| line.find(quote))).min();
            return self.literal(line[..end.unwrap_or(line.len())].trim_end_matches([',', ';', ' ', '\\']));
        }
        // `invalid token: unexpected end of input`
        let is_message = sign == ": " && word.chars().all(char::is_alphabetic);
        if is_message && (is_prose(word) || self.hint < Hint::Sure && !is_long_word(word)) {
            return Vec::new();
        }
        self.literal(word)
    }

    /// A value without quotes: up to a space, the next field, or the end of what encloses it.
    fn word_at(self, line: &'a str) -> &'a str {
        if line.starts_with("${") || line.starts_with("{{") {
            return line.find('}').map_or(line, |end| &line[..=end]);
        }
        let is_end = |&(at, c): &(usize, char)| {
            let next = &line[at + c.len_utf8()..];
            let is_field = || next.trim_start_matches(is_in_name).starts_with(['=', ':']);
            c.is_whitespace() && !line[..at].ends_with('\\')
                || QUOTES.contains(&c) && (self.open_quote() == Some(c) || !next.starts_with(char::is_alphanumeric))
                || matches!(c, '&' | ';' | ',')
                    && (is_field() && !self.before.is_empty() || next.starts_with(['&', '"']))
                || matches!(c, '，' | '。')
                || line[at..].starts_with("</")
                || line[at..].starts_with("\\n") && self.open_quote().is_some()
        };
        let word = &line[..line.char_indices().find(is_end).map_or(line.len(), |(at, _)| at)];
        let closers: &[char] =
            if word.contains(['(', '[', '{']) { &[',', ';'] } else { &[',', ';', ')', ']', '}', '.', '\\'] };
        word.trim_end_matches(closers)
    }

    /// The line after `password =`, or the indented lines under `password: |`.
    fn on_next_lines(self, text: &'a str, sign: &str) -> Vec<&'a str> {
        let below = text.split_once('\n').map_or("", |(_, below)| below);
        let next = below.trim_start();
        if sign.contains(':') && !self.starts_line() || line_of(next).is_empty() {
            return Vec::new();
        }
        let is_indented =
            |line: &&str| line.len() - line.trim_start().len() > self.before.len() || line.trim().is_empty();
        let is_field =
            |line: &str| line.trim_start_matches(|c| is_in_name(c) || " \"'".contains(c)).starts_with([':', '=']);
        let block = below.lines().take_while(is_indented).take(64);
        if !line_of(text).is_empty() {
            // Stored lines have lost their indentation.
            let lines = block.chain(Some(line_of(next)).filter(|line| !is_field(line.trim_end_matches('='))));
            lines.map(str::trim).filter(|line| !line.is_empty() && *line != REDACTED).collect()
        } else if next.starts_with("- ") {
            let items =
                below.lines().map_while(|line| line.trim_start().strip_prefix("- ")).filter(|item| !is_field(item));
            items.flat_map(|item| self.argument(item)).collect()
        } else if is_field(line_of(next).trim_end_matches(['=', '"', '\'', ',', ';'])) {
            let values = block.filter_map(|line| line.split_once(": ")).map(|(_, value)| value);
            values.flat_map(|value| self.as_if(Hint::Possible).argument(value)).collect()
        } else if sign == "=" || next.starts_with(['#', '[']) || line_of(next).len() <= 2 {
            Vec::new()
        } else {
            self.value(next, sign)
        }
    }

    fn element(self, text: &'a str) -> Vec<&'a str> {
        let text = text.trim_start();
        let value = text.strip_prefix("<![CDATA[").map_or(text.split_once("</"), |data| data.split_once("]]>"));
        value.filter(|(value, _)| !value.contains('<')).map_or_else(Vec::new, |(value, _)| self.literal(value))
    }

    fn argument(self, text: &'a str) -> Vec<&'a str> {
        match string_at(text) {
            Some((inside, _)) => self.literal(inside),
            None if text.starts_with(['-', '<', '>', '|']) || text.starts_with("id=") => Vec::new(),
            None => self.literal(self.word_at(line_of(text))),
        }
    }

    /// A flag, a directive such as `requirepass x`, or a sentence.
    fn after_space(self, text: &'a str) -> Vec<&'a str> {
        let line = line_of(text);
        let word = string_at(line).map_or_else(|| self.word_at(line), |(inside, _)| inside);
        // PowerShell's `Set-Item Env:NAME`.
        let before = self.before.trim_end_matches("Env:").trim_end_matches("env:");
        let verb = before.split_whitespace().next_back().unwrap_or_default().to_lowercase();
        let is_set = CREDENTIALS.setters.has(&verb);
        let is_last = line.split(" #").next().is_some_and(|all| all.trim_matches(['"', '\'', ';', ' ']) == word);
        let is_directive = is_last && self.hint == Hint::Sure && self.starts_line() && self.syntax == Syntax::Unknown
            || is_set && !self.before.ends_with('.');
        let takes_none = parts(self.name).first().is_some_and(|first| CREDENTIALS.disqualifiers.has(first));
        if self.is_flag() && !takes_none || is_directive && !is_prose(word) {
            return self.argument(text);
        }
        if self.hint == Hint::Possible {
            return Vec::new();
        }
        let stated = [" is: ", " is ", " was ", " to ", ": "].iter().find_map(|link| {
            let (subject, value) = line_of(self.after).split_once(link)?;
            let is_direct = subject.is_empty() || subject == " provided";
            (is_direct || subject.starts_with(" for ") && subject.split(' ').count() <= 5)
                .then_some((value, is_direct && *link != " to "))
        });
        let (text, is_stated) = stated.unwrap_or((text, false));
        let is_odd = |word: &&str| {
            let has_digit = word.contains(|c: char| c.is_ascii_digit()) && word.contains(char::is_alphabetic);
            let is_unlike_words =
                has_digit && word.len() >= 6 && !word.contains(['/', '(', '=', ':']) || is_long_word(word);
            let ends_clause = !text[text.find(*word).unwrap_or(0) + word.len()..].starts_with(' ');
            let is_given = is_stated && word.len() >= if ends_clause { 6 } else { 9 } && !is_prose(word);
            if self.hint == Hint::Sure {
                is_generated(word) || is_unlike_words || is_given
            } else {
                is_generated(word) && !word.starts_with(['.', '/'])
            }
        };
        self.argument(text).into_iter().filter(is_odd).collect()
    }
}

fn line_of(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default().trim_end()
}

/// What follows the `=` of a declaration with a type: `: &str = `, ` string = `, `[] = `.
fn after_type(text: &str) -> Option<&str> {
    let (kind, _) = head(line_of(text), 48).split_once(" = ")?;
    let is_type = kind.chars().all(|c| c.is_alphanumeric() || " :&'<>[]|?*._".contains(c));
    let is_short = if kind.starts_with(':') { kind.split(' ').count() <= 4 } else { !kind.contains(' ') };
    (is_type && is_short).then(|| &text[kind.len() + " = ".len()..])
}

/// The inside of the string that `text` starts with, and what follows it. One that is never closed ends with its line.
fn string_at(text: &str) -> Option<(&str, &str)> {
    let unprefixed = text.trim_start_matches(['b', 'f', 'r', 'u', 'L', 'N', '@', '$', '#']);
    let text = if text.len() - unprefixed.len() <= 2 { unprefixed } else { text };
    let quote = ["\"\"\"", "'''", "\\\"", "\"", "'", "`", "“"].into_iter().find(|quote| text.starts_with(quote))?;
    let inside = &text[quote.len()..];
    let (quote, reach) = match quote {
        "“" => ("”", line_of(inside)),
        _ if quote.len() == 3 => (quote, inside),
        _ => (quote, line_of(inside)),
    };
    let end = reach.match_indices(quote).map(|(at, _)| at).find(|&at| !reach[..at].ends_with('\\'));
    Some(end.map_or((reach, &inside[reach.len()..]), |end| (&inside[..end], &inside[end + quote.len()..])))
}
