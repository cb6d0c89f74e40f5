//! Corrects the memory by what the agent does next.

use anyhow::Result;

use super::Context;
use super::attempts::signature_of;
use crate::model::{Advised, Fix, FixKind, OpenFailure, Precaution, Status, Step};
use crate::rules::Effect;
use crate::store::{AdviceResult, Lookup};

/// Credits the advice that `fix` followed.
pub fn fixed(context: &Context, open: &OpenFailure, fix: &Fix) -> Result<()> {
    open.advised.iter().try_for_each(|&advised| settle(context, advised, fix, AdviceResult::Helped).map(drop))
}

/// Blames the advice that `attempt` followed, and doubts any other lesson that it has just put to the test.
pub fn failed_again(context: &Context, open: &mut OpenFailure, attempt: &Fix) -> Result<()> {
    let lessons = if attempt.kind() == FixKind::Retry {
        Vec::new()
    } else {
        context.store.find(open.project, Lookup::Exact(&open.diagnostic.fingerprint()), 8)?
    };
    for lesson in lessons.iter().filter(|lesson| open.advised.iter().all(|advised| advised.episode != lesson.id)) {
        if lesson.fix.as_ref().is_some_and(|fix| fix.agrees_with(attempt)) {
            context.store.update(lesson.id, |lesson| lesson.feedback.contradicted += 1)?;
        }
    }
    for advised in std::mem::take(&mut open.advised) {
        if !settle(context, advised, attempt, AdviceResult::Misled)? {
            open.advised.push(advised);
        }
    }
    Ok(())
}

/// False if the advice was not followed.
fn settle(context: &Context, advised: Advised, attempt: &Fix, result: AdviceResult) -> Result<bool> {
    let lesson = context.store.episode(advised.episode)?;
    let Some(mut lesson) = lesson.filter(|lesson| lesson.fix.as_ref().is_some_and(|fix| fix.is_followed_by(attempt)))
    else {
        return Ok(false);
    };
    lesson.feedback.followed += 1;
    *if result == AdviceResult::Helped { &mut lesson.feedback.helped } else { &mut lesson.feedback.misled } += 1;
    context.store.save(&mut lesson)?;
    context.store.settle_advice(advised.advice, result)?;
    Ok(true)
}

/// Looks in any step for a known-bad command that now works, and for what came of warnings and briefings.
pub fn watch(context: &mut Context, step: &Step) -> Result<()> {
    // While its failure is open, a pass is the proof of a fix, and no surprise.
    let is_open = |name: &str| context.thread.open.iter().flat_map(|open| &open.jobs).any(|job| job.name() == name);
    for job in step.passed_jobs().iter().filter(|job| !job.only_looks() && !is_open(job.name())) {
        for mut lesson in context.store.find(context.project, Lookup::Failing(job), 4)? {
            let is_unchanged =
                lesson.fix.as_ref().and_then(|fix| fix.command.as_ref()).is_some_and(|change| change.is_needed_by(job));
            if is_unchanged
                && lesson.diagnostics[0].is_about_command()
                && lesson.last_seen < context.actor.at
                && (!lesson.feedback.worked_since || lesson.confidence_label().is_some())
            {
                lesson.feedback.contradicted += 1;
                lesson.feedback.worked_since = true;
                context.store.save(&mut lesson)?;
            }
        }
    }
    for precaution in std::mem::take(&mut context.thread.precautions) {
        if !is_settled(context, &precaution, step)? {
            context.thread.precautions.push(precaution);
        }
    }
    Ok(())
}

fn is_settled(context: &Context, precaution: &Precaution, step: &Step) -> Result<bool> {
    let Advised { advice, episode } = precaution.advised;
    if let Some((mark, added)) = &precaution.edit {
        if step
            .changes
            .iter()
            .any(|change| change.file == mark.file && change.removed == *added && !signature_of(change).eq(mark))
        {
            return context.store.settle_advice(advice, AdviceResult::Avoided).map(|()| true);
        }
        let was_checked = step
            .jobs
            .iter()
            .any(|job| matches!(job.effect, Effect::Check | Effect::Unknown) && job.name() == precaution.program);
        if was_checked && step.status == Status::Passed {
            for lesson in context.store.find_ids(context.project, Lookup::Tried(&mark.file), 16)? {
                context.store.update(lesson, |lesson| {
                    lesson.tried.retain(|attempt| attempt.edit.as_ref().is_none_or(|edit| !edit.repeats(mark)))
                })?;
            }
        }
        return Ok(was_checked);
    }
    let Some(job) = step.jobs.iter().find(|job| job.name() == precaution.program && !job.only_looks()) else {
        return Ok(false);
    };
    let change = context.store.episode(episode)?.and_then(|lesson| lesson.fix?.command);
    let is_working_form = change.is_some_and(|change| {
        change.to.ends_with(&job.text())
            || !change.added.is_empty()
                && change.added.iter().all(|word| job.prefix.contains(word) || job.words.contains(word))
    });
    if is_working_form && step.status == Status::Passed {
        context.store.settle_advice(advice, AdviceResult::Avoided)?;
    }
    Ok(is_working_form || step.status == Status::Failed)
}
