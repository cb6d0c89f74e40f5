//! Recall by meaning. Everything here is derived from the episodes and lives in a folder of its own, so one store
//! serves builds with and without this feature.

pub mod hnsw;
pub mod model;
mod topics;

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use model::MiniLm;

use crate::model::{Episode, EpisodeId, ProjectId};
use crate::recall::Neighbour;
use crate::store::{SEMANTIC_FOLDER, Store, Topic, Vectors, is_ruined};
use crate::support::clock::{DAY, Time};
use crate::support::home::Home;
use crate::support::settings::Settings;
use crate::support::terms::{Embedder, dot, normalised, words};
use crate::support::text::head;

const NEIGHBOURS: usize = 60;
/// Fewer new vectors than this are compared one by one, which is cheaper than rewriting the index.
const WORTH_INDEXING: usize = 200;
const HOOK_BUDGET: Duration = Duration::from_millis(150);
/// Topics are found anew when this share of the episodes, and at least five, have come since and fit none.
const OUTLIER_SHARE: f32 = 0.1;

pub struct Semantic {
    pub model_folder: PathBuf,
    folder: PathBuf,
    model: OnceLock<MiniLm>,
}

/// A byte for each dimension, scaled to use the whole range.
pub fn compact(vector: &[f32]) -> Vec<i8> {
    let largest = vector.iter().fold(f32::EPSILON, |largest, value| largest.max(value.abs()));
    vector.iter().map(|value| (value / largest * 127.0).round() as i8).collect()
}

pub fn widened(vector: &[i8]) -> Vec<f32> {
    normalised(vector.iter().map(|&value| f32::from(value)).collect())
}

/// What an episode is about. The title of a failure is left out: it says what the agent was doing, not what went wrong.
fn meaning_of(episode: &Episode) -> String {
    let command = episode
        .job
        .iter()
        .filter(|_| episode.fix.is_some())
        .flat_map(|job| [job.name()].into_iter().chain(job.verbs()));
    [episode.headline()].into_iter().chain(command).collect::<Vec<_>>().join(" ")
}

impl Semantic {
    pub fn new(home: &Home, settings: &Settings) -> Self {
        let chosen = Some(&settings.semantic.model_dir).filter(|folder| !folder.is_empty());
        let model_folder = chosen
            .map_or_else(|| home.data.join("model"), |folder| crate::support::paths::expanded(folder, &home.user));
        Self { model_folder, folder: home.data.join(SEMANTIC_FOLDER), model: OnceLock::new() }
    }

    pub fn has_model(&self) -> bool {
        model::is_present(&self.model_folder)
    }

    fn embedder(&self) -> Result<&dyn Embedder> {
        if let Some(model) = self.model.get() {
            return Ok(model);
        }
        let model = MiniLm::load(&self.model_folder)?;
        Ok(self.model.get_or_init(|| model))
    }

    /// Damaged vectors are dropped, and the next update makes them anew. The error is still returned.
    fn with_vectors<T>(&self, work: impl FnOnce(&Vectors) -> Result<T>) -> Result<T> {
        let result = Vectors::open(&self.folder, model::NAME).and_then(|vectors| vectors.all_read(work(&vectors)?));
        if result.as_ref().is_err_and(is_ruined) {
            fs::remove_dir_all(&self.folder)?;
        }
        result
    }

    /// Likewise, and starts again with none.
    fn with_sound_vectors<T>(&self, work: impl Fn(&Vectors) -> Result<T>) -> Result<T> {
        self.with_vectors(&work).or_else(|error| if is_ruined(&error) { self.with_vectors(work) } else { Err(error) })
    }

    pub fn check(&self) -> Result<()> {
        if self.folder.exists() { Vectors::open(&self.folder, model::NAME)?.check() } else { Ok(()) }
    }

    fn index_file(&self, project: ProjectId) -> PathBuf {
        self.folder.join(format!("{}-{project}.hnsw", model::NAME))
    }

    /// The vectors that the project's index lacks.
    fn unindexed(&self, vectors: &Vectors, project: ProjectId, limit: u32) -> Result<Vec<(EpisodeId, Vec<i8>)>> {
        let indexed = if self.index_file(project).exists() { vectors.indexed(project)? } else { EpisodeId::UNSAVED };
        vectors.after(project, indexed, limit)
    }

    /// Nearest first. A prompt of under `min_words` does not load the model.
    pub fn neighbours(
        &self,
        projects: &[ProjectId],
        text: &str,
        min_words: usize,
        now: Time,
    ) -> Result<Vec<Neighbour>> {
        if words(text).take(min_words).count() < min_words || !self.folder.exists() || !self.has_model() {
            return Ok(Vec::new());
        }
        let query = self.embedder()?.embed(head(text, 400))?;
        self.with_vectors(|vectors| self.nearest(vectors, projects, &query, now))
    }

    fn nearest(&self, vectors: &Vectors, projects: &[ProjectId], query: &[f32], now: Time) -> Result<Vec<Neighbour>> {
        let mut neighbours = Vec::new();
        for &project in projects {
            let file = self.index_file(project);
            let mut found =
                if file.exists() { hnsw::search(&file, &compact(query), NEIGHBOURS) } else { Ok(Vec::new()) }
                    .or_else(|_| fs::remove_file(&file).map(|()| Vec::new()))?;
            found.extend(
                self.unindexed(vectors, project, u32::MAX)?
                    .into_iter()
                    .map(|(id, vector)| (id, dot(query, &widened(&vector)))),
            );
            found.sort_by(|a, b| b.1.total_cmp(&a.1));
            let (topics, clustered) = vectors.topics(project)?;
            let own = topics
                .iter()
                .filter(|topic| topic.holds(query))
                .max_by(|a, b| dot(&a.centre, query).total_cmp(&dot(&b.centre, query)));
            neighbours.extend(found.into_iter().take(NEIGHBOURS).map(|(id, cosine)| {
                let ageing = match topics.iter().find(|topic| topic.members.contains(&id)) {
                    Some(topic) if topic.members.len() > 10 && now.since(topic.last_seen) < 30 * DAY => 0.5,
                    None if clustered.contains(&id) && !topics.is_empty() => 2.0,
                    _ => 1.0,
                };
                Neighbour { id, cosine, in_own_topic: own.is_some_and(|topic| topic.members.contains(&id)), ageing }
            }));
        }
        neighbours.sort_by(|a, b| b.cosine.total_cmp(&a.cosine));
        Ok(neighbours)
    }

    /// For a hook: a bounded batch of new vectors, and no clustering.
    pub fn update(&self, store: &Store, project: ProjectId) -> Result<()> {
        let update = |vectors: &Vectors| {
            self.embed_new(store, vectors, Some(Instant::now() + HOOK_BUDGET), &indicatif::ProgressBar::hidden())?;
            self.index_new(vectors, project, 2 * WORTH_INDEXING as u32)
        };
        if self.has_model() { self.with_sound_vectors(update) } else { Ok(()) }
    }

    /// For a command: everything.
    pub fn complete(&self, store: &Store) -> Result<()> {
        let complete = |vectors: &Vectors| {
            let progress = indicatif::ProgressBar::new_spinner().with_message("giving memories their vectors");
            self.embed_new(store, vectors, None, &progress)?;
            for project in store.project_ids()? {
                self.index_new(vectors, project, u32::MAX)?;
                self.topics_of(store, vectors, project)?;
            }
            Ok(())
        };
        if self.has_model() { self.with_sound_vectors(complete) } else { Ok(()) }
    }

    fn embed_new(
        &self,
        store: &Store,
        vectors: &Vectors,
        deadline: Option<Instant>,
        progress: &indicatif::ProgressBar,
    ) -> Result<()> {
        loop {
            let mut batch = Vec::new();
            for episode in store.settled_after(vectors.last()?, 64)? {
                batch.push((episode.id, episode.project, compact(&self.embedder()?.embed(&meaning_of(&episode))?)));
                progress.tick();
                if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                    return vectors.add(&batch);
                }
            }
            if batch.is_empty() {
                progress.finish_and_clear();
                return Ok(());
            }
            vectors.add(&batch)?;
        }
    }

    fn index_new(&self, vectors: &Vectors, project: ProjectId, limit: u32) -> Result<()> {
        let new = self.unindexed(vectors, project, limit)?;
        match new.last().filter(|_| new.len() >= WORTH_INDEXING) {
            Some((last, _)) => vectors.set_indexed(project, *last, || hnsw::add(&self.index_file(project), &new)),
            None => Ok(()),
        }
    }

    pub fn topics(&self, store: &Store, project: ProjectId) -> Result<Vec<Topic>> {
        ensure!(self.has_model(), "there is no model yet; `onceburned semantic download` fetches it");
        self.complete(store)?;
        self.with_vectors(|vectors| self.topics_of(store, vectors, project))
    }

    fn topics_of(&self, store: &Store, vectors: &Vectors, project: ProjectId) -> Result<Vec<Topic>> {
        let (topics, clustered) = vectors.topics(project)?;
        let latest = vectors.latest(project, topics::MAX_POINTS)?;
        let is_outlier = |(id, vector): &&(EpisodeId, Vec<i8>)| {
            id > clustered.end() && !topics.iter().any(|topic| topic.holds(&widened(vector)))
        };
        let outliers = latest.iter().filter(is_outlier).count();
        if !topics.is_empty() && (outliers as f32) < (OUTLIER_SHARE * latest.len() as f32).max(5.0) || outliers == 0 {
            return Ok(topics);
        }
        let topics = topics::find(store, &latest)?;
        let span = latest
            .first()
            .zip(latest.last())
            .map_or(EpisodeId::UNSAVED..=EpisodeId::UNSAVED, |(first, last)| first.0..=last.0);
        vectors.set_topics(project, &topics, span).map(|()| topics)
    }

    /// Erases the vectors of episodes that are gone. An HNSW index keeps what it deletes, so those of their projects
    /// go whole, and are rebuilt in batches.
    pub fn scrub(&self, store: &Store) -> Result<()> {
        if self.folder.exists() {
            for project in self.with_sound_vectors(|vectors| vectors.retain(&store.episode_ids()?))? {
                Some(self.index_file(project)).filter(|file| file.exists()).map_or(Ok(()), fs::remove_file)?;
            }
        }
        Ok(())
    }
}
