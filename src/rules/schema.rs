//! The shape of the files in `rules/` and of rule packs. The head of each file there explains its fields.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Pattern;
use crate::event::Decision;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pack {
    pub failure: Vec<Failure>,
    pub cause: Vec<CauseRule>,
    pub intent: Vec<Intent>,
    pub edit: Vec<EditIntent>,
    pub secret: Vec<Secret>,
    pub guard: Vec<GuardRule>,
}

/// Every rule has a name and may have examples, beside the fields of its kind.
macro_rules! rule {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? }) => {
        #[derive(Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            pub name: String,
            $($(#[$attribute])* pub $field: $type,)*
            #[serde(default)]
            pub examples: Vec<String>,
            #[serde(default)]
            pub counterexamples: Vec<String>,
        }
    };
}

rule!(Failure {
    #[serde(default)]
    role: Role,
    #[serde(default)]
    needles: Vec<String>,
    regex: Option<Pattern>,
    weight: Option<i32>,
    lint: Option<String>,
    #[serde(default)]
    follow: usize,
});

rule!(CauseRule { kind: Cause, phrases: Vec<String> });

rule!(Intent { effect: Effect, commands: Vec<String> });

rule!(EditIntent { files: Vec<String> });

rule!(Secret {
    #[serde(default)]
    needles: Vec<String>,
    regex: Pattern,
    #[serde(default)]
    certain: bool,
});

rule!(GuardRule {
    #[serde(default)]
    gate: Gate,
    #[serde(default)]
    action: Decision,
    reason: String,
    tool: Option<Tool>,
    #[serde(default)]
    commands: Vec<String>,
    #[serde(default)]
    operands: Vec<String>,
    #[serde(default)]
    folder: bool,
    #[serde(default)]
    wipes: Vec<String>,
    #[serde(default)]
    files: Vec<String>,
    #[serde(default)]
    needles: Vec<String>,
    #[serde(default)]
    unless: Vec<String>,
    regex: Option<Pattern>,
});

/// What a line of output says about the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Why it failed.
    #[default]
    Cause,
    /// That it failed.
    Failed,
    /// That a test failed.
    Test,
    /// That it passed.
    Passed,
    /// That one part of it passed.
    Ok,
    /// Where the next or the last cause lies.
    Place,
    Noise,
}

/// The kind of a cause, in the order in which a run meets them. It decides how far a lesson carries over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    /// The command itself is wrong here: no such program, flag, path or permission.
    Invocation,
    Syntax,
    /// A name or a type is missing or wrong; another name is another failure.
    Name,
    Lint,
    #[default]
    Other,
    Assertion,
    Timeout,
    /// The message does not tell one cause from another: a summary, or a merge conflict.
    Vague,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// Shows things. Its output is data, whatever words it holds.
    Look,
    /// Asks a question, and answers "no" with a non-zero exit.
    Probe,
    Check,
    Change,
    /// Changes something, but nothing that a build or a test depends on.
    Record,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Gate {
    Catastrophe,
    Destructive,
    Secrets,
    Protected,
    Size,
    #[default]
    Custom,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    Shell,
    Edit,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shell {
    pub wrappers: Vec<String>,
    pub interpreters: Vec<String>,
    pub runners: Vec<String>,
    pub carriers: Vec<String>,
    pub unclustered: Vec<String>,
    pub groups: Vec<String>,
    pub cosmetic: Vec<String>,
    pub selectors: Vec<String>,
    pub excluders: Vec<String>,
    pub mixups: Vec<Vec<String>>,
    pub valued: BTreeMap<String, String>,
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
        self.iter().any(|known| known == word)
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
}
