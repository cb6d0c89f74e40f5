//! Mends a damaged store, and makes all that is derived from it anew.

use anyhow::Result;

use super::Memory;
use crate::store::{LockWait, Salvage, Store, faults, is_ruined};
use crate::support::clock::Time;

impl Memory {
    /// Returns what was saved, if the database itself was damaged.
    pub(crate) fn repair(&self, dry_run: bool) -> Result<Option<Salvage>> {
        let (data, rules) = (&self.home().data, &self.pipeline.rules);
        let salvage = match self.store_or_empty().and_then(|store| store.check()) {
            Err(error) if is_ruined(&error) => Some(Store::salvage(data, Time::now(), dry_run, rules)?),
            other => other.map(|()| None)?,
        };
        if !dry_run {
            let store = Store::open(data, LockWait::Long, rules)?;
            store.discard_index()?;
            store.write(|| store.relink_all())?;
            self.pipeline.drain_spool(&store)?;
            store.discard_vectors()?;
            self.pipeline.complete_indexes(&store)?;
            faults::clear(data)?;
        }
        Ok(salvage)
    }
}
