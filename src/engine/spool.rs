//! Work that the store could not take waits in the spool, and goes in before any later step of the same agent.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::pipeline::{Observation, Observed, Pipeline};
use crate::learn;
use crate::store::faults::{self, Fault};
use crate::store::{Store, is_down, spool};
use crate::support::clock::Time;
use crate::support::key::Key;

const BATCH: usize = 25;

/// An observation that waits, with the evidence that a stored step leaves out.
#[derive(Serialize, Deserialize)]
struct Spooled {
    work: Observation,
    mentioned: Vec<Key>,
    is_doubtful: bool,
    weights: Vec<i32>,
}

impl Spooled {
    fn into_work(mut self) -> Observation {
        if let Observed::After(step) | Observed::Ended(step) = &mut self.work.what {
            (step.mentioned, step.is_doubtful) = (self.mentioned, self.is_doubtful);
            step.diagnostics.iter_mut().zip(self.weights).for_each(|(diagnostic, weight)| diagnostic.weight = weight);
        }
        self.work
    }
}

impl Pipeline {
    /// Leaves it for a later run.
    pub fn spool(&self, work: Observation) -> Result<()> {
        let mut spooled = Spooled { work, mentioned: Vec::new(), is_doubtful: false, weights: Vec::new() };
        let Observation { actor, cwd, what } = &mut spooled.work;
        match what {
            Observed::Start { .. } => return Ok(()),
            Observed::Prompt(step, _) | Observed::After(step) | Observed::Ended(step) => {
                learn::trim_changes(step, None, &self.scrubber(&actor.project, cwd));
                spooled.weights = step.diagnostics.iter().map(|diagnostic| diagnostic.weight).collect();
                (spooled.mentioned, spooled.is_doubtful) = (step.mentioned.clone(), step.is_doubtful);
            }
            Observed::Before(call) => match call.audit_entry(actor) {
                Some(entry) => *what = Observed::Audit(entry),
                None => return Ok(()),
            },
            Observed::Stop | Observed::Audit(_) => {}
        }
        let data = &self.home.data;
        spool::put(data, &spooled.work.actor, &spooled).inspect_err(|_| drop(faults::note_loss(data)))
    }

    pub fn drain_spool(&self, store: &Store) -> Result<()> {
        self.catch_up(store, Key::default(), Duration::MAX).map(drop)
    }

    /// Learns what is waiting, `thread`'s work first, for about as long as `budget`. False if some of that is left.
    pub fn catch_up(&self, store: &Store, thread: Key, budget: Duration) -> Result<bool> {
        let (started, mut files) = (Instant::now(), spool::waiting(&self.home.data));
        files.sort_by_cached_key(|file| !spool::may_be_of(file, thread));
        for files in files.chunks(BATCH) {
            if started.elapsed() > budget {
                return Ok(!spool::may_be_of(&files[0], thread));
            }
            let mut waiting = files.iter().filter_map(|file| spool::read(file));
            store.write(|| waiting.try_for_each(|entry| self.apply_or_drop(store, entry)))?;
            // Another process may have been quicker; a step that both took counts once.
            files.iter().for_each(|file| drop(std::fs::remove_file(file)));
        }
        Ok(true)
    }

    /// A step that can never be learned must not hold up all that come after it.
    fn apply_or_drop(&self, store: &Store, entry: Result<Spooled>) -> Result<()> {
        match store.attempt(|| self.apply(store, &mut entry?.into_work(), false).map(drop)) {
            Err(error) if !is_down(&error) => faults::note_loss(&self.home.data)
                .and(Fault::new(Time::now(), "spool", false, &error, &self.rules).log(&self.home.data)),
            result => result,
        }
    }
}
