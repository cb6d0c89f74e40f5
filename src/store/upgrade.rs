//! Redacts again what an earlier release stored. A command does it all, and a hook a part; until it is done, records
//! are redacted as they are read.

use std::time::{Duration, Instant};

use anyhow::Result;
use rusqlite::params;
use serde_json::Value;

use super::meta::Meta;
use super::{Store, faults, spool};
use crate::guard::destroys;
use crate::model::{Episode, EpisodeId};
use crate::privacy::{self, record, redact};
use crate::support::clock::Time;

const REDACTION: Meta = Meta::Setting("redaction version");
const HOOK_BUDGET: Duration = Duration::from_millis(60);
const BATCH: usize = 64;

impl Store {
    pub(super) fn is_redacted(&self) -> Result<bool> {
        Ok(self.meta(REDACTION)? == Some(privacy::VERSION))
    }

    /// False while some is left.
    pub(super) fn redact_stored(&self) -> Result<bool> {
        if self.is_redacted()? {
            return Ok(true);
        }
        let started = Instant::now();
        for table in ["threads", "episodes", "steps"] {
            let name = format!("{table} to redact for version {}", privacy::VERSION);
            while self.meta(Meta::Setting(&name))? != Some(i64::MIN) {
                if self.deadline.is_some() && started.elapsed() > HOOK_BUDGET {
                    return Ok(false);
                }
                self.write(|| {
                    let last = self.redact_batch(table, self.meta(Meta::Setting(&name))?.unwrap_or(i64::MAX))?;
                    self.set_meta(Meta::Setting(&name), last, None)
                })?;
            }
        }
        self.write(|| {
            self.redact_the_rest()?;
            self.start_pruning(Time::now())?;
            self.set_meta(REDACTION, privacy::VERSION, None)
        })?;
        self.finish_erasing().map(|_| true)
    }

    /// Newest first. Returns the id to go on below.
    fn redact_batch(&self, table: &str, below: i64) -> Result<i64> {
        let sql =
            format!("SELECT rowid, CAST(body AS BLOB) FROM {table} WHERE rowid < ? ORDER BY rowid DESC LIMIT {BATCH}");
        let rows: Vec<(i64, Option<Vec<u8>>)> = self.all(&sql, [below], |row| Ok((row.get(0)?, row.get(1)?)))?;
        for (id, body) in &rows {
            let Some(mut record) = body.as_ref().and_then(|body| serde_json::from_slice::<Value>(body).ok()) else {
                continue;
            };
            let has_changed = record::redact(&mut record, &self.rules);
            if has_changed {
                self.begin_erasing()?;
            }
            if table == "episodes" {
                self.judge_again(EpisodeId(*id), record, has_changed)?;
            } else if has_changed {
                self.run(&format!("UPDATE {table} SET body = ? WHERE rowid = ?"), params![record.to_string(), id])?;
            }
        }
        Ok(rows.last().filter(|_| rows.len() == BATCH).map_or(i64::MIN, |(id, _)| *id))
    }

    /// What destroys data is no longer a rule, and an imported rule ranks below the user's own.
    fn judge_again(&self, id: EpisodeId, record: Value, has_changed: bool) -> Result<()> {
        let Ok(mut clean) = serde_json::from_value::<Episode>(record) else { return Ok(()) };
        let unmarked = clean.fix.as_mut().filter(|fix| !fix.bypass && destroys(fix, &self.rules));
        let is_marked_now = unmarked.map(|fix| fix.bypass = true).is_some();
        // Format 1 had no field for this.
        let unquoted = clean.tried.iter_mut().filter(|attempt| attempt.text.starts_with("an edit to "));
        let has_unquoted = unquoted.map(|attempt| attempt.is_unquoted = true).count() > 0;
        if has_changed {
            self.discard_vectors()?;
        }
        if has_changed || is_marked_now || has_unquoted || clean.origin.is_some() {
            self.update(id, |old| *old = Episode { id, project: old.project, checkout: old.checkout, ..clean })?;
        }
        Ok(())
    }

    /// The few texts outside the large tables.
    fn redact_the_rest(&self) -> Result<()> {
        let holds_secret = |text: &str| redact(text, &self.rules) != text;
        for value in self.all("SELECT DISTINCT value FROM facts", [], |row| Ok(row.get::<_, String>(0)?))? {
            if holds_secret(&value) {
                self.run(
                    "UPDATE OR REPLACE facts SET value = ? WHERE value = ?",
                    params![redact(&value, &self.rules), value],
                )?;
                self.begin_erasing()?;
            }
        }
        // The chain covers the text, which can be erased and not changed.
        if self.erase_audit_details(|entry| holds_secret(&entry.detail))? > 0 {
            self.begin_erasing()?;
        }
        self.folder
            .iter()
            .try_for_each(|folder| spool::redact(folder, &self.rules).and(faults::redact_log(folder, &self.rules)))
    }
}
