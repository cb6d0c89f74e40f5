//! An edit reduced to the lines that differ.

use serde::{Deserialize, Serialize};

use crate::rules::Intent;
use crate::support::key::quick_hash;

/// Stands for the script of `python -c` and the like, so that a corrected script is an edit like any other.
pub const INLINE_SCRIPT: &str = "(inline script)";

/// The intent of an inline script that writes files, and so stands for edits that cannot be seen.
pub const SCRIPTED_EDIT: &str = "script:edit";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    pub file: String,
    pub intent: String,
    /// The function whose signature changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    /// Hashes of all that it added and removed, by which a repeat or an undo is known without keeping the text.
    pub added: u32,
    pub removed: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hunks: Vec<Hunk>,
    /// A hash for each line of a file that was written whole, so that the next rewrite can be compared with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub version: Vec<u32>,
    /// So little of the earlier version is left that this is another file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replaces_all: bool,
}

pub type Hunk = Vec<Line>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub added: bool,
    pub hash: u32,
    /// Empty where it may not be kept, or was never seen.
    pub text: String,
}

/// Blind to spacing, which formatters change.
pub fn line_hash(line: &str) -> u32 {
    quick_hash(line.bytes().filter(|b| !b.is_ascii_whitespace()))
}

impl Change {
    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        self.hunks.iter().flatten()
    }

    pub fn touches_files(&self) -> bool {
        self.file != INLINE_SCRIPT || self.intent == SCRIPTED_EDIT
    }

    pub fn configures(&self) -> bool {
        self.intent == Intent::ConfigFile || self.intent == Intent::Manifest
    }

    pub fn undoes(&self, earlier: &Self) -> bool {
        self.file == earlier.file
            && (self.added, self.removed) == (earlier.removed, earlier.added)
            && self.added != self.removed
    }
}
