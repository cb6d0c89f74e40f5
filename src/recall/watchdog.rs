//! Notices an agent going in circles. Rounds whose errors change are progress, and earn no note.

use anyhow::Result;

use super::render::{self, CAVEAT, TAG, inert, quoted};
use crate::learn::{Context, attempts, is_same_failure};
use crate::model::{Change, OpenFailure, Recorded, Status, Step, StepId, StepKind};
use crate::rules::Cause;
use crate::store::AdviceKind;

const ROUNDS: u32 = 3;

/// `id` is the step's own.
pub fn note(context: &mut Context, step: &Step, id: StepId) -> Result<Option<String>> {
    let is_suspect = |open: &&OpenFailure| match step.kind {
        StepKind::Command if step.changes.is_empty() | (open.last_step == id) => {
            open.last_step == id
                && open.failed_runs >= ROUNDS
                && step.diagnostics.first().is_some_and(|first| first.key() == open.diagnostic.key())
        }
        _ => open.failed_runs >= 2 && open.learned.is_none() && !step.changes.is_empty(),
    };
    let Some(open) = context.thread.open.iter().rfind(is_suspect).cloned() else { return Ok(None) };
    let key = open.diagnostic.key().within("watchdog");
    if open.diagnostic.cause == Cause::Vague || context.thread.said.contains(&key) {
        return Ok(None);
    }
    let history = context.history(&open, id)?;
    let heading = if open.last_step == id {
        is_in_a_row(&history, step).then(|| format!("The same failure, {} times in a row.", open.failed_runs))
    } else {
        let restored = step.changes.iter().find(|change| restores_failed_version(change, &open, &history, id));
        restored.map(|change| {
            format!("This edit brings back a version of {} that already failed.", inert(&change.file, 100))
        })
    };
    let Some(heading) = heading else { return Ok(None) };
    let mut tried = attempts(&open, &history, false, context.actor.session);
    tried.retain(|attempt| !attempt.is_unquoted);
    // Other commands and added prints are ways of looking at a failure, and no tries at it.
    let reruns = history
        .iter()
        .filter(|past| past.id >= open.first_step && past.step.text == open.line && past.step.changes.is_empty())
        .count();
    if tried.is_empty() && reruns < ROUNDS as usize {
        return Ok(None);
    }
    let record = open.unsolved.map(|id| format!(" It is #{id}.")).unwrap_or_default();
    let mut text = format!("{TAG} {heading}{record} {CAVEAT}\n  error: {}\n", quoted(&open.diagnostic.text, 120));
    text.extend(tried.iter().rev().take(2).rev().map(|attempt| format!("  tried: {}\n", render::attempt(attempt))));
    context.thread.say_once(key);
    context.store.add_advice(
        context.actor,
        context.project,
        AdviceKind::Watchdog,
        open.unsolved,
        text.chars().count(),
    )?;
    Ok(Some(text))
}

/// The last failures all printed the same causes: one that stays while others go is just waiting its turn.
fn is_in_a_row(history: &[Recorded], step: &Step) -> bool {
    let causes = |step: &Step| step.diagnostics.iter().map(|diagnostic| diagnostic.key()).collect::<Vec<_>>();
    let failures = history.iter().rev().map(|past| &past.step).filter(|past| {
        past.status == Status::Failed
            && past.failed_job().is_some_and(|job| !job.only_looks()) | (past.text == step.text)
    });
    failures.take(ROUNDS as usize).filter(|past| causes(past) == causes(step)).count() == ROUNDS as usize
}

/// It is the only change since the last run, and puts back lines that were there at an earlier failing run.
fn restores_failed_version(change: &Change, open: &OpenFailure, history: &[Recorded], id: StepId) -> bool {
    let changes = |after: StepId, until: StepId| {
        history.iter().filter(move |past| past.id > after && past.id <= until).flat_map(|past| &past.step.changes)
    };
    let replaced_it = history
        .iter()
        .rfind(|past| past.id < id && past.step.changes.iter().any(|earlier| earlier.removed == change.added));
    let its_failure = history
        .iter()
        .rfind(|past| replaced_it.is_some_and(|edit| past.id < edit.id) && past.step.status == Status::Failed);
    let failed_so = its_failure.is_some_and(|past| {
        past.step.diagnostics.iter().any(|diagnostic| is_same_failure(&open.diagnostic, diagnostic))
    });
    let mut tried = changes(open.first_step, open.last_step).filter(|earlier| earlier.file == change.file);
    let is_swap = change.added != 0 && change.removed != 0 && changes(open.last_step, id).count() == 1;
    is_swap
        && failed_so
        && tried.clone().any(|earlier| earlier.added == change.removed)
        && tried.any(|earlier| earlier.removed == change.added)
}
