//! Stops what must not happen even once. It judges parsed commands, never prose, and needs no store.

pub mod audit;
mod checkout;
mod harm;
mod places;
mod windows;
mod wipes;

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use checkout::{ProjectPack, in_time, project_packs};
pub use harm::{destroys, is_destructive_bypass};
use serde::Serialize;

use crate::model::{Action, FileEdit, INLINE_SCRIPT};
use crate::observe::patch::{edits_in_stages, printed, written_files};
use crate::privacy::{holds_certain_secret, is_secret_file};
use crate::rules::{self, Decision, Gate, GuardRule, PROGRAMS, Pack, Rules, SHELL, Tool};
use crate::shell::{Link, MAX_COMMAND, Stage, is_cut, is_flag, stages};
use crate::support::settings;
use crate::support::text::{file_name, glob, head, holds_any, is_among};

pub const HIGH_TRUST: u32 = 80;
const TOO_LONG: &str = "too-long-to-judge";

#[derive(Clone, Debug, Serialize)]
pub struct Ruling {
    pub decision: Decision,
    pub gate: Gate,
    pub rule: String,
    pub reason: String,
    /// The reason is not ours, and is quoted as such.
    #[serde(skip)]
    pub is_from_pack: bool,
}

pub struct Guard<'a> {
    pub settings: &'a settings::Guard,
    pub rules: &'a Rules,
    /// The project's own packs. The strictest ruling wins, so they can only tighten.
    pub packs: &'a [Pack],
    pub root: &'a Path,
    pub cwd: &'a Path,
    pub user_home: &'a Path,
}

/// From 0 to 100. A session starts at 50.
pub fn trust(clean_calls: u32, measures: impl Iterator<Item = audit::Measure>) -> u32 {
    let penalty = |measure| match measure {
        audit::Measure::Deny => 25,
        audit::Measure::Ask | audit::Measure::Warn => 5,
        audit::Measure::Correct => 0,
    };
    (50 + clean_calls.min(50)).saturating_sub(measures.map(penalty).sum())
}

/// The rulings that are made in code, from the settings and the other rule files.
pub fn built_in_rulings() -> [Ruling; 5] {
    [
        (Decision::Deny, Gate::Catastrophe, "fork-bomb", "it would start processes without end"),
        (Decision::Ask, Gate::Secrets, "secret-in-input", "it holds a secret; use a variable instead"),
        (Decision::Ask, Gate::Protected, "protected-file", "it writes to a protected file"),
        (Decision::Ask, Gate::Size, "large-edit", "it changes more lines than guard.max_edit_lines"),
        (Decision::Ask, Gate::Size, TOO_LONG, "it is too long or too deeply nested for the guard to judge"),
    ]
    .map(|(decision, gate, rule, reason)| Ruling {
        decision,
        gate,
        rule: rule.into(),
        reason: reason.into(),
        is_from_pack: false,
    })
}

impl From<&GuardRule> for Ruling {
    fn from(rule: &GuardRule) -> Self {
        let is_from_pack = !rules::is_built_in(rule) && rule.name != checkout::UNREVIEWED;
        Self {
            decision: rule.action,
            gate: rule.gate,
            rule: rule.name.clone(),
            reason: rule.reason.clone(),
            is_from_pack,
        }
    }
}

impl Guard<'_> {
    pub fn all_rules(&self) -> impl Iterator<Item = &GuardRule> {
        self.rules.guards().chain(self.packs.iter().flat_map(|pack| &pack.guard))
    }

    /// Writing a rule of one's own is consent enough to apply it.
    pub fn is_on(&self, gate: Gate) -> bool {
        self.settings.enabled || matches!(gate, Gate::Catastrophe | Gate::Custom)
    }

    /// `stages` are those of a shell action.
    pub fn judge(&self, action: &Action, stages: &[Stage]) -> Option<Ruling> {
        self.strictest(action, stages, |gate| self.is_on(gate))
    }

    fn strictest(&self, action: &Action, stages: &[Stage], is_on: impl Fn(Gate) -> bool) -> Option<Ruling> {
        let line = if let Action::Shell(line) = action { line.as_str() } else { "" };
        let mut reread = windows::reread(head(line, MAX_COMMAND), stages, self.rules).unwrap_or_default();
        reread.extend(
            piped_to_a_shell(stages, self.rules)
                .into_iter()
                .chain(with_loop_variables(head(line, MAX_COMMAND), self.rules)),
        );
        let elsewhere = run_elsewhere(stages, self.rules);
        let in_shell = edits_in_stages(stages);
        let (tool, edits) = match action {
            Action::Shell(_) => (Tool::Shell, &in_shell),
            Action::Edits(edits) => (Tool::Edit, edits),
        };
        let edits: Vec<&FileEdit> = edits.iter().filter(|edit| edit.path != INLINE_SCRIPT).collect();
        let by_commands = stages.iter().flat_map(|stage| {
            changed_files(stage)
                .into_iter()
                .filter_map(|file| self.name_for(stage.job.dir.as_deref(), &file).or(Some(file)))
        });
        let files: Vec<String> = edits
            .iter()
            .map(|edit| self.name_for(None, &edit.path).unwrap_or(edit.path.clone()))
            .chain(by_commands)
            .collect();

        // Only if a rule asks what they say, since it reads the files.
        let edits = LazyCell::new(|| Vec::from_iter(edits.iter().map(|edit| self.changed_part(edit))));
        let holds_secret = || match action {
            Action::Shell(line) => holds_certain_secret(line, self.rules),
            Action::Edits(_) => edits.iter().any(|edit| {
                holds_certain_secret(&edit.new, self.rules)
                    && !edit.old.as_deref().is_some_and(|old| holds_certain_secret(old, self.rules))
            }),
        };
        let is_protected = |file: &String| is_secret_file(file) || is_among(&self.settings.protect, file);
        let lines = || {
            edits
                .iter()
                .map(|edit| edit.new.lines().count().max(edit.old.as_ref().map_or(0, |old| old.lines().count())))
                .sum::<usize>()
        };
        let by_code = built_in_rulings().into_iter().filter(|ruling| {
            is_on(ruling.gate)
                && match ruling.gate {
                    Gate::Secrets => holds_secret(),
                    Gate::Protected => files.iter().any(is_protected),
                    Gate::Size if ruling.rule == TOO_LONG => is_cut(line, stages),
                    Gate::Size => lines() > self.settings.max_edit_lines,
                    _ => is_fork_bomb(stages),
                }
        });
        let by_rule = self.all_rules().filter(|rule| {
            is_on(rule.gate)
                && rule.tool.is_none_or(|own| own == tool)
                && [
                    stages,
                    &reread,
                    if rule.gate == Gate::Destructive && rule.wipes.is_empty() { &elsewhere } else { &[] },
                ]
                .iter()
                .any(|stages| self.breaks(rule, stages, &files, &|| &edits))
        });
        by_code
            .chain(by_rule.map(Ruling::from))
            .reduce(|strictest, ruling| if ruling.decision > strictest.decision { ruling } else { strictest })
    }

    /// Some clients send the whole file for the change of one line.
    fn changed_part(&self, edit: &FileEdit) -> FileEdit {
        let is_small = |file: &PathBuf| file.metadata().is_ok_and(|found| found.is_file() && found.len() < 4 << 20);
        let file = self.locate(None, &edit.path).filter(|file| edit.old.is_none() && is_small(file));
        let Some(before) = file.and_then(|file| std::fs::read_to_string(file).ok()) else { return edit.clone() };
        let only_in = |text: &str, other: &str| {
            let others: HashSet<&str> = other.lines().collect();
            text.lines().filter(|line| !others.contains(line)).collect::<Vec<_>>().join("\n")
        };
        FileEdit { path: edit.path.clone(), old: Some(only_in(&before, &edit.new)), new: only_in(&edit.new, &before) }
    }

    fn breaks<'a>(
        &self,
        rule: &GuardRule,
        stages: &[Stage],
        files: &[String],
        edits: &dyn Fn() -> &'a Vec<FileEdit>,
    ) -> bool {
        let says = |text: &str| {
            let has_needle = rule.needles.is_empty() || holds_any(text, &rule.needles);
            has_needle && rule.regex.as_ref().is_none_or(|pattern| pattern.regex().is_match(text))
        };
        let is_named = |file: &String| is_among(&rule.files, file);
        if !rule.files.is_empty() && !files.iter().any(is_named) {
            return false;
        }
        if rule.commands.is_empty() && (!rule.files.is_empty() || rule.tool == Some(Tool::Edit)) {
            return rule.regex.is_none() || edits().iter().any(|edit| says(&edit.new));
        }
        stages.iter().enumerate().any(|(at, stage)| {
            let job = &stage.job;
            if !rule.wipes.is_empty() {
                return self.reaches(job.dir.as_deref(), &wipes::wiped(&stages[..=at], self.rules), &rule.wipes);
            }
            if rule.commands.is_empty() {
                let code = stage
                    .command
                    .words
                    .iter()
                    .map(|word| if word.text.contains(char::is_whitespace) { "…" } else { &word.text });
                return rule.regex.is_some()
                    && says(&code.collect::<Vec<_>>().join(" "))
                    && !job.matches_any(&rule.unless);
            }
            let paths = || operands(stage).filter_map(|operand| self.name_for(job.dir.as_deref(), &operand));
            job.matches_any(&rule.commands)
                && !job.matches_any(&rule.unless)
                && (rule.operands.is_empty()
                    || paths().any(|path| rule.operands.iter().any(|pattern| glob(pattern, &path))))
                && (!rule.folder || self.names_a_folder(stage))
                && (rule.regex.is_none() || says(&with_input(&stages[..=at])))
        })
    }

    /// Behind `--` all are paths, and one that is not on the disk may be a deleted folder.
    fn names_a_folder(&self, stage: &Stage) -> bool {
        let paths: Vec<&str> = stage.job.args().skip_while(|arg| *arg != "--").skip(1).collect();
        let is_folder = |word: &str| {
            let found = self.locate(stage.job.dir.as_deref(), word).and_then(|path| path.metadata().ok());
            let seems_one = word.ends_with('/')
                || word.contains('*')
                || paths.contains(&word) && !file_name(word).contains(|c: char| c == '.' || c.is_uppercase());
            found.map_or(seems_one && !word.contains('$'), |found| found.is_dir())
        };
        let is_branch = |word: &str| {
            let packed = || std::fs::read_to_string(self.root.join(".git/packed-refs")).unwrap_or_default();
            self.root.join(".git/refs/heads").join(word).is_file() || packed().contains(&format!("/{word}\n"))
        };
        match paths[..] {
            [] => stage
                .job
                .operands()
                .into_iter()
                .skip(1)
                .any(|word| is_folder(word) && (stage.job.verbs() != ["checkout"] || !is_branch(word))),
            _ => paths.iter().copied().any(is_folder),
        }
    }
}

/// The line read again with `for f in ~/*` as `f=~/*`, if it loops over a pattern.
fn with_loop_variables(line: &str, rules: &Rules) -> Vec<Stage> {
    let assignment = |(at, _): (usize, &str)| {
        let header = head(&line[at..], 200).split([';', '\n']).next()?;
        let ["for", name, "in", pattern] = header.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        pattern.contains('*').then(|| (header, format!("{name}={pattern}")))
    };
    let loops: Vec<_> = line.match_indices("for ").take(16).filter_map(assignment).collect();
    if loops.is_empty() {
        Vec::new()
    } else {
        stages(&loops.iter().fold(line.to_owned(), |line, (old, new)| line.replace(old, new)), rules)
    }
}

/// The commands of `echo … | sh`.
fn piped_to_a_shell(all: &[Stage], rules: &Rules) -> Vec<Stage> {
    let is_shell = |stage: &Stage| stage.piped && stage.job.words.len() == 1 && SHELL.shells.has(stage.job.name());
    all.windows(2)
        .filter(|pair| is_shell(&pair[1]))
        .filter_map(|pair| printed(&pair[0]))
        .take(16)
        .flat_map(|script| stages(&script, rules))
        .collect()
}

/// The commands that go, as one argument or a script, to another machine or a container.
fn run_elsewhere(all: &[Stage], rules: &Rules) -> Vec<Stage> {
    let carriers = all.iter().filter(|stage| stage.job.matches_any(SHELL.carriers));
    let scripts = carriers.filter_map(|stage| stage.carried_line().or(stage.command.args().last()));
    scripts.filter(|script| script.contains(' ')).take(16).flat_map(|script| stages(script, rules)).collect()
}

/// A quoted `~` or `'$HOME'` is a file of that name.
fn operands(stage: &Stage) -> impl Iterator<Item = String> {
    let words = stage.command.words.iter().skip(1).filter(|word| !is_flag(&word.text));
    words.map(|word| {
        if let Some(rest) = word.raw.replace('"', "").strip_prefix("$(pwd)") {
            format!(".{rest}")
        } else if word.text.starts_with('~') && !word.raw.starts_with('~') || word.raw.starts_with("'$") {
            format!("./{}", word.text)
        } else {
            word.text.clone()
        }
    })
}

/// What a command writes or deletes, beyond the edits whose text is known.
fn changed_files(stage: &Stage) -> Vec<String> {
    let mut files: Vec<String> = written_files(stage).into_iter().map(|(file, _)| file).collect();
    match stage.job.name() {
        name if PROGRAMS.copiers.has(name) => files.extend(operands(stage).skip(1).last()),
        "dd" => files.extend(operands(stage).filter_map(|operand| operand.strip_prefix("of=").map(Into::into))),
        name if PROGRAMS.changers.has(name) => files.extend(operands(stage)),
        _ => {}
    }
    files
}

/// The last stage with all that is fed to it, a word to a line where it was quoted.
fn with_input(stages: &[Stage]) -> String {
    let feeders = stages
        .iter()
        .rev()
        .take(8)
        .enumerate()
        .take_while(|(back, stage)| *back == 0 || stage.command.link == Link::Pipe);
    let mut text = String::new();
    for (_, stage) in feeders {
        stage
            .command
            .words
            .iter()
            .for_each(|word| text.extend([if word.text.contains(' ') { "\n" } else { " " }, &word.text]));
        text.extend(["\n", stage.command.input.as_deref().unwrap_or_default()]);
    }
    text.trim().to_owned()
}

/// A function that pipes itself into itself.
fn is_fork_bomb(stages: &[Stage]) -> bool {
    stages.windows(3).any(|three| {
        let name = three[0].job.name();
        three[0].command.defines
            && three[1..].iter().all(|stage| stage.job.name() == name)
            && matches!(three[1].command.link, Link::Pipe | Link::Background)
    })
}
