//! Commands that outlive their call. The real result takes the place of the first report, at the moment when the command
//! began, since it ran the code as that was then.

use anyhow::Result;

use super::{Context, judge, lesson, review};
use crate::model::{Actor, OpenFailure, Running, Step, StepId};
use crate::rules::{Cause, FILES};
use crate::shell::Job;
use crate::support::add_new;
use crate::support::clock::HOUR;
use crate::support::key::Key;
use crate::support::text::is_among;

const MAX_RUNNING: usize = 16;
/// What runs for longer is taken for a server.
const LONGEST_RUN: i64 = HOUR / 4;

fn call_of(step: &Step, actor: &Actor) -> Key {
    if actor.has_call_id { actor.call } else { Key::of(step.jobs.iter().map(Job::text)) }
}

pub fn began(context: &mut Context, step: &Step, id: StepId) {
    let (call, running) = (call_of(step, context.actor), &mut context.thread.running);
    running.retain(|earlier| earlier.call != call);
    add_new(running, &[Running { call, step: id, lesson: None }], MAX_RUNNING);
}

/// Whether a failure may yet be reported that an edit made now is a fix for.
pub fn is_awaited(context: &Context) -> bool {
    context.thread.running.iter().any(|running| context.actor.at.since(running.step.time()) < LONGEST_RUN)
}

/// False if no such command was running, or it did not end by itself.
pub fn ended(context: &mut Context, step: &mut Step) -> Result<bool> {
    let Context { store, actor, .. } = *context;
    let call = call_of(step, actor);
    let Some(running) = context.thread.running.extract_if(.., |running| running.call == call).next() else {
        return Ok(false);
    };
    let id = running.step;
    // A server that is told to stop may exit with any status.
    let meanwhile = store.steps(actor.thread, id.next()..StepId::LAST, 240)?;
    let stops = |job: &Job| job.name().contains("kill") || job.name() == "Stop-Process";
    let was_stopped = meanwhile.iter().rev().take(2).flat_map(|past| &past.step.jobs).any(stops);
    let Some(first) = store.steps(actor.thread, id..id.next(), 1)?.pop().filter(|_| !was_stopped) else {
        return Ok(false);
    };
    running.lesson.map_or(Ok(()), |lesson| lesson::withdraw(context, lesson))?;
    (step.changes, step.left_sandbox) = (first.step.changes, first.step.left_sandbox);
    judge(context, step)?;
    store.replace_step(id, step)?;

    // It says nothing of a failure that showed after it began, and nothing of a hang but its own. Nor does it prove a
    // fix if files changed under it, since there is no telling which version it read.
    let has_changed =
        meanwhile.iter().any(|past| past.step.project_files().iter().any(|file| !is_among(FILES.prose, file)));
    let is_apart =
        |open: &mut OpenFailure| has_changed || open.last_step > id || open.diagnostic.cause == Cause::Timeout;
    let mut apart: Vec<OpenFailure> = context.thread.open.extract_if(.., is_apart).collect();
    for hang in apart.iter_mut().filter(|open| open.diagnostic.cause == Cause::Timeout && first.step.culprit.is_some())
    {
        hang.jobs.retain(|hung| step.jobs.iter().all(|job| job.text() != hung.text()));
        if hang.jobs.is_empty() {
            [hang.unsolved, hang.learned].into_iter().flatten().try_for_each(|id| lesson::withdraw(context, id))?;
        }
    }
    apart.retain(|open| !open.jobs.is_empty());
    review(context, step, id, &apart)?;
    context.thread.open.append(&mut apart);
    Ok(true)
}
