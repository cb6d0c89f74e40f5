//! What a misspelt or run-together word of a query may mean. BM25 finds only words that are spelled as the records have them.

use std::collections::HashSet;

use anyhow::Result;

use crate::model::{ProjectId, Standing};
use crate::store::Store;
use crate::support::terms::{Embedder, Trigrams, dot, parts};

/// How many of a project's latest records of each standing are read for their words.
const RECORDS: u32 = 2500;
/// Up to this many words in a row may have been run together.
const RUN: usize = 4;
/// The cosine of hashed vectors from which a spelling is worth a closer look.
const ALIKE: f32 = 0.2;

/// For each of `unknown`, the words of the records that are spelled most like it, if any are near enough.
pub fn respell(store: &Store, projects: &[ProjectId], unknown: &[String]) -> Result<Vec<String>> {
    let mut guesses = unknown.iter().map(|word| Guess::new(word)).collect::<Result<Vec<_>>>()?;
    let mut seen = HashSet::new();
    for &project in projects {
        for standing in [Standing::Note, Standing::Resolved, Standing::Unsolved, Standing::Task] {
            for episode in store.latest(project, standing, RECORDS)? {
                let words = parts(&episode.searchable_text());
                for run in (1..=RUN).flat_map(|length| words.windows(length)) {
                    let length = run.iter().map(String::len).sum();
                    if guesses.iter().any(|guess| guess.could_be(length)) && seen.insert(run.join(" ")) {
                        guesses
                            .iter_mut()
                            .filter(|guess| guess.could_be(length))
                            .try_for_each(|guess| guess.weigh(run))?;
                    }
                }
            }
        }
    }
    Ok(guesses.into_iter().filter_map(|guess| guess.best).collect())
}

struct Guess<'a> {
    word: &'a str,
    vector: Vec<f32>,
    best: Option<String>,
    cosine: f32,
}

impl<'a> Guess<'a> {
    fn new(word: &'a str) -> Result<Self> {
        Ok(Self { word, vector: Trigrams.embed(word)?, best: None, cosine: ALIKE })
    }

    /// One in a short word, and two in a long one.
    fn slips(&self) -> usize {
        1 + usize::from(self.word.len() >= 10)
    }

    fn could_be(&self, length: usize) -> bool {
        length.abs_diff(self.word.len()) <= self.slips()
    }

    /// The vectors rank the spellings. Counting the slips keeps `migration` from meaning `integration`.
    fn weigh(&mut self, run: &[String]) -> Result<()> {
        let spelling = run.concat();
        let cosine = dot(&self.vector, &Trigrams.embed(&spelling)?);
        if cosine > self.cosine && strsim::osa_distance(self.word, &spelling) <= self.slips() {
            (self.best, self.cosine) = (Some(run.join(" ")), cosine);
        }
        Ok(())
    }
}
