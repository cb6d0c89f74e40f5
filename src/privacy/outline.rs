//! A long argument may be a query, whose mistakes recur, or data, whose secrets no label marks. Its outline has the
//! names of the one and the values of neither.

use super::label::{Hint, labels};
use super::{Syntax, is_secret_file, secrets_in};
use crate::rules::Rules;
use crate::support::text::one_line;

const MASK: char = '…';
const LONGEST_CHUNK: usize = 48;

/// Whether a command gives any sign of dealing with secrets.
pub fn is_suspect(command: &str, rules: &Rules) -> bool {
    let flat = one_line(command);
    labels(&flat).iter().any(|(_, hint)| *hint > Hint::Possible)
        || flat.split([' ', '"', '\'', '<', '>', '=', ';']).any(is_secret_file)
        || !secrets_in(&flat, Syntax::Unknown, rules).is_empty()
}

/// Of a word in quotes. It always has a mask in it, since it cannot be run.
pub fn outline(word: &str) -> Option<String> {
    let quote = word.chars().next().filter(|sign| "'\"".contains(*sign))?;
    let names = without_values(word[1..].strip_suffix(quote)?);
    // Text with no call and no list may be lines of bare values.
    (names.contains('(') || names.contains(", ")).then(|| format!("{quote}{names} {MASK}{quote}"))
}

/// On one line, without strings, numbers and what is assigned.
pub fn without_values(code: &str) -> String {
    let code = without_strings(code);
    let chunks = code.split_whitespace().map(|chunk| match chunk.split_once('=') {
        _ if chunk.len() > LONGEST_CHUNK || chunk.contains(char::is_numeric) => MASK.into(),
        Some((name, value)) if value.contains(char::is_alphabetic) => format!("{name}={MASK}"),
        _ => chunk.to_owned(),
    });
    chunks.collect::<Vec<_>>().join(" ")
}

/// One that is never closed takes all the rest.
fn without_strings(text: &str) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(['\'', '"', '`']) {
        kept += rest[..start].trim_end_matches('\\');
        kept.push(MASK);
        let (quote, inside) = rest[start..].split_at(1);
        // In a string in double quotes, the quotes of an inner one are escaped too.
        let escapes = |text: &str| text.len() - text.trim_end_matches('\\').len();
        let depth = escapes(&rest[..start]);
        let end = inside.match_indices(quote).find(|(at, _)| escapes(&inside[..*at]) == depth);
        rest = end.map_or("", |(at, _)| &inside[at + 1..]);
    }
    kept + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_names_and_no_values() {
        for (word, expected) in [
            (
                "\"SELECT id,\ntitle FROM carts WHERE owner = 'ann' LIMIT 7\"",
                "\"SELECT id, title FROM carts WHERE owner = … LIMIT … …\"",
            ),
            (r#"'{"db": "plum \" cactus", "pin": 1234}'"#, "'{…: …, …: … …'"),
            (r#""send(\"plum cactus\") now""#, "\"send(…) now …\""),
            ("'(cd app\nSTRIPE=plumcactus run it\"s open'", "'(cd app STRIPE=… run it… …'"),
        ] {
            assert_eq!(outline(word).as_deref(), Some(expected));
        }
        assert_eq!(outline("body='one,\ntwo'"), None);
        assert_eq!(outline("'open host\nuser bob plumcactus'"), None);
    }
}
