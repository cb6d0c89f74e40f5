//! What is never to be recommended: whatever the guard would stop or ask about, and whatever destroys data.

use std::path::Path;

use super::Guard;
use crate::model::{Action, Fix, PROJECT_ROOT};
use crate::rules::{BYPASSES, Decision, Effect, Gate, Intent, Rules};
use crate::shell::{Job, Stage, is_flag, is_known_program, stages};
use crate::support::terms::parts;
use crate::support::text::head;

/// Needs no settings and no project, so that it says the same of a record wherever that is kept.
pub fn is_destructive(line: &str, rules: &Rules) -> bool {
    let (root, user_home) = (Path::new("/home/user/project"), Path::new("/home/user"));
    let guard = Guard { settings: &Default::default(), rules, packs: &[], root, cwd: root, user_home };
    guard.is_harmful(line, |gate| matches!(gate, Gate::Catastrophe | Gate::Destructive), destroys_data)
}

impl Guard<'_> {
    /// Judged with every gate on, whatever the settings say.
    pub fn objects_to(&self, line: &str) -> bool {
        self.is_harmful(line, |_| true, destroys_data)
    }

    /// In prose a command may start at any word, and end at any sign. Only a code span is surely one.
    pub fn objects_to_any_part_of(&self, text: &str) -> bool {
        let is_start =
            |&(at, c): &(usize, char)| (c.is_alphabetic() || c == ':') && !text[..at].ends_with(char::is_alphanumeric);
        let mut clauses = text.char_indices().filter(is_start).flat_map(|(at, _)| {
            let up_to = |ends: &[&str]| {
                ends.iter().fold(head(&text[at..], 160), |clause, end| clause.split(end).next().unwrap_or(clause))
            };
            let (long, short) =
                (up_to(&["`", ". ", ", ", "\")"]), up_to(&["`", ". ", ", ", ": ", "\"", "'", "**", "\\"]));
            [long]
                .into_iter()
                .chain((short != long).then_some(short))
                .map(|clause| clause.trim_end_matches(['.', '"', '!']))
        });
        let is_command_that_destroys = |job: &Job| {
            let start = Job { words: job.words.iter().take(3).cloned().collect(), ..job.clone() };
            job.words.len() > 1
                && (job.matches_any(BYPASSES.destructive)
                    || is_known_program(job.name(), self.rules) && destroys_data(&start))
        };
        text.split('`').skip(1).step_by(2).any(|span| span.contains(' ') && self.objects_to(span))
            || clauses.any(|clause| self.is_harmful(clause, |_| true, is_command_that_destroys))
    }

    fn is_harmful(&self, line: &str, is_on: impl Fn(Gate) -> bool, does_harm: impl Fn(&Job) -> bool) -> bool {
        let line = line.replace(PROJECT_ROOT, ".");
        let stages = stages(&line, self.rules);
        let empties_a_file = |stage: &Stage| {
            matches!(stage.job.name(), ":" | "")
                && stage.command.writes.iter().any(|(file, appends)| !appends && file.contains('.'))
        };
        stages
            .iter()
            .chain(&super::run_elsewhere(&stages, self.rules))
            .any(|stage| does_harm(&stage.job) || empties_a_file(stage))
            || self
                .strictest(&Action::Shell(line), &stages, is_on)
                .is_some_and(|ruling| ruling.decision > Decision::Warn)
    }
}

/// A program that no rule knows still says what it does: `redis-cli flushall`, `make db-reset`, `deploy --purge`.
fn destroys_data(job: &Job) -> bool {
    if job.matches_any(BYPASSES.destructive)
        || job.args().any(|arg| arg.ends_with("DELETE")) && job.intent == Intent::Request
    {
        return true;
    }
    if job.only_looks() || job.intent == Intent::Dependency || job.matches_any(BYPASSES.sparing) {
        return false;
    }
    // The operands of a check are the names of tests.
    let operands = if job.effect == Effect::Check { job.verbs() } else { job.operands() };
    let is_verb = |word: &&str| job.runs_inline_script() || !word.contains(['/', '.', ' ']);
    let flags = job.args().filter(|arg| is_flag(arg) && *arg != "--rm").filter_map(|flag| flag.split('=').next());
    let words: Vec<String> =
        operands.into_iter().filter(is_verb).chain(flags).chain([job.name()]).flat_map(parts).collect();
    let holds_statement =
        |arg: &str| BYPASSES.statements.iter().any(|statement| arg.to_lowercase().contains(statement));
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    let is_about_cache =
        |at: usize| words[at.saturating_sub(1)..words.len().min(at + 2)].iter().any(|word| word == "cache");
    (0..words.len()).any(|at| BYPASSES.verbs.contains(&words[at].as_str()) && !is_about_cache(at))
        || has(BYPASSES.cleanings) && has(BYPASSES.data)
        || job.args().any(holds_statement)
}

pub fn destroys(fix: &Fix, rules: &Rules) -> bool {
    fix.commands().any(|command| is_destructive(command, rules))
}

pub fn is_destructive_bypass(fix: &Fix, rules: &Rules) -> bool {
    fix.bypass && destroys(fix, rules)
}
