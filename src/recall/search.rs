//! A person's search: any text is a query, and anything that shares words with it is an answer.

use anyhow::{Result, ensure};

use super::Factors;
use crate::clock::Time;
use crate::episode::{Episode, Id};
use crate::store::Store;
use crate::terms::{Trigrams, coverage, term_set};

const MAX_QUERY: usize = 16 << 10;

/// Best first.
pub fn search(store: &Store, projects: &[Id], query: &str, limit: usize, now: Time) -> Result<Vec<Episode>> {
    ensure!(query.len() <= MAX_QUERY, "the query is over 16 KB; search for the line that matters");
    store.catch_up_index()?;
    let wanted = term_set(query);
    let terms: Vec<String> = wanted.iter().take(64).cloned().collect();
    let mut found = Vec::new();
    for (rank, episode) in store.episodes(store.propose(projects, &terms, 3 * limit.max(10))?)?.into_iter().enumerate()
    {
        let shared = coverage(&wanted, &term_set(&episode.searchable_text()));
        if shared > 0.0 {
            // BM25 knows which words are rare, and only its order is kept.
            let strength = 0.5 * shared
                + 0.3 / (1.0 + rank as f32 / 4.0)
                + 0.2 * Trigrams::similarity(query, episode.headline()).max(0.0);
            // A person wants what was asked for; age and importance only break near ties.
            found
                .push((strength * Factors::of(&episode, 1.0, episode.project, None, now).product().powf(0.1), episode));
        }
    }
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(found.into_iter().take(limit).map(|(_, episode)| episode).collect())
}
