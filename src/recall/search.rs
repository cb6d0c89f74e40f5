//! A person's search: any text is a query, and anything that shares words with it is an answer.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::{Factors, Neighbour, propose};
use crate::clock::Time;
use crate::episode::{Episode, Id, Kind};
use crate::observe::fingerprint::Fingerprint;
use crate::store::Store;
use crate::terms::{Embedder, Trigrams, coverage, term_set};

const MAX_QUERY: usize = 16 << 10;
/// The cosine from which an episode that shares no word with the query is still an answer.
const RELATED: f32 = 0.25;
/// A task's title is prose, as a query is, so it seems closer than an error that is as much to the point.
const TASK_WEIGHT: f32 = 0.75;
/// For each better result with the same wording, so that one failure does not fill the list.
const REPEAT_WEIGHT: f32 = 0.85;

/// Best first.
pub fn search(
    store: &Store,
    projects: &[Id],
    query: &str,
    limit: usize,
    near: &[Neighbour],
    now: Time,
) -> Result<Vec<Episode>> {
    ensure!(query.len() <= MAX_QUERY, "the query is over 16 KB; search for the line that matters");
    store.catch_up_index()?;
    let wanted = term_set(query);
    let terms: Vec<String> = wanted.iter().take(64).cloned().collect();
    let mut found = Vec::new();
    for (rank, (neighbour, episode)) in
        propose(store, projects, &terms, 3 * limit.max(20), near)?.into_iter().enumerate()
    {
        let cosine = neighbour.map_or(0.0, |neighbour| neighbour.cosine);
        let shared = coverage(&wanted, &term_set(&episode.searchable_text()));
        if shared > 0.0 || cosine >= RELATED {
            // BM25 knows which words are rare, and only its order is kept.
            let strength = 0.5 * shared
                + 0.3 / (1.0 + rank as f32 / 4.0)
                + 0.2 * Trigrams.similarity(query, episode.headline()).max(0.0);
            let strength = if near.is_empty() { strength } else { 0.25 * strength + cosine };
            let strength = if episode.kind == Kind::Task { TASK_WEIGHT * strength } else { strength };
            // A person wants what was asked for; age and importance only break near ties.
            let factors = Factors::of(&episode, 1.0, episode.project, None, now).near(neighbour, &episode, now);
            found.push((strength * factors.product().powf(0.1), episode));
        }
    }
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut weights = HashMap::new();
    for (score, episode) in &mut found {
        let weight = weights.entry(Fingerprint::of(episode.headline()).shape()).or_insert(1.0);
        (*score, *weight) = (*score * *weight, *weight * REPEAT_WEIGHT);
    }
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(found.into_iter().take(limit).map(|(_, episode)| episode).collect())
}
