//! [`Memory`], the one door. Hooks, `learn`, `explain`, MCP and other people's programs all come through it.

mod before;
mod correct;
mod erase;
mod explain;
mod handlers;
mod import;
mod indexes;
mod live;
mod pipeline;
mod records;
mod repair;
mod replay;
mod spool;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Error, Result};
pub use erase::{Forgotten, Selection};
pub use explain::Explanation;
pub use pipeline::Pipeline;
pub use records::{Correction, Record, Sharing};
pub use replay::ReplayReport;

use crate::model::ProjectId;
use crate::rules::Rules;
use crate::store::{LockWait, Store};
use crate::support::home::Home;
use crate::support::project::Project;
use crate::support::settings::Settings;

/// What is remembered in one [`Home`], with that home's settings and rule packs.
///
/// Any number of memories, in any number of threads and processes, may use the same home or different ones. Nothing is
/// created on disk until there is something to store.
pub struct Memory {
    pub(crate) pipeline: Pipeline,
    /// What is wrong with the settings. Which folders are private is then unknown, so nothing is recorded.
    broken: Option<Error>,
    /// Kept open from one event to the next.
    store: Option<Store>,
    /// How many events it has handled.
    events: u64,
}

impl Memory {
    /// Fails if the settings, or a rule pack that names secrets, cannot be read.
    pub fn open(home: Home) -> Result<Self> {
        let mut memory = Self::lenient(home);
        memory.broken.take().map_or(Ok(memory), Err)
    }

    /// For what must work while the settings are broken.
    pub(crate) fn lenient(home: Home) -> Self {
        let mut memory = Self::unread(home);
        memory.read_settings();
        memory
    }

    /// For a hook, since handling an event reads the settings anyway.
    pub(crate) fn unread(home: Home) -> Self {
        Self {
            pipeline: Pipeline::new(home, Settings::default(), Arc::default()),
            broken: None,
            store: None,
            events: 0,
        }
    }

    /// With the settings as they are now. What stores text must not go by older ones, or by a guess at broken ones.
    fn reopened(&self) -> Result<Self> {
        Self::open(self.home().clone())
    }

    fn read_settings(&mut self) {
        let home = &self.pipeline.home;
        let rules = Rules::read(&home.packs());
        let (settings, broken) = Settings::load(home)
            .map_or_else(|error| (Settings::salvage(home), Some(error)), |settings| (settings, None));
        self.broken = rules.ensure_secrets_are_known().err().or(broken);
        if settings != self.pipeline.settings || !rules.is_same(&self.pipeline.rules) {
            (self.pipeline, self.store) = (Pipeline::new(home.clone(), settings, rules.into()), None);
        }
    }

    pub(crate) fn home(&self) -> &Home {
        &self.pipeline.home
    }

    pub(crate) fn project_at(&self, folder: &Path) -> Result<Project> {
        Ok(Project::of(&std::path::absolute(folder)?, None, &self.home().user))
    }

    /// A missing store reads as an empty one, and is not created.
    pub(crate) fn store_or_empty(&self) -> Result<Store> {
        Store::open_or_empty(&self.home().data, LockWait::Long, &self.pipeline.rules)
    }

    /// Likewise, with the id that `project` has in it.
    pub(crate) fn read(&self, project: &Project) -> Result<(Store, ProjectId)> {
        let store = self.store_or_empty()?;
        store.follow_remotes(project)?;
        let id = store.find_project(project)?;
        Ok((store, id))
    }

    /// The store, with all that waited in the spool.
    pub(crate) fn write(&self) -> Result<Store> {
        let store = Store::open(&self.home().data, LockWait::Long, &self.pipeline.rules)?;
        self.pipeline.drain_spool(&store)?;
        Ok(store)
    }
}
