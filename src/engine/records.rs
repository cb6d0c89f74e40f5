//! Finding records, adding one's own, and correcting the rest.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::Memory;
use crate::learn::merge;
use crate::model::{Amendment, Episode, EpisodeId, EpisodeKind, MAX_REMARK, Trigger};
use crate::privacy::REDACTED;
use crate::recall::search::search;
use crate::report::share::MAX_NOTE;
use crate::report::{episode_block, episode_json};
use crate::store::{Owner, is_ruined};
use crate::support::clock::Time;
use crate::support::key::Key;
use crate::support::project::Project;
use crate::support::text::one_line;

/// A failure with what fixed it, a finished task, or a note. It displays and serializes as `onceburned search` prints it.
#[derive(Debug)]
pub struct Record {
    pub(crate) episode: Episode,
    /// Of a search, the words that it was found by.
    pub(crate) matched: Option<Vec<String>>,
}

/// What the owner says of a lesson.
#[derive(Clone, Copy, Debug)]
pub enum Correction<'a> {
    /// These words come first in its advice.
    Words(&'a str),
    /// Its fix is neither told nor learned again. Any words are told in its place.
    Wrong(Option<&'a str>),
    /// Takes back all that was said.
    Undo,
}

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
        self.episode.id
    }

    /// The error, the task's title or the note.
    pub fn headline(&self) -> &str {
        self.episode.headline()
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&episode_block(&self.episode, Time::now()))
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut value = episode_json(&self.episode);
        if let Some(matched) = &self.matched {
            value["matched"] = matched.clone().into();
        }
        value.serialize(serializer)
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
        let hits = search(&store, &projects, query, limit, &near, Time::now())?;
        Ok(hits.into_iter().map(|hit| Record { episode: hit.episode, matched: Some(hit.matched) }).collect())
    }

    /// Adds a note of at most 1,000 characters, redacted, to the briefing of the project that `folder` is in.
    pub fn remember(&self, text: &str, folder: &Path, sharing: Sharing) -> Result<Record> {
        self.remember_at(text, None, folder, sharing)
    }

    /// Likewise. With a `trigger`, the note is told at that moment, and not in the briefing.
    pub fn remember_at(&self, text: &str, trigger: Option<Trigger>, folder: &Path, sharing: Sharing) -> Result<Record> {
        ensure!(
            text.chars().count() <= MAX_NOTE,
            "a note has at most {MAX_NOTE} characters; split it, or put it in AGENTS.md"
        );
        let memory = self.reopened()?;
        let place = self.project_at(folder)?;
        let scrubber = memory.pipeline.scrubber(&place, folder);
        let title = scrubber.line(text, 2 * MAX_NOTE);
        ensure!(!title.is_empty(), "the note is empty");
        if let Some(trigger) = &trigger {
            trigger.check()?;
            ensure!(
                !scrubber.line(trigger.pattern(), MAX_NOTE).contains(REDACTED),
                "the pattern seems to hold a secret; leave that out"
            );
        }
        let trigger = trigger.map(|trigger| trigger.map(one_line));
        let uid = Key::of(
            ["note".into(), title.clone()].into_iter().chain(trigger.iter().map(|trigger| json!(trigger).to_string())),
        );
        let store = memory.write()?;
        store.follow_remotes(&place)?;
        let episode = store.write(|| {
            let Owner { project, checkout } = store.add_project(&place)?;
            let note = Episode::new(project, EpisodeKind::Note, uid, Time::now());
            let note = merge(&store, Episode { title, checkout, trigger, shared: sharing == Sharing::Shared, ..note })?;
            store.write_watchlist().map(|()| note)
        })?;
        memory.pipeline.update_indexes(&store, &place)?;
        Ok(Record { episode, matched: None })
    }

    /// Corrects a lesson, or gives an unsolved failure its cure. Words are redacted, and at most 400 characters.
    pub fn amend(&self, id: EpisodeId, correction: Correction) -> Result<Record> {
        let memory = self.reopened()?;
        let known = memory.store_or_empty()?.named_episode(id)?;
        ensure!(
            known.kind == EpisodeKind::Failure,
            "#{id} is a {}, and only a failure can be amended; `onceburned forget {id}` erases it",
            known.standing().name()
        );
        let (words, wrong) = match correction {
            Correction::Words(words) => (Some(words), false),
            Correction::Wrong(words) => (words, true),
            Correction::Undo => (None, false),
        };
        ensure!(!wrong || known.fix.is_some(), "#{id} has no fix to retire");
        let store = memory.write()?;
        let root = PathBuf::from(store.project(known.project)?.root.unwrap_or_default());
        let place = Project::of(&root, None, &self.home().user);
        let words = words.map(|words| memory.pipeline.scrubber(&place, &root).line(words, 2 * MAX_REMARK));
        ensure!(words.as_ref().is_none_or(|words| !words.is_empty()), "the text is empty");
        ensure!(
            words.iter().all(|words| words.chars().count() <= MAX_REMARK),
            "an amendment has at most {MAX_REMARK} characters"
        );
        store.write(|| {
            store.update(id, |lesson| {
                lesson.amendment = match lesson.amendment.take() {
                    old if words.is_none() && !wrong => old.map(|_| Amendment::default()),
                    old => {
                        let old = old.unwrap_or_default();
                        let own = if old.imported { String::new() } else { old.text };
                        Some(Amendment { text: words.unwrap_or(own), wrong: wrong || old.wrong, imported: false })
                    }
                };
            })
        })?;
        Ok(Record { episode: store.named_episode(id)?, matched: None })
    }
}
