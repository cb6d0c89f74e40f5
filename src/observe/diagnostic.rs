//! The lines that say why a run failed, chosen from all that a scan found.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Scrubber;
use super::fingerprint::Fingerprint;
use super::redact::is_secret_file;
use super::scan::{Finding, Scan};
use crate::key::Key;
use crate::rules::{self, Cause};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Diagnostic {
    pub text: String,
    pub cause: Cause,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// The hash of the line of code that the tool quoted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<u32>,
    #[serde(skip)]
    pub weight: i32,
}

const CANDIDATES: usize = 12;
const KEPT: usize = 5;
/// A cause this far below the best one is a side effect of it, or chatter.
const TIER: i32 = 12;

impl Diagnostic {
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.text)
    }

    pub fn key(&self) -> Key {
        self.fingerprint().exact()
    }

    pub fn line(&self) -> String {
        self.test.iter().chain(&self.file).take(1).chain([&self.text]).map(String::as_str).collect::<Vec<_>>().join(": ")
    }

    fn from(finding: &Finding, scrubber: &Scrubber) -> Self {
        let mut text = scrubber.line(&finding.text, 280);
        let speaker = finding.text.split(": ").next().filter(|speaker| !speaker.contains(' '));
        if let Some(file) = finding.file.into_iter().chain(speaker).find(|file| is_secret_file(file)) {
            text = format!("an error in {}, which is not quoted", scrubber.line(crate::text::file_name(file), 60));
        }
        if let Some(rule) = finding.rule {
            text = format!("{text} ({})", scrubber.line(rule, 60));
        }
        let lower = text.to_lowercase();
        let by_phrase = rules::causes().find(|rule| rule.phrases.iter().any(|phrase| lower.contains(phrase))).map(|rule| rule.kind);
        let is_lint = finding.file.is_some() && finding.test.is_none() && Fingerprint::of(&text).rule.is_some();
        let compares = ["expected", "got ", "want"].iter().any(|word| lower.contains(word));
        let cause = match by_phrase {
            Some(Cause::Name | Cause::Syntax) if is_lint => by_phrase.unwrap_or_default(),
            _ if is_lint => Cause::Lint,
            None | Some(Cause::Name | Cause::Invocation) if finding.test.is_some() && compares => Cause::Assertion,
            // The program ran, and something inside it was refused.
            Some(Cause::Invocation) if finding.file.is_some() => Cause::Other,
            Some(cause) => cause,
            None if finding.weight > super::scan::OWN => Cause::Invocation,
            None => Cause::Other,
        };
        Self {
            text,
            cause,
            file: finding.file.map(|file| scrubber.path(file)),
            test: finding.test.map(|test| scrubber.line(test, 100)),
            source: finding.source.filter(|source| !source.is_empty()).map(super::change::line_hash),
            weight: finding.weight,
        }
    }
}

/// Best first. Each shape comes once before any comes twice, so that ten of one lint do not hide another.
pub fn candidates(scan: &Scan, scrubber: &Scrubber) -> Vec<Diagnostic> {
    let mut findings: Vec<(i32, &Finding)> = scan.findings.iter().map(|finding| (finding.weight + nearness(finding.line, scan), finding)).collect();
    findings.sort_by_key(|(weight, _)| -weight);
    let (mut seen, mut shapes) = (HashSet::new(), HashSet::new());
    let (mut first, mut repeated) = (Vec::new(), Vec::new());
    for (weight, finding) in findings.into_iter().take(200) {
        let print = Fingerprint::of(crate::text::head(&finding.text, 400));
        if !(print.words.is_empty() && print.names.is_empty()) && seen.insert(print.exact()) {
            if shapes.insert(print.shape()) { &mut first } else { &mut repeated }.push((weight, finding));
        }
    }
    let best = first.first().map_or(0, |(weight, _)| *weight);
    let (close, far): (Vec<_>, Vec<_>) = first.into_iter().partition(|(weight, _)| best - weight <= TIER);
    let ordered = close.into_iter().chain(repeated.into_iter().take(KEPT - 1)).chain(far).take(CANDIDATES);
    ordered.map(|(weight, finding)| Diagnostic { weight, ..Diagnostic::from(finding, scrubber) }).collect()
}

/// In a long log, what comes just before the last word of failure is likelier to be its cause.
fn nearness(line: usize, scan: &Scan) -> i32 {
    let next_failure = scan.failed.get(scan.failed.partition_point(|&failed| failed < line)).copied();
    let distance = next_failure.unwrap_or(scan.lines.len()) - line;
    -(distance.saturating_sub(40).min(200) as i32) / 8
}

/// Where no line looks like a cause, the last words of the run are the best guess.
pub fn last_words(scan: &Scan, scrubber: &Scrubber) -> Option<Diagnostic> {
    let said = |at: &usize| scan.lines[*at].contains(char::is_alphabetic) && Some(*at) != scan.passed;
    let line = scan.failed.first().copied().filter(|_| scan.has_failed_test).or_else(|| (0..scan.lines.len()).rev().filter(|at| !scan.failed.contains(at)).find(said));
    let line = line.or(scan.failed.first().copied())?;
    let diagnostic = Diagnostic::from(&Finding { text: scan.lines[line].to_owned(), ..Finding::default() }, scrubber);
    // A summary says as little about the cause as an assertion does.
    Some(if scan.failed.contains(&line) { Diagnostic { cause: Cause::Assertion, ..diagnostic } } else { diagnostic })
}

/// The candidates that state the cause: not those that passing runs print too, nor those far weaker than the best.
pub fn causes(candidates: Vec<Diagnostic>, mut is_usual: impl FnMut(&Diagnostic) -> bool) -> Vec<Diagnostic> {
    let (usual, unusual): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|candidate| is_usual(candidate));
    let mut kept = if unusual.is_empty() { usual } else { unusual };
    let best = kept.iter().map(|diagnostic| diagnostic.weight).max().unwrap_or(0);
    kept.retain(|diagnostic| best - diagnostic.weight <= TIER);
    kept.truncate(if best < 50 { 2 } else { KEPT });
    kept
}
