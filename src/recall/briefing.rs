//! What an agent is told before it starts: the few lines that a maintainer would put in AGENTS.md.

use std::path::Path;

use anyhow::Result;

use super::render::{CAVEAT, TAG, code, difference, inert, quoted};
use super::score::decay;
use crate::clock::{DAY, Time};
use crate::episode::{Episode, Id};
use crate::fix::{CommandChange, FixKind};
use crate::learn::Context;
use crate::learn::facts::{CHECKS, FILE_TYPE, FOLDER, stack};
use crate::observe::fingerprint::missing_program;
use crate::observe::job::{Job, is_flag};
use crate::rules::Cause;
use crate::store::{AdviceKind, Fact, Store};
use crate::text::file_name;
use crate::thread::{Advised, Precaution};

const MAX_CHARS: usize = 600;
const MAX_RULES: usize = 3;

pub struct Briefing {
    pub text: String,
    rules: Vec<Episode>,
}

impl Briefing {
    /// Its text is empty if there is nothing worth saying.
    pub fn of(store: &Store, project: Id, root: &Path, now: Time) -> Result<Self> {
        let mut briefing = Self { text: format!("{TAG} Known in this project. {CAVEAT}"), rules: Vec::new() };
        let facts = store.facts(project, 2)?;
        let notes = store.latest(project, "note", 5)?;
        let mut has_news = false;
        for note in &notes {
            has_news |= briefing.add(&format!("note: {}", quoted(&note.title, 200)));
        }
        has_news |= checks_line(&facts).is_some_and(|line| briefing.add(&line));
        for (line, rule) in rules(store, project, 12, now)? {
            let repeats = briefing.rules.iter().any(|known| {
                known.fix.as_ref().zip(rule.fix.as_ref()).is_some_and(|(a, b)| a.agrees_with(b))
                    || known.diagnostics[0].fingerprint().shape() == rule.diagnostics[0].fingerprint().shape()
            });
            if briefing.rules.len() < MAX_RULES && !repeats && briefing.add(&line) {
                briefing.rules.push(rule);
                has_news = true;
            }
        }
        if !has_news {
            briefing.text.clear();
        } else if let Some(line) = layout_line(&facts, root) {
            briefing.add(&line);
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
                program: super::prevent::working_program(rule),
            });
        }
        Ok(())
    }
}

/// Each with its line, those likeliest to spare a failure first.
pub fn rules(store: &Store, project: Id, limit: u32, now: Time) -> Result<Vec<(String, Episode)>> {
    let worth = |rule: &Episode| {
        let kind = rule.fix.as_ref().map_or(0.0, |fix| if fix.kind() == FixKind::Command { 1.0 } else { 0.7 });
        let is_work = if rule.job.as_ref().is_some_and(Job::only_looks) { 0.6 } else { 1.0 };
        rule.confidence().unwrap_or(0.0) * rule.importance() * decay(now.since(rule.last_seen)) * kind * is_work
    };
    let mut rules: Vec<(f32, Episode)> =
        store.ranked(project, "resolved", limit)?.into_iter().map(|rule| (worth(&rule), rule)).collect();
    rules.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(rules.into_iter().filter_map(|(_, rule)| Some((rule_line(&rule)?, rule))).collect())
}

/// `None` for a rule that helps only once the failure is there, such as an import to add.
fn rule_line(rule: &Episode) -> Option<String> {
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
    let advice = match (&fix.command, fix.kind()) {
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
    };
    Some(format!("{advice} ({})", rule.confidence_label()?))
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

fn best<'a>(facts: &'a [Fact], kind: &'a str) -> impl Iterator<Item = &'a Fact> {
    let of_kind = move || facts.iter().filter(move |fact| fact.kind == kind);
    let newest = of_kind().map(|fact| fact.last_seen).max().unwrap_or_default();
    let most = of_kind().next().map_or(0, |fact| fact.sessions);
    // What was true in a quarter as many sessions, or two months before the rest, is no longer the way here.
    of_kind().filter(move |fact| fact.sessions * 4 >= most && newest.since(fact.last_seen) < 60 * DAY)
}

pub fn checks_line(facts: &[Fact]) -> Option<String> {
    let checks: Vec<String> = CHECKS
        .iter()
        .filter_map(|kind| Some(format!("{kind} {}", code(&best(facts, kind).next()?.value, 100))))
        .collect();
    (!checks.is_empty()).then(|| format!("passes here: {}", checks.join(", ")))
}

pub fn layout_line(facts: &[Fact], root: &Path) -> Option<String> {
    let list = |kind, mark: &str| {
        best(facts, kind).take(3).map(|fact| format!("{mark}{}", inert(&fact.value, 40))).collect::<Vec<_>>().join(", ")
    };
    let stack = stack(root).into_iter().collect::<Vec<_>>().join(", ");
    let parts = [("stack: ", stack), ("edits go to ", list(FILE_TYPE, ".")), ("mostly in ", list(FOLDER, ""))];
    let parts: Vec<String> = parts
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(label, value)| format!("{label}{value}"))
        .collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}
