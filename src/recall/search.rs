//! A person's search: any text is a query, and what shares enough of its words, or nearly, is an answer.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};

use super::score::Factors;
use super::spelling::respell;
use super::{Neighbour, propose};
use crate::model::{Episode, EpisodeKind, Fingerprint, ProjectId};
use crate::store::Store;
use crate::support::clock::Time;
use crate::support::terms::{Embedder, Trigrams, coverage, parts, term_set, words};

const MAX_QUERY: usize = 16 << 10;
/// The cosine from which an episode that shares no word with the query is still an answer.
const RELATED: f32 = 0.25;
/// A task's title is prose, as a query is, so it seems closer than an error that is as much to the point.
const TASK_WEIGHT: f32 = 0.75;
/// For each better result with the same wording, so that one failure does not fill the list.
const REPEAT_WEIGHT: f32 = 0.85;

/// A longer query is pasted text, which has no slips, and many words that no record holds.
const MAX_TYPED_WORDS: usize = 8;
const MIN_RESPELT: usize = 5;

/// A hit is weak with no more than this share of a typed query's words, or of those that the best hit has.
const WEAK: f32 = 0.34;
const WEAK_BESIDE_BEST: f32 = 0.5;

pub struct Hit {
    pub episode: Episode,
    /// The words of the query that it holds, as they were typed or respelt. None if only its meaning is close.
    pub matched: Vec<String>,
}

/// Best first.
pub fn search(
    store: &Store,
    projects: &[ProjectId],
    query: &str,
    limit: usize,
    near: &[Neighbour],
    now: Time,
) -> Result<Vec<Hit>> {
    ensure!(query.len() <= MAX_QUERY, "the query is over 16 KB; search for the line that matters");
    store.catch_up_index()?;
    let mut found = ranked(store, projects, query, limit, near, now)?;
    // BM25 puts the records with a rare word first, so a word that none of these holds is in no record.
    let held: BTreeSet<String> = found.iter().flat_map(|episode| term_set(&episode.searchable_text())).collect();
    let mut unknown = parts(query);
    let is_typed = unknown.len() <= MAX_TYPED_WORDS;
    unknown.retain(|word| is_typed && word.chars().count() >= MIN_RESPELT && !term_set(word).is_subset(&held));
    let meant = if unknown.is_empty() { Vec::new() } else { respell(store, projects, &unknown)? };
    let whole = format!("{query} {}", meant.join(" "));
    if !meant.is_empty() {
        found = ranked(store, projects, &whole, limit, near, now)?;
    }
    let mut words: Vec<(&str, BTreeSet<String>)> = words(&whole).take(400).map(|word| (word, term_set(word))).collect();
    let mut seen = BTreeSet::new();
    words.retain(|(_, terms)| !terms.is_empty() && seen.insert(terms.clone()));
    let hit = |episode: Episode| {
        let held = term_set(&episode.searchable_text());
        let matched =
            words.iter().filter(|(_, terms)| coverage(terms, &held) > 0.5).map(|(word, _)| (*word).to_owned());
        Hit { matched: matched.collect(), episode }
    };
    let mut hits: Vec<Hit> = found.into_iter().map(hit).collect();
    let best = hits.iter().map(|hit| hit.matched.len()).max().unwrap_or(0) as f32;
    let asked = if is_typed { words.len().saturating_sub(meant.len()) } else { MAX_TYPED_WORDS } as f32;
    let is_close =
        |hit: &Hit| near.iter().any(|neighbour| neighbour.id == hit.episode.id && neighbour.cosine >= RELATED);
    hits.retain(|hit| hit.matched.len() as f32 > (WEAK * asked).max(WEAK_BESIDE_BEST * best) || is_close(hit));
    // A failure was only met on the way through the task whose title it has.
    let wanted = term_set(&whole);
    let is_direct = |hit: &Hit| {
        let own = || Episode { title: String::new(), ..hit.episode.clone() }.searchable_text();
        hit.episode.kind != EpisodeKind::Failure || !term_set(&own()).is_disjoint(&wanted) || is_close(hit)
    };
    if hits.iter().any(is_direct) {
        hits.retain(is_direct);
    }
    hits.truncate(limit);
    Ok(hits)
}

fn ranked(
    store: &Store,
    projects: &[ProjectId],
    query: &str,
    limit: usize,
    near: &[Neighbour],
    now: Time,
) -> Result<Vec<Episode>> {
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
            let strength = if episode.kind == EpisodeKind::Task { TASK_WEIGHT * strength } else { strength };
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
    Ok(found.into_iter().map(|(_, episode)| episode).collect())
}
