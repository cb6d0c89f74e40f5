//! Finding records, and adding one's own.

use std::fmt;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Serialize, Serializer};

use super::Memory;
use crate::learn::merge;
use crate::model::{Episode, EpisodeId, EpisodeKind};
use crate::recall::search::search;
use crate::report::share::MAX_NOTE;
use crate::report::{episode_block, episode_json};
use crate::store::{Owner, is_ruined};
use crate::support::clock::Time;
use crate::support::key::Key;

/// A failure with what fixed it, a finished task, or a note. It displays and serializes as `onceburned search` prints it.
#[derive(Debug)]
pub struct Record(pub(crate) Episode);

/// Whether `onceburned export --share` may put a note in the repository.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sharing {
    /// It stays on this machine.
    Private,
    /// It may.
    Shared,
}

impl Record {
    /// What [`Selection::Ids`](super::Selection::Ids) takes.
    pub fn id(&self) -> EpisodeId {
        self.0.id
    }

    /// The error, the task's title or the note.
    pub fn headline(&self) -> &str {
        self.0.headline()
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&episode_block(&self.0, Time::now()))
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        episode_json(&self.0).serialize(serializer)
    }
}

impl Memory {
    /// At most `limit` records, best first, of the project that `folder` is in, or else of every project. Any text of
    /// up to 16 KB is a query.
    pub fn search(&self, query: &str, folder: Option<&Path>, limit: usize) -> Result<Vec<Record>> {
        let (store, projects) = match folder {
            Some(folder) => self.read(&self.project_at(folder)?).map(|(store, project)| (store, vec![project]))?,
            None => self.store_or_empty().and_then(|store| store.project_ids().map(|all| (store, all)))?,
        };
        let neighbours = || self.pipeline.neighbours(&store, || Ok(projects.clone()), query, 1);
        let near = match neighbours() {
            // The damaged vectors have been dropped.
            Err(error) if is_ruined(&error) => self.pipeline.complete_indexes(&store).and_then(|()| neighbours())?,
            near => near?,
        };
        Ok(search(&store, &projects, query, limit, &near, Time::now())?.into_iter().map(Record).collect())
    }

    /// Adds a note of at most 1,000 characters, redacted, to the briefing of the project that `folder` is in.
    pub fn remember(&self, text: &str, folder: &Path, sharing: Sharing) -> Result<Record> {
        ensure!(
            text.chars().count() <= MAX_NOTE,
            "a note has at most {MAX_NOTE} characters; split it, or put it in AGENTS.md"
        );
        let memory = self.reopened()?;
        let place = self.project_at(folder)?;
        let title = memory.pipeline.scrubber(&place, folder).line(text, 2 * MAX_NOTE);
        ensure!(!title.is_empty(), "the note is empty");
        let store = memory.write()?;
        store.follow_remotes(&place)?;
        let note = store.write(|| {
            let Owner { project, checkout } = store.add_project(&place)?;
            let note = Episode::new(project, EpisodeKind::Note, Key::of(["note", &title]), Time::now());
            merge(&store, Episode { title, checkout, shared: sharing == Sharing::Shared, ..note })
        })?;
        memory.pipeline.update_indexes(&store, &place)?;
        Ok(Record(note))
    }
}
