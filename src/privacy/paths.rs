//! Finds the paths in a text, also inside a word: `-I/a`, `file:///a`, `PATH=src:/a`, `open("/a")`.

use std::ops::Range;

use crate::support::paths::has_drive;
use crate::support::text::head;

/// What is surely a path, and every word that could be a relative one.
pub fn paths_in(text: &str) -> Vec<Range<usize>> {
    let (mut paths, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let rest = &text[start..];
        let skipped = scheme_length(rest).unwrap_or_else(|| flag_length(rest));
        let path = &rest[skipped..];
        let length = quoted_length(&text[..start], path).unwrap_or_else(|| word_length(path));
        let is_address = path[length..].starts_with("://");
        if length > 0 && !is_address {
            paths.push(start + skipped..start + skipped + length);
        }
        let length = if is_address { path.find([' ', '\n', '"', '\'', '?']).unwrap_or(path.len()) } else { length };
        start = text.ceil_char_boundary(start + (skipped + length).max(1));
    }
    paths
}

/// The start of an address that has no host: `file://$HOME`, `sqlite:////a`, `git+file:///a`.
fn scheme_length(word: &str) -> Option<usize> {
    let path = word.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '+').strip_prefix("://")?;
    let extra = usize::from(path.starts_with("//"));
    path.starts_with(['/', '~', '$']).then_some(word.len() - path.len() + extra)
}

/// The `-I` of `-I/a`, and the `-isystem` of `-isystem/a`.
fn flag_length(word: &str) -> usize {
    let rest = word.strip_prefix('-').unwrap_or(word).trim_start_matches(|c: char| c.is_ascii_alphabetic());
    match word.len() - rest.len() {
        _ if !word.starts_with('-') => 0,
        length if rest.starts_with(['~', '$', '.']) || rest.starts_with('/') && length <= 2 => length,
        length if word.starts_with("-isystem") || word.starts_with("-include") => length,
        length => length.min(2),
    }
}

/// Between quotes, a path from the top may hold spaces.
fn quoted_length(before: &str, path: &str) -> Option<usize> {
    let quote = before.chars().next_back().filter(|c| matches!(c, '"' | '\''))?;
    let inside = &path[..head(path, 1024).find(quote)?];
    let is_one_path = (inside.starts_with(['/', '~', '$']) || has_drive(inside))
        && inside.contains(' ')
        && ![" /", " -", " ~", " $", " .", ":/", "\n"]
            .iter()
            .any(|next| inside.get(2..).unwrap_or_default().contains(next));
    is_one_path.then_some(inside.len())
}

fn word_length(path: &str) -> usize {
    let start = if has_drive(path.trim_start_matches('/')) {
        path.find(':').unwrap_or_default() + 1
    } else {
        ["${HOME}", "$env:"].iter().find(|name| path.starts_with(**name)).map_or(0, |name| name.len())
    };
    let is_from_the_top = path.starts_with(['/', '~', '$', '%']) || has_drive(path);
    let is_end = |&(at, c): &(usize, char)| {
        // `/a/b(old)/c`, `"$HOME"/a`, `/a/"My Files"/b` and `/a/My Files/b` go on to another slash.
        let goes_on = || {
            let rest = head(&path[at + c.len_utf8()..], 64);
            let before_slash = rest
                .split_once('/')
                .map(|(before, _)| before)
                .filter(|before| !before.contains([':', ',', ';', '=', '\n']));
            before_slash.is_some_and(|before| match c {
                ' ' => before.starts_with(char::is_uppercase) && !before.contains(' '),
                '"' | '\'' => !before.contains(' ') || before.ends_with(c) && path[..at].ends_with('/'),
                _ => "()[]@".contains(c) && !before.contains(' '),
            })
        };
        let is_sign = c.is_whitespace() && !path[..at].ends_with('\\') || "\"'`=:,;|&<>()[]{}@".contains(c);
        at >= start && is_sign && !(is_from_the_top && goes_on())
    };
    path.char_indices().find(is_end).map_or(path.len(), |(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_path_wherever_it_stands() {
        for (text, expected) in [
            ("PYTHONPATH=src:/a/b python", "PYTHONPATH|src|/a/b|python"),
            ("cc -I/a -L../b -Iinc/c -Wl,-rpath,~/d", "cc|/a|../b|inc/c|l|path|~/d"),
            ("a sqlite:////a/b \"$HOME\"/c /d/My Files/e(old)/f g", "a|/a/b|$HOME\"/c|/d/My Files/e(old)/f|g"),
            ("curl file:///a/b https://example.com/home/c", "curl|/a/b"),
            ("open(\"/a/My Files/b\") ${HOME}/c", "open|/a/My Files/b|${HOME}/c"),
            (r"type C:\Users\a\b.txt /a/b\ c", r"type|C:\Users\a\b.txt|/a/b\ c"),
        ] {
            assert_eq!(paths_in(text).into_iter().map(|path| &text[path]).collect::<Vec<_>>().join("|"), expected);
        }
    }
}
