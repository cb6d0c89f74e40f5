//! The shape of rule packs, and of the files in `rules/` that they add to. The head of each file explains its fields.

use serde::{Deserialize, Serialize};

use super::pattern::Pattern;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pack {
    pub failure: Vec<Failure>,
    pub cause: Vec<CauseRule>,
    pub intent: Vec<IntentRule>,
    pub edit: Vec<EditIntent>,
    pub secret: Vec<Secret>,
    pub guard: Vec<GuardRule>,
}

/// Every rule has a name and may have examples, beside the fields of its kind.
macro_rules! rule {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? }) => {
        #[derive(Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        #[cfg_attr(not(test), allow(dead_code, reason = "only tests read the examples, and most names"))]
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

rule!(IntentRule { effect: Effect, commands: Vec<String> });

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
    /// That no test ran.
    Idle,
    /// Where the next or the last cause lies.
    Place,
    Noise,
}

/// The kind of a cause. It decides how far a lesson carries over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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

impl Cause {
    /// The command, or the text that it was given, could not even be read.
    pub fn is_unreadable(self) -> bool {
        matches!(self, Self::Invocation | Self::Syntax)
    }

    /// It stops a run before any of the code's own logic has run.
    pub fn is_early(self) -> bool {
        self.is_unreadable() || self == Self::Name
    }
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

/// What the guard does about a call. The number is how strict that is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// It runs, and the agent is told to take care.
    Warn = 1,
    /// The user must approve it.
    Ask = 2,
    /// It must not run.
    #[default]
    Deny = 3,
}
