//! The guard's decisions, in a hash chain.

use std::ops::RangeInclusive;

use anyhow::Result;
use rusqlite::{Row, params};

use super::Store;
use super::meta::Meta;
use crate::guard::audit::Entry;
use crate::guard::trust;
use crate::model::AuditId;
use crate::support::clock::Time;
use crate::support::key::Key;

const FIRST: Meta = Meta::Setting("first audit entry");
const LAST: Meta = Meta::Setting("last audit entry");

impl Store {
    /// Does nothing if the same call is already the subject of a recent entry.
    pub fn append_audit(&self, mut entry: Entry) -> Result<()> {
        let recent: Vec<Entry> = self.all("SELECT body FROM audit ORDER BY id DESC LIMIT 20", [], entry_in)?;
        if recent.iter().any(|known| known.call == entry.call) {
            return Ok(());
        }
        entry.seal(AuditId(self.last_audit_number()?.unwrap_or(0) + 1), recent.first().map_or("", |last| &last.hash));
        self.run(
            "INSERT INTO audit VALUES (?, ?, ?)",
            params![entry.number, entry.session, serde_json::to_string(&entry)?],
        )?;
        self.set_meta(LAST, entry.number.0, None)
    }

    /// Oldest first.
    pub fn audit(&self) -> Result<Vec<Entry>> {
        self.all("SELECT body FROM audit ORDER BY id", [], entry_in)
    }

    /// The numbers that the chain should run over.
    pub fn audit_span(&self) -> Result<RangeInclusive<AuditId>> {
        Ok(AuditId(self.meta(FIRST)?.unwrap_or(1))..=AuditId(self.meta(LAST)?.unwrap_or(0)))
    }

    pub fn trust(&self, session: Key, thread: Key) -> Result<u32> {
        let entries = self.all("SELECT body FROM audit WHERE session = ?", [session], entry_in)?;
        Ok(trust(self.count_calls(thread)?, entries.into_iter().map(|entry| entry.decision)))
    }

    pub fn count_calls(&self, thread: Key) -> Result<u32> {
        Ok(self
            .one("SELECT count(*) FROM steps WHERE thread = ? AND NOT instr(body, '\"kind\":\"prompt\"')", [thread])?
            .unwrap_or(0))
    }

    pub(super) fn erase_audit_details(&self, selects: impl Fn(&Entry) -> bool) -> Result<usize> {
        let selected: Vec<Entry> = self.audit()?.into_iter().filter(selects).collect();
        for entry in &selected {
            let erased = Entry { detail: String::new(), salt: String::new(), ..entry.clone() };
            self.run(
                "UPDATE audit SET body = ? WHERE id = ?",
                params![serde_json::to_string(&erased)?, erased.number],
            )?;
        }
        Ok(selected.len())
    }

    /// After a repair, which may have lost the number of the last entry.
    pub(super) fn reconnect_audit(&self) -> Result<()> {
        self.last_audit_number()?.map_or(Ok(()), |last| self.set_meta(LAST, last, None))
    }

    fn last_audit_number(&self) -> Result<Option<i64>> {
        Ok(self.one("SELECT max(id) FROM audit", [])?.max(self.meta(LAST)?))
    }

    /// The newest entry always stays, for the next to link to.
    pub(super) fn prune_audit(&self, before: Time) -> Result<()> {
        let entries = self.audit()?;
        let old = entries.iter().take_while(|entry| entry.at < before).count().min(entries.len().saturating_sub(1));
        if old > 0 {
            self.run("DELETE FROM audit WHERE id < ?", [entries[old].number])?;
            self.set_meta(FIRST, entries[old].number.0, None)?;
        }
        Ok(())
    }
}

/// As it was sealed, also while the store is being redacted again.
fn entry_in(row: &Row) -> Result<Entry> {
    Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?)
}
