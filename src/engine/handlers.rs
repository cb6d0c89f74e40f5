//! What happens at a start, at a prompt and after a call.

use anyhow::Result;

use crate::guard::Guard;
use crate::learn::task::{MIN_TITLE_TERMS, close_turn, subject};
use crate::learn::{self, Context, Reviewed};
use crate::model::{Reply, Status, Step, StepId, StepKind};
use crate::privacy::Scrubber;
use crate::recall::briefing::Briefing;
use crate::recall::{self, Candidate, MAX_CHARS, Message, Neighbour, Recall, prevent, render, triggers, watchdog};
use crate::support::key::Key;

/// One event can be delivered twice, by a plugin and by the settings. Without an id, its twin is known by this.
const SAME_MOMENT: i64 = 2000;

#[derive(Default)]
pub struct Answer {
    pub reply: Reply,
    pub candidates: Vec<Candidate>,
    pub reviewed: Vec<Reviewed>,
    /// False for a step that was recorded before.
    pub is_new: bool,
}

impl Answer {
    fn new(recall: Recall, messages: Vec<Message>) -> Self {
        let lesson = recall.candidates.iter().find(|candidate| candidate.shown);
        let mut notices = lesson
            .map(|lesson| render::notice("told", &lesson.episode))
            .into_iter()
            .chain(messages.iter().map(|message| message.notice.clone()));
        let notice = notices.find(|notice| !notice.is_empty());
        let texts = messages.iter().map(|message| &message.text).chain([&recall.text]).map(|text| text.trim_end());
        let text = texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n");
        let reply = Reply { notice, ..Reply::advice(Some(text).filter(|text| !text.is_empty())) };
        Self { reply, candidates: recall.candidates, reviewed: Vec::new(), is_new: true }
    }
}

pub fn start(context: &mut Context, compacted: bool, guard: &Guard) -> Result<Answer> {
    let Context { store, actor, project, .. } = *context;
    let briefed = Key::of(["briefed"]);
    if compacted {
        context.thread.said.clear();
        context.thread.fired.clear();
    }
    let briefing = Briefing::of(store, project, guard, actor.at)?;
    if briefing.text.is_empty() || !context.thread.say_once(briefed) {
        return Ok(Answer::default());
    }
    briefing.record(context)?;
    Ok(Answer { reply: Reply::advice(Some(briefing.text)), ..Answer::default() })
}

/// Whether it was recorded before. Unlike a command, a prompt or an edit is not repeated at once.
fn is_twin(context: &Context, step: &Step) -> Result<bool> {
    let Context { store, actor, .. } = *context;
    let may_be = step.kind == StepKind::Prompt || step.kind == StepKind::Edit && !actor.has_call_id;
    let just_now = || store.steps(actor.thread, StepId::at(actor.at.minus(SAME_MOMENT))..StepId::LAST, 1);
    let marks = |step: &Step| Vec::from_iter(step.changes.iter().map(|change| (change.added, change.removed)));
    let is_same = |last: &Step| (last.kind, last.summary(), marks(last)) == (step.kind, step.summary(), marks(step));
    Ok(store.has_seen(actor)? || may_be && just_now()?.iter().any(|last| is_same(&last.step)))
}

/// Without the whole `prompt`, nothing is recalled.
pub fn prompt(
    context: &mut Context,
    step: &mut Step,
    prompt: Option<&str>,
    near: &[Neighbour],
    scrubber: &Scrubber,
    guard: &Guard,
) -> Result<Answer> {
    if is_twin(context, step)? {
        return Ok(Answer::default());
    }
    close_turn(context)?;
    if context.thread.title.is_empty() || step.text.is_empty() || subject(&step.text).len() >= MIN_TITLE_TERMS {
        context.thread.title.clone_from(&step.text);
    }
    context.thread.settled = learn::record(context, step, scrubber)?;
    let recall = prompt.map(|prompt| recall::prompt::recall(context, prompt, near, guard)).transpose()?;
    Ok(Answer::new(recall.unwrap_or_default(), Vec::new()))
}

pub fn after(
    context: &mut Context,
    step: &mut Step,
    advises: bool,
    scrubber: &Scrubber,
    guard: &Guard,
) -> Result<Answer> {
    if is_twin(context, step)? {
        return Ok(Answer::default());
    }
    let id = learn::record(context, step, scrubber)?;
    if !advises {
        return Ok(Answer::new(Recall::default(), Vec::new()));
    }
    let unannounced = |text| Message { text, notice: String::new() };
    let mut warning = context.thread.warning.take().map(unannounced);
    if warning.is_none() {
        warning = prevent::warn(context, step)?;
    }
    if warning.is_none() {
        warning = watchdog::note(context, step, id)?.map(unannounced);
    }
    let room = MAX_CHARS.saturating_sub(warning.as_ref().map_or(0, |warning| warning.text.chars().count() + 1));
    let recall =
        if step.status == Status::Failed { recall::failure::recall(context, step, room)? } else { Recall::default() };
    let messages = triggers::after(context, step, guard)?.into_iter().chain(warning).collect();
    Ok(Answer { reviewed: std::mem::take(&mut context.reviewed), ..Answer::new(recall, messages) })
}

pub fn ended(context: &mut Context, step: &mut Step, advises: bool, guard: &Guard) -> Result<Answer> {
    if !learn::background::ended(context, step)? {
        return Ok(Answer::default());
    }
    if !advises || step.status != Status::Failed {
        return Ok(Answer::new(Recall::default(), Vec::new()));
    }
    let recall = recall::failure::recall(context, step, MAX_CHARS)?;
    Ok(Answer::new(recall, triggers::after(context, step, guard)?.into_iter().collect()))
}
