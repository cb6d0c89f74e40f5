//! Groups a project's episodes into topics with DBSCAN, and merges the duplicates within each.

use std::collections::BTreeMap;

use anyhow::Result;
use linfa::traits::Transformer;
use linfa_clustering::Dbscan;
use linfa_nn::CommonNearestNeighbour;
use linfa_nn::distance::L2Dist;
use ndarray::Array2;

use super::widened;
use crate::model::{Episode, EpisodeId, MAX_DIAGNOSTICS};
use crate::store::{Store, Topic};
use crate::support::terms::{dot, normalised, term_set, words};

const MIN_MEMBERS: usize = 3;
/// Episodes this alike are neighbours.
const NEIGHBOUR_COSINE: f32 = 0.72;
/// DBSCAN compares every pair, so it is given only the latest episodes.
pub const MAX_POINTS: u32 = 4000;

pub fn find(store: &Store, vectors: &[(EpisodeId, Vec<i8>)]) -> Result<Vec<Topic>> {
    let points: Vec<Vec<f32>> = vectors.iter().map(|(_, vector)| widened(vector)).collect();
    let Some(first) = points.first() else { return Ok(Vec::new()) };
    let matrix = Array2::from_shape_vec((points.len(), first.len()), points.concat())?;
    // Between vectors of length 1, the distance follows from the cosine.
    let dbscan = Dbscan::params_with(MIN_MEMBERS, L2Dist, CommonNearestNeighbour::LinearSearch)
        .tolerance((2.0 - 2.0 * NEIGHBOUR_COSINE).sqrt());
    let mut clusters: BTreeMap<usize, Vec<(Episode, &[f32])>> = BTreeMap::new();
    for ((cluster, (id, _)), point) in dbscan.transform(&matrix)?.into_iter().zip(vectors).zip(&points) {
        if let (Some(cluster), Some(episode)) = (cluster, store.episode(*id)?) {
            clusters.entry(cluster).or_default().push((episode, point));
        }
    }
    let mut topics = clusters.into_values().map(|members| topic(store, members)).collect::<Result<Vec<_>>>()?;
    topics.sort_by_key(|topic| std::cmp::Reverse(topic.members.len()));
    Ok(topics)
}

fn topic(store: &Store, mut members: Vec<(Episode, &[f32])>) -> Result<Topic> {
    let centre =
        normalised((0..members[0].1.len()).map(|at| members.iter().map(|(_, point)| point[at]).sum()).collect());
    members.sort_by(|a, b| dot(b.1, &centre).total_cmp(&dot(a.1, &centre)));
    let radius = 1.0 - dot(members[(members.len() - 1) * 95 / 100].1, &centre);
    let mut kept: Vec<(Episode, &[f32])> = Vec::new();
    for (episode, point) in members {
        match kept.iter().find(|(known, near)| 1.0 - dot(near, point) <= radius && has_same_fix(known, &episode)) {
            Some((known, _)) => store.write(|| {
                store.update(known.id, |known| known.merge(&episode))?;
                store.delete(&episode)
            })?,
            None => kept.push((episode, point)),
        }
    }
    let episodes: Vec<Episode> = kept.into_iter().map(|(episode, _)| episode).collect();
    let last_seen = episodes.iter().map(|episode| episode.last_seen).max().unwrap_or_default();
    Ok(Topic {
        label: label(&episodes),
        members: episodes.iter().map(|episode| episode.id).collect(),
        last_seen,
        centre,
        radius,
    })
}

/// Being close in meaning is not enough: the fix must be the same, and no diagnostic may be lost.
fn has_same_fix(a: &Episode, b: &Episode) -> bool {
    let fixes = a.fix.as_ref().zip(b.fix.as_ref());
    fixes.is_some_and(|(a, b)| a.agrees_with(b) && a.gist() == b.gist() && !a.gist().is_empty())
        && a.job.as_ref().map(|job| job.name()) == b.job.as_ref().map(|job| job.name())
        && a.diagnostics[0].cause == b.diagnostics[0].cause
        && a.occurrences + b.occurrences <= MAX_DIAGNOSTICS as u32
        && a.diagnostics.len() + b.diagnostics.len() <= MAX_DIAGNOSTICS
}

/// The most central headline, with `…` for the words that most of the others lack.
fn label(episodes: &[Episode]) -> String {
    let others: Vec<_> = episodes.iter().map(|episode| term_set(episode.headline())).collect();
    let is_common = |word: &str| {
        words(word)
            .flat_map(term_set)
            .all(|term| others.iter().filter(|terms| terms.contains(&term)).count() * 2 > others.len())
    };
    let mut label: Vec<&str> =
        episodes[0].headline().split(' ').map(|word| if is_common(word) { word } else { "…" }).collect();
    label.dedup();
    let says_something = term_set(&label.join(" ")).len() >= 2;
    if says_something { label.join(" ") } else { episodes[0].headline().into() }
}
