//! Reading JSON as clients really write it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use regex_lite::{Captures, Regex};
use serde_json::Value;

use crate::support::text::{lossy, without_bom};

pub fn parse_json(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(without_bom(text)).or_else(|error| {
        // JavaScript cuts long output in the middle of an emoji, and escapes the half that is left.
        let Ok(escapes) = Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)") else { return Err(error) };
        let mended = escapes.replace_all(without_bom(text), |found: &Captures| {
            if found.get(1).is_some() { "\u{fffd}".into() } else { found[0].to_owned() }
        });
        serde_json::from_str(&mended)
    })
}

/// Empty for anything but a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or the `text` of a list of blocks.
pub fn content(value: &Value) -> String {
    value.as_str().map_or_else(
        || items(value).iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n"),
        str::to_owned,
    )
}

/// The current folder, if the payload names none.
pub fn folder(value: &Value) -> Result<PathBuf> {
    std::path::absolute(value.as_str().filter(|path| !path.is_empty()).unwrap_or("."))
        .context("cannot tell the current folder")
}

/// The number that follows `label` at the start of a line.
pub fn number_after<'a>(mut lines: impl Iterator<Item = &'a str>, label: &str) -> Option<i32> {
    lines.find_map(|line| line.strip_prefix(label)?.trim().parse().ok())
}

/// The last whole lines of the file in which a client has saved a command's output.
pub fn saved_output(file: &str) -> Option<String> {
    const BYTES: usize = 32 << 10;
    let end = end_of_file(Path::new(file), BYTES as u64)?;
    Some(if end.len() < BYTES { end } else { end.split_once('\n').map_or("", |cut| cut.1).into() })
}

/// The last `bytes` of an ordinary file.
pub fn end_of_file(path: &Path, bytes: u64) -> Option<String> {
    let size = std::fs::metadata(path).ok().filter(|found| found.is_file())?.len();
    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(size.saturating_sub(bytes))).ok()?;
    let mut end = Vec::with_capacity(size.min(bytes) as usize);
    file.take(bytes).read_to_end(&mut end).ok()?;
    Some(lossy(&end).into())
}
