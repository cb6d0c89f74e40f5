//! Notes that are told at a moment of the user's choosing, each once for an agent.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Message;
use super::briefing::note_line;
use super::render::{self, TAG, quoted};
use crate::guard::Guard;
use crate::learn::Context;
use crate::model::{Episode, ProjectId, Status, Step, key_words};
use crate::shell::Job;
use crate::store::{AdviceKind, Lookup, Store};
use crate::support::text::{folded, one_line};

/// The most notes of one kind, or for one key word, that are read, and the most characters that are told at once.
const MAX_READ: u32 = 500;
const MAX_CHARS: usize = 4000;

/// Only reads, so that a command which no note matches takes no lock.
pub fn before(store: &Store, project: ProjectId, jobs: &[Job]) -> Result<Vec<Episode>> {
    let mut ids = BTreeSet::new();
    for word in jobs.iter().flat_map(key_words).collect::<BTreeSet<_>>() {
        ids.extend(store.find_ids(project, Lookup::Before(word), MAX_READ)?);
    }
    let mut notes = store.episodes(ids)?;
    notes.retain(|note| note.trigger.iter().any(|trigger| jobs.iter().any(|job| trigger.matches_command(job))));
    Ok(notes)
}

pub fn refuse(context: &mut Context, notes: &[Episode], guard: &Guard) -> Result<Option<Message>> {
    let heading =
        "Not run yet: there is a note on this command. Heed it; if the command is still right, send it again.";
    tell(context, AdviceKind::Refusal, notes, heading, "refused a command once, with note", guard)
}

pub fn after(context: &mut Context, step: &Step, guard: &Guard) -> Result<Option<Message>> {
    let mut notes = Vec::new();
    if step.status == Status::Failed {
        notes = context.store.find(context.project, Lookup::OnError, MAX_READ)?;
    }
    if !notes.is_empty() {
        let lines = step.output.lines().chain(step.diagnostics.iter().map(|error| error.text.as_str()));
        let output = folded(&lines.map(one_line).collect::<Vec<_>>().join(" "));
        notes.retain(|note| note.trigger.iter().any(|trigger| trigger.matches_output(&output)));
    }
    let files = step.project_files();
    if !files.is_empty() {
        let matches =
            |note: &Episode| note.trigger.iter().any(|trigger| files.iter().any(|file| trigger.matches_file(file)));
        notes.extend(context.store.find(context.project, Lookup::OnEdit, MAX_READ)?.into_iter().filter(matches));
    }
    tell(context, AdviceKind::Note, &notes, "There is a note for this moment.", "told note", guard)
}

fn tell(
    context: &mut Context,
    kind: AdviceKind,
    notes: &[Episode],
    heading: &str,
    done: &str,
    guard: &Guard,
) -> Result<Option<Message>> {
    let (mut text, mut notice) = (format!("{TAG} {heading}"), None);
    for note in notes {
        let Some(line) = note_line(note, guard, |title| quoted(title, usize::MAX)) else { continue };
        if text.len() + line.len() > MAX_CHARS && notice.is_some() || !context.thread.first_fires(note.uid) {
            continue;
        }
        let before = if notice.is_some() { text.chars().count() } else { 0 };
        text += &format!("\n  {} (#{}): {line}", if note.origin.is_some() { "note" } else { "the user says" }, note.id);
        context.store.add_advice(context.actor, context.project, kind, Some(note.id), text.chars().count() - before)?;
        notice.get_or_insert_with(|| render::notice(done, note));
    }
    Ok(notice.map(|notice| Message { text, notice }))
}
