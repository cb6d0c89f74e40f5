//! Erasing: the records, the steps that quote them, and every byte that either left behind.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use rusqlite::{Params, params};

use super::steps::TICKS;
use super::{Mark, SEMANTIC_FOLDER, Store};
use crate::clock::Time;
use crate::episode::{Episode, Id};
use crate::key::Key;

impl Store {
    /// Leaves hashes by which `learn` and `import` know not to bring it back.
    pub fn forget_episode(&self, episode: &Episode, now: Time) -> Result<()> {
        for key in episode.diagnostics.iter().map(|diagnostic| diagnostic.key()).chain([episode.uid]) {
            self.set_mark(Mark::Forgotten(episode.project, key), now.0, None)?;
        }
        self.delete(episode)
    }

    /// Deletes whatever else holds `text`, in any case: steps, the state of threads, facts and audit details.
    pub fn forget_text(&self, project: Option<Id>, text: &str, before: Time) -> Result<()> {
        // SQLite changes the case of ASCII letters only.
        let mut spellings =
            vec![text.to_ascii_lowercase(), text.to_lowercase(), text.to_uppercase().to_ascii_lowercase()];
        spellings.dedup();
        let scope = project.map_or("1".into(), |project| format!("project = {project}"));
        for spelling in spellings {
            let steps = format!("{scope} AND id < {} AND instr(lower(body), ?)", before.0.saturating_mul(TICKS));
            self.delete_steps(&steps, &in_json(&spelling)?)?;
            let scope = format!("{scope} AND at < {}", before.0);
            self.run(&format!("DELETE FROM threads WHERE {scope} AND instr(lower(body), ?)"), [in_json(&spelling)?])?;
            self.forget_facts(&format!("{scope} AND instr(lower(value), ?)"), [&spelling])?;
        }
        self.erase_audit_details(|entry| {
            entry.at < before && entry.detail.to_lowercase().contains(&text.to_lowercase())
        })
    }

    pub fn forget_runs(&self, project: Id, command: &str, during: RangeInclusive<Time>) -> Result<()> {
        let (from, until) = (during.start().0.saturating_mul(TICKS), (during.end().0 + 1).saturating_mul(TICKS));
        let steps = format!("project = {project} AND id BETWEEN {from} AND {until} AND instr(body, ?)");
        if command.is_empty() { Ok(()) } else { self.delete_steps(&steps, &in_json(command)?) }
    }

    /// A project gets its names back at its next event.
    pub fn forget_names(&self, project: Option<Id>, text: &str) -> Result<()> {
        let sql = "UPDATE projects SET name = '', root = NULL, remote = NULL
                   WHERE (?1 IS NULL OR id = ?1) AND instr(lower(concat_ws(' ', name, root, remote)), lower(?2))";
        self.run(sql, params![project, text]).map(drop)
    }

    fn forget_facts(&self, condition: &str, values: impl Params) -> Result<()> {
        let sql = format!("DELETE FROM facts WHERE {condition} RETURNING project, value, at");
        for (project, value, at) in
            self.all(&sql, values, |row| Ok((row.get(0)?, row.get::<_, String>(1)?, row.get(2)?)))?
        {
            self.set_mark(Mark::Forgotten(project, Key::of(["fact", &value])), at, None)?;
        }
        Ok(())
    }

    /// When `key` was forgotten in this project, or in the one that was joined into it.
    pub fn forgotten(&self, project: Id, key: Key) -> Result<Option<Time>> {
        let joined = self.mark(Mark::Joined(project))?.map(|from| self.mark(Mark::Forgotten(from, key))).transpose()?;
        Ok(self.mark(Mark::Forgotten(project, key))?.or(joined.flatten()).map(Time))
    }

    /// Of a project, or of every project, from before a time.
    pub fn forget_steps(&self, project: Option<Id>, before: Time) -> Result<()> {
        self.delete_steps(
            &format!("(?1 IS NULL OR project = ?1) AND id < {}", before.0.saturating_mul(TICKS)),
            &project,
        )?;
        self.delete_before("threads", project, before)
    }

    fn delete_before(&self, table: &str, project: Option<Id>, before: Time) -> Result<()> {
        self.run(
            &format!("DELETE FROM {table} WHERE (?1 IS NULL OR project = ?1) AND at < ?2"),
            params![project, before.0],
        )
        .map(drop)
    }

    /// Likewise, all that is not an episode.
    pub fn forget_activity(&self, project: Option<Id>, before: Time) -> Result<()> {
        self.forget_steps(project, before)?;
        self.forget_facts("(?1 IS NULL OR project = ?1) AND at < ?2", params![project, before.0])?;
        self.delete_before("advice", project, before)?;
        // The row stays, for the marks that keep its lessons from coming back; the names go.
        let unused = "UPDATE projects SET name = '', root = NULL, remote = NULL WHERE (?1 IS NULL OR id = ?1)
                      AND id NOT IN (SELECT project FROM episodes UNION SELECT project FROM steps)";
        self.run(unused, [project])?;
        self.erase_audit_details(|entry| entry.at < before && project.is_none_or(|project| project == entry.project))
    }

    /// Rewrites the database, its log and the index, so that no deleted byte is left in any of them.
    pub fn scrub_files(&self) -> Result<()> {
        self.catch_up_index()?;
        self.complete_index()?;
        // This build cannot pick vectors out, so they all go; one with the feature makes them again.
        if cfg!(not(feature = "semantic")) {
            self.discard_vectors()?;
        }
        self.vacuum()
    }

    pub fn discard_vectors(&self) -> Result<()> {
        let folder = self.folder.as_ref().map(|folder| folder.join(SEMANTIC_FOLDER)).filter(|folder| folder.exists());
        Ok(folder.map_or(Ok(()), std::fs::remove_dir_all)?)
    }

    pub(super) fn vacuum(&self) -> Result<()> {
        // Moving rows between pages can leave copies that `secure_delete` does not see.
        self.db.busy_timeout(self.patience())?;
        self.db.execute_batch("PRAGMA temp_store = MEMORY; VACUUM")?;
        ensure!(
            self.truncate_log()?,
            "another process is reading the store, so its log still holds old pages; run `forget` again"
        );
        Ok(())
    }
}

fn in_json(text: &str) -> Result<String> {
    let quoted = serde_json::to_string(text)?;
    Ok(quoted[1..quoted.len() - 1].to_owned())
}
