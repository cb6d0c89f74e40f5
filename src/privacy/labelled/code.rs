//! A value that is an expression: it is no secret itself, though a string in it may be.

use super::{Label, NEAR, QUOTES, Syntax, string_at};
use crate::privacy::label::{Hint, hint_of, is_in_name};
use crate::privacy::literal::{is_generated, is_long_word, is_odd, secret_in};
use crate::rules::CREDENTIALS;
use crate::support::terms::parts;

impl<'a> Label<'a> {
    /// Whether a value without quotes is an expression, and not a literal.
    pub(super) fn is_code(self, line: &str, word: &str, sign: &str) -> bool {
        let start = line.trim_start_matches(['&', '*', '!', '@', '$']);
        let rest = start.trim_start_matches(|c: char| c.is_alphanumeric() || "_.:?".contains(c));
        let name = &start[..start.len() - rest.len()];
        let is_call = rest.trim_start_matches('!').starts_with(['(', '[', '<', '{']) && !line.starts_with("${");
        let is_keyword = rest.starts_with(' ') && CREDENTIALS.keywords.has(name);
        let has_number = name.split('.').any(|part| part.starts_with(|c: char| c.is_ascii_digit()));
        let takes_words = rest.starts_with('(') && rest.contains(['"', '\'', '=', ' ']);
        let is_dated = self.syntax == Syntax::Unknown && rest.trim_matches(['(', ')', '!']).parse::<u32>().is_ok();
        if has_number || is_dated || is_generated(name) && !takes_words || name.is_empty() && is_odd(word) {
            return false;
        }
        // A password may hold a bracket, but seldom closes it.
        let is_closed = word.ends_with([')', ']', '>', '}', '?', '!'])
            || word.contains(['"', '\''])
            || word.contains(").")
            || !line[word.len()..].is_empty()
            || rest.len() == 1;
        if is_call && (is_closed || self.syntax == Syntax::Code) || is_keyword {
            return true;
        }
        let ends_name = rest.is_empty()
            || rest.trim_start_matches('!').starts_with([' ', ',', ';', ')', '}', ']'])
            || rest.starts_with("->");
        if name.is_empty() || !ends_name || is_long_word(name) {
            return false;
        }
        let is_argument = rest.starts_with(')') || rest == "," || rest == ";" && sign.ends_with(' ');
        let is_remark = self.open_quote().is_some() || self.before.contains('#') || self.before.contains("//");
        if self.syntax == Syntax::Code && !is_remark {
            let is_type = name.starts_with(char::is_uppercase) && sign.starts_with(':');
            if !rest.is_empty() || sign.starts_with(' ') || is_type || !self.starts_line() {
                return true;
            }
        }
        let (root, last) = (name.split('.').next().unwrap_or(name), name.rsplit('.').next().unwrap_or(name));
        let is_member = root != name
            && (CREDENTIALS.receivers.has(root)
                || sign.contains('=') && (hint_of(last).is_some() || root.contains('_')));
        is_member
            || is_argument && (parts(name).len() > 1 || name.len() < 6) && !name.contains(|c: char| c.is_ascii_digit())
    }

    /// The strings of an expression that may be the value itself: not a key, nor the name of a variable to look up.
    pub(super) fn expression(self, text: &'a str) -> Vec<&'a str> {
        let (mut secrets, mut rest, mut depth) = (Vec::new(), text, 0);
        let mut lead = text;
        while let Some(c) = rest.chars().next().filter(|_| text.len() - rest.len() < NEAR) {
            if let Some((inside, after)) = string_at(rest).filter(|_| QUOTES.contains(&c)) {
                let hint = self.hint_between(&lead[..lead.len() - rest.len()], after).filter(|_| !inside.contains(' '));
                secrets.extend(hint.and_then(|hint| secret_in(inside, self.name, hint)));
                (rest, lead) = (after, after);
                continue;
            }
            depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
            if depth < 0 || depth == 0 && ",;\n".contains(c) {
                break;
            }
            rest = &rest[c.len_utf8()..];
        }
        secrets
    }

    /// `lead` is the code between a string and the one before it, or the label.
    fn hint_between(self, lead: &str, after: &str) -> Option<Hint> {
        let words = parts(lead);
        let is_fallback = ["||", "??", "?:"].iter().any(|sign| lead.contains(sign))
            || words.iter().any(|word| matches!(word.as_str(), "or" | "else" | "default"));
        let is_index =
            lead.strip_suffix('[').is_some_and(|name| name.ends_with(is_in_name) || name.ends_with([')', ']']));
        let is_key = words.iter().any(|word| CREDENTIALS.lookups.has(word)) || after.starts_with(',');
        // The field of an object has a label of its own.
        let is_other = lead.contains([')', '{', '=']) || lead.trim_end().ends_with(':');
        (!is_index).then_some(if is_fallback || !is_key && !is_other { self.hint } else { Hint::Possible })
    }
}
