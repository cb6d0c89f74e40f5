//! The `semantic` feature: how much of the exact top 10 its index finds.

use std::path::Path;

use onceburned::EpisodeId;
use onceburned::internals::{Embedder, MiniLm, ProjectId, Vectors, compact, dot, hnsw, model, widened};

use crate::history;

/// The store in `data` has its vectors, from the model in `folder`.
pub fn hnsw_recall(data: &Path, folder: &Path) -> f32 {
    let vectors = Vectors::open(&data.join("semantic"), model::NAME)
        .unwrap()
        .after(ProjectId(1), EpisodeId(0), u32::MAX)
        .unwrap();
    let vectors: Vec<(EpisodeId, Vec<f32>)> = vectors.iter().map(|(id, vector)| (*id, widened(vector))).collect();
    let (model, index) = (MiniLm::load(folder).unwrap(), data.join(format!("semantic/{}-1.hnsw", model::NAME)));
    let mut found = 0;
    for number in 0..100 {
        let output = history::failure(1_000_000 + number).output;
        let query = model.embed(output.lines().rfind(|line| line.contains('_')).unwrap()).unwrap();
        let mut exact: Vec<(f32, EpisodeId)> = vectors.iter().map(|(id, vector)| (dot(&query, vector), *id)).collect();
        exact.sort_by(|a, b| b.0.total_cmp(&a.0));
        let nearest = hnsw::search(&index, &compact(&query), 10).unwrap();
        found += exact[..10].iter().filter(|(_, id)| nearest.iter().any(|(near, _)| near == id)).count();
    }
    found as f32 / 1000.0
}
