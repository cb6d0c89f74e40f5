//! The lines that say why a run failed, chosen from all that a scan found.

use std::collections::HashSet;

use super::scan::{CauseLine, Scan};
use crate::model::{Diagnostic, Fingerprint, missing_program};
use crate::privacy::{REDACTED, Scrubber, Syntax, is_secret_file, secrets_in};
use crate::rules::{Cause, OUTPUT, Rules};
use crate::shell::Job;
use crate::support::text::{file_name, head, holds_any};

pub const CANDIDATES: usize = 12;
const KEPT: usize = 5;
/// A cause this far below the best one is a side effect of it, or chatter.
const TIER: i32 = 12;
/// The most that a line weighs which only says that something failed.
const FOOTER: i32 = 29;
/// In an output of up to this many lines, any sentence is likely to be the message.
const SHORT: usize = 12;

impl Diagnostic {
    pub fn proves_failure(&self) -> bool {
        self.weight >= super::scan::SURE
    }

    /// Whatever its wording, a message is about how `job` was called if it names one of its flags, or if a viewer says it.
    pub fn weigh_against(&mut self, job: &Job) {
        let is_own_complaint = job.is_plain_viewer() && self.text.split(": ").next() == Some(job.name());
        if self.is_plain_refusal() && (is_own_complaint || self.blames_a_flag_of(job)) {
            self.cause = Cause::Invocation;
        }
    }

    fn from(finding: &CauseLine, scan: &Scan, scrubber: &Scrubber) -> Self {
        let mut text = scrubber.line(&without_value_of_label_above(finding, scan, scrubber.rules), 280);
        let speaker = finding.text.split(": ").next().filter(|speaker| !speaker.contains(' '));
        let secret_file = finding
            .file
            .into_iter()
            .chain(speaker)
            .chain(places_in(scan.lines[finding.line]))
            .find(|file| is_secret_file(file));
        if let Some(file) = secret_file {
            text = format!("an error in {}, which is not quoted", scrubber.line(file_name(file), 60));
        }
        if let Some(rule) = finding.rule {
            text = format!("{text} ({})", scrubber.line(rule, 60));
        }
        let lower = text.to_lowercase();
        let by_phrase = scrubber
            .rules
            .causes()
            .find(|rule| rule.phrases.iter().any(|phrase| lower.contains(phrase)))
            .map(|rule| rule.kind);
        let print = Fingerprint::of(&text);
        let is_lint =
            finding.rule.is_some() || finding.file.is_some() && finding.test.is_none() && print.rule.is_some();
        let compares = holds_any(&text, OUTPUT.comparisons);
        let cause = match by_phrase {
            _ if missing_program(&text).is_some() => Cause::Invocation,
            _ if is_footer(finding, &print) => Cause::Vague,
            None if (1..FOOTER).contains(&finding.weight) && !is_lint => Cause::Vague,
            None if is_tally(&text) => Cause::Vague,
            // A summary that was cut to the terminal's width, such as `asser...`.
            _ if text.len() <= 24 && text.ends_with("...") => Cause::Vague,
            None | Some(Cause::Name) if finding.weight > super::scan::OWN => Cause::Invocation,
            Some(Cause::Name | Cause::Syntax | Cause::Vague) if is_lint => by_phrase.unwrap_or_default(),
            _ if is_lint => Cause::Lint,
            None | Some(Cause::Name | Cause::Invocation) if finding.test.is_some() && compares => Cause::Assertion,
            // The program ran, and something inside it was refused.
            Some(Cause::Invocation) if finding.file.is_some() || finding.test.is_some() => Cause::Other,
            Some(cause) => cause,
            // A compiler's complaint is about this piece of code, whatever its wording.
            None if finding.is_pinpointed && finding.weight >= super::scan::SURE => Cause::Name,
            None => Cause::Other,
        };
        Self {
            text,
            print: print.into(),
            cause,
            file: finding.file.map(|file| scrubber.path(file)),
            test: finding
                .test
                .or(scan.failed_test().filter(|_| cause == Cause::Other))
                .map(|test| scrubber.line(test, 100)),
            source: finding
                .source
                .filter(|source| !source.is_empty() && scrubber.keeps_excerpts && secret_file.is_none())
                .map(|source| scrubber.line_as(source, finding.file.map_or(Syntax::Unknown, Syntax::of), 180)),
            is_aside: false,
            weight: finding.weight,
        }
    }
}

/// The shell's own complaint is a cause, however terse.
fn is_footer(finding: &CauseLine, print: &Fingerprint) -> bool {
    print.is_footer() && finding.weight <= super::scan::OWN
}

/// `Failed: 1, Passed: 20, Skipped: 0`, in any language.
fn is_tally(text: &str) -> bool {
    let is_count = |part: &&str| part.rsplit_once(": ").is_some_and(|(_, count)| count.trim().parse::<u32>().is_ok());
    text.split(", ").filter(is_count).count() >= 3
}

/// The line is kept without those before it, which may be all that shows it to hold a secret.
fn without_value_of_label_above(finding: &CauseLine, scan: &Scan, rules: &Rules) -> String {
    let lines = scan.lines[finding.line.saturating_sub(2)..=finding.line].iter().map(|line| head(line, 1000));
    let text = lines.collect::<Vec<_>>().join("\n");
    let own_start = text.rfind('\n').unwrap_or(text.len());
    let secrets = secrets_in(&text, Syntax::Unknown, rules).into_iter().filter(|secret| secret.start > own_start);
    secrets.fold(finding.text.clone(), |clean, secret| clean.replacen(&text[secret], REDACTED, 1))
}

/// The words that a line number follows: `a:2`, `a: line 2`, `"a", line 2`, `a at line 2`.
fn places_in(line: &str) -> Vec<&str> {
    let words = head(line, 1000).split([' ', ':', ',', '"', '\'', '(']);
    let words: Vec<&str> = words.filter(|word| !matches!(*word, "" | "at" | "on" | "line")).collect();
    words.windows(2).filter(|pair| pair[1].bytes().all(|b| b.is_ascii_digit())).map(|pair| pair[0]).collect()
}

/// Best first. Each shape comes once before any comes twice, so that ten of one lint do not hide another.
pub fn candidates<'a>(scan: &'a Scan<'a>, scrubber: &Scrubber, limit: usize) -> Vec<Diagnostic> {
    let mut findings: Vec<(i32, &CauseLine)> =
        scan.findings.iter().map(|finding| (finding.weight + nearness(finding.line, scan), finding)).collect();
    findings.sort_by_key(|(weight, _)| -weight);
    let (mut seen, mut shapes) = (HashSet::new(), HashSet::new());
    let (mut first, mut repeated) = (Vec::new(), Vec::new());
    let weigh = |(weight, finding): (i32, &'a CauseLine<'a>)| {
        let print = Fingerprint::of(head(&finding.text, 400));
        (if is_footer(finding, &print) { weight.min(FOOTER) } else { weight }, finding, print)
    };
    let mut findings: Vec<_> = findings.into_iter().take(16 * limit).map(weigh).collect();
    findings.sort_by_key(|(weight, ..)| -weight);
    for (weight, finding, print) in findings {
        if !(print.words.is_empty() && print.names.is_empty()) && seen.insert(print.exact()) {
            if shapes.insert(print.shape()) { &mut first } else { &mut repeated }.push((weight, finding));
        }
    }
    let best = first.first().map_or(0, |(weight, _)| *weight);
    let (close, far): (Vec<_>, Vec<_>) = first.into_iter().partition(|(weight, _)| best - weight <= TIER);
    let ordered = close.into_iter().chain(repeated.into_iter().take(KEPT - 1)).chain(far).take(limit);
    ordered.map(|(weight, finding)| Diagnostic { weight, ..Diagnostic::from(finding, scan, scrubber) }).collect()
}

/// What comes just before a word of failure is likelier to be its cause than what came long before, or than what was
/// followed by a pass.
fn nearness(line: usize, scan: &Scan) -> i32 {
    let next = |lines: &[usize]| lines.get(lines.partition_point(|&other| other < line)).copied();
    let failure = next(&scan.failed).unwrap_or(scan.lines.len());
    let has_passed_since = next(&scan.passes).is_some_and(|pass| pass < failure);
    -(((failure - line).saturating_sub(40).min(200) / 8) as i32) - if has_passed_since { 16 } else { 0 }
}

/// Where no line looks like a cause, the best guess is the longest sentence of a short output, or else the last
/// words before the failure.
pub fn last_words(scan: &Scan, scrubber: &Scrubber) -> Option<Diagnostic> {
    let prose = |line: &usize| Fingerprint::of(head(scan.lines[*line], 400)).words.len();
    let is_short = scan.lines.iter().filter(|line| !line.is_empty()).count() <= SHORT
        && scan.failed.is_empty()
        && !scan.has_failed_test;
    let sentence =
        scan.plain.iter().copied().filter(|line| is_short && prose(line) >= 5).max_by_key(|line| prose(line).min(12));
    if let Some(line) = sentence {
        return Some(Diagnostic::from(
            &CauseLine { line, text: scan.lines[line].trim().into(), ..CauseLine::default() },
            scan,
            scrubber,
        ));
    }
    let before_failure =
        scan.plain.iter().rfind(|&&line| scan.failed.first().is_none_or(|&failed| line < failed && failed - line < 4));
    let line = *scan
        .failed
        .first()
        .filter(|_| scan.has_failed_test)
        .or(before_failure)
        .or(scan.plain.last())
        .or(scan.failed.first())?;
    let diagnostic = Diagnostic::from(
        &CauseLine { line, text: scan.lines[line].to_owned(), ..CauseLine::default() },
        scan,
        scrubber,
    );

    // Other programs than test runners put a cross before their one message.
    let is_marked_message =
        scan.has_failed_test && scan.failed.len() == 1 && scan.lines.len() <= 4 && prose(&line) >= 4;
    let is_quoted_code = scan.lines[line].contains('│')
        || scan.lines.get(line + 1).is_some_and(|next| next.trim_start().starts_with('^'));
    Some(
        if scan.failed.contains(&line) && !is_marked_message
            || scan.plain.len() > 3
            || is_quoted_code
            || scan.lines.len() > 3 && prose(&line) < 3
        {
            Diagnostic { cause: Cause::Vague, ..diagnostic }
        } else {
            diagnostic
        },
    )
}

/// The candidates that state the cause, without those far weaker than the best.
pub fn causes(mut kept: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let best = kept.iter().map(|diagnostic| diagnostic.weight).max().unwrap_or(0);
    kept.retain(|diagnostic| best - diagnostic.weight <= TIER);
    kept.truncate(if best < 50 { 2 } else { KEPT });
    kept.iter_mut().skip(1).for_each(|cause| cause.is_aside = cause.file.is_none() && cause.test.is_none());
    kept
}
