//! The model and the index. The ignored test downloads the real model, once, into the target folder.

use std::path::Path;

use serde_json::Value;

use crate::model::EpisodeId;
use crate::semantic::model::{self, MiniLm};
use crate::semantic::{compact, hnsw};
use crate::support::terms::{Embedder, Trigrams, dot};

#[test]
#[ignore = "downloads the model"]
fn embeddings_agree_with_sentence_transformers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folder = root.join("target/tmp/model");
    let model = model::download(&folder).and_then(|()| MiniLm::load(&folder)).unwrap();
    for line in std::fs::read_to_string(root.join("fixtures/semantic/reference.jsonl")).unwrap().lines() {
        let reference: Value = line.parse().unwrap();
        let expected: Vec<f32> = serde_json::from_value(reference["vector"].clone()).unwrap();
        let cosine = dot(&model.embed(reference["text"].as_str().unwrap()).unwrap(), &expected);
        println!("{cosine}");
        assert!(cosine >= 0.98, "{cosine} for {}", reference["text"]);
    }
}

#[test]
fn the_index_is_added_to_in_batches_and_finds_the_nearest() {
    let folder = tempfile::tempdir().unwrap();
    let vector = |id: i64| compact(&Trigrams.embed(&format!("failure {} of kind {id}", id * 7919)).unwrap());
    let (file, vectors) =
        (folder.path().join("índice"), (1..=600).map(|id| (EpisodeId(id), vector(id))).collect::<Vec<_>>());
    vectors.chunks(250).for_each(|batch| hnsw::add(&file, batch).unwrap());
    for id in [1, 300, 600] {
        for mapping in [!cfg!(windows), false] {
            assert_eq!(hnsw::search_by(mapping, &file, &vector(id), 3).unwrap()[0].0, EpisodeId(id));
        }
    }
}
