//! A regular expression that costs nothing until it is used, and little if it is used much.
//!
//! For a hook's few lines, `regex-lite` is six times quicker than `regex`, which takes long to compile. For thousands
//! of lines it is many times slower. So a pattern changes over once that would have paid.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use regex_lite::Regex;
use serde::Deserialize;

use super::heavy::Heavy;

/// Read from a pack, it is compiled at once, so that a mistake is reported with its line.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    source: String,
    lite: OnceLock<Regex>,
    nanos_spent: AtomicU32,
    heavy: OnceLock<Option<Heavy>>,
}

/// The build script puts this before each pattern that it has compiled itself.
const CHECKED: char = '\0';
const NANOS_TO_COMPILE: u32 = 150_000;
const MANY_LINES: usize = 150;

/// Where each group of a match is.
pub struct Groups<'a> {
    pattern: &'a Pattern,
    spans: Vec<Option<Range<usize>>>,
}

impl Groups<'_> {
    pub fn named(&self, name: &str) -> Option<Range<usize>> {
        let index = match self.pattern.heavy.get().and_then(Option::as_ref) {
            Some(heavy) => heavy.group(name),
            None => self.pattern.regex().capture_names().position(|own| own == Some(name)),
        };
        self.spans.get(index?)?.clone()
    }
}

impl Pattern {
    pub fn regex(&self) -> &Regex {
        let source = self.source.trim_start_matches(CHECKED);
        self.lite.get_or_init(|| Regex::new(source).or_else(|_| Regex::new(r"\b\B")).expect("the fallback is valid"))
    }

    /// Says that it is about to be tried on this many lines.
    pub fn expect(&self, lines: usize) {
        if lines > MANY_LINES {
            self.nanos_spent.store(u32::MAX, Relaxed);
        }
    }

    fn heavy(&self, text: &str) -> Option<&Heavy> {
        // On ASCII text, the two agree.
        let pays = self.nanos_spent.load(Relaxed) > NANOS_TO_COMPILE && text.is_ascii();
        pays.then(|| self.heavy.get_or_init(|| Heavy::new(self.source.trim_start_matches(CHECKED))).as_ref())?
    }

    pub fn groups(&self, text: &str) -> Option<Groups<'_>> {
        // Most lines do not match, and finding that out without groups is quicker.
        let spans = if let Some(Ok(found)) = self.heavy(text).map(|heavy| heavy.groups(text)) {
            found?
        } else {
            let (lite, started) = (self.regex(), Instant::now());
            let found = lite.is_match(text).then(|| (lite.captures_len() > 1).then(|| lite.captures(text))?);
            let nanos = started.elapsed().subsec_nanos();
            self.nanos_spent.update(Relaxed, Relaxed, |spent| spent.saturating_add(nanos));
            found?.iter().flat_map(|groups| groups.iter()).map(|group| Some(group?.range())).collect()
        };
        Some(Groups { pattern: self, spans })
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(source: String) -> Result<Self, Self::Error> {
        let lite = if source.starts_with(CHECKED) { OnceLock::new() } else { Regex::new(&source)?.into() };
        Ok(Self { source, lite, nanos_spent: 0.into(), heavy: OnceLock::new() })
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::Rules;

    #[test]
    fn both_engines_read_real_output_alike() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/output");
        let files = crate::support::home::files_in(&folder, "toml");
        let output: String = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
        for pattern in Rules::default().failures().flat_map(|rule| &rule.regex) {
            pattern.expect(usize::MAX);
            assert!(pattern.heavy("").is_some(), "{}", pattern.source);
            for line in output.lines().map(str::trim) {
                let expected = pattern
                    .regex()
                    .captures(line)
                    .map(|all| Vec::from_iter(all.iter().skip(1).map(|one| Some(one?.range()))));
                assert_eq!(
                    pattern.groups(line).map(|all| Vec::from_iter(all.spans.into_iter().skip(1))),
                    expected,
                    "{line}"
                );
            }
        }
    }
}
