//! Erasing: the records, the steps that quote them, and every byte that either left behind.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use aho_corasick::automaton::Automaton;
use aho_corasick::nfa::noncontiguous::NFA;
use anyhow::Result;
use rusqlite::{Params, Row, params};
use serde_json::{Value, json};

use super::meta::Meta;
use super::{SEMANTIC_FOLDER, Store};
use crate::guard::audit::Entry;
use crate::model::{Episode, ProjectId, StepId};
use crate::privacy::record::texts;
use crate::support::clock::Time;
use crate::support::key::Key;
use crate::support::text::folded;

/// Set from the moment that text is deleted until no file holds its bytes.
const ERASING: Meta = Meta::Setting("erasing");

/// Texts to erase, in any case, each with the times at which it counts.
pub struct Quotes {
    finder: NFA,
    times: Vec<Vec<RangeInclusive<Time>>>,
}

impl Quotes {
    pub fn of(quotes: impl IntoIterator<Item = (String, RangeInclusive<Time>)>) -> Result<Self> {
        let mut by_text: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for (text, during) in quotes.into_iter().filter(|(text, _)| !text.is_empty()) {
            by_text.entry(folded(&text)).or_default().push(during);
        }
        Ok(Self { finder: NFA::new(by_text.keys())?, times: by_text.into_values().collect() })
    }

    pub fn are_in(&self, text: &str, at: Time) -> bool {
        let text = folded(text);
        let mut found = self.finder.try_find_overlapping_iter(text.as_str().into()).into_iter().flatten();
        found.any(|found| self.times[found.pattern()].iter().any(|during| during.contains(&at)))
    }

    pub fn are_in_record(&self, record: &Value, at: Time) -> bool {
        self.are_in(&texts(record).join(" "), at)
    }

    /// A row is an id, a time and a record. One that is damaged is searched as it is.
    fn id_if_in(&self, row: &Row) -> Result<Option<i64>> {
        let body = row.get_ref(2)?.as_bytes()?;
        let record = serde_json::from_slice(body).unwrap_or_else(|_| json!(String::from_utf8_lossy(body)));
        Ok(self.are_in_record(&record, Time(row.get(1)?)).then_some(row.get(0)?))
    }
}

impl Store {
    /// Leaves hashes by which `learn` and `import` know not to bring it back.
    pub fn forget_episode(&self, episode: &Episode, now: Time) -> Result<()> {
        for key in episode.diagnostics.iter().map(|diagnostic| diagnostic.key()).chain([episode.uid]) {
            self.set_meta(Meta::Forgotten(episode.project, key), now.0, None)?;
        }
        self.delete(episode)
    }

    /// Deletes whatever else holds one of `quotes`: steps, the state of threads, facts and audit details.
    pub fn forget_quotes(&self, project: Option<ProjectId>, quotes: &Quotes) -> Result<()> {
        let holding = |sql: &str| {
            let ids = self.all(sql, [project], |row| quotes.id_if_in(row))?;
            Ok::<_, anyhow::Error>(json!(ids.into_iter().flatten().collect::<Vec<_>>()).to_string())
        };
        let threads = holding(&format!("SELECT key, at, body FROM threads WHERE {THREADS_OF_PROJECT}"))?;
        self.run("DELETE FROM threads WHERE key IN (SELECT value FROM json_each(?))", [threads])?;
        let steps =
            holding(&format!("SELECT id, id / {}, body FROM steps WHERE ?1 IS NULL OR project = ?1", StepId::TICKS))?;
        self.delete_steps("id IN (SELECT value FROM json_each(?))", &steps)?;
        for project in project.map_or_else(|| self.project_ids(), |project| Ok(vec![project]))? {
            for fact in self.facts(project, 0)?.iter().filter(|fact| quotes.are_in_record(&json!(fact), fact.last_seen))
            {
                self.forget_facts("project = ? AND value = ?", params![project, fact.value])?;
            }
        }
        self.forget_audit_details(project, |entry| quotes.are_in(&entry.detail, entry.at))
    }

    /// A project gets its names back at its next event.
    pub fn forget_names(&self, project: Option<ProjectId>, quotes: &Quotes) -> Result<()> {
        let sql = "SELECT id, 0, concat_ws(' ', name, root, remote, (SELECT group_concat(folder, ' ') FROM checkouts WHERE project = projects.id))
                   FROM projects WHERE ?1 IS NULL OR id = ?1";
        self.all(sql, [project], |row| quotes.id_if_in(row))?
            .into_iter()
            .flatten()
            .try_for_each(|id| self.unname(ProjectId(id)))
    }

    /// The rows stay, for the marks that keep the project's lessons from coming back.
    fn unname(&self, project: ProjectId) -> Result<()> {
        self.run("UPDATE projects SET name = '', root = NULL, remote = NULL WHERE id = ?", [project])?;
        self.run("UPDATE checkouts SET folder = NULL WHERE project = ?", [project]).map(drop)
    }

    fn forget_facts(&self, condition: &str, values: impl Params) -> Result<()> {
        let sql = format!("DELETE FROM facts WHERE {condition} RETURNING project, value, at");
        for (project, value, at) in
            self.all(&sql, values, |row| Ok((row.get(0)?, row.get::<_, String>(1)?, row.get(2)?)))?
        {
            self.set_meta(Meta::Forgotten(project, Key::of(["fact", &value])), at, None)?;
        }
        Ok(())
    }

    /// An entry cannot move with its checkout, so those of a project that has become this one count too.
    fn forget_audit_details(&self, project: Option<ProjectId>, selects: impl Fn(&Entry) -> bool) -> Result<()> {
        let (lineage, existing) = (project.map(|project| self.lineage(project)).transpose()?, self.project_ids()?);
        let is_own = |own: ProjectId| {
            lineage
                .as_ref()
                .is_none_or(|lineage| own == lineage[0] || lineage.contains(&own) && !existing.contains(&own))
        };
        self.erase_audit_details(|entry| is_own(entry.project) && selects(entry)).map(drop)
    }

    /// When `key` was forgotten in this project, or in one that a checkout came to it from.
    pub fn forgotten(&self, project: ProjectId, key: Key) -> Result<Option<Time>> {
        let mut marks = self.lineage(project)?.into_iter().map(|project| self.meta(Meta::Forgotten(project, key)));
        Ok(marks.find_map(Result::transpose).transpose()?.map(Time))
    }

    /// All that is not an episode, of a project or of every project, from before a time.
    pub fn forget_activity(&self, project: Option<ProjectId>, before: Time) -> Result<()> {
        let values = params![project, before.0];
        self.run(&format!("DELETE FROM threads WHERE ({THREADS_OF_PROJECT}) AND at < ?2"), values)?;
        self.delete_steps(&format!("(?1 IS NULL OR project = ?1) AND id < {}", StepId::at(before)), &project)?;
        self.forget_facts("(?1 IS NULL OR project = ?1) AND at < ?2", values)?;
        self.run("DELETE FROM advice WHERE (?1 IS NULL OR project = ?1) AND at < ?2", values)?;
        let unused = "SELECT id FROM projects WHERE (?1 IS NULL OR id = ?1)
                      AND id NOT IN (SELECT project FROM episodes UNION SELECT project FROM steps)";
        self.all(unused, [project], |row| Ok(row.get(0)?))?.into_iter().try_for_each(|id| self.unname(id))?;
        self.forget_audit_details(project, |entry| entry.at < before)
    }

    /// In the transaction that deletes, so that whatever stops this process, a later one finishes the work.
    pub fn begin_erasing(&self) -> Result<()> {
        self.set_meta(ERASING, 1, None)
    }

    pub fn is_erasing(&self) -> Result<bool> {
        Ok(self.meta(ERASING)? == Some(1))
    }

    /// Rewrites the database and its log, if deleted bytes may be left in them. False if a reader is in the way.
    pub fn finish_erasing(&self) -> Result<bool> {
        if self.is_erasing()? {
            self.drop_stale_terms()?;
            if !self.vacuum()? {
                return Ok(false);
            }
            self.write(|| self.set_meta(ERASING, 0, None))?;
        }
        Ok(true)
    }

    /// Rewrites the derived indexes likewise.
    pub fn scrub_indexes(&self) -> Result<()> {
        self.catch_up_index()?;
        self.complete_index()?;
        // This build cannot pick vectors out, so they all go; one with the feature makes them again.
        if cfg!(feature = "semantic") { Ok(()) } else { self.discard_vectors() }
    }

    pub fn discard_vectors(&self) -> Result<()> {
        let folder = self.folder.as_ref().map(|folder| folder.join(SEMANTIC_FOLDER)).filter(|folder| folder.exists());
        Ok(folder.map_or(Ok(()), std::fs::remove_dir_all)?)
    }

    /// Moving rows between pages can leave copies that `secure_delete` does not see.
    pub(super) fn vacuum(&self) -> Result<bool> {
        // While a reader holds the log, each try would add a whole copy of the database to it.
        if !self.empty_log()? {
            return Ok(false);
        }
        self.seize("PRAGMA temp_store = MEMORY; VACUUM")?;
        self.empty_log()
    }
}

/// A session may have gone on to another project.
const THREADS_OF_PROJECT: &str = "?1 IS NULL OR project = ?1 OR key IN (SELECT thread FROM steps WHERE project = ?1)";
