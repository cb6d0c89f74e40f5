//! A simple command seen as a piece of work: the program that really runs, once `cd` and wrappers are set aside.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::folders::Folders;
use super::shell::{self, Command, Link, Word};
use crate::key::Key;
use crate::rules::{self, Effect, SHELL};
use crate::terms::{overlap, terms};
use crate::text::{extension, file_name, glob, head};

pub const MAX_COMMAND: usize = 1 << 20;
pub const MAX_STAGES: usize = 2000;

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
}

/// A job with the syntax around it.
#[derive(Clone)]
pub struct Stage {
    pub job: Job,
    /// The words of the job alone, without its prefix.
    pub command: Command,
    /// It reads the output of the stage before it.
    pub piped: bool,
}

/// Every command that the line runs, those given to `sh -c` and `eval` included.
pub fn stages(line: &str) -> Vec<Stage> {
    let mut stages = Vec::new();
    collect(line, 0, Folders::default(), &mut stages);
    stages
}

/// Whether some of the line is past a limit, and so not among its `stages`.
pub fn is_cut(line: &str, stages: &[Stage]) -> bool {
    line.len() > MAX_COMMAND || stages.len() >= MAX_STAGES || stages.iter().any(|stage| stage.command.is_too_deep)
}

/// `word` with the value that the line last gave to the variable at its start. `$HOME` stays what it is.
pub fn with_variables(word: &str, earlier: &[Stage]) -> String {
    let Some(variable) = word.strip_prefix('$') else { return word.into() };
    let (name, rest) = variable.split_at(variable.find('/').unwrap_or(variable.len()));
    let assignments =
        earlier.iter().rev().take(64).filter(|stage| stage.job.words.is_empty()).flat_map(|stage| &stage.job.prefix);
    let mut values = assignments.filter_map(|word| word.strip_prefix(name.trim_matches(['{', '}']))?.strip_prefix('='));
    values
        .next()
        .filter(|value| !name.contains("HOME") && !unquoted(value).is_empty())
        .map_or_else(|| word.into(), |value| value.replace(['"', '\''], "") + rest)
}

fn collect(line: &str, depth: usize, mut folders: Folders, stages: &mut Vec<Stage>) {
    let mut piped = false;
    for mut command in shell::parse(line) {
        if stages.len() >= MAX_STAGES {
            return;
        }
        folders.reach(&command);
        let prefix: Vec<Word> = command.words.drain(..prefix_length(&command.words)).collect();
        let raw = |words: &[Word]| words.iter().map(|word| word.raw.clone()).collect();
        let mut job =
            Job { dir: folders.current.clone(), prefix: raw(&prefix), words: raw(&command.words), ..Job::default() };
        let script = inner_script(&job, &command);
        command.is_too_deep |= script.is_some() && depth >= 4;
        if let Some(script) = script.filter(|_| depth < 4) {
            let first = stages.len();
            collect(&script, depth + 1, Folders::at(job.dir.clone()), stages);
            for stage in &mut stages[first..] {
                stage.job.prefix.splice(..0, job.prefix.iter().take(16).map(|word| head(word, 256).to_owned()));
                stage.command.substituted |= command.substituted;
            }
            if let Some(last) = stages[first..].last_mut() {
                last.command.link = command.link;
                last.command.writes.append(&mut command.writes);
            }
            piped = command.link == Link::Pipe;
            continue;
        }
        if !command.substituted {
            folders.follow(&job);
        }
        job.classify();
        let reads_pipe = piped && !command.substituted;
        piped = if command.substituted { piped } else { command.link == Link::Pipe };
        stages.push(Stage { job, command, piped: reads_pipe });
    }
}

fn inner_script(job: &Job, command: &Command) -> Option<String> {
    let mut args = command.args();
    match job.name() {
        "eval" => Some(args.collect::<Vec<_>>().join(" ")),
        "sh" | "bash" | "zsh" | "dash" | "ksh" | "su" => {
            let script = args.find(|arg| is_short_flags(arg) && arg.contains('c')).and_then(|_| args.next());
            script.map(str::to_owned).or_else(|| command.input.clone().filter(|_| job.operands().is_empty()))
        }
        _ => None,
    }
}

/// How many words come before the program that does the work.
fn prefix_length(words: &[Word]) -> usize {
    let mut start = 0;
    loop {
        start += words[start..].iter().take_while(|word| is_assignment(&word.raw)).count();
        match wrapper_length(&words[start..]) {
            Some(length) if start + length < words.len() && start < 64 => start += length,
            _ => return start,
        }
    }
}

fn wrapper_length(words: &[Word]) -> Option<usize> {
    let name = program_name(&words.first()?.text);
    let text = |at: usize| words.get(at).map_or("", |word| word.text.as_str());
    let after_flags = |mut at: usize| {
        while is_flag(text(at)) || text(at).starts_with(|c: char| c.is_ascii_digit()) && !is_script(text(at)) {
            at += 1 + usize::from(takes_value(name, text(at)));
        }
        at
    };
    if SHELL.interpreters.iter().any(|known| known == name) {
        let at = after_flags(1);
        let inline = (1..at)
            .any(|at| matches!(text(at), "-c" | "-e" | "-p" | "-lc" | "--run" | "--test" | "--check" | "-n" | "-l"));
        return (!inline && (text(at - 1) == "-m" || is_script(text(at)))).then_some(at);
    }
    if name == "command" && matches!(text(1), "-v" | "-V") {
        return None;
    }
    let verb = after_flags(1);
    if matches!(text(verb), "exec" | "x")
        && let Some(dashes) = words.iter().position(|word| word.text == "--").filter(|&at| at < verb + 4)
    {
        return Some(dashes + 1);
    }
    let known = SHELL.wrappers.iter().find_map(|wrapper| match wrapper.split_once(' ') {
        None => (wrapper == name).then_some(verb),
        Some(pair) => (pair == (name, text(verb))).then(|| after_flags(verb + 1)),
    });
    // An unknown program whose first argument is a well-known one is taken to run it.
    known.or_else(|| (SHELL.runs(text(1)) && !is_script(text(0)) && !is_known_program(name)).then_some(1))
}

impl rules::Shell {
    fn runs(&self, name: &str) -> bool {
        self.runners.iter().chain(&self.interpreters).any(|known| known == name) || self.valued.contains_key(name)
    }
}

pub fn is_known_program(name: &str) -> bool {
    let commands = rules::intents().flat_map(|intent| &intent.commands);
    SHELL.runs(name) || commands.chain(&SHELL.wrappers).any(|phrase| names_program(phrase, name))
}

fn names_program(phrase: &str, name: &str) -> bool {
    phrase.split(' ').next().is_some_and(|programs| programs.split('|').any(|program| program == name))
}

fn takes_value(program: &str, flag: &str) -> bool {
    SHELL.valued.get(program).is_some_and(|flags| flags.split(' ').any(|known| known == flag))
}

pub fn is_assignment(word: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    word.split_once('=').is_some_and(|(name, _)| is_name(name))
}

pub fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

fn is_short_flags(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|rest| rest.bytes().all(|b| b.is_ascii_alphabetic()))
}

fn is_script(word: &str) -> bool {
    !word.contains(char::is_whitespace)
        && (word.contains('/') || extension(word).is_some_and(|end| end.starts_with(char::is_alphabetic)))
}

pub fn unquoted(word: &str) -> &str {
    word.trim_matches(['\'', '"'])
}

/// `python` for `.venv/bin/python3.12`.
fn program_name(word: &str) -> &str {
    let name = file_name(unquoted(word).trim_start_matches('\\')).trim_end_matches(".exe");
    let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if matches!(bare, "python" | "pip" | "php" | "ruby") { bare } else { name }
}

impl Job {
    fn classify(&mut self) {
        if self.words.is_empty() || self.words.iter().any(|word| matches!(word.as_str(), "--help" | "--version")) {
            self.effect = Effect::Probe;
        } else if let Some(intent) = rules::intents().find(|intent| self.matches_any(&intent.commands)) {
            (self.intent, self.effect) = (intent.name.clone(), intent.effect);
        }
    }

    pub fn name(&self) -> &str {
        self.words.first().map_or("", |word| program_name(word))
    }

    pub fn args(&self) -> impl Iterator<Item = &str> {
        self.words.iter().skip(1).map(|word| unquoted(word))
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

    pub fn runs_inline_script(&self) -> bool {
        let takes_script = self.words.len() == 1 || self.args().any(|arg| matches!(arg, "-" | "-c" | "-e"));
        takes_script && SHELL.interpreters.iter().any(|name| name == self.name())
    }

    /// It runs whatever task the project has given that name.
    pub fn is_task(&self) -> bool {
        let name = self.name();
        SHELL.runners.iter().any(|runner| runner == name)
    }

    /// The sub-commands that say what kind of work this is: `pr diff` for `gh pr diff 7`, `test` for `npm run test`.
    pub fn verbs(&self) -> Vec<&str> {
        let plain =
            |word: &&str| word.starts_with(char::is_lowercase) && !word.contains(['/', '.', ' ', '_', '=', '*']);
        if !SHELL.runs(self.name()) && !self.effect.eq(&Effect::Unknown) && !self.name().contains('-') {
            return Vec::new();
        }
        let mut verbs: Vec<&str> = self.own_operands().into_iter().take(2).take_while(plain).collect();
        verbs.truncate(if verbs.first().is_some_and(|verb| SHELL.groups.iter().any(|group| group == verb)) {
            2
        } else {
            1
        });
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
        Key::of(["job", self.name()].into_iter().chain(self.own_operands()))
    }

    pub fn matches_any(&self, phrases: &[String]) -> bool {
        let (name, operands) = (self.name(), self.own_operands());
        phrases.iter().any(|phrase| self.matches(phrase, name, &operands))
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
        let is_cluster = |arg: &str| {
            is_short_flags(arg) && (arg.len() <= 5 || !SHELL.unclustered.iter().any(|program| program == self.name()))
        };
        self.args().take_while(|arg| *arg != "--" || self.is_task()).any(|arg| {
            glob(flag, arg)
                || arg.split_once('=').is_some_and(|(name, _)| name == flag)
                || flag.len() == 2 && is_cluster(arg) && arg[1..].contains(&flag[1..])
        })
    }

    /// From 0 to 1, by the words that they share, messages and numbers aside.
    pub fn likeness(&self, other: &Self) -> f32 {
        let terms = |job: &Self| -> BTreeSet<String> {
            job.words
                .iter()
                .filter(|word| !word.contains(' '))
                .flat_map(|word| terms(word))
                .filter(|term| term.parse::<u64>().is_err())
                .collect()
        };
        overlap(&terms(self), &terms(other))
    }

    /// Without its `cd`.
    pub fn text(&self) -> String {
        [&self.prefix[..], &self.words].concat().join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_wrappers_aside() {
        for (line, name, verbs) in [
            ("cd api && sudo -u app env A=1 timeout 30 cargo test -q", "cargo", "test"),
            ("uv run --frozen python3.12 -m pytest tests", "pytest", ""),
            ("mise exec go@1.22 -- go vet ./...", "go", "vet"),
            ("bash -lc 'pnpm --filter web run build'", "pnpm", "build"),
            ("someproxy git -C dir status", "git", "status"),
            ("gh pr diff 7", "gh", "pr diff"),
            ("sh check.sh", "check.sh", ""),
            ("which git", "which", ""),
        ] {
            let job = stages(line).pop().unwrap().job;
            assert_eq!((job.name(), job.verbs().join(" ").as_str()), (name, verbs), "{line}");
        }
    }
}
