//! One project's HNSW index, in a file that a search maps where it can.

use std::fs;
use std::path::Path;

use anyhow::Result;
use usearch::{Index, IndexOptions, MetricKind, ScalarKind};

use crate::model::EpisodeId;
use crate::support::home::replace_file;

fn empty(dimensions: usize) -> Result<Index> {
    let options = IndexOptions {
        dimensions,
        metric: MetricKind::Cos,
        quantization: ScalarKind::I8,
        expansion_search: 256,
        ..IndexOptions::default()
    };
    Ok(Index::new(&options)?)
}

/// Nearest first, each with its cosine.
pub fn search(file: &Path, query: &[i8], count: usize) -> Result<Vec<(EpisodeId, f32)>> {
    // On Windows, usearch opens only ASCII paths, and a file that it has mapped cannot be replaced.
    search_by(!cfg!(windows), file, query, count)
}

pub fn search_by(mapping: bool, file: &Path, query: &[i8], count: usize) -> Result<Vec<(EpisodeId, f32)>> {
    let index = empty(query.len())?;
    match file.to_str().filter(|_| mapping) {
        Some(name) => index.view(name)?,
        None => index.load_from_buffer(&fs::read(file)?)?,
    }
    let found = index.search(query, count)?;
    Ok(found
        .keys
        .into_iter()
        .zip(found.distances)
        .map(|(id, distance)| (EpisodeId(id as i64), 1.0 - distance))
        .collect())
}

/// Replaces the file in one step, so that a search under way keeps the old one.
pub fn add(file: &Path, vectors: &[(EpisodeId, Vec<i8>)]) -> Result<()> {
    let Some((_, first)) = vectors.first() else { return Ok(()) };
    let index = empty(first.len())?;
    if file.exists() {
        index.load_from_buffer(&fs::read(file)?)?;
    }
    index.reserve(index.size() + vectors.len())?;
    for (id, vector) in vectors.iter().filter(|(id, _)| !index.contains(id.0 as u64)) {
        index.add(id.0 as u64, vector)?;
    }
    let mut bytes = vec![0; index.serialized_length()];
    index.save_to_buffer(&mut bytes)?;
    replace_file(file, bytes)
}
