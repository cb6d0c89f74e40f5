//! Hooks that are a script: a whole file of ours, with the binary's path on one line.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;

use super::line::NAME;
use super::plan::Plan;
use crate::client::Client;
use crate::support::home::read_if_present;
use crate::support::text::without_bom;

const BINARY: &str = "const BINARY = ";

pub fn is_script(file: &Path) -> bool {
    file.extension().is_some_and(|end| end == "js")
}

pub fn text(client: Client, binary: &Path) -> String {
    let line = |path: &str| format!("{BINARY}{}", json!(path));
    client.adapter().hooks.replace(&line(NAME), &line(&binary.to_string_lossy()))
}

/// `None` unless it is a script of ours.
pub fn binary_in(script: &str) -> Option<PathBuf> {
    let path = script.lines().find_map(|line| line.strip_prefix(BINARY))?;
    let is_ours = without_bom(script).starts_with("// Written by `onceburned init`");
    serde_json::from_str(path.trim_end().trim_end_matches(';')).ok().filter(|_| is_ours)
}

/// With no `binary`, it is taken out.
pub fn plan(client: Client, file: &Path, binary: Option<&Path>) -> Result<Plan> {
    let before = read_if_present(file)?;
    let theirs = before.clone().filter(|script| binary_in(script).is_none());
    ensure!(theirs.is_none() || binary.is_none(), "{} is not ours; rename it and try again", file.display());
    Ok(Plan { file: file.into(), before, after: theirs.or(binary.map(|binary| text(client, binary))) })
}
