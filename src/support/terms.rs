//! Words, search terms and hashed vectors: how alike two texts are, without a model.

use std::collections::BTreeSet;

use super::key::quick_hash;

const STOP_WORDS: &[&str] = &[
    "a", "about", "after", "all", "also", "an", "and", "any", "are", "as", "at", "be", "been", "but", "by", "can",
    "could", "did", "do", "does", "following", "for", "from", "had", "has", "have", "how", "i", "if", "in", "into",
    "is", "it", "its", "just", "let", "me", "my", "no", "not", "now", "of", "on", "or", "our", "please", "s", "should",
    "so", "some", "t", "than", "that", "the", "their", "then", "there", "these", "this", "to", "up", "us", "was", "we",
    "were", "what", "when", "which", "why", "will", "with", "would", "you", "your",
];

/// Identifiers and numbers, as written.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Scripts that put no spaces between words.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// The words that a name is made of, in lower case and without digits.
pub fn parts(name: &str) -> Vec<String> {
    let mut parts: Vec<String> = Vec::new();
    for word in name.split(|c: char| !c.is_alphabetic()) {
        let chars: Vec<char> = word.chars().collect();
        let joined = |a: &char, b: &char| !(a.is_lowercase() && b.is_uppercase()) && is_unspaced(*a) == is_unspaced(*b);
        parts.extend(chars.chunk_by(joined).map(|part| part.iter().flat_map(|c| c.to_lowercase()).collect()));
    }
    parts
}

/// What a search matches on: lower-case stems, with `camelCase` split, and unspaced scripts as pairs of characters.
pub fn terms(text: &str) -> Vec<String> {
    let mut terms = Vec::new();
    for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        let chars: Vec<char> = word.chars().collect();
        let joined = |a: &char, b: &char| is_unspaced(*a) == is_unspaced(*b) && !(a.is_lowercase() && b.is_uppercase());
        for part in chars.chunk_by(joined) {
            if is_unspaced(part[0]) {
                terms.extend(part.windows(part.len().min(2)).map(String::from_iter));
                continue;
            }
            let lower: String = part.iter().flat_map(|c| c.to_lowercase()).collect();
            if STOP_WORDS.binary_search(&lower.as_str()).is_err() {
                terms.push(stem(lower));
            }
        }
    }
    terms
}

pub fn term_set(text: &str) -> BTreeSet<String> {
    terms(text).into_iter().collect()
}

fn stem(mut word: String) -> String {
    let ending =
        ["ing", "ed", "es", "s", "e"].into_iter().find(|end| word.len() >= end.len() + 3 && word.ends_with(end));
    word.truncate(word.len() - ending.filter(|_| !word.ends_with("ss")).map_or(0, str::len));
    word
}

/// The cosine of two sets: 1 for equal ones, 0 if they share nothing.
pub fn overlap<T: Ord>(a: &BTreeSet<T>, b: &BTreeSet<T>) -> f32 {
    a.intersection(b).count() as f32 / ((a.len() * b.len()) as f32).sqrt().max(1.0)
}

/// The share of `part` that `whole` holds.
pub fn coverage<T: Ord>(part: &BTreeSet<T>, whole: &BTreeSet<T>) -> f32 {
    part.intersection(whole).count() as f32 / part.len().max(1) as f32
}

/// Turns text into a vector of length 1, so that a dot product is a cosine.
pub trait Embedder {
    fn embed(&self, text: &str) -> anyhow::Result<Vec<f32>>;

    /// The cosine, or 0 if a text cannot be embedded.
    fn similarity(&self, a: &str, b: &str) -> f32 {
        self.embed(a).and_then(|a| Ok(dot(&a, &self.embed(b)?))).unwrap_or(0.0)
    }
}

/// Hashed character trigrams, which see through small differences in spelling.
pub struct Trigrams;

impl Embedder for Trigrams {
    fn embed(&self, text: &str) -> anyhow::Result<Vec<f32>> {
        const DIMENSIONS: usize = 512;
        let mut vector = vec![0.0; DIMENSIONS];
        for trigram in format!(" {} ", text.to_lowercase()).as_bytes().windows(3) {
            let hash = quick_hash(trigram.iter().copied());
            // A random sign lets collisions cancel instead of adding up.
            vector[(hash >> 8) as usize % DIMENSIONS] += if hash >> 31 == 0 { 1.0 } else { -1.0 };
        }
        Ok(normalised(vector))
    }
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn normalised(mut vector: Vec<f32>) -> Vec<f32> {
    let length = dot(&vector, &vector).sqrt().max(f32::EPSILON);
    vector.iter_mut().for_each(|value| *value /= length);
    vector
}
