//! Erasing: the records, the steps that quote them, and every byte that either left behind.

use anyhow::{Result, ensure};
use rusqlite::params;

use super::steps::TICKS;
use super::{Mark, SEMANTIC_FOLDER, Store};
use crate::clock::Time;
use crate::episode::{Episode, Id};

impl Store {
    /// Leaves hashes by which `learn` and `import` know not to bring it back.
    pub fn forget_episode(&self, episode: &Episode, now: Time) -> Result<()> {
        for key in episode.diagnostics.iter().map(|diagnostic| diagnostic.key()).chain([episode.uid]) {
            self.set_mark(Mark::Forgotten(episode.project, key), now.0, None)?;
        }
        self.delete(episode)
    }

    /// Deletes whatever else holds `text`, in any case: steps, the state of threads, facts and audit details.
    pub fn forget_text(&self, project: Option<Id>, text: &str) -> Result<()> {
        // SQLite changes the case of ASCII letters only.
        let mut spellings =
            vec![text.to_ascii_lowercase(), text.to_lowercase(), text.to_uppercase().to_ascii_lowercase()];
        spellings.dedup();
        let scope = project.map_or("1".into(), |project| format!("project = {project}"));
        for spelling in spellings {
            let quoted = serde_json::to_string(&spelling)?;
            let in_json = &quoted[1..quoted.len() - 1];
            self.delete_steps(&format!("{scope} AND instr(lower(body), ?)"), &in_json)?;
            self.run(&format!("DELETE FROM threads WHERE {scope} AND instr(lower(body), ?)"), [in_json])?;
            self.run(&format!("DELETE FROM facts WHERE {scope} AND instr(lower(value), ?)"), [&spelling])?;
        }
        self.erase_audit_details(|entry| entry.detail.to_lowercase().contains(&text.to_lowercase()))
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
        self.delete_before("facts", project, before)?;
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
