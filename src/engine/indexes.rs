//! Keeps the derived indexes in step with the store. This is where the `semantic` feature joins the pipeline.
#![cfg_attr(not(feature = "semantic"), expect(unused_variables))]

use anyhow::Result;

use super::pipeline::Pipeline;
use crate::model::ProjectId;
use crate::recall::Neighbour;
use crate::store::Store;
use crate::support::project::Project;

impl Pipeline {
    /// One bounded batch, fit for a hook.
    pub fn update_indexes(&self, store: &Store, project: &Project) -> Result<()> {
        store.update_index()?;
        #[cfg(feature = "semantic")]
        self.semantic.update(store, store.find_project(project)?)?;
        Ok(())
    }

    pub fn complete_indexes(&self, store: &Store) -> Result<()> {
        #[cfg(feature = "semantic")]
        self.semantic.complete(store)?;
        store.write_watchlist()?;
        store.complete_index()
    }

    /// The episodes closest in meaning to a text of at least `min_words`.
    pub fn neighbours(
        &self,
        store: &Store,
        projects: impl FnOnce() -> Result<Vec<ProjectId>>,
        text: &str,
        min_words: usize,
    ) -> Result<Vec<Neighbour>> {
        // A dry run's ids are not those that the vectors are for.
        #[cfg(feature = "semantic")]
        if store.is_on_disk() {
            return self.semantic.neighbours(&projects()?, text, min_words, crate::support::clock::Time::now());
        }
        Ok(Vec::new())
    }

    /// What to tell the user, once.
    pub fn missing_model(&self) -> Result<Option<String>> {
        #[cfg(feature = "semantic")]
        if !self.semantic.has_model() && crate::store::faults::is_news(&self.home.data, "no model")? {
            return Ok(Some(
                "onceburned: recall goes by words alone until you run `onceburned semantic download`.".into(),
            ));
        }
        Ok(None)
    }
}
