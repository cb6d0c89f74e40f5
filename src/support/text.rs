//! Cutting and cleaning text that came from outside.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// At most `limit` characters, the last of them `…` if any were cut.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit.saturating_sub(1)) {
        Some((end, _)) if text.chars().nth(limit).is_some() => format!("{}…", &text[..end]),
        _ => text.to_owned(),
    }
}

/// The longest start of `text` that fits in `bytes`.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The longest end of `text` that fits in `bytes`.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// One line that a terminal or a model cannot mistake for anything but text.
pub fn one_line(text: &str) -> String {
    if text.bytes().all(|b| b.is_ascii_graphic()) {
        return text.into();
    }
    let visible: String = anstream::adapter::strip_str(text).flat_map(str::chars).filter(|&c| !is_hidden(c)).collect();
    visible.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Controls, and the marks that reorder text or carry it unseen.
fn is_hidden(c: char) -> bool {
    c.is_control() && !c.is_whitespace()
        || matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Checks first, which is several times quicker than converting.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)
}

/// For comparing without regard to case, in any script. Going through capitals makes `ß` and `SS`, or `ς` and `σ`, alike.
pub fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // Turkish `İ` leaves its dot behind.
    text.nfc().flat_map(char::to_uppercase).flat_map(char::to_lowercase).filter(|&c| c != '\u{307}').nfc().collect()
}

pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Whether `name` stands in `text` with no letter, digit or sign of `joiners` next to it.
pub fn holds_whole(text: &str, name: &str, joiners: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || joiners.contains(c);
    text.match_indices(name)
        .any(|(at, _)| !text[..at].ends_with(is_part) && !text[at + name.len()..].starts_with(is_part))
}

pub fn file_name(path: &str) -> &str {
    path.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next().unwrap_or(path)
}

pub fn extension(path: &str) -> Option<&str> {
    file_name(path).rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).map(|(_, extension)| extension)
}

/// Whether two paths can name one file, when either may be relative to an unknown folder.
pub fn same_file(a: &str, b: &str) -> bool {
    a.rsplit('/').zip(b.rsplit('/')).all(|(a, b)| a == b || matches!(a, "." | "..") || matches!(b, "." | ".."))
}

/// Matches a pattern in which `*` stands for any text.
pub fn glob(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    inner.is_some_and(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1)).is_some())
}

/// A pattern with a `/` is matched against the path's end, any other against the file name.
pub fn is_among(patterns: &[impl AsRef<str>], path: &str) -> bool {
    let name = file_name(path);
    let ends = || [path].into_iter().chain(path.match_indices('/').map(|(at, _)| &path[at + 1..]));
    patterns
        .iter()
        .map(AsRef::as_ref)
        .any(|pattern| if pattern.contains('/') { ends().any(|end| glob(pattern, end)) } else { glob(pattern, name) })
}

pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or_default() {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// `signs` are in lower case.
pub fn holds_any(line: &str, signs: &[impl AsRef<str>]) -> bool {
    let lower = line.to_lowercase();
    signs.iter().any(|sign| lower.contains(sign.as_ref()))
}
