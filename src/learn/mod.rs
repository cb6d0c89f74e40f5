//! Records a step, and draws from it what it proves about the failures that are open.

mod attempts;
pub mod background;
mod coverage;
mod differences;
pub mod facts;
mod feedback;
mod lesson;
mod proof;
mod relevance;
mod remedy;
mod review;
mod rewording;
mod setup;
mod substitute;
pub mod task;

use anyhow::Result;
pub use attempts::{attempts, signature_of};
pub use lesson::{merge, twin};
use review::review;
pub use review::{Reviewed, is_same_failure};

use crate::model::{
    Actor, CheckoutId, Episode, OpenFailure, ProjectId, Recorded, Status, Step, StepId, StepKind, Thread,
};
use crate::observe::{USUAL_LINES, causes};
use crate::privacy::Scrubber;
use crate::rules::{Cause, Intent, Rules};
use crate::store::{Lookup, Meta, Owner, Store};
use crate::support::clock::{DAY, HOUR, Time};

/// A failure is given up on after this many commands, or this long.
const MAX_AGE: u32 = 80;
const MAX_MILLIS: i64 = 24 * HOUR;

/// Everything that learning and recall need to know about the moment.
pub struct Context<'a> {
    pub store: &'a Store,
    pub rules: &'a Rules,
    pub actor: &'a Actor,
    pub project: ProjectId,
    pub checkout: CheckoutId,
    pub thread: Thread,
    /// For `explain`.
    pub reviewed: Vec<Reviewed>,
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
        let is_stored =
            || Ok::<_, anyhow::Error>(context.store.find(context.project, Lookup::Shape(print), 4)?.iter().any(is_own));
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
