//! The shape of the files in `rules/` that are plain lists, to which packs cannot add. Each file explains its fields.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shell {
    pub wrappers: Vec<String>,
    pub interpreters: Vec<String>,
    pub runners: Vec<String>,
    pub carriers: Vec<String>,
    pub launchers: Vec<String>,
    pub lingering: Vec<String>,
    pub unclustered: Vec<String>,
    pub groups: Vec<String>,
    pub cosmetic: Vec<String>,
    pub selectors: Vec<String>,
    pub excluders: Vec<String>,
    pub mixups: Vec<Vec<String>>,
    pub shells: Words,
    pub inline_flags: Words,
    pub versioned: Words,
    pub usual_starts: Words,
    pub time_limits: Words,
    pub task_files: Words,
    pub help_flags: Words,
    pub idle_flags: Words,
    pub questions: Words,
    pub message_flags: Words,
    pub folder_flags: Words,
    pub whole_targets: Words,
    pub usual_names: Words,
    pub finders: Words,
    pub self_contained: Vec<String>,
    pub environment_viewers: Words,
    pub lossless_filters: Words,
    pub pattern_filters: Words,
    pub files: FilePrograms,
    pub valued: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FilePrograms {
    pub copiers: Words,
    pub changers: Words,
    pub removers: Words,
    pub recursive_removers: Words,
    pub windows_removers: Words,
    pub powershell_writers: Words,
    pub powershell_listers: Words,
    pub other_listers: Words,
    pub rsync_valued: Words,
    pub find_options: Words,
    pub find_patterns: Words,
    pub find_valued: Words,
    pub find_neutral: Words,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Output {
    pub shells: Words,
    pub log_levels: Words,
    pub format_rules: Words,
    pub positions: Words,
    pub compiler_codes: Words,
    pub library_paths: Vec<String>,
    pub new_messages: Vec<String>,
    pub after_missing_program: Vec<String>,
    pub before_missing_program: Vec<String>,
    pub missing_file: Vec<String>,
    pub unmatched_pattern: Vec<String>,
    pub absent: Vec<String>,
    pub denials: Vec<String>,
    pub comparisons: Vec<String>,
    pub missing_package: Vec<String>,
    pub footer_words: Words,
    pub before_status: Vec<String>,
    pub before_port: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Code {
    pub definers: Words,
    pub types: Words,
    pub comments: Vec<String>,
    pub remarks: Vec<String>,
    pub prints: Vec<String>,
    pub writes: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Files {
    pub secret: Vec<String>,
    pub not_secret: Vec<String>,
    pub prose: Vec<String>,
    pub personal: Vec<String>,
    pub system: Vec<String>,
    pub stacks: BTreeMap<String, String>,
    pub languages: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bypasses {
    pub destructive: Vec<String>,
    pub verbs: Vec<String>,
    pub cleanings: Vec<String>,
    pub data: Vec<String>,
    pub statements: Vec<String>,
    pub sparing: Vec<String>,
    pub commands: Vec<String>,
    pub words: Vec<String>,
    pub strict: Vec<String>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

/// A list written as one text, which is quicker to load.
#[derive(Debug, Deserialize)]
pub struct Words(String);

impl Words {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_ascii_whitespace()
    }

    pub fn has(&self, word: &str) -> bool {
        // Most words are in no list, and the first test finds that out several times sooner.
        self.0.contains(word) && self.iter().any(|known| known == word)
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credentials {
    pub sure: Words,
    pub likely: Words,
    pub possible: Words,
    pub unrelated: Words,
    pub qualifiers: Words,
    pub disqualifiers: Words,
    pub about: Words,
    pub schemes: Words,
    pub holders: Words,
    pub receivers: Words,
    pub lookups: Words,
    pub plain: Words,
    pub endings: Words,
    pub prefixes: Words,
    pub setters: Words,
    pub keywords: Words,
    pub holder_files: Words,
    pub topics: Words,
    pub made_up: Words,
}
