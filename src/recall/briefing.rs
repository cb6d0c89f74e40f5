//! What an agent is told before it starts: the few lines that a maintainer would put in AGENTS.md.

use std::collections::BTreeSet;

use anyhow::Result;

use super::facts::Facts;
use super::render::{CAVEAT, TAG, code, difference, quoted};
use super::score::decay;
use crate::guard::Guard;
use crate::learn::Context;
use crate::model::{Advised, CommandChange, Episode, FixKind, Precaution, ProjectId, Standing, missing_program};
use crate::rules::Cause;
use crate::shell::{Job, is_flag};
use crate::store::{AdviceKind, Store};
use crate::support::clock::Time;
use crate::support::text::file_name;

const MAX_CHARS: usize = 600;
const MAX_RULES: usize = 3;
const MAX_NOTES: u32 = 5;

pub struct Briefing {
    pub text: String,
    rules: Vec<Episode>,
}

impl Briefing {
    /// Its text is empty if there is nothing worth saying.
    pub fn of(store: &Store, project: ProjectId, guard: &Guard, now: Time) -> Result<Self> {
        let heading = format!("{TAG} Known in this project. {CAVEAT}");
        let mut briefing = Self { text: heading.clone(), rules: Vec::new() };
        let (facts, ranked) = (Facts::of(store.facts(project, 2)?, guard, now), ranked(store, project, 12, now)?);
        let mut layout = facts.layout_line(guard.root);
        // What was imported gets only the room that the user's own leaves.
        for imported in [false, true] {
            let notes = store.notes(project, imported, 4 * MAX_NOTES)?;
            let lines = notes.iter().filter_map(|note| note_line(note, guard, |title| quoted(title, 200)));
            lines.take(MAX_NOTES as usize).for_each(|line| _ = briefing.add(&format!("note: {line}")));
            if let Some(line) = facts.checks_line(imported) {
                briefing.add(&line);
            }
            for rule in ranked.iter().filter(|rule| rule.origin.is_some() == imported) {
                let repeats = briefing.rules.iter().any(|known| {
                    known.fix.as_ref().zip(rule.fix.as_ref()).is_some_and(|(a, b)| a.agrees_with(b))
                        || known.diagnostics[0].fingerprint().shape() == rule.diagnostics[0].fingerprint().shape()
                });
                if briefing.rules.len() < MAX_RULES
                    && !repeats
                    && rule_line(rule, guard).is_some_and(|line| briefing.add(&line))
                {
                    briefing.rules.push(rule.clone());
                }
            }
            // It is not worth a briefing by itself.
            if let Some(line) = layout.take_if(|_| briefing.text != heading) {
                briefing.add(&line);
            }
        }
        if briefing.text == heading {
            briefing.text.clear();
        }
        Ok(briefing)
    }

    /// False if it does not fit.
    fn add(&mut self, line: &str) -> bool {
        let fits = self.text.chars().count() + line.chars().count() + 3 <= MAX_CHARS;
        self.text.extend(["\n  ", line].into_iter().filter(|_| fits));
        fits
    }

    /// A briefing does not count as said: agents overlook it, so its rules are told again at the failure.
    pub fn record(&self, context: &mut Context) -> Result<()> {
        let Context { store, actor, project, .. } = *context;
        store.add_advice(actor, project, AdviceKind::Briefing, None, self.text.chars().count())?;
        context.thread.precautions.clear();
        for rule in self.rules.iter().filter(|rule| rule.fix.as_ref().is_some_and(|fix| fix.command.is_some())) {
            let advice = store.add_advice(actor, project, AdviceKind::Briefing, Some(rule.id), 0)?;
            context.thread.precautions.push(Precaution {
                advised: Advised { advice, episode: rule.id },
                edit: None,
                program: super::prevent::working_program(rule, context.rules),
            });
        }
        Ok(())
    }
}

/// `None` for an imported note that holds a harmful command. The user's own may well name one, to forbid it.
pub fn note_line(note: &Episode, guard: &Guard, render: impl Fn(&str) -> String) -> Option<String> {
    let line = render(&note.title);
    if note.origin.is_none() {
        Some(line)
    } else {
        (!guard.objects_to_any_part_of(&note.title)).then(|| line + " (imported)")
    }
}

/// Asked each time, since the guard's rules change.
pub fn is_fit_for_a_rule(rule: &Episode, guard: &Guard) -> bool {
    let commands = rule.fix.iter().flat_map(|fix| fix.commands());
    !commands.collect::<BTreeSet<_>>().into_iter().any(|command| guard.objects_to(command))
}

/// Those likeliest to spare a failure first.
pub fn ranked(store: &Store, project: ProjectId, limit: u32, now: Time) -> Result<Vec<Episode>> {
    let worth = |rule: &Episode| {
        let kind = rule.fix.as_ref().map_or(0.0, |fix| if fix.kind() == FixKind::Command { 1.0 } else { 0.7 });
        let is_work = if rule.job.as_ref().is_some_and(Job::only_looks) { 0.6 } else { 1.0 };
        rule.confidence().unwrap_or(0.0) * rule.importance() * decay(now.since(rule.last_seen)) * kind * is_work
    };
    let mut rules: Vec<(f32, Episode)> =
        store.ranked(project, Standing::Resolved, limit)?.into_iter().map(|rule| (worth(&rule), rule)).collect();
    rules.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(rules.into_iter().map(|(_, rule)| rule).collect())
}

pub fn rule_line(rule: &Episode, guard: &Guard) -> Option<String> {
    let advice = advice_of(rule).filter(|_| is_fit_for_a_rule(rule, guard))?;
    match rule.origin {
        None => Some(format!("{advice} ({})", rule.confidence_label()?)),
        // Any of its fields may have been written to mislead.
        Some(_) if guard.objects_to_any_part_of(&advice) => None,
        Some(_) => Some(format!("{advice} ({}, imported)", rule.confidence_label()?)),
    }
}

/// `None` for a rule that helps only once the failure is there, such as an import to add.
fn advice_of(rule: &Episode) -> Option<String> {
    let (fix, job, diagnostic) = (rule.fix.as_ref()?, rule.job.as_ref()?, rule.diagnostics.first()?);
    let is_long_path = |word: &&str| word.len() > 24 && word.contains('/') && !word.contains(['`', '\'', '"']);
    let short: Vec<&str> =
        diagnostic.text.split(' ').map(|word| Some(word).filter(is_long_path).map_or(word, file_name)).collect();
    let error = quoted(&short.join(" "), 80);
    let outline = job
        .prefix
        .iter()
        .chain(&job.words)
        .take_while(|word| !is_flag(word))
        .take(job.prefix.len() + 1 + job.verbs().len() + usize::from(job.is_task()));
    let work = code(&outline.map(String::as_str).collect::<Vec<_>>().join(" "), 50);
    Some(match (&fix.command, fix.kind()) {
        _ if diagnostic.cause == Cause::Vague => return None,
        (Some(_), _) if rule.feedback.worked_since => return None,
        (Some(change), _) => command_advice(change, job, &work, &error, &diagnostic.text)?,
        (None, FixKind::Setup) => format!("on {error}, run {}", code(&fix.setup.join(" && "), 70)),
        (None, _) if diagnostic.cause == Cause::Lint && fix.lines('+').count() <= 3 => {
            // A message that says what to write needs no example, and one line of several would make a poor one.
            let example = fix
                .lines('+')
                .next()
                .filter(|_| fix.lines('+').count() == 1)
                .map(|line| format!("; {} passes", code(line, 70)));
            format!("{work} rejects {error}{}", example.unwrap_or_default())
        }
        _ => return None,
    })
}

/// `work` is the job's outline. `None` for a change that held only for one task's files, or for where its shell was.
fn command_advice(change: &CommandChange, job: &Job, work: &str, error: &str, message: &str) -> Option<String> {
    let cd = |words: &[String]| words.iter().find(|word| word.starts_with("cd ")).cloned();
    let is_file = |word: &String| word.contains('/') && job.args().any(|arg| arg == word);
    // What was searched for changes with each search.
    let lasting = |words: &[String]| {
        let is_pattern = |word: &&String| job.only_looks() && words.len() > 1 && word.starts_with(['"', '\'']);
        code(&words.iter().filter(|word| !is_pattern(word)).cloned().collect::<Vec<_>>().join(" "), 70)
    };
    let how = match (&change.removed[..], &change.added[..]) {
        (_, added) if let Some(cd) = cd(added) => format!("after {}", code(&cd, 70)),
        (removed, _) if cd(removed).is_some() => return None,
        (removed, _) if change.to.len() <= 60 && !removed.iter().any(|word| is_flag(word)) => {
            return Some(format!("{} fails with {error}; {} works", code(&job.text(), 60), code(&change.to, 60)));
        }
        ([], _) | (_, []) => difference(change),
        (removed, _) if removed.iter().all(is_file) => return None,
        (removed, added) => format!("with {} in place of {}", lasting(added), lasting(removed)),
    };
    Some(match missing_program(message) {
        Some(_) => format!("on {error}, commands work {how}"),
        None => format!("{work} fails with {error}; it works {how}"),
    })
}
