//! What is never to be recommended: whatever the guard would stop or ask about, and whatever destroys data.

use std::path::Path;

use super::Guard;
use crate::event::{Action, Decision};
use crate::observe::PROJECT_ROOT;
use crate::observe::job::{Job, is_flag, stages};
use crate::rules::{BYPASSES, Effect, Gate};
use crate::terms::parts;
use crate::text::head;

/// Needs no settings and no project, so that it says the same of a record wherever that is kept.
pub fn is_destructive(line: &str) -> bool {
    let (root, user_home) = (Path::new("/home/user/project"), Path::new("/home/user"));
    let guard = Guard { settings: &Default::default(), packs: &[], root, cwd: root, user_home };
    guard.is_harmful(line, |gate| matches!(gate, Gate::Catastrophe | Gate::Destructive), destroys_data)
}

impl Guard<'_> {
    /// Judged with every gate on, whatever the settings say.
    pub fn objects_to(&self, line: &str) -> bool {
        self.is_harmful(line, |_| true, destroys_data)
    }

    /// In prose a command may start at any word, and only a code span is surely one.
    pub fn objects_to_any_part_of(&self, text: &str) -> bool {
        let starts =
            text.char_indices().filter(|&(at, c)| !c.is_whitespace() && !text[..at].ends_with(char::is_alphanumeric));
        let mut commands = starts
            .map(|(at, _)| head(&text[at..], 160))
            .filter(|rest| rest.starts_with(|c: char| c.is_alphabetic() || c == ':'));
        text.split('`').skip(1).step_by(2).any(|span| self.objects_to(span))
            || commands.any(|rest| {
                let clause = ["`", ". ", ", ", "\")"]
                    .iter()
                    .fold(rest, |clause, end| clause.split(end).next().unwrap_or(clause));
                self.is_harmful(
                    clause.trim_end_matches(['.', '"', '!']),
                    |_| true,
                    |job| job.matches_any(&BYPASSES.destructive),
                )
            })
    }

    fn is_harmful(&self, line: &str, is_on: impl Fn(Gate) -> bool, destroys: fn(&Job) -> bool) -> bool {
        let line = line.replace(PROJECT_ROOT, ".");
        let stages = stages(&line);
        stages.iter().any(|stage| destroys(&stage.job))
            || self
                .strictest(&Action::Shell(line), &stages, is_on)
                .is_some_and(|ruling| ruling.decision > Decision::Warn)
    }
}

/// A program that no rule knows still says what it does: `redis-cli flushall`, `make db-reset`, `deploy --purge`.
fn destroys_data(job: &Job) -> bool {
    if job.matches_any(&BYPASSES.destructive)
        || job.args().any(|arg| matches!(arg, "DELETE" | "-XDELETE")) && job.intent == "net:request"
    {
        return true;
    }
    if job.only_looks() || job.intent.starts_with("dep:") || job.matches_any(&BYPASSES.sparing) {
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
    words.iter().any(|word| BYPASSES.verbs.contains(word)) && !words.iter().any(|word| word == "cache")
        || job.args().any(holds_statement)
}
