//! A regular expression that costs nothing until it is used.

use std::sync::OnceLock;

use regex_lite::Regex;
use serde::Deserialize;

/// Read from a pack, it is compiled at once, so that a mistake is reported with its line.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    source: String,
    compiled: OnceLock<Regex>,
}

/// The build script puts this before each pattern that it has compiled itself.
const CHECKED: char = '\0';

impl Pattern {
    pub fn regex(&self) -> &Regex {
        let source = self.source.trim_start_matches(CHECKED);
        self.compiled
            .get_or_init(|| Regex::new(source).or_else(|_| Regex::new(r"\b\B")).expect("the fallback is valid"))
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(source: String) -> Result<Self, Self::Error> {
        let compiled = if source.starts_with(CHECKED) { OnceLock::new() } else { Regex::new(&source)?.into() };
        Ok(Self { source, compiled })
    }
}
