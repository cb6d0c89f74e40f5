//! Commands that outlive their call. The real result takes the place of the first report, at the moment when the command
//! began, since it ran the code as that was then.

use anyhow::Result;

use super::{Context, judge, lesson, review};
use crate::model::{Actor, OpenFailure, Running, Step, StepId};
use crate::rules::{Cause, Intent};
use crate::shell::Job;
use crate::support::key::Key;

const MAX_RUNNING: usize = 16;

fn call_of(step: &Step, actor: &Actor) -> Key {
    if actor.has_call_id { actor.call } else { Key::of(step.jobs.iter().map(Job::text)) }
}

pub fn began(context: &mut Context, step: &Step, id: StepId) {
    let (call, running) = (call_of(step, context.actor), &mut context.thread.running);
    running.retain(|earlier| earlier.call != call);
    running.push(Running { call, step: id, lesson: None });
    running.drain(..running.len().saturating_sub(MAX_RUNNING));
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
    let latest = store.steps(actor.thread, id.next()..StepId::LAST, 2)?;
    let was_stopped = latest.iter().flat_map(|past| &past.step.jobs).any(|job| job.intent == Intent::Process);
    let Some(first) = store.steps(actor.thread, id..id.next(), 1)?.pop().filter(|_| !was_stopped) else {
        return Ok(false);
    };
    running.lesson.map_or(Ok(()), |lesson| lesson::withdraw(context, lesson))?;
    (step.changes, step.left_sandbox) = (first.step.changes, first.step.left_sandbox);
    judge(context, step)?;
    store.replace_step(id, step)?;

    // It says nothing of a failure that showed after it began, and nothing of a hang but its own.
    let is_apart = |open: &mut OpenFailure| open.last_step > id || open.diagnostic.cause == Cause::Timeout;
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
