//! A line that says why a run failed.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::fingerprint::{Fingerprint, missing_program};
use super::step::PROJECT_ROOT;
use crate::rules::{Cause, Effect, Intent, OUTPUT};
use crate::shell::{Job, is_flag};
use crate::support::key::Key;
use crate::support::text::{holds_any, holds_whole};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Diagnostic {
    pub text: String,
    pub cause: Cause,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// The line of code that the tool quoted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// It points at no code, and stood beside a line that said more.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_aside: bool,
    #[serde(skip)]
    pub weight: i32,
    #[serde(skip)]
    pub print: Memo,
}

/// The fingerprint of a text that never changes, once it has been asked for.
#[derive(Clone, Debug, Default)]
pub struct Memo(OnceLock<Arc<Fingerprint>>);

impl From<Fingerprint> for Memo {
    fn from(print: Fingerprint) -> Self {
        Self(Arc::new(print).into())
    }
}

impl PartialEq for Memo {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Diagnostic {
    pub fn fingerprint(&self) -> &Fingerprint {
        self.print.0.get_or_init(|| Fingerprint::of(&self.text).into())
    }

    pub fn key(&self) -> Key {
        self.fingerprint().exact()
    }

    pub fn line(&self) -> String {
        self.test
            .iter()
            .chain(&self.file)
            .take(1)
            .chain([&self.text])
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(": ")
    }

    /// Nothing points into the code, so the command or its surroundings may be at fault.
    pub fn is_about_command(&self) -> bool {
        matches!(self.cause, Cause::Invocation | Cause::Timeout)
            || self.file.is_none()
                && self.test.is_none()
                && !matches!(self.cause, Cause::Assertion | Cause::Lint | Cause::Vague)
            || self.says_package_is_missing()
    }

    /// It is about the command or its surroundings, and of no known kind.
    pub fn is_plain_refusal(&self) -> bool {
        self.cause == Cause::Other && self.is_about_command()
    }

    /// Code has no part in a missing program, nor in what git, a forge or a viewer refuses. Hooks do run it.
    pub fn may_come_of_the_code(&self, job: &Job) -> bool {
        let may_be_a_hook = matches!(job.verbs()[..], ["commit" | "push"])
            && !self.text.starts_with("fatal")
            && !self.text.contains("rejected]");
        let reads_no_code =
            job.effect == Effect::Record || job.name() == "git" || job.only_looks() && job.intent != Intent::Request;
        self.cause != Cause::Invocation && (!self.is_plain_refusal() || !reads_no_code || may_be_a_hook)
    }

    /// The fault is in its file, and not only felt there.
    pub fn is_pinpointed(&self) -> bool {
        self.file.is_some() && matches!(self.cause, Cause::Syntax | Cause::Lint)
    }

    /// It came before any test had begun, and so would come whichever of them are picked.
    pub fn precedes_the_tests(&self) -> bool {
        self.test.is_none() && matches!(self.cause, Cause::Name | Cause::Syntax | Cause::Other)
    }

    /// The code that asks for it is seldom at fault.
    pub fn says_package_is_missing(&self) -> bool {
        self.cause == Cause::Name && holds_any(&self.text, OUTPUT.missing_package) && !self.text.contains("./")
    }

    /// The program or package that is not there.
    pub fn missing(&self) -> Option<&str> {
        let package = || {
            let lower = self.says_package_is_missing().then(|| self.text.to_ascii_lowercase())?;
            let end = OUTPUT.missing_package.iter().find_map(|phrase| Some(lower.find(phrase)? + phrase.len()))?;
            self.text[end..].split([' ', '\'', '"', '`', ';']).find(|word| word.contains(char::is_alphabetic))
        };
        missing_program(&self.text).or_else(package)
    }

    pub fn is_about_format(&self) -> bool {
        self.cause == Cause::Lint && self.fingerprint().rule.as_ref().is_some_and(|rule| OUTPUT.format_rules.has(rule))
    }

    /// A check of the layout finds nothing else, though many only list the files.
    pub fn faults_the_layout(&self, job: &Job) -> bool {
        self.is_about_format() || job.checks_layout() && !self.cause.is_early()
    }

    pub fn says_file_is_missing(&self) -> bool {
        holds_any(&self.text, OUTPUT.missing_file)
    }

    pub fn says_is_missing(&self, program: &str) -> bool {
        missing_program(&self.text) == Some(program)
            || program.contains('/') && self.text.contains(program) && self.says_file_is_missing()
    }

    pub fn blames_a_flag_of(&self, job: &Job) -> bool {
        job.args().any(|arg| is_flag(arg) && self.blames(arg))
    }

    /// Whether the message names this word of a command.
    pub fn blames(&self, word: &str) -> bool {
        let word = word.strip_prefix(PROJECT_ROOT).map_or(word, |inside| inside.trim_start_matches('/'));
        let word = word.strip_prefix("~/").unwrap_or(word);
        // To zsh, `=name` is the path of a program.
        let word = word.strip_prefix('=').unwrap_or(word);
        let mentions = |name: &str| holds_whole(&self.text, name, "_");
        let name = word.trim_start_matches('-').split('=').next().unwrap_or_default();
        if is_flag(word) {
            let is_about_flags = self.cause.is_early() && self.file.is_none();
            let has_letter = !word.starts_with("--")
                && self
                    .text
                    .trim_end_matches('\'')
                    .rsplit([' ', '\''])
                    .next()
                    .is_some_and(|last| last.len() == 1 && name.contains(last));
            // Some parsers drop a dash or both. `--out-format` is another flag than `--format`.
            let is_flag_named = || {
                [name, &format!("-{name}"), &format!("--{name}")].iter().any(|form| holds_whole(&self.text, form, "_-"))
            };
            let has_value = word.split_once('=').is_some_and(|(_, value)| value.len() > 3 && mentions(value));
            return mentions(word)
                || has_value
                || is_about_flags && (name.len() > 1 && is_flag_named() || has_letter && self.text.contains("option"));
        }
        if word.contains(',') && !word.contains(' ') {
            return word.split(',').any(|item| self.blames(item));
        }
        if word.chars().all(char::is_alphabetic) {
            // A plain word turns up in prose too; it counts only where the message sets it apart.
            return word.len() > 1
                && (self.text.split(": ").any(|part| part == word)
                    || self.text.ends_with(&format!("named {word}"))
                    || self.fingerprint().names.contains(word));
        }
        let in_folder = self
            .text
            .rsplit(' ')
            .next()
            .is_some_and(|last| last.contains('/') && word.starts_with(&format!("{last}/")));
        word.len() > 1 && (mentions(word) || in_folder || self.file.as_deref() == Some(word.trim_start_matches("./")))
    }
}
