//! Letting the store shrink.

use anyhow::Result;

use super::Store;
use super::meta::Meta;
use crate::model::{FINGERPRINT_VERSION, StepId};
use crate::support::clock::{DAY, Time};

const STEP_DAYS: i64 = 30;
/// For all that is not a confirmed fix or a note.
const RECORD_DAYS: i64 = 180;
const PRUNED: Meta = Meta::Setting("pruned");
/// The latest time that two runs have agreed on.
const AGREED: Meta = Meta::Setting("agreed time");
const FINGERPRINT: Meta = Meta::Setting("fingerprint version");
/// Bounds what one hook deletes or links anew.
const BATCH: u32 = 2000;

impl Store {
    /// The clock may be wrong, so a time counts only once a run at least a day later has agreed that it has come. This
    /// prunes one batch as of the time noted last, and then notes `now`. False if there is more.
    pub fn keep_up(&self, now: Time) -> Result<bool> {
        let noted = self.meta(PRUNED)?.map(Time);
        if noted.is_some_and(|noted| now.since(noted).abs() <= DAY) {
            return Ok(true);
        }
        self.write(|| {
            let is_done = noted.filter(|noted| *noted < now).map_or(Ok(true), |noted| self.prune(noted))?;
            is_done.then(|| self.set_meta(PRUNED, now.0, None)).transpose().map(|_| is_done)
        })
    }

    /// After `learn`, which brings in old records by the thousand.
    pub fn prune_all(&self, now: Time) -> Result<()> {
        let agreed = self.meta(AGREED)?.map_or(Time(0), Time);
        while !self.write(|| self.prune(now.min(agreed)))? {}
        Ok(())
    }

    pub(super) fn start_pruning(&self, now: Time) -> Result<()> {
        if self.meta(PRUNED)?.is_none() {
            self.set_meta(PRUNED, now.0, None)?;
            self.set_meta(AGREED, now.0, None)?;
        }
        Ok(())
    }

    /// Deletes one batch of what has faded. False if there is more.
    pub fn prune(&self, now: Time) -> Result<bool> {
        let (steps_end, records_end) = (now.minus(STEP_DAYS * DAY), now.minus(RECORD_DAYS * DAY));
        let batch_end: Option<StepId> = self.one("SELECT id FROM steps ORDER BY id LIMIT 1 OFFSET ?", [BATCH])?;
        let batch_end = batch_end.unwrap_or(StepId::LAST).min(StepId::at(steps_end));
        self.delete_steps("id < ?", &batch_end)?;
        let sql = "SELECT id FROM episodes WHERE outcome IN ('unsolved', 'task') AND at < ?
                   AND NOT instr(body, '\"amendment\":') LIMIT ?";
        let faded = self.episodes(self.all(sql, (records_end.0, BATCH / 10), |row| Ok(row.get(0)?))?)?;
        faded.iter().try_for_each(|episode| self.delete(episode))?;
        if batch_end < StepId::at(steps_end) || faded.len() as u32 == BATCH / 10 {
            return Ok(false);
        }
        self.run("DELETE FROM threads WHERE at < ?", [steps_end.0])?;
        self.run("DELETE FROM advice WHERE at < ?", [records_end.0])?;
        self.run("DELETE FROM facts WHERE at < ?", [records_end.0])?;
        self.run("DELETE FROM marks WHERE expires < ?", [now.0])?;
        self.prune_audit(records_end)?;
        if self.meta(FINGERPRINT)?.is_some_and(|version| version != FINGERPRINT_VERSION) {
            let name = format!("episodes to relink for version {FINGERPRINT_VERSION}");
            let cursor = Meta::Setting(&name);
            if let Some(next) = self.relink_some(self.meta(cursor)?.unwrap_or(i64::MAX), BATCH / 4)? {
                return self.set_meta(cursor, next, None).map(|()| false);
            }
        }
        self.set_meta(FINGERPRINT, FINGERPRINT_VERSION, None)?;
        self.set_meta(AGREED, now.0, None)?;
        Ok(true)
    }
}
