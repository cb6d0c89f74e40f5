//! Episodes, and the hashed keys by which each is found.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use rusqlite::{Params, params};

use super::Store;
use crate::model::{
    CommandChange, Diagnostic, Episode, EpisodeId, Fingerprint, Fix, FixKind, ProjectId, Standing, Trigger,
};
use crate::shell::Job;
use crate::support::clock::Time;
use crate::support::key::Key;
use crate::support::text::file_name;

#[derive(Clone, Copy)]
pub enum Lookup<'a> {
    Uid(Key),
    Exact(&'a Fingerprint),
    Shape(&'a Fingerprint),
    /// Changed commands of any project.
    Portable(&'a Fingerprint),
    /// Changed commands, by the form that failed.
    Failing(&'a Job),
    /// Set-ups that brought whatever a task of this program was missing.
    Supplies(&'a str),
    /// Set-ups that put right the layout which this job's tool found fault with.
    Layout(&'a Job),
    /// Fixes for this program or package not being there, in whatever words.
    Missing(&'a str),
    /// Commands that passed from another folder.
    Moved,
    /// Slips, by the word that was blamed and by the first that was put in.
    Slip(&'a str),
    /// Slips of any project that come of the machine: all, or those that blame this word.
    MachineWide(Option<&'a str>),
    /// Changed commands and set-ups, which a briefing may state as rules.
    Habits,
    /// Notes by their trigger: before a command with this key word, before any command of any project, and the rest.
    Before(&'a str),
    AnyBefore,
    OnError,
    OnEdit,
    /// Lessons whose fix was called wrong.
    Retired,
    File(&'a str),
    /// Edits to this file that did not work.
    Tried(&'a str),
}

impl Lookup<'_> {
    fn key(self) -> Key {
        match self {
            Self::Uid(uid) => uid,
            Self::Exact(print) => print.exact(),
            Self::Shape(print) => print.shape(),
            Self::Portable(print) => print.exact().within("portable"),
            Self::Failing(job) => job.key(),
            Self::Supplies(program) => Key::of(["supplies", program]),
            Self::Layout(job) => Key::of(["layout", &job.tool()]),
            Self::Missing(name) => Key::of(["missing", name]),
            Self::Moved => Key::of(["moved"]),
            Self::Slip(word) => Key::of(["slip", word]),
            Self::MachineWide(word) => Key::of(["machine", word.unwrap_or_default()]),
            Self::Habits => Key::of(["habits"]),
            Self::Before(word) => Key::of(["before", word]),
            Self::AnyBefore => Key::of(["any before"]),
            Self::OnError => Key::of(["on error"]),
            Self::OnEdit => Key::of(["on edit"]),
            Self::Retired => Key::of(["retired"]),
            Self::File(path) => Key::of(["file", file_name(path)]),
            Self::Tried(path) => Key::of(["tried", path]),
        }
    }
}

fn keys(episode: &Episode) -> BTreeSet<Key> {
    let mut keys = BTreeSet::from([episode.uid]);
    let changes_command = episode.fix.as_ref().is_some_and(|fix| fix.command.is_some());
    for print in episode.diagnostics.iter().map(|diagnostic| diagnostic.fingerprint()) {
        keys.insert(Lookup::Exact(print).key());
        keys.extend(episode.fix.is_some().then(|| Lookup::Shape(print).key()));
        keys.extend(changes_command.then(|| Lookup::Portable(print).key()));
    }
    keys.extend(episode.job.iter().filter(|_| changes_command).map(|job| Lookup::Failing(job).key()));
    let missing = episode.diagnostics.iter().filter_map(Diagnostic::missing).filter(|_| episode.fix.is_some());
    keys.extend(missing.map(|name| Lookup::Missing(name).key()));
    let moves = episode.fix.iter().flat_map(|fix| &fix.command).any(CommandChange::mends_a_path);
    keys.extend(moves.then(|| Lookup::Moved.key()));
    if let Some(slip) = episode.slip() {
        keys.extend([slip.word].into_iter().chain(slip.cure_word()).map(|word| Lookup::Slip(word).key()));
        keys.extend(
            [None, Some(slip.word)].map(|word| Lookup::MachineWide(word).key()).iter().filter(|_| slip.is_machine_wide),
        );
    }
    let is_habit =
        episode.fix.as_ref().is_some_and(|fix| !fix.bypass && (changes_command || fix.kind() == FixKind::Setup));
    keys.extend(is_habit.then(|| Lookup::Habits.key()));
    keys.extend(
        episode.job.iter().filter(|_| episode.supplies_anything()).map(|job| Lookup::Supplies(job.finder()).key()),
    );
    keys.extend(episode.job.iter().filter(|_| episode.mends_the_layout()).map(|job| Lookup::Layout(job).key()));
    if let Some(trigger) = &episode.trigger {
        keys.extend(trigger.keys().iter().map(|word| Lookup::Before(word).key()));
        let all = match trigger {
            Trigger::Before(_) => Lookup::AnyBefore,
            Trigger::OnError(_) => Lookup::OnError,
            Trigger::OnEdit(_) => Lookup::OnEdit,
        };
        keys.insert(all.key());
    }
    keys.extend(episode.is_retired().then(|| Lookup::Retired.key()));
    keys.extend(episode.touched_files().map(|file| Lookup::File(file).key()));
    keys.extend(episode.tried.iter().filter_map(|attempt| Some(Lookup::Tried(&attempt.edit.as_ref()?.file).key())));
    keys
}

/// Set for rules and for unsolved failures that recur, which are listed best first. Imported rules come last.
fn rank(episode: &Episode) -> Option<f64> {
    match episode.standing() {
        Standing::Unsolved => (episode.sessions.len() >= 2).then_some(f64::from(episode.occurrences)),
        _ => {
            let confidence = episode.confidence().filter(|&confidence| confidence >= 0.5)?;
            Some(f64::from(confidence) - f64::from(episode.origin.is_some()))
        }
    }
}

const SELECT: &str = "SELECT id, project, coalesce(checkout, project), body FROM episodes";
/// JSON escapes the quotes inside a text, so only the field itself reads so.
const IS_IMPORTED: &str = "instr(body, '\"origin\":') > 0";

impl Store {
    pub(super) fn select(&self, condition: &str, values: impl Params) -> Result<Vec<Episode>> {
        self.all(&format!("{SELECT} WHERE {condition}"), values, |row| {
            let episode =
                Episode { id: row.get(0)?, project: row.get(1)?, checkout: row.get(2)?, ..self.body(row, 3)? };
            Some(episode).filter(Episode::is_whole).context("a part is missing")
        })
    }

    pub fn episode(&self, id: EpisodeId) -> Result<Option<Episode>> {
        Ok(self.select("id = ?", [id])?.pop())
    }

    /// For an id that the user gave.
    pub fn named_episode(&self, id: EpisodeId) -> Result<Episode> {
        self.episode(id)?.with_context(|| format!("there is no record #{id}; `onceburned show --all` lists them"))
    }

    pub fn episodes(&self, ids: impl IntoIterator<Item = EpisodeId>) -> Result<Vec<Episode>> {
        ids.into_iter().filter_map(|id| self.episode(id).transpose()).collect()
    }

    /// Newest first.
    pub fn find_ids(&self, project: ProjectId, lookup: Lookup, limit: u32) -> Result<Vec<EpisodeId>> {
        let (first, last) = if matches!(lookup, Lookup::Portable(_) | Lookup::MachineWide(_) | Lookup::AnyBefore) {
            (ProjectId(0), ProjectId(i64::MAX))
        } else {
            (project, project)
        };
        let sql = "SELECT episode FROM lookups WHERE key = ? AND project BETWEEN ? AND ? ORDER BY project DESC, episode DESC LIMIT ?";
        self.all(sql, params![lookup.key(), first, last, limit], |row| Ok(row.get(0)?))
    }

    /// Likewise, without what was imported.
    pub fn find_own_ids(&self, project: ProjectId, lookup: Lookup, limit: u32) -> Result<Vec<EpisodeId>> {
        let sql = format!(
            "SELECT episode FROM lookups JOIN episodes ON id = episode WHERE key = ? AND lookups.project = ?
             AND NOT {IS_IMPORTED} ORDER BY episode DESC LIMIT ?"
        );
        self.all(&sql, params![lookup.key(), project, limit], |row| Ok(row.get(0)?))
    }

    pub fn find(&self, project: ProjectId, lookup: Lookup, limit: u32) -> Result<Vec<Episode>> {
        self.episodes(self.find_ids(project, lookup, limit)?)
    }

    pub fn retired_fixes(&self, project: ProjectId) -> Result<Vec<Fix>> {
        Ok(self.find(project, Lookup::Retired, 100)?.into_iter().filter_map(|lesson| lesson.fix).collect())
    }

    /// Inserts it if it is unsaved.
    pub fn save(&self, episode: &mut Episode) -> Result<()> {
        let id = Some(episode.id).filter(|id| *id != EpisodeId::UNSAVED);
        let old = id.map(|id| self.episode(id)).transpose()?.flatten();
        let body = serde_json::to_string(episode)?;
        let row = params![
            id,
            episode.project,
            episode.standing().name(),
            episode.last_seen.0,
            episode.first_seen.0,
            rank(episode),
            body,
            episode.checkout
        ];
        self.watch_for(episode)?;
        self.run("REPLACE INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)?;
        if old.is_none() && episode.fix.is_some() {
            self.is_worth_a_sync.set(true);
        }
        episode.id = EpisodeId(self.db.last_insert_rowid());
        let is_found_alike = |old: &Episode| {
            (&old.job, &old.diagnostics, &old.fix, &old.tried)
                == (&episode.job, &episode.diagnostics, &episode.fix, &episode.tried)
                && (&old.title, &old.files, &old.amendment) == (&episode.title, &episode.files, &episode.amendment)
        };
        if !old.as_ref().is_some_and(is_found_alike) {
            self.relink(episode, &old.as_ref().map(keys).unwrap_or_default(), &keys(episode))?;
        }
        Ok(())
    }

    /// Changes an episode, if it is still there.
    pub fn update(&self, id: EpisodeId, change: impl FnOnce(&mut Episode)) -> Result<()> {
        let Some(mut episode) = self.episode(id)? else { return Ok(()) };
        change(&mut episode);
        // What a person has said of it is not taken back with a sighting.
        episode.occurrences = episode.occurrences.max(episode.amendment.is_some().into());
        if episode.occurrences == 0 { self.delete(&episode) } else { self.save(&mut episode) }
    }

    pub fn delete(&self, episode: &Episode) -> Result<()> {
        self.run("DELETE FROM episodes WHERE id = ?", [episode.id])?;
        self.relink(episode, &keys(episode), &BTreeSet::new())
    }

    fn relink(&self, episode: &Episode, old: &BTreeSet<Key>, new: &BTreeSet<Key>) -> Result<()> {
        for key in old.difference(new) {
            self.run(
                "DELETE FROM lookups WHERE key = ? AND project = ? AND episode = ?",
                params![key, episode.project, episode.id],
            )?;
        }
        for key in new.difference(old) {
            self.run("REPLACE INTO lookups VALUES (?, ?, ?)", params![key, episode.project, episode.id])?;
        }
        self.mark_stale(episode.id, (!new.is_empty()).then_some(episode))
    }

    /// Computes every key anew from the episodes themselves.
    pub fn relink_all(&self) -> Result<()> {
        self.run("DELETE FROM lookups", [])?;
        self.each_episode(None, |episode| self.relink(&episode, &BTreeSet::new(), &keys(&episode)))
    }

    /// Likewise for the newest `count` episodes below `end`. Returns the id to go on below, if any may be left.
    pub(super) fn relink_some(&self, end: i64, count: u32) -> Result<Option<i64>> {
        let sql = "SELECT id FROM episodes WHERE id < ? ORDER BY id DESC LIMIT ?";
        let ids: Vec<EpisodeId> = self.all(sql, params![end, count], |row| Ok(row.get(0)?))?;
        let start = ids.last().filter(|_| ids.len() == count as usize).map(|id| id.0);
        self.run("DELETE FROM lookups WHERE episode >= ? AND episode < ?", [start.unwrap_or(i64::MIN), end])?;
        for episode in self.episodes(ids)? {
            self.relink(&episode, &BTreeSet::new(), &keys(&episode))?;
        }
        Ok(start)
    }

    /// Oldest first. No lock is held during a visit, which may wait for a pager.
    pub fn each_episode(&self, project: Option<ProjectId>, mut visit: impl FnMut(Episode) -> Result<()>) -> Result<()> {
        const BATCH: i64 = 1000;
        let (mut next, last) = (Some(i64::MIN), self.one("SELECT max(id) FROM episodes", [])?.unwrap_or(0));
        while let Some(first) = next.filter(|&first| first <= last) {
            let end = first.saturating_add(BATCH);
            let batch = self.select(
                "id >= ?2 AND id < ?3 AND (?1 IS NULL OR project = ?1) ORDER BY id",
                params![project, first, end],
            )?;
            batch.into_iter().try_for_each(&mut visit)?;
            next = self.one("SELECT min(id) FROM episodes WHERE id >= ? AND id > ?", [end, first])?;
        }
        Ok(())
    }

    pub fn latest(&self, project: ProjectId, standing: Standing, limit: u32) -> Result<Vec<Episode>> {
        self.select("outcome = ? AND project = ? ORDER BY at DESC LIMIT ?", params![standing.name(), project, limit])
    }

    /// Those for the briefing: the user's own, or the imported ones. Oldest first.
    pub fn notes(&self, project: ProjectId, imported: bool, limit: u32) -> Result<Vec<Episode>> {
        let condition = format!(
            "outcome = 'note' AND project = ? AND ({IS_IMPORTED}) = ? AND NOT instr(body, '\"trigger\":') ORDER BY born, id LIMIT ?"
        );
        self.select(&condition, params![project, imported, limit])
    }

    /// Rules for `resolved`; recurring failures for `unsolved`.
    pub fn ranked(&self, project: ProjectId, standing: Standing, limit: u32) -> Result<Vec<Episode>> {
        let condition = "outcome = ? AND project = ? AND rank IS NOT NULL ORDER BY rank DESC LIMIT ?";
        self.select(condition, params![standing.name(), project, limit])
    }

    pub fn count(&self, project: ProjectId, standing: Standing) -> Result<u32> {
        Ok(self
            .one("SELECT count(*) FROM episodes WHERE outcome = ? AND project = ?", params![standing.name(), project])?
            .unwrap_or(0))
    }

    pub fn count_rules(&self, project: ProjectId) -> Result<u32> {
        Ok(self
            .one(
                "SELECT count(*) FROM episodes WHERE outcome = 'resolved' AND project = ? AND rank IS NOT NULL",
                [project],
            )?
            .unwrap_or(0))
    }

    pub fn first_seen_since(&self, project: ProjectId, standing: Standing, since: Time) -> Result<Vec<Time>> {
        let sql = "SELECT born FROM episodes WHERE outcome = ?1 AND project = ?2 AND at > ?3 AND born > ?3";
        self.all(sql, params![standing.name(), project, since.0], |row| Ok(Time(row.get(0)?)))
    }
}
