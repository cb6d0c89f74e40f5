//! One project's HNSW index, in a file that a search maps and does not read.

use std::path::Path;

use anyhow::{Context, Result};
use usearch::{Index, IndexOptions, MetricKind, ScalarKind};

use crate::model::EpisodeId;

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

fn name(path: &Path) -> Result<&str> {
    path.to_str().context("the data folder's name is not UTF-8")
}

/// Nearest first, each with its cosine.
pub fn search(file: &Path, query: &[i8], count: usize) -> Result<Vec<(EpisodeId, f32)>> {
    let index = empty(query.len())?;
    index.view(name(file)?)?;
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
        index.load(name(file)?)?;
    }
    index.reserve(index.size() + vectors.len())?;
    for (id, vector) in vectors.iter().filter(|(id, _)| !index.contains(id.0 as u64)) {
        index.add(id.0 as u64, vector)?;
    }
    let new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    index.save(name(new.path())?)?;
    new.as_file().sync_all()?;
    Ok(new.persist(file).map(drop)?)
}
