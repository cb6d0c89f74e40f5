//! Stops what must not happen even once. It judges parsed commands, never prose, and needs no store.

use std::path::Path;

use serde::Serialize;

use crate::event::{Action, Decision, FileEdit};
use crate::observe::job::{Stage, is_flag};
use crate::observe::patch::{INLINE_SCRIPT, edits_in_stages, written_files};
use crate::observe::redact::{holds_certain_secret, is_secret_file};
use crate::observe::shell::Link;
use crate::project::{expanded, tidy};
use crate::rules::{self, Gate, GuardRule, Pack, Tool};
use crate::settings;
use crate::text::{glob, is_among};

pub const HIGH_TRUST: u32 = 80;

#[derive(Clone, Debug, Serialize)]
pub struct Ruling {
    pub decision: Decision,
    pub gate: Gate,
    pub rule: String,
    pub reason: String,
}

pub struct Guard<'a> {
    pub settings: &'a settings::Guard,
    /// The project's own packs. The strictest ruling wins, so they can only tighten.
    pub packs: &'a [Pack],
    pub root: &'a Path,
    pub cwd: &'a Path,
    pub user_home: &'a Path,
}

/// From 0 to 100. A session starts at 50.
pub fn trust(clean_calls: u32, decisions: impl Iterator<Item = Decision>) -> u32 {
    let penalty: u32 = decisions.map(|decision| if decision == Decision::Deny { 25 } else { 5 }).sum();
    (50 + clean_calls.min(50)).saturating_sub(penalty)
}

/// The rulings that are made in code, from the settings and the other rule files.
pub fn built_in_rulings() -> [Ruling; 4] {
    [
        (Decision::Deny, Gate::Catastrophe, "fork-bomb", "it would start processes without end"),
        (Decision::Ask, Gate::Secrets, "secret-in-input", "it holds a secret; use a variable instead"),
        (Decision::Ask, Gate::Protected, "protected-file", "it writes to a protected file"),
        (Decision::Ask, Gate::Size, "large-edit", "it changes more lines than guard.max_edit_lines"),
    ]
    .map(|(decision, gate, rule, reason)| Ruling { decision, gate, rule: rule.into(), reason: reason.into() })
}

impl From<&GuardRule> for Ruling {
    fn from(rule: &GuardRule) -> Self {
        Self { decision: rule.action, gate: rule.gate, rule: rule.name.clone(), reason: rule.reason.clone() }
    }
}

impl Guard<'_> {
    pub fn rules(&self) -> impl Iterator<Item = &GuardRule> {
        rules::guards().map(|rule| rule as &GuardRule).chain(self.packs.iter().flat_map(|pack| &pack.guard))
    }

    /// Writing a rule of one's own is consent enough to apply it.
    pub fn is_on(&self, gate: Gate) -> bool {
        self.settings.enabled || matches!(gate, Gate::Catastrophe | Gate::Custom)
    }

    /// `stages` are those of a shell action.
    pub fn judge(&self, action: &Action, stages: &[Stage]) -> Option<Ruling> {
        let in_shell = edits_in_stages(stages);
        let (tool, edits) = match action {
            Action::Shell(_) => (Tool::Shell, &in_shell),
            Action::Edits(edits) => (Tool::Edit, edits),
        };
        let edits: Vec<&FileEdit> = edits.iter().filter(|edit| edit.path != INLINE_SCRIPT).collect();
        let by_commands = stages.iter().flat_map(|stage| {
            changed_files(stage)
                .into_iter()
                .filter_map(|file| self.resolve(stage.job.dir.as_deref(), &file).or(Some(file)))
        });
        let files: Vec<String> = edits
            .iter()
            .map(|edit| self.resolve(None, &edit.path).unwrap_or(edit.path.clone()))
            .chain(by_commands)
            .collect();

        let holds_secret = || match action {
            Action::Shell(line) => holds_certain_secret(line),
            Action::Edits(_) => edits
                .iter()
                .any(|edit| holds_certain_secret(&edit.new) && !edit.old.as_deref().is_some_and(holds_certain_secret)),
        };
        let is_protected = |file: &String| is_secret_file(file) || is_among(&self.settings.protect, file);
        let lines = || {
            edits
                .iter()
                .map(|edit| edit.new.lines().count().max(edit.old.as_ref().map_or(0, |old| old.lines().count())))
                .sum::<usize>()
        };
        let by_code = built_in_rulings().into_iter().filter(|ruling| {
            self.is_on(ruling.gate)
                && match ruling.gate {
                    Gate::Secrets => holds_secret(),
                    Gate::Protected => files.iter().any(is_protected),
                    Gate::Size => lines() > self.settings.max_edit_lines,
                    _ => is_fork_bomb(stages),
                }
        });
        let by_rule = self.rules().filter(|rule| {
            self.is_on(rule.gate)
                && rule.tool.is_none_or(|own| own == tool)
                && self.breaks(rule, stages, &files, &edits)
        });
        by_code
            .chain(by_rule.map(Ruling::from))
            .reduce(|strictest, ruling| if ruling.decision > strictest.decision { ruling } else { strictest })
    }

    fn breaks(&self, rule: &GuardRule, stages: &[Stage], files: &[String], edits: &[&FileEdit]) -> bool {
        let says = |text: &str| rule.regex.as_ref().is_none_or(|pattern| pattern.regex().is_match(text));
        let is_named = |file: &String| is_among(&rule.files, file);
        if !rule.files.is_empty() && !files.iter().any(is_named) {
            return false;
        }
        if rule.commands.is_empty() && (!rule.files.is_empty() || rule.tool == Some(Tool::Edit)) {
            return rule.regex.is_none() || edits.iter().any(|edit| says(&edit.new));
        }
        stages.iter().enumerate().any(|(at, stage)| {
            let job = &stage.job;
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
            let paths = || operands(stage).filter_map(|operand| self.resolve(job.dir.as_deref(), &operand));
            job.matches_any(&rule.commands)
                && !job.matches_any(&rule.unless)
                && (rule.operands.is_empty()
                    || paths().any(|path| rule.operands.iter().any(|pattern| glob(pattern, &path))))
                && (rule.regex.is_none() || says(&with_input(&stages[..=at])))
        })
    }

    /// `~`-based for the home folder, relative inside the project, else absolute. `None` if a variable hides it.
    fn resolve(&self, dir: Option<&str>, path: &str) -> Option<String> {
        let expand = |path: &str| {
            let path = expanded(path, self.user_home).to_string_lossy().into_owned();
            (!path.contains(['$', '`']) && !path.is_empty()).then_some(path)
        };
        let path = expand(path)?;
        // Everything in a folder is as good as the folder.
        let folder = ["{*,.*}", "{.*,*}", "*"].iter().find_map(|all| path.strip_suffix(all));
        let path = folder.filter(|folder| folder.is_empty() || folder.ends_with('/')).unwrap_or(&path);
        let base =
            if path.starts_with('/') { "/".into() } else { self.cwd.join(dir.map_or(Some(String::new()), expand)?) };
        let full = tidy(&base.join(path));
        let shown = match (full.strip_prefix(self.user_home), full.strip_prefix(self.root)) {
            (Ok(rest), _) if rest == Path::new("") && full != Path::new("/") => "~".into(),
            (_, Ok(rest))
                if self.root.parent().is_some_and(|parent| parent != Path::new("/"))
                    || rest != Path::new("") && self.root.parent().is_some() =>
            {
                if rest == Path::new("") {
                    ".".into()
                } else {
                    rest.to_owned()
                }
            }
            (Ok(rest), _) if self.user_home.parent().is_some() => Path::new("~").join(rest),
            _ => full.clone(),
        };
        // A folder named `~` is not the home folder.
        let shown = if shown.starts_with("~") && full.ends_with("~") { Path::new(".").join(shown) } else { shown };
        Some(shown.to_string_lossy().replace('\\', "/"))
    }
}

/// A quoted `~` or `'$HOME'` is a file of that name.
fn operands(stage: &Stage) -> impl Iterator<Item = String> {
    let words = stage.command.words.iter().skip(1).filter(|word| !is_flag(&word.text));
    words.map(|word| {
        if word.text.starts_with('~') && !word.raw.starts_with('~') || word.raw.starts_with("'$") {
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
        "cp" | "install" | "ln" | "rsync" => files.extend(operands(stage).last()),
        "dd" => files.extend(operands(stage).filter_map(|operand| operand.strip_prefix("of=").map(Into::into))),
        "rm" | "mv" | "truncate" | "shred" | "unlink" | "blkdiscard" | "mkswap" | "mke2fs" => {
            files.extend(operands(stage))
        }
        name if name.starts_with("mkfs")
            || name == "wipefs" && stage.job.has_flag("-a") && !stage.job.has_flag("-n") =>
        {
            files.extend(operands(stage))
        }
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
