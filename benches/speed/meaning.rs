//! The `semantic` feature: how much of the exact top 10 its index finds.

use std::path::Path;

use onceburned::semantic::model::{self, MiniLm};
use onceburned::semantic::{compact, expanded, hnsw};
use onceburned::store::Vectors;
use onceburned::terms::{Embedder, dot};

use crate::history;

/// The store in `data` has its vectors, from the model in `folder`.
pub fn hnsw_recall(data: &Path, folder: &Path) -> f32 {
    let vectors = Vectors::open(&data.join("semantic"), model::NAME).unwrap().after(1, 0, u32::MAX).unwrap();
    let vectors: Vec<(i64, Vec<f32>)> = vectors.iter().map(|(id, vector)| (*id, expanded(vector))).collect();
    let (model, index) = (MiniLm::load(folder).unwrap(), data.join(format!("semantic/{}-1.hnsw", model::NAME)));
    let mut found = 0;
    for number in 0..100 {
        let output = history::failure(1_000_000 + number).output;
        let query = model.embed(output.lines().rfind(|line| line.contains('_')).unwrap()).unwrap();
        let mut exact: Vec<(f32, i64)> = vectors.iter().map(|(id, vector)| (dot(&query, vector), *id)).collect();
        exact.sort_by(|a, b| b.0.total_cmp(&a.0));
        let nearest = hnsw::search(&index, &compact(&query), 10).unwrap();
        found += exact[..10].iter().filter(|(_, id)| nearest.iter().any(|(near, _)| near == id)).count();
    }
    found as f32 / 1000.0
}
