//! Memory as plain text, for people and for the MCP tools. Every recorded string passes through `render`.

mod handoff;
pub mod listing;
pub mod markdown;
pub mod share;
pub mod stats;

pub use handoff::Handoff;
use serde_json::{Value, json};

use crate::model::{Episode, EpisodeKind, Status, Step, StepKind, missing_program};
use crate::recall::render::{self, code, inert, quoted};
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

/// A failure behind the tool that met it, or else the record's title.
pub fn problem(episode: &Episode) -> String {
    let (Some(job), Some(error)) = (&episode.job, episode.diagnostics.first()) else {
        return inert(&episode.title, 1000);
    };
    let (tool, error) = (inert(&job.tool(), 24), inert(&render::without_long_paths(&error.text), 1000));
    let is_clear =
        missing_program(&error).is_some() || tool.split(' ').next_back().is_some_and(|last| error.contains(last));
    if is_clear { error } else { format!("{tool}: {error}") }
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
    let mut details = render::body(episode, 0, None);
    details.remove(usize::from(episode.remark().is_some()));
    let details = details.into_iter();
    details.fold(episode_row(episode, now), |text, line| format!("{text}\n          {line}"))
}

/// Its texts, one to a line.
pub fn evidence(episode: &Episode) -> Vec<String> {
    if episode.kind != EpisodeKind::Failure {
        return [
            render::body(episode, 0, None),
            episode.trigger.iter().map(|own| format!("told {}", render::trigger(own))).collect(),
        ]
        .concat();
    }
    let mut lines =
        Vec::from_iter((!episode.title.is_empty()).then(|| format!("task: {}", quoted(&episode.title, 120))));
    lines.extend(render::remark(episode));
    lines.extend(episode.is_retired().then(|| "its fix was called wrong, and is not told".into()));
    lines.extend(episode.job.iter().map(|job| format!("command: {}", code(&job.text(), 400))));
    for diagnostic in &episode.diagnostics {
        lines.push(format!("error: {}", quoted(&diagnostic.line(), 500)));
        lines.extend(diagnostic.source.iter().map(|source| format!("  at: {}", code(source, 200))));
    }
    lines.extend(episode.fix.iter().flat_map(|fix| render::fix_lines(fix, None)));
    lines.extend(episode.tried.iter().map(|attempt| format!("did not work: {}", render::attempt(attempt))));
    lines
}

/// What became of a step, in a word.
pub fn verdict(step: &Step) -> &'static str {
    match (step.kind, step.status) {
        (StepKind::Prompt, _) => "prompt",
        (StepKind::Edit, _) => "",
        (_, Status::Passed) => "ok",
        (_, Status::Failed) => "FAILED",
        (_, Status::Unclear | Status::Unproven) => "ran",
    }
}
