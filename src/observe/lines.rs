//! Turns raw output into lines as a person would see them, and finds the `file:line:` that so many tools start with.

use std::borrow::Cow;

use crate::rules::OUTPUT;
use crate::support::text::{extension, head, tail};

/// Of a longer output, only this much of the start and of the end is read.
const HEAD: usize = 48 << 10;
const TAIL: usize = 144 << 10;

pub fn visible(output: &str) -> String {
    let window: Cow<str> = match output.len() > HEAD + TAIL {
        true => {
            // Whole lines only, so that no secret is cut away from what marks it.
            let (start, end) = (head(output, HEAD), tail(output, TAIL));
            format!(
                "{}\n{}",
                start.rsplit_once('\n').map_or(start, |cut| cut.0),
                end.split_once('\n').map_or(end, |cut| cut.1)
            )
            .into()
        }
        false => output.into(),
    };
    let plain = if window.contains('\x1b') { anstream::adapter::strip_str(&window).collect() } else { window };
    let odd_spaces = ['\u{a0}', '\u{2009}', '\u{202f}'];
    let plain =
        if !plain.is_ascii() && plain.contains(odd_spaces) { plain.replace(odd_spaces, " ").into() } else { plain };
    let mut visible = String::with_capacity(plain.len());
    let mut is_ours = false;
    for line in plain.lines() {
        let line = line.trim_end();
        let line = memchr::memrchr(b'\r', line.as_bytes()).map_or(line, |at| &line[at + 1..]);
        // Our own advice can come back in a log, and must teach nothing.
        is_ours = line.contains("[onceburned]") || is_ours && line.starts_with("  ");
        if !is_ours {
            visible.extend([without_label(line), "\n"]);
        }
    }
    visible
}

/// Task runners, containers and CI put the task's name or the time before each line.
fn without_label(line: &str) -> &str {
    let Some((label, rest)) = line.split_once(' ') else { return line };
    let tag = label.strip_prefix('[').and_then(|tag| tag.strip_suffix(']'));
    let is_task = |tag: &str| {
        tag.starts_with(|c: char| c.is_ascii_lowercase() || c.is_ascii_digit()) && !OUTPUT.log_levels.has(tag)
    };
    let is_time = label.len() >= 20 && label.ends_with('Z') && label.as_bytes()[10] == b'T';
    let is_package_task =
        label.strip_suffix(':').and_then(|label| label.split_once(':')).is_some_and(|(package, task)| {
            !package.is_empty()
                && !package.contains(['.', '('])
                && task.starts_with(char::is_lowercase)
                && task.chars().all(|c| c.is_alphabetic() || ":-".contains(c))
        });
    let (second, after_second) = rest.trim_start().split_once(' ').unwrap_or((rest.trim_start(), ""));
    let is_number = |text: &str| text.starts_with(|c: char| c.is_ascii_digit()) && text.parse::<f32>().is_ok();
    let is_build_step = label.strip_prefix('#').is_some_and(is_number) && second.contains('.') && is_number(second);
    let is_service = second == "|" && label.rsplit_once(['-', '_']).is_some_and(|(_, replica)| is_number(replica));
    let is_workspace_task = (label == "."
        || label.contains('/') && extension(label).is_none() && !label.ends_with(':'))
        && second.strip_suffix(':').is_some_and(is_task);
    match () {
        // The side of a box that is drawn around a message.
        _ if label == "│" && rest.starts_with("Error") => rest.trim_end_matches([' ', '│']),
        _ if tag.is_some_and(is_task) || is_time || is_package_task => rest,
        _ if is_build_step || is_service || is_workspace_task => after_second,
        _ => line,
    }
}

pub struct Located<'a> {
    pub file: &'a str,
    pub has_column: bool,
    pub message: &'a str,
}

/// `a.go:3:7: text`, `a.py:3: text`, `a.cs(3,7): text`, `a.ts:3:7 - text`.
pub fn located(line: &str) -> Option<Located<'_>> {
    // Some tools put their own name first.
    let labelled = || {
        located_at_start(
            line.split_once(": ").filter(|(label, _)| !label.contains(' '))?.1.trim_start_matches("file://"),
        )
        .filter(|place| place.has_column)
    };
    located_at_start(line).or_else(labelled)
}

fn located_at_start(line: &str) -> Option<Located<'_>> {
    let drive = if line.get(1..3).is_some_and(|sign| matches!(sign, ":\\" | ":/")) { 2 } else { 0 };
    // A folder's name may hold brackets.
    let is_position =
        |&(at, sign): &(usize, &str)| sign == ":" || line[drive + at + 1..].starts_with(|c: char| c.is_ascii_digit());
    let (file, rest) = line.split_at(drive + line[drive..].match_indices([':', '(']).find(is_position)?.0);
    let is_path = !file.contains(' ') || file.starts_with('/') || drive > 0;
    if !is_path
        || !extension(file).is_some_and(|end| end.starts_with(char::is_alphabetic))
        || !rest[1..].starts_with(|c: char| c.is_ascii_digit())
    {
        return None;
    }
    let message = rest.trim_start_matches(|c: char| c.is_ascii_digit() || ":,()".contains(c));
    let has_column = rest[..rest.len() - message.len()].split([':', ',']).filter(|part| !part.is_empty()).count() > 1;
    // A search result has no space after the number, or the code's whole indentation.
    let message = message
        .strip_prefix(" - ")
        .or_else(|| message.strip_prefix(' '))
        .or(message.starts_with("in ").then_some(message))?;
    let project_note = message.rsplit_once(" [").filter(|(_, note)| note.contains("proj"));
    (!message.starts_with([' ', '\t'])).then(|| Located {
        file,
        has_column,
        message: project_note.map_or(message, |cut| cut.0),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_off_labels_and_nothing_else() {
        for label in ["[api]", "2027-01-02T10:00:00.1Z", "web:build:", "#8 0.512", "db-1  |", "apps/web test:unit:"] {
            assert_eq!(without_label(&format!("{label}   at run")), "  at run");
        }
        for line in ["#1 0x5f in main", "#2 3 left", "12 | let a = 1;", "src/a.ts error: no", "[error] no"] {
            assert_eq!(without_label(line), line);
        }
    }
}
