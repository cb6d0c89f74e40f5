//! Redacts again what an earlier release stored. A command does it all, and a hook a part; until it is done, records
//! are redacted as they are read.

use std::time::{Duration, Instant};

use anyhow::Result;
use rusqlite::params;
use serde_json::Value;

use super::{Mark, Store, faults, spool};
use crate::clock::Time;
use crate::episode::{Episode, Id};
use crate::privacy::{self, record, redact};

const REDACTION: Mark = Mark::Setting("redaction version");
const HOOK_BUDGET: Duration = Duration::from_millis(60);
const BATCH: usize = 64;

impl Store {
    pub(super) fn is_redacted(&self) -> Result<bool> {
        Ok(self.mark(REDACTION)? == Some(privacy::VERSION))
    }

    /// False while some is left.
    pub(super) fn redact_stored(&self) -> Result<bool> {
        if self.is_redacted()? {
            return Ok(true);
        }
        let started = Instant::now();
        for table in ["threads", "episodes", "steps"] {
            let name = format!("{table} to redact for version {}", privacy::VERSION);
            while self.mark(Mark::Setting(&name))? != Some(Id::MIN) {
                if self.deadline.is_some() && started.elapsed() > HOOK_BUDGET {
                    return Ok(false);
                }
                self.write(|| {
                    let last = self.redact_batch(table, self.mark(Mark::Setting(&name))?.unwrap_or(Id::MAX))?;
                    self.set_mark(Mark::Setting(&name), last, None)
                })?;
            }
        }
        self.write(|| {
            self.redact_the_rest()?;
            self.start_pruning(Time::now())?;
            self.set_mark(REDACTION, privacy::VERSION, None)
        })?;
        self.finish_erasing().map(|_| true)
    }

    /// Newest first. Returns the id to go on below.
    fn redact_batch(&self, table: &str, below: Id) -> Result<Id> {
        let sql =
            format!("SELECT rowid, CAST(body AS BLOB) FROM {table} WHERE rowid < ? ORDER BY rowid DESC LIMIT {BATCH}");
        let rows: Vec<(Id, Option<Vec<u8>>)> = self.all(&sql, [below], |row| Ok((row.get(0)?, row.get(1)?)))?;
        for (id, body) in &rows {
            let Some(mut record) = body.as_ref().and_then(|body| serde_json::from_slice::<Value>(body).ok()) else {
                continue;
            };
            let has_changed = record::redact(&mut record);
            if has_changed {
                self.begin_erasing()?;
            }
            if table == "episodes" {
                self.judge_again(*id, record, has_changed)?;
            } else if has_changed {
                self.run(&format!("UPDATE {table} SET body = ? WHERE rowid = ?"), params![record.to_string(), id])?;
            }
        }
        Ok(rows.last().filter(|_| rows.len() == BATCH).map_or(Id::MIN, |(id, _)| *id))
    }

    /// What destroys data is no longer a rule, and an imported rule ranks below the user's own.
    fn judge_again(&self, id: Id, record: Value, has_changed: bool) -> Result<()> {
        let Ok(mut clean) = serde_json::from_value::<Episode>(record) else { return Ok(()) };
        let unmarked = clean.fix.as_mut().filter(|fix| !fix.bypass && fix.destroys());
        let is_marked_now = unmarked.map(|fix| fix.bypass = true).is_some();
        if has_changed {
            self.discard_vectors()?;
        }
        if has_changed || is_marked_now || clean.origin.is_some() {
            self.update(id, |old| *old = Episode { id, project: old.project, checkout: old.checkout, ..clean })?;
        }
        Ok(())
    }

    /// The few texts outside the large tables.
    fn redact_the_rest(&self) -> Result<()> {
        let holds_secret = |text: &str| redact(text) != text;
        for value in self.all("SELECT DISTINCT value FROM facts", [], |row| Ok(row.get::<_, String>(0)?))? {
            if holds_secret(&value) {
                self.run("UPDATE OR REPLACE facts SET value = ? WHERE value = ?", params![redact(&value), value])?;
                self.begin_erasing()?;
            }
        }
        // The chain covers the text, which can be erased and not changed.
        if self.erase_audit_details(|entry| holds_secret(&entry.detail))? > 0 {
            self.begin_erasing()?;
        }
        self.folder.iter().try_for_each(|folder| spool::redact(folder).and(faults::redact_log(folder)))
    }
}
