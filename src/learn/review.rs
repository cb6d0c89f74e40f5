//! What a run means for each open failure: it is back, it is fixed, or the agent has got round it.
//!
//! A lesson that was drawn from less than a proof keeps its failure open, so that it can be taken back or bettered.

use anyhow::Result;
use serde::Serialize;

use super::proof::{self, Proof, Relation};
use super::remedy::{self, Conclusion};
use super::{Context, feedback, lesson, relevance};
use crate::model::{
    Change, Diagnostic, Fingerprint, Fix, FixKind, OpenFailure, Reason, Recorded, Status, Step, StepId, line_hash,
};
use crate::rules::{Cause, Intent};
use crate::support::add_new;
use crate::support::terms::overlap;
use crate::support::text::same_file;

const MAX_OPEN: usize = 16;
/// After this many tries, an agent that has not come back to a failure has got round it.
const SETTLED: u32 = 3;

/// What a run meant for one open failure.
#[derive(Debug, Serialize)]
pub struct Reviewed {
    pub error: String,
    pub reason: Reason,
}

/// Also opens the step's failures that are neither open nor among those set `apart`.
pub fn review(context: &mut Context, step: &Step, id: StepId, apart: &[OpenFailure]) -> Result<()> {
    let mut fresh: Vec<&Diagnostic> = step.diagnostics.iter().collect();
    fresh.retain(|diagnostic| !apart.iter().any(|open| is_same_failure(&open.diagnostic, diagnostic)));
    let (mut still_open, mut lessons) = (Vec::new(), lesson::Batch::default());
    for mut open in std::mem::take(&mut context.thread.open) {
        open.age += 1;
        open.tries += u32::from(!step.jobs.iter().all(|job| job.only_looks() || job.only_asks() || job.is_quiet()));
        if open.project != context.project {
            still_open.push(open);
            continue;
        }
        let error = open.diagnostic.line();
        let (open, reason) = match comes_back(&open.diagnostic, step) {
            true if is_met_anew(context, &open, step, id)? => {
                (None, Reason("it has arisen anew, so its lesson stands"))
            }
            true => {
                fresh.retain(|diagnostic| !is_same_failure(&open.diagnostic, diagnostic));
                repeat(context, &mut open, step, id)?;
                (Some(open), Reason("it is back"))
            }
            false => match proof::find(&open, step) {
                Ok(proof) => conclude(context, open, proof, id, &mut lessons)?,
                Err(reason) => (Some(open), reason),
            },
        };
        still_open.extend(open);
        context.reviewed.push(Reviewed { error, reason });
    }
    still_open.extend(lessons.save(context)?);
    for (rank, diagnostic) in fresh.into_iter().enumerate() {
        let mut open = OpenFailure {
            project: context.project,
            diagnostic: diagnostic.clone(),
            first_step: id,
            opened: context.actor.at,
            ..OpenFailure::default()
        };
        open.failed(step, id);
        if rank == 0 {
            lesson::note_repeat(context, &open)?;
            open.unsolved = lesson::note_unsolved(context, &open)?;
        }
        still_open.push(open);
    }
    still_open.sort_by_key(|open| open.last_step);
    still_open.drain(..still_open.len().saturating_sub(MAX_OPEN));
    context.thread.open = still_open;
    Ok(())
}

/// Returns the failure if it stays open as it is, and why or why not.
fn conclude(
    context: &Context,
    mut open: OpenFailure,
    proof: Proof,
    id: StepId,
    lessons: &mut lesson::Batch,
) -> Result<(Option<OpenFailure>, Reason)> {
    let (learned, rank) = (learned_fix(context, &open)?, proof.rank(&open));
    // Only other work has a closeness.
    let (progress, other_work) = if open.closeness.is_none() { (learned, None) } else { (None, learned) };
    let has_served = other_work.is_some_and(|fix| has_served(&fix, &open));
    let is_better = match open.closeness {
        Some(earlier) => rank > earlier && (!has_served || proof.relation == Relation::Repeats),
        None => progress.is_none() || proof.is_pass(),
    };
    if !is_better {
        return Ok((Some(open), Reason("an earlier run has taught as much")));
    }
    let history = context.history(&open, id)?;
    let fix = match remedy::derive(&open, &proof, &history, context.rules) {
        Conclusion::Fixed(fix) => fix,
        Conclusion::Unrelated(reason) => return Ok((progress.is_none().then_some(open), reason)),
        Conclusion::Unexplained(reason) => return Ok((None, reason)),
    };
    if !progress.map_or(!has_served || !fix.is_guess, |first| completes(&fix, &first, &history)) {
        return Ok((None, Reason("it is gone, and its earlier lesson stands")));
    }
    if let Some(outdone) = open.learned.take().filter(|_| !has_served) {
        lesson::withdraw(context, outdone)?;
    }
    open.closeness = fix.instead.then(|| rank.min(proof::UNPROVEN));
    lessons.add(open, proof.failed, fix, &history, context.actor);
    Ok((None, proof.relation.reason()))
}

/// The agent has gone on for a while with another command. That stays true, whatever becomes of the first.
fn has_served(fix: &Fix, open: &OpenFailure) -> bool {
    let is_another_command = fix.command.is_some() || fix.instead && !fix.setup.contains(&fix.proof);
    is_another_command && open.tries > SETTLED
}

/// A run that got further has taught what there was to learn, unless its change had to be changed again.
fn completes(fix: &Fix, first: &Fix, history: &[Recorded]) -> bool {
    let only_rewords = |fix: &Fix| fix.command.is_some() && fix.setup.is_empty() && fix.edits.is_empty();
    let lines = || history.iter().flat_map(|past| &past.step.changes).flat_map(Change::lines);
    let is_taken_out = |text: &str| lines().any(|line| !line.added && line.hash == line_hash(text));
    let is_replaced = first.lines('+').next().is_some() && first.lines('+').all(is_taken_out);
    fix.is_proven()
        && (only_rewords(first) && only_rewords(fix) && !fix.brought_in().is_empty() || is_replaced && !fix.is_guess)
}

/// What was drawn from less than a proof.
fn learned_fix(context: &Context, open: &OpenFailure) -> Result<Option<Fix>> {
    Ok(context.store.episodes(open.learned)?.pop().and_then(|lesson| lesson.fix))
}

/// The failure has had a new chance to arise, so its return says nothing against what was learned: the old command is
/// tried again after another has served, it is in another file, or the code was edited after a tool had mended it.
fn is_met_anew(context: &Context, open: &OpenFailure, step: &Step, id: StepId) -> Result<bool> {
    let Some((fix, job)) = learned_fix(context, open)?.zip(step.failed_job()) else { return Ok(false) };
    if has_served(&fix, open) {
        return Ok(job.text() != fix.proof);
    }
    let now = step.diagnostics.iter().find(|now| is_same_failure(&open.diagnostic, now)).unwrap_or(&open.diagnostic);
    if now.file.as_ref().zip(open.diagnostic.file.as_ref()).is_some_and(|(new, old)| !same_file(new, old)) {
        return Ok(true);
    }
    let may_bring_it = |change: &Change| match &now.file {
        Some(file) => same_file(file, &change.file),
        None => job.intent == Intent::Lint && !now.cause.is_early() && change.touches_files(),
    };
    let is_the_proof = |past: &&Recorded| past.step.jobs.iter().any(|job| fix.proof.ends_with(&job.text()));
    let history = context.history(open, id)?;
    let mut since = history.iter().rev().skip(1).take_while(|past| past.id > open.last_step && !is_the_proof(past));
    Ok(fix.kind() == FixKind::Setup && since.any(|past| past.step.changes.iter().any(may_bring_it)))
}

fn repeat(context: &Context, open: &mut OpenFailure, step: &Step, id: StepId) -> Result<()> {
    let history = context.history(open, id)?;
    (open.closeness, open.beside) = (None, Vec::new());
    if let Some(lesson) = open.learned.take() {
        lesson::withdraw(context, lesson)?;
        open.unsolved = lesson::note_unsolved(context, open)?;
    }
    let attempt = remedy::attempt(open, step, &history);
    feedback::failed_again(context, open, &attempt)?;
    // Running it again only to see more, through another filter or with prints put in, is no new try.
    let changes: Vec<_> =
        history.iter().filter(|past| past.id > open.last_step).flat_map(|past| &past.step.changes).collect();
    let only_prints = |change: &&Change| {
        change.lines().any(|line| !line.text.is_empty()) && !change.lines().any(relevance::is_worth_showing)
    };
    let is_new_try = if changes.is_empty() {
        step.text == open.line || !attempt.gist().is_empty()
    } else {
        !changes.iter().all(only_prints)
    };
    open.failed(step, id);
    open.failed_runs -= u32::from(!is_new_try);
    lesson::note_attempts(context, open, &history)
}

impl OpenFailure {
    fn failed(&mut self, step: &Step, id: StepId) {
        let job = step.failed_job().cloned().unwrap_or_default();
        (self.folder, self.feeder) =
            (step.folder_of(&job), step.culprit.map(|at| step.feeder_of(at)).unwrap_or_default());
        self.jobs.retain(|known| known.text() != job.text());
        add_new(&mut self.jobs, &[job], 3);
        (self.line, self.dir, self.filter) = (step.text.clone(), step.dir.clone(), step.filter.clone());
        (self.last_step, self.age, self.tries) = (id, 0, 0);
        self.failed_runs += 1;
        self.millis_to_fail = self.millis_to_fail.max(step.millis.unwrap_or(0));
    }
}

fn comes_back(open: &Diagnostic, step: &Step) -> bool {
    step.status == Status::Failed
        && (step.diagnostics.iter().any(|now| is_same_failure(open, now)) || step.mentioned.contains(&open.key()))
}

/// A wrong attempt often changes only the value that the message quotes.
pub fn is_same_failure(before: &Diagnostic, now: &Diagnostic) -> bool {
    let (old, new) = (before.fingerprint(), now.fingerprint());
    let same_check =
        matches!(before.cause, Cause::Assertion | Cause::Other) && old.words == new.words && before.file == now.file;
    // One runner adds a remark, such as how many more there are.
    let is_part = |a: &Fingerprint, b: &Fingerprint| {
        a.words.len() >= 2 && a.words.is_subset(&b.words) && !a.names.is_empty() && a.names == b.names
    };
    old.exact() == new.exact()
        || is_part(old, new)
        || is_part(new, old)
        || same_check && (before.test.is_some() && before.test == now.test || overlap(&old.names, &new.names) >= 0.5)
}
