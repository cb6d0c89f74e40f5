//! A value that does not follow its label: it is in another field, or only on the same line.

use super::{BLANKS, Label, NEAR, line_of};
use crate::privacy::label::{hint_of, is_in_name};
use crate::privacy::literal::{is_long_word, is_odd};
use crate::rules::CREDENTIALS;
use crate::support::terms::parts;
use crate::support::text::head;

impl<'a> Label<'a> {
    /// Where no syntax ties a value to the label, any word of its line that looks like a secret is taken for one.
    pub(super) fn odd_words_beside(self) -> Vec<&'a str> {
        let is_edge = |c: char| c.is_whitespace() || "\"'`()[]{}<>,;:=|/%&\\".contains(c);
        let in_text = |text: &'a str| {
            text.split(is_edge).map(|word| word.trim_end_matches('.')).filter(move |word| {
                let start = word.as_ptr().addr() - text.as_ptr().addr();
                let (before, after) = (&text[..start], &text[start + word.len()..]);
                let is_quoted = before.ends_with(['"', '\'']) && after.starts_with(['"', '\'', '\\']);
                let is_in_path = before.ends_with('/') && !before.ends_with(" /") && before.contains('.')
                    || after.starts_with(['/', '(']);
                let stands_out = is_long_word(word) && (is_quoted || word.len() >= 18);
                (is_odd(word) && !is_in_path || stands_out) && (hint_of(word).is_none() || word.len() > 16)
            })
        };
        in_text(self.before).chain(in_text(head(line_of(self.after), NEAR))).collect()
    }

    /// `name: DB_PASSWORD`, `variable "db_password" {` and `password:` above a block have their value in a field nearby.
    pub(super) fn is_given_as_name(self, is_quoted: bool, rest: &str) -> bool {
        let field = parts(self.before.trim_end_matches(|c| c == '/' || is_in_name(c))).pop().unwrap_or_default();
        let opens_block = line_of(rest.trim_start_matches([':', '=', ' ', '{', ']'])).is_empty();
        field.ends_with("name") || field.ends_with("key") || opens_block && (is_quoted || self.starts_line())
    }

    /// The first such field before the next name, or else the last one since this item began.
    pub(super) fn held_value(self) -> Vec<&'a str> {
        let is_name = |word: &str| word.ends_with("name") || word.ends_with("key") || word == "variable";
        let later = fields(head(self.after, NEAR), self.after).take_while(|(word, _)| !is_name(word));
        let item = ["- ", "{", "}", "<", "\n\n"].iter().filter_map(|start| self.earlier.rfind(start)).max();
        let item = &self.earlier[item.unwrap_or(self.earlier.len())..];
        let mut holders = later.chain(fields(item, item)).filter(|(word, _)| CREDENTIALS.holders.has(word));
        let Some((_, rest)) = holders.next() else {
            let element = line_of(self.after).split_once('>').filter(|_| self.before.contains('<'));
            return element.map_or_else(Vec::new, |(_, element)| self.element(element));
        };
        match rest.strip_prefix('>') {
            Some(element) => self.element(element),
            None => {
                let value = rest.trim_start_matches([':', '=', ' ']);
                let before = if line_of(rest).ends_with(['}', ',']) { self.before } else { "" };
                Self { before, after: "", ..self }.value(value, if rest.starts_with(':') { ": " } else { "=" })
            }
        }
    }
}

/// The names of the fields, opening tags and flags in `near`, each with what follows it in `text`, which starts alike.
fn fields<'a>(near: &'a str, text: &'a str) -> impl Iterator<Item = (String, &'a str)> {
    near.split(|c| !is_in_name(c)).filter(|word| !word.is_empty()).filter_map(move |word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        let rest = text[start + word.len()..].trim_start_matches(['\\', '"', '\'']).trim_start_matches(BLANKS);
        let is_tag = rest.starts_with('>') && text[..start].ends_with('<');
        (rest.starts_with([':', '=']) || is_tag || word.starts_with("--")).then(|| (parts(word).concat(), rest))
    })
}
