//! A simple command seen as a piece of work: the program that really runs, once `cd` and wrappers are set aside.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::parse::Link;
use crate::rules::{self, Effect, Intent, IntentRule, Rules, SHELL, language_of};
use crate::support::is_default;
use crate::support::key::Key;
use crate::support::terms::words;
use crate::support::text::{file_name, glob};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    /// Where the `cd`s before it on the same line lead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dir: Option<String>,
    /// Variables and wrappers, as written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prefix: Vec<String>,
    /// The program and its arguments, as written.
    pub words: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub intent: String,
    pub effect: Effect,
    /// Where its output goes, as in `> app.json`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub redirection: String,
    #[serde(skip_serializing_if = "is_default")]
    pub link: Link,
    /// Its errors go down the pipe too.
    #[serde(skip_serializing_if = "is_default")]
    pub pipes_errors: bool,
    /// Stands for a message or a script that is not kept: enough to see that it changed, too little to guess it by.
    #[serde(skip_serializing_if = "is_default")]
    pub unkept: u8,
}

impl rules::Shell {
    pub(super) fn runs(&self, name: &str) -> bool {
        self.runners.contains(&name)
            || self.interpreters.contains(&name)
            || self.valued.iter().any(|(program, _)| *program == name)
    }
}

pub fn is_known_program(name: &str, rules: &Rules) -> bool {
    let commands = rules.intents().flat_map(|intent| &intent.commands);
    SHELL.runs(name)
        || commands.map(String::as_str).chain(SHELL.wrappers.iter().copied()).any(|phrase| names_program(phrase, name))
}

fn names_program(phrase: &str, name: &str) -> bool {
    phrase.split(' ').next().is_some_and(|programs| programs.split('|').any(|program| program == name))
}

pub(super) fn takes_value(program: &str, flag: &str) -> bool {
    SHELL.valued.iter().any(|(name, flags)| *name == program && flags.split(' ').any(|known| known == flag))
}

pub fn is_assignment(word: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    word.split_once('=').is_some_and(|(name, _)| is_name(name))
}

pub fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

pub fn is_cosmetic(word: &str) -> bool {
    SHELL.cosmetic.iter().any(|pattern| glob(pattern, word))
}

pub(super) fn is_short_flags(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|rest| rest.bytes().all(|b| b.is_ascii_alphabetic()))
}

pub fn unquoted(word: &str) -> &str {
    word.trim_matches(['\'', '"'])
}

/// `python` for `.venv/bin/python3.12`.
pub(super) fn program_name(word: &str) -> &str {
    let name = file_name(unquoted(word).trim_start_matches('\\')).trim_end_matches(".exe");
    let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if name.eq_ignore_ascii_case("Set-Location") {
        "cd"
    } else if bare != name && SHELL.versioned.has(bare) {
        bare
    } else {
        name
    }
}

fn narrows(flag: &str) -> bool {
    SHELL.selectors.contains(&flag) || SHELL.excluders.contains(&flag)
}

impl Job {
    pub(super) fn classify(&mut self, rules: &Rules) {
        // `bin/test` is the project's own, and not the shell's.
        let is_own =
            self.words.first().is_some_and(|program| program.contains('/') && !program.starts_with(['/', '~', '$']));
        let could_be = |intent: &&IntentRule| !is_own || !matches!(intent.effect, Effect::Look | Effect::Probe);
        let intent_of = |job: &Self| rules.intents().filter(could_be).find(|intent| job.matches_any(&intent.commands));
        if self.words.is_empty() || self.asks_for_help() {
            self.effect = Effect::Probe;
        } else if let Some(intent) = intent_of(self).or_else(|| intent_of(&self.handed_on(rules)?)) {
            (self.intent, self.effect) = (intent.name.clone(), intent.effect);
        }
    }

    /// What `pnpm biome check` runs: a tool that the project has installed, and no task.
    fn handed_on(&self, rules: &Rules) -> Option<Self> {
        let inner = self.is_task().then(|| Self { words: self.words[1..].to_vec(), ..Self::default() })?;
        let is_tool = |intent: &IntentRule| {
            (intent.effect == Effect::Check || intent.name == Intent::LintFix || intent.name == Intent::Format)
                && intent.commands.iter().any(|phrase| names_program(phrase, inner.name()))
        };
        (!inner.is_task() && rules.intents().any(is_tool)).then_some(inner)
    }

    /// Not `--version 2`, which says what to install.
    fn asks_for_help(&self) -> bool {
        let is_amount =
            |at: usize| self.words.get(at).is_some_and(|word| unquoted(word).starts_with(|c: char| c.is_ascii_digit()));
        self.words
            .iter()
            .enumerate()
            .any(|(at, word)| is_flag(word) && SHELL.help_flags.has(word) && !is_amount(at + 1))
    }

    pub fn name(&self) -> &str {
        self.words.first().map_or("", |word| program_name(word))
    }

    /// The first word that the shell looks for on the PATH, which may be a wrapper.
    pub fn start(&self) -> Option<&str> {
        self.prefix.iter().chain(&self.words).map(String::as_str).find(|word| !is_assignment(word))
    }

    /// What looks for the programs that it runs: a launcher such as `uv run`, or else its own program.
    pub fn finder(&self) -> &str {
        let words = self.prefix.iter().skip_while(|word| is_assignment(word)).cloned().collect();
        let is_launched = Self { words, ..Self::default() }.matches_any(SHELL.launchers);
        self.start().filter(|_| is_launched && !self.is_task()).unwrap_or(self.name())
    }

    /// It changes which programs are found, for itself or for the rest of its line.
    pub fn sets_the_path(&self) -> bool {
        self.intent == Intent::SetVariable || self.prefix.iter().any(|word| word.starts_with("PATH="))
    }

    /// The program with its sub-commands, as in `gh pr diff`.
    pub fn tool(&self) -> String {
        [vec![self.name()], self.verbs()].concat().join(" ")
    }

    /// As written, up to the last sub-command: `uv run manage.py migrate`, `npm run lint`.
    pub fn opening(&self) -> String {
        let last = self.verbs().last().and_then(|verb| self.words.iter().position(|word| unquoted(word) == *verb));
        [&self.prefix[..], &self.words[..self.words.len().min(last.unwrap_or(0) + 1)]].concat().join(" ")
    }

    pub fn args(&self) -> impl Iterator<Item = &str> {
        self.words.iter().skip(1).map(|word| unquoted(word))
    }

    /// Also as an item of a list.
    pub fn has_word(&self, word: &str) -> bool {
        self.prefix.iter().chain(&self.words).any(|own| own == word || own.split(',').any(|item| item == word))
    }

    pub fn operands(&self) -> Vec<&str> {
        let name = self.name();
        let mut is_value = false;
        let operand =
            |arg: &&str| !std::mem::replace(&mut is_value, is_flag(arg) && takes_value(name, arg)) && !is_flag(arg);
        self.args().filter(operand).collect()
    }

    pub fn only_looks(&self) -> bool {
        matches!(self.effect, Effect::Look | Effect::Probe)
    }

    /// It only sets the scene for the rest of its line, as `cd`, `export` and `echo` do.
    pub fn is_quiet(&self) -> bool {
        self.matches_any(SHELL.quiet) && !(self.name() == "export" && self.text().contains("$("))
    }

    /// `cat` or `grep`, and no query of a tool or a server.
    pub fn is_plain_viewer(&self) -> bool {
        self.only_looks() && self.verbs().is_empty() && self.intent != Intent::Request
    }

    /// Whatever the program, its words say that it does no work.
    pub fn only_asks(&self) -> bool {
        let is_question = |operand: &&str| SHELL.questions.has(operand.rsplit(':').next().unwrap_or(operand));
        let may_ask = self.effect == Effect::Unknown && !self.name().contains('.') || self.effect == Effect::Check;
        may_ask && self.own_operands().iter().take(2).any(is_question)
            || self.args().any(|arg| SHELL.idle_flags.has(arg))
    }

    /// `cargo fmt --check`, `npm run format:check`.
    pub fn checks_layout(&self) -> bool {
        self.intent == Intent::Lint && words(&self.tool()).any(|word| word == "format" || word.ends_with("fmt"))
    }

    /// A formatter, or a linter that fixes what it finds.
    pub fn mends_code(&self) -> bool {
        self.intent == Intent::Format || self.intent == Intent::LintFix
    }

    pub fn may_hang(&self) -> bool {
        !self.only_looks() || self.matches_any(SHELL.lingering)
    }

    pub fn is_filtered_view(&self) -> bool {
        self.only_looks() && (self.link == Link::Pipe || !self.redirection.is_empty())
    }

    pub fn runs_inline_script(&self) -> bool {
        let takes_script = self.words.len() == 1 || self.args().any(|arg| matches!(arg, "-" | "-c" | "-e"));
        takes_script && SHELL.interpreters.contains(&self.name())
    }

    pub fn runs_a_script(&self) -> bool {
        self.effect == Effect::Unknown && self.name().contains('.') && self.verbs().is_empty()
    }

    /// It runs whatever task the project has given that name.
    pub fn is_task(&self) -> bool {
        let name = self.name();
        SHELL.runners.contains(&name)
    }

    /// The sub-commands that say what kind of work this is: `pr diff` for `gh pr diff 7`, `test` for `npm run test`.
    pub fn verbs(&self) -> Vec<&str> {
        let plain =
            |word: &&str| word.starts_with(char::is_lowercase) && !word.contains(['/', '.', ' ', '_', '=', '*']);
        if !SHELL.runs(self.name()) && !self.effect.eq(&Effect::Unknown) && !self.name().contains('-') {
            return Vec::new();
        }
        let mut verbs: Vec<&str> = self.own_operands().into_iter().take(2).take_while(plain).collect();
        verbs.truncate(if verbs.first().is_some_and(|verb| SHELL.groups.contains(verb)) { 2 } else { 1 });
        verbs
    }

    /// Operands without a task runner's `run`.
    pub fn own_operands(&self) -> Vec<&str> {
        let mut operands = self.operands();
        if self.is_task() && operands.len() > 1 && matches!(operands[0], "run" | "run-script") {
            operands.remove(0);
        }
        operands
    }

    /// The same for the same work, however it is wrapped or flagged.
    pub fn key(&self) -> Key {
        // How much of a long operand is kept depends on the rest of its line.
        let operands = self
            .own_operands()
            .into_iter()
            .map(|word| if word.contains(' ') && word.contains('…') { "…" } else { word });
        Key::of(["job", self.name()].into_iter().chain(operands))
    }

    pub fn matches_any(&self, phrases: &[impl AsRef<str>]) -> bool {
        let (name, operands) = (self.name(), self.own_operands());
        phrases.iter().any(|phrase| self.matches(phrase.as_ref(), name, &operands))
    }

    /// A phrase is a program, its first operands in order, and flags in any order. `a|b` is either, `*` any text, and
    /// the program `@task` any task runner, and `@look` any that only shows things.
    fn matches(&self, phrase: &str, name: &str, operands: &[&str]) -> bool {
        let fits = |choices: &str, word: &str| choices.split('|').any(|choice| glob(choice, word));
        let mut parts = phrase.split(' ');
        let mut operands = operands.iter();
        let is_program = |program| match program {
            "@task" => self.is_task(),
            "@look" => self.only_looks(),
            _ => fits(program, name),
        };
        parts.next().is_some_and(is_program)
            && parts.all(|part| match is_flag(part) {
                true => part.split('|').any(|flag| self.has_flag(flag)),
                false => operands.next().is_some_and(|operand| fits(part, operand)),
            })
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        let is_cluster =
            |arg: &str| is_short_flags(arg) && (arg.len() <= 5 || !SHELL.unclustered.contains(&self.name()));
        self.args().take_while(|arg| *arg != "--" || self.is_task()).any(|arg| {
            glob(flag, arg)
                || arg.split_once('=').is_some_and(|(name, _)| name == flag)
                || flag.len() == 2 && is_cluster(arg) && arg[1..].contains(&flag[1..])
        })
    }

    /// The files, packages and tests that it is limited to.
    pub fn targets(&self) -> Vec<&str> {
        let operands = self.own_operands().into_iter().skip(self.verbs().len());
        let attached = self.args().filter_map(|arg| Some(arg.split_once('=').filter(|(flag, _)| narrows(flag))?.1));
        let is_amount = |word: &str| word.trim_end_matches(['s', 'm']).bytes().all(|b| b.is_ascii_digit());
        // `vitest run` names a mode.
        operands.chain(attached).filter(|target| *target != "run" && !is_amount(target)).collect()
    }

    /// With `…` for the files at its end from the first source file on, if there are `least` or more of them.
    pub fn without_files(&self, least: usize) -> Self {
        let is_code = |word: &&String| language_of(unquoted(word)).is_some() && !word.contains("config");
        let paths = self.words.iter().rposition(|word| is_flag(word) || !word.contains('.')).map_or(1, |at| at + 1);
        let start = paths + self.words.iter().skip(paths).take_while(|word| !is_code(word)).count();
        let mut job = self.clone();
        if self.words.len() >= start + least {
            job.words.splice(start.., ["…".into()]);
        }
        job
    }

    /// Its variables, and its flags that have a value, each with that value.
    pub fn settings(&self) -> Vec<(&str, &str)> {
        let words: Vec<&str> = self.prefix.iter().chain(&self.words).map(String::as_str).collect();
        let setting = |at: usize| {
            let (word, next) = (words[at], words.get(at + 1).copied().filter(|next| !is_flag(next)));
            match word.split_at_checked(2) {
                _ if takes_value(self.name(), word) => Some((word, next?)),
                _ if word.split('=').next().is_some_and(narrows) || is_cosmetic(word) => None,
                _ if is_assignment(word) || is_flag(word) && word.contains('=') => word.split_once('='),
                // After a flag that takes no value comes a path, as a rule.
                Some(("--", _)) => Some((word, next.filter(|next| !next.contains(['/', '.']))?)),
                short => short.filter(|(flag, _)| takes_value(self.name(), flag)),
            }
        };
        (0..words.len()).filter_map(setting).map(|(name, value)| (name, unquoted(value))).collect()
    }

    /// The flags with which it leaves out some of its work.
    pub fn narrowing_flags(&self) -> BTreeSet<&str> {
        self.args().filter_map(|arg| arg.split('=').next()).filter(|flag| narrows(flag)).collect()
    }

    /// Without its `cd`.
    pub fn text(&self) -> String {
        [&self.prefix[..], &self.words].concat().join(" ")
    }
}

/// Whether `line`, as [`line_of`] writes it, has all of `command`: `cargo fmt --check` does not run `cargo fmt`.
pub fn line_runs(line: &str, command: &str) -> bool {
    let is_end =
        |rest: &str| rest.is_empty() || rest.trim_start_matches(" 2>&1").trim_start().starts_with([';', '&', '|']);
    line.match_indices(command).any(|(at, _)| is_end(&line[at + command.len()..]))
}

/// Without each `echo` whose going changes neither what runs nor when.
pub fn without_headings(jobs: &[Job]) -> impl Iterator<Item = &Job> {
    let is_heading = |at: usize| {
        let before = jobs[..at].last().map_or(Link::Then, |job| job.link);
        let is_idle = matches!((before, jobs[at].link), (Link::Then | Link::And, Link::And) | (Link::Then, Link::Then));
        jobs[at].name() == "echo" && jobs[at].redirection.is_empty() && is_idle && at + 1 < jobs.len()
    };
    (0..jobs.len()).filter(move |&at| !is_heading(at)).map(|at| &jobs[at])
}

/// The jobs as one command line.
pub fn line_of<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> String {
    let mut jobs = jobs.into_iter().peekable();
    let mut line = String::new();
    while let Some(job) = jobs.next() {
        let ends_line = jobs.peek().is_none() && job.link != Link::Background;
        let space = if job.redirection.is_empty() { "" } else { " " };
        let link = if job.pipes_errors { " 2>&1 | " } else { job.link.sign() };
        line.extend([job.text().as_str(), space, &job.redirection, if ends_line { "" } else { link }]);
    }
    line.trim_end().into()
}
