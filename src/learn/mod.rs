//! Records a step, and draws from it what it proves about the failures that are open.

mod attempts;
pub mod background;
mod coverage;
pub mod facts;
mod feedback;
mod lesson;
mod proof;
mod relevance;
mod remedy;
mod rewording;
mod setup;
mod substitute;
pub mod task;

use anyhow::Result;
pub use attempts::{attempts, signature_of};
pub use lesson::{merge, twin};

use crate::learn::remedy::Conclusion;
use crate::model::{
    Actor, Change, CheckoutId, Diagnostic, Episode, Fingerprint, Fix, OpenFailure, ProjectId, Recorded, Status, Step,
    StepId, StepKind, Thread,
};
use crate::observe::{USUAL_LINES, causes};
use crate::privacy::Scrubber;
use crate::rules::{Cause, Intent, Rules};
use crate::store::{Lookup, Meta, Owner, Store};
use crate::support::add_new;
use crate::support::clock::{DAY, HOUR, Time};
use crate::support::terms::overlap;

const MAX_OPEN: usize = 16;
/// A failure is given up on after this many commands, or this long.
const MAX_AGE: u32 = 80;
const MAX_MILLIS: i64 = 24 * HOUR;
/// After this many tries, an agent that has not come back to a failure has got round it.
const SETTLED: u32 = 3;

/// Everything that learning and recall need to know about the moment.
pub struct Context<'a> {
    pub store: &'a Store,
    pub rules: &'a Rules,
    pub actor: &'a Actor,
    pub project: ProjectId,
    pub checkout: CheckoutId,
    pub thread: Thread,
}

impl Context<'_> {
    pub fn owner(&self) -> Owner {
        Owner { project: self.project, checkout: self.checkout }
    }

    /// The steps from the start of `open` to `last`, and a few before, where the edit that caused it may be.
    pub fn history(&self, open: &OpenFailure, last: StepId) -> Result<Vec<Recorded>> {
        let mut steps = self.store.steps(self.actor.thread, StepId::FIRST..open.first_step, 8)?;
        steps.extend(self.store.steps(self.actor.thread, open.first_step..last.next(), 240)?);
        Ok(steps)
    }
}

/// Keeps of each change only the lines that may bear on a failure, redacted. Nothing is written before this has run.
pub fn trim_changes(step: &mut Step, open: Option<&[OpenFailure]>, scrubber: &Scrubber) {
    for change in &mut step.changes {
        relevance::trim(change, open);
        change.scrub(scrubber);
    }
}

/// Returns the step's id.
pub fn record(context: &mut Context, step: &mut Step, scrubber: &Scrubber) -> Result<StepId> {
    let Context { store, actor, .. } = *context;
    context.thread.open.retain(|open| open.age < MAX_AGE && actor.at.since(open.opened) < MAX_MILLIS);
    for change in step.changes.iter_mut().filter(|change| !change.version.is_empty()) {
        if let Some(earlier) = store.last_version(actor.thread, &change.file)? {
            change.since(&earlier);
        }
    }
    let may_have_failed = context.thread.open.is_empty() && background::is_awaited(context);
    trim_changes(step, (!may_have_failed).then_some(&context.thread.open), scrubber);
    judge(context, step)?;
    let id = store.add_step(actor, context.owner(), step)?;
    if step.unfinished {
        background::began(context, step, id);
    }
    if step.kind == StepKind::Command {
        review(context, step, id, &[])?;
    }
    Ok(id)
}

/// Settles how the step went, by what this project has shown before, and notes what it says by itself.
fn judge(context: &mut Context, step: &mut Step) -> Result<()> {
    recognise(context, step)?;
    choose_causes(context, step)?;
    facts::note(context, step)?;
    feedback::watch(context, step)
}

/// A run that prints the line of an open or a stored failure has failed, whatever its exit status.
fn recognise(context: &Context, step: &mut Step) -> Result<()> {
    let Some((suspects, culprit)) = step.suspects.take() else { return Ok(()) };
    for suspect in suspects.iter().filter(|suspect| suspect.cause != Cause::Vague) {
        let print = suspect.fingerprint();
        let job = &step.jobs[culprit];
        // A viewer may be showing another program's log.
        let could_print = |open: &&OpenFailure| {
            !job.only_looks() || job.intent == Intent::Request || open.jobs.iter().any(|own| own.is_same_program(job))
        };
        let is_open =
            context.thread.open.iter().filter(could_print).any(|open| is_same_failure(&open.diagnostic, suspect));
        // What one program prints when it fails, another may print when it passes.
        let is_own = |known: &Episode| known.job.as_ref().is_some_and(|own| own.is_same_program(job));
        let is_stored = || {
            Ok::<_, anyhow::Error>(context.store.find(context.project, Lookup::Shape(&print), 4)?.iter().any(is_own))
        };
        if is_open || print.words.len() >= 4 && is_stored()? {
            (step.status, step.culprit, step.is_doubtful) = (Status::Failed, Some(culprit), true);
            step.diagnostics = vec![suspect.clone()];
            break;
        }
    }
    Ok(())
}

/// Sets aside the lines that passing runs of this project print too.
fn choose_causes(context: &Context, step: &mut Step) -> Result<()> {
    let Context { store, actor, project, .. } = *context;
    let is_usual = |key| Ok::<_, anyhow::Error>(store.meta(Meta::Usual(project, key))?.is_some());
    for &key in step.mentioned.iter().filter(|_| step.status == Status::Passed).take(USUAL_LINES) {
        if !is_usual(key)? {
            store.set_meta(Meta::Usual(project, key), 1, Some(Time(actor.at.0 + 90 * DAY)))?;
        }
    }
    let (mut usual, mut unusual) = (Vec::new(), Vec::new());
    for candidate in std::mem::take(&mut step.diagnostics) {
        let key = candidate.key();
        if !actor.live && store.forgotten(project, key)?.is_some_and(|forgotten| forgotten >= actor.at) {
            return Ok(());
        }
        if is_usual(key)? { &mut usual } else { &mut unusual }.push(candidate);
    }
    if step.is_doubtful && !usual.is_empty() && unusual.iter().all(|candidate| !candidate.proves_failure()) {
        (step.status, step.culprit) = (Status::Unclear, None);
    } else {
        step.diagnostics = causes(if unusual.is_empty() { usual } else { unusual });
    }
    Ok(())
}

/// Asks of each open failure whether this run repeats it or proves it fixed, and opens the failures that are neither
/// among them nor among those set `apart`.
fn review(context: &mut Context, step: &Step, id: StepId, apart: &[OpenFailure]) -> Result<()> {
    let mut fresh: Vec<&Diagnostic> = step.diagnostics.iter().collect();
    fresh.retain(|diagnostic| !apart.iter().any(|open| is_same_failure(&open.diagnostic, diagnostic)));
    let (mut still_open, mut lessons) = (Vec::new(), lesson::Batch::default());
    for mut open in std::mem::take(&mut context.thread.open) {
        open.age += 1;
        open.tries += u32::from(!step.jobs.iter().all(|job| job.only_looks() || job.only_asks()));
        if open.project != context.project {
        } else if comes_back(&open.diagnostic, step) {
            if is_the_old_slip(context, &open, step)? {
                continue;
            }
            fresh.retain(|diagnostic| !is_same_failure(&open.diagnostic, diagnostic));
            repeat(context, &mut open, step, id)?;
        } else if let Some(proof) = proof::find(&open, step) {
            if open.learned.is_some() && open.closeness.is_none() {
                if proof.is_pass()
                    && let Some((fix, history)) = completed_command(context, &open, &proof, id)?
                {
                    open.learned.take().map_or(Ok(()), |outdone| lesson::withdraw(context, outdone))?;
                    lessons.add(open, proof.failed, fix, &history, context.actor);
                    continue;
                }
                // The run that got further has taught what there was to learn.
                open.age = if proof.is_pass() { MAX_AGE } else { open.age };
            } else if open.closeness.is_none_or(|earlier| proof.closeness() > earlier) {
                let history = context.history(&open, id)?;
                let conclusion = remedy::derive(&open, &proof, &history, context.rules);
                if let Some(outdone) = open.learned.take_if(|_| !matches!(conclusion, Conclusion::Unrelated)) {
                    lesson::withdraw(context, outdone)?;
                }
                match conclusion {
                    Conclusion::Fixed(fix) => {
                        open.closeness = fix.instead.then(|| proof.closeness().min(proof::UNPROVEN));
                        lessons.add(open, proof.failed, fix, &history, context.actor);
                        continue;
                    }
                    Conclusion::Unexplained => continue,
                    Conclusion::Unrelated => {}
                }
            }
        }
        still_open.push(open);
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

/// What was drawn from less than a proof.
fn learned_fix(context: &Context, open: &OpenFailure) -> Result<Option<Fix>> {
    Ok(context.store.episodes(open.learned)?.pop().and_then(|lesson| lesson.fix))
}

/// A changed command that only got further may have been changed again before it passed.
fn completed_command(
    context: &Context,
    open: &OpenFailure,
    proof: &proof::Proof,
    id: StepId,
) -> Result<Option<(Fix, Vec<Recorded>)>> {
    let only_rewords = |fix: &Fix| fix.command.is_some() && fix.setup.is_empty() && fix.edits.is_empty();
    if !learned_fix(context, open)?.as_ref().is_some_and(only_rewords) {
        return Ok(None);
    }
    let history = context.history(open, id)?;
    Ok(match remedy::derive(open, proof, &history, context.rules) {
        Conclusion::Fixed(fix) if only_rewords(&fix) && fix.is_proven() && !fix.brought_in().is_empty() => {
            Some((fix, history))
        }
        _ => None,
    })
}

/// Long after another command has served, the one that failed is tried again. That is a new failure, and says nothing
/// against the other command.
fn is_the_old_slip(context: &Context, open: &OpenFailure, step: &Step) -> Result<bool> {
    let Some(job) = step.failed_job().filter(|_| open.tries > SETTLED) else { return Ok(false) };
    let change = learned_fix(context, open)?.and_then(|fix| fix.command);
    Ok(change.is_some_and(|change| change.applies_to(job, &open.diagnostic)))
}

fn repeat(context: &Context, open: &mut OpenFailure, step: &Step, id: StepId) -> Result<()> {
    let history = context.history(open, id)?;
    open.closeness = None;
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
        || is_part(&old, &new)
        || is_part(&new, &old)
        || same_check && (before.test.is_some() && before.test == now.test || overlap(&old.names, &new.names) >= 0.5)
}
