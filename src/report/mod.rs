//! Memory as plain text, for people and for the MCP tools. Every recorded string passes through `render`.

mod handoff;
pub mod listing;
pub mod markdown;
pub mod share;
pub mod stats;

pub use handoff::Handoff;
use serde_json::{Value, json};

use crate::model::{Episode, EpisodeKind, Status, StepKind};
use crate::recall::render::{self, code, inert, quoted};
use crate::store::Activity;
use crate::support::clock::Time;

/// An episode with what is derived from it.
pub fn episode_json(episode: &Episode) -> Value {
    let mut value = json!({"id": episode.id, "outcome": episode.standing().name(), "importance": episode.importance()});
    value["fix_kind"] = json!(episode.fix.as_ref().map(|fix| fix.kind()));
    value["confidence"] = json!(episode.confidence());
    value["label"] = json!(episode.confidence_label());
    if let (Some(all), Value::Object(own)) = (value.as_object_mut(), json!(episode)) {
        all.extend(own);
    }
    value
}

pub fn episode_row(episode: &Episode, now: Time) -> String {
    let (id, age) = (format!("#{}", episode.id), episode.last_seen.ago(now));
    format!(
        "{id:>6}  {:<8}  {age:<13}  {:.2}  {}{}",
        episode.standing().name(),
        episode.importance(),
        inert(episode.headline(), 100),
        if episode.origin.is_some() { " (imported)" } else { "" }
    )
}

/// The row, and below it the fix or the files.
pub fn episode_block(episode: &Episode, now: Time) -> String {
    let details = render::body(episode, 0, None).into_iter().skip(1);
    details.fold(episode_row(episode, now), |text, line| format!("{text}\n          {line}"))
}

/// Its texts, one to a line.
pub fn evidence(episode: &Episode) -> Vec<String> {
    if episode.kind != EpisodeKind::Failure {
        return render::body(episode, 0, None);
    }
    let mut lines =
        Vec::from_iter((!episode.title.is_empty()).then(|| format!("task: {}", quoted(&episode.title, 120))));
    lines.extend(episode.job.iter().map(|job| format!("command: {}", code(&job.text(), 400))));
    for diagnostic in &episode.diagnostics {
        lines.push(format!("error: {}", quoted(&diagnostic.line(), 500)));
        lines.extend(diagnostic.source.iter().map(|source| format!("  at: {}", code(source, 200))));
    }
    lines.extend(episode.fix.iter().flat_map(|fix| render::fix_lines(fix, None)));
    lines.extend(episode.tried.iter().map(|attempt| format!("did not work: {}", render::attempt(attempt))));
    lines
}

pub fn activity_row(activity: &Activity) -> String {
    let step = &activity.step;
    let what = match (step.kind, step.status) {
        (StepKind::Prompt, _) => "prompt",
        (StepKind::Edit, _) => "",
        (_, Status::Passed) => "ok",
        (_, Status::Failed) => "FAILED",
        (_, Status::Unclear | Status::Unproven) => "ran",
    };
    let thread = &activity.thread.to_string()[..4];
    let row = format!(
        "{}  {:<7} {thread}  {what:<6}  {}",
        activity.at.to_seconds(),
        inert(&activity.client, 7),
        inert(&step.summary(), 160)
    );
    step.diagnostics.iter().take(1).fold(row, |row, cause| format!("{row}\n{:43}{}", "", inert(&cause.text, 160)))
}
