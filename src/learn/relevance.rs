//! Picks, out of several edits or a rewritten file, the few lines that bear on a diagnostic.

use std::collections::BTreeSet;

use super::proof::Proof;
use crate::model::{
    Change, Diagnostic, FileDiff, Fix, Hunk, INLINE_SCRIPT, Line, MAX_EDITS, MAX_LINES, OpenFailure, Recorded,
    is_comment, line_hash,
};
use crate::privacy::without_values;
use crate::rules::{BYPASSES, CODE, Cause, Effect, FILES};
use crate::shell::Job;
use crate::support::terms::{term_set, words};
use crate::support::text::{file_name, holds_any, is_among, same_file};

/// Lines kept with a step while a failure is open.
const PER_STEP: usize = 48;
const IN_FILE: u32 = 3;

/// What a diagnostic gives to go by.
struct Clues<'a> {
    diagnostic: &'a Diagnostic,
    jobs: &'a [Job],
    names: BTreeSet<String>,
    terms: BTreeSet<String>,
    rule: Option<String>,
    source: Option<u32>,
}

impl<'a> Clues<'a> {
    fn of(open: &'a OpenFailure) -> Self {
        let print = open.diagnostic.fingerprint();
        let names = print
            .names
            .iter()
            .chain(&print.numbers)
            .flat_map(|name| words(name))
            .filter(|name| name.len() > 1)
            .map(str::to_lowercase)
            .collect();
        let mut terms = term_set(&open.diagnostic.text);
        terms.retain(|term| term.len() > 2 && !["error", "err", "fail", "exception", "test"].contains(&term.as_str()));
        // A suppression names the linter in the brackets, not the code before the message.
        let linter = open
            .diagnostic
            .text
            .strip_suffix(')')
            .and_then(|text| text.rsplit_once(" ("))
            .map(|(_, name)| name.to_lowercase());
        Self {
            diagnostic: &open.diagnostic,
            jobs: &open.jobs,
            names,
            terms,
            rule: print.rule.clone().map(|rule| linter.unwrap_or(rule)),
            source: open.diagnostic.source.as_deref().map(line_hash),
        }
    }

    fn file(&self, file: &str) -> u32 {
        let is_blamed = self.diagnostic.file.as_ref().is_some_and(|blamed| same_file(blamed, file))
            || self.diagnostic.text.contains(file_name(file));
        let is_run = self.jobs.iter().any(|job| {
            job.words.iter().any(|word| word.len() > 2 && !word.ends_with(['.', '/']) && same_file(word, file))
        });
        if is_blamed || is_run && self.diagnostic.cause != Cause::Invocation { IN_FILE } else { 0 }
    }

    fn lines(&self, lines: &[Line]) -> u32 {
        let text = |added: bool| {
            lines
                .iter()
                .filter(|line| line.added == added)
                .map(|line| line.text.as_str())
                .collect::<Vec<_>>()
                .join("\n")
        };
        let (added, removed) = (text(true), text(false));
        let lower_words = |text: &str| words(text).map(str::to_lowercase).collect::<BTreeSet<_>>();
        let (new, old) = (lower_words(&added), lower_words(&removed));
        let changed_names =
            new.symmetric_difference(&old).filter(|word| self.names.contains(*word)).count().min(2) as u32;
        let touched_names = new.union(&old).filter(|word| self.names.contains(*word)).count().min(2) as u32;
        let terms = self.terms.intersection(&term_set(&format!("{added}\n{removed}"))).count().min(4) as u32;
        let is_the_line = lines.iter().any(|line| !line.added && Some(line.hash) == self.source);
        let names_rule = self.rule.as_ref().is_some_and(|rule| added.to_lowercase().contains(rule.as_str()));
        2 * changed_names + touched_names + terms + 6 * u32::from(is_the_line) + 7 * u32::from(names_rule)
    }

    /// Among many changed lines, some are bound to share a word with the message.
    fn hunk(&self, hunk: &[Line]) -> u32 {
        if hunk.len() <= MAX_LINES {
            self.lines(hunk)
        } else {
            hunk.chunks(MAX_LINES / 2).map(|part| self.lines(part)).max().unwrap_or(0).saturating_sub(1)
        }
    }
}

/// Whether an edit was aimed at this failure, and not at something else in the same turn.
pub fn is_aimed_at(open: &OpenFailure, change: &Change) -> bool {
    let clues = Clues::of(open);
    let is_only_lead = !open.diagnostic.cause.is_early()
        && !is_among(FILES.prose, &change.file)
        && open.jobs.iter().any(|job| job.effect != Effect::Record);
    change.lines().count() <= MAX_LINES && (is_only_lead || clues.file(&change.file) > 0)
        || change.hunks.iter().any(|hunk| clues.hunk(hunk) >= 3)
}

/// With `open` unknown, the first lines are kept. With no failure open, none are.
pub fn trim(change: &mut Change, open: Option<&[OpenFailure]>) {
    if open.is_some_and(<[OpenFailure]>::is_empty) {
        change.hunks.clear();
    } else if change.lines().count() > PER_STEP {
        let clues: Vec<Clues> = open.unwrap_or_default().iter().rev().take(4).map(Clues::of).collect();
        let parts = change.hunks.iter().flat_map(|hunk| hunk.chunks(MAX_LINES)).take(100);
        let mut parts: Vec<(usize, &[Line])> = parts.enumerate().collect();
        parts.sort_by_cached_key(|(_, part)| std::cmp::Reverse(clues.iter().map(|clues| clues.lines(part)).max()));
        let mut room = PER_STEP;
        parts.retain(|(_, part)| room.checked_sub(part.len()).map(|left| room = left).is_some());
        parts.sort_by_key(|(at, _)| *at);
        change.hunks = parts.into_iter().map(|(_, part)| part.to_vec()).collect();
    }
}

#[derive(Default)]
pub struct RelevantEdits {
    pub diffs: Vec<FileDiff>,
    /// Otherwise the edits are the fix only for want of anything else.
    pub bear_on_failure: bool,
    /// Of several edits, only the file speaks for these.
    pub are_a_guess: bool,
    /// All that was edited is one place in a manifest or a config file, which holds for all of the code.
    pub are_one_setting: bool,
    /// All that was edited is one place, or one config file.
    pub are_lone: bool,
    /// Also in lines that are not shown.
    pub silences_a_check: bool,
}

struct Piece<'a> {
    file: &'a str,
    lines: Hunk,
    /// Made since the failure last showed.
    is_recent: bool,
    configures: bool,
}

pub fn select(open: &OpenFailure, history: &[Recorded]) -> RelevantEdits {
    let clues = Clues::of(open);
    let mut pieces = net_changes(open, history);
    pieces.retain(|piece| clues.file(piece.file) > 0 || !is_among(FILES.prose, piece.file));
    // A rewrite does not say what it removed, but the tool may have quoted it.
    for line in pieces.iter_mut().flat_map(|piece| &mut piece.lines).filter(|line| Some(line.hash) == clues.source) {
        line.text = open.diagnostic.source.clone().unwrap_or_default();
    }
    // Only a linter cares about comments.
    if open.diagnostic.cause != Cause::Lint {
        let is_remark = |line: &Line| !is_worth_showing(line) && line.text.contains(char::is_alphanumeric);
        pieces.retain(|piece| {
            piece.lines.len() <= 2 && piece.lines.iter().any(|line| !line.added)
                || !piece.lines.iter().filter(|line| !line.text.is_empty()).all(is_remark)
                || piece.file != INLINE_SCRIPT && piece.lines.iter().all(|line| line.text.is_empty())
        });
    }
    let is_pinpointed = open.diagnostic.is_pinpointed();
    let score = |piece: &Piece| {
        let (by_file, by_lines) = (clues.file(piece.file), clues.hunk(&piece.lines));
        if by_file == 0 && by_lines < 3 { 0 } else { by_file + by_lines + u32::from(piece.is_recent) }
    };
    let mut scored: Vec<(u32, usize, &Piece)> =
        pieces.iter().enumerate().map(|(at, piece)| (score(piece), at, piece)).collect();
    let best = scored.iter().map(|(score, ..)| *score).max().unwrap_or(0);
    // A weak best says little about the others, so more of them stay.
    scored.retain(|(score, _, piece)| {
        if best == 0 {
            piece.is_recent
        } else {
            *score > 0
                && score * 10
                    >= best
                        * if is_pinpointed {
                            8
                        } else if best < 10 {
                            0
                        } else {
                            6
                        }
        }
    });
    scored.sort_by_key(|(score, at, _)| (std::cmp::Reverse(*score), *at));

    // A linter's setting that has nothing of the message in it only leaves some files out.
    let is_setting = |piece: &Piece| {
        piece.configures && piece.lines.len() <= MAX_LINES && (!is_pinpointed || clues.hunk(&piece.lines) >= 3)
    };
    let mut selection = RelevantEdits {
        bear_on_failure: best > 0,
        are_a_guess: scored.len() > 2 && best <= IN_FILE + 2,
        are_one_setting: matches!(&pieces[..], [only] if is_setting(only)),
        are_lone: matches!(&pieces[..], [only] if only.lines.len() <= MAX_LINES)
            || pieces
                .first()
                .is_some_and(|first| first.configures && pieces.iter().all(|piece| piece.file == first.file)),
        ..RelevantEdits::default()
    };
    let mut room = MAX_LINES;
    for (rank, (_, _, piece)) in scored.iter().enumerate() {
        let mut lines = shown_lines(piece, &clues, if rank == 0 && scored.len() > 1 { room - 3 } else { room });
        lines.retain(|line| !selection.diffs.iter().any(|diff| diff.lines.contains(line)));
        room -= lines.len();
        let whole = Fix {
            edits: vec![FileDiff { file: String::new(), lines: piece.lines.iter().map(signed).collect() }],
            ..Fix::default()
        };
        selection.silences_a_check |= rank == 0 && whole.silences_a_check(&open.diagnostic);
        if let Some(diff) = selection.diffs.iter_mut().find(|diff| diff.file == piece.file) {
            diff.lines.append(&mut lines);
        } else if selection.diffs.len() < MAX_EDITS && (rank == 0 || !lines.is_empty()) {
            selection.diffs.push(FileDiff { file: piece.file.to_owned(), lines });
        }
        if room < 2 {
            break;
        }
    }
    selection
}

/// An outline of the inline script that the proof ran, without which its command says nothing.
pub fn script_of(open: &OpenFailure, proof: &Proof) -> Option<FileDiff> {
    let lines = proof
        .step
        .script_lines(proof.at)
        .map(|line| Line { text: without_values(&line.text), ..line.clone() })
        .collect();
    let piece = Piece { file: INLINE_SCRIPT, lines, is_recent: true, configures: false };
    let lines = shown_lines(&piece, &Clues::of(open), MAX_LINES / 2);
    (!lines.is_empty()).then(|| FileDiff { file: INLINE_SCRIPT.into(), lines })
}

/// The edits since the failure began, less the lines that later ones took back.
fn net_changes<'a>(open: &OpenFailure, history: &'a [Recorded]) -> Vec<Piece<'a>> {
    let mut pieces: Vec<Piece> = Vec::new();
    for past in history.iter().filter(|past| past.id > open.first_step) {
        pieces.retain(|piece| !past.step.passed_jobs().iter().any(|job| super::attempts::restores(job, piece.file)));
        for change in past
            .step
            .changes
            .iter()
            .filter(|change| change.touches_files() || open.jobs.iter().any(Job::runs_inline_script))
        {
            let (is_recent, configures) = (past.id > open.last_step, change.configures());
            if change.hunks.is_empty() && change.version.is_empty() {
                pieces.push(Piece { file: &change.file, lines: Vec::new(), is_recent, configures });
            }
            // Lines that one edit moves are not taken back by it.
            let mut own = Vec::new();
            for hunk in &change.hunks {
                let mut lines = hunk.clone();
                pieces.retain_mut(|earlier| earlier.file != change.file || !take_back(&mut earlier.lines, &mut lines));
                if !lines.is_empty() {
                    own.push(Piece { file: &change.file, lines, is_recent, configures });
                }
            }
            pieces.append(&mut own);
        }
    }
    pieces
}

/// Cancels the lines that one hunk adds and the other removes. True if that leaves nothing of `earlier`.
fn take_back(earlier: &mut Hunk, later: &mut Hunk) -> bool {
    let opposes = |a: &Line, b: &Line| a.hash == b.hash && a.added != b.added;
    let is_telling = |line: &&Line| line.text.is_empty() || line.text.contains(char::is_alphanumeric);
    if !earlier
        .iter()
        .filter(is_telling)
        .any(|old| later.iter().any(|new| opposes(old, new) && (old.added || earlier.iter().all(|line| !line.added))))
    {
        return false;
    }
    earlier.retain(|old| later.iter().position(|new| opposes(old, new)).map(|at| later.remove(at)).is_none());
    let is_replaced = earlier.iter().all(|line| !line.added);
    if is_replaced {
        later.splice(..0, earlier.drain(..));
    }
    is_replaced
}

pub fn is_worth_showing(line: &Line) -> bool {
    let is_print = CODE.prints.iter().any(|call| line.text.starts_with(call));
    line.text.contains(char::is_alphanumeric)
        && (!is_comment(&line.text) && !is_print || holds_any(&line.text, BYPASSES.added))
}

fn signed(line: &Line) -> String {
    format!("{} {}", if line.added { '+' } else { '-' }, line.text)
}

/// At most `room` lines of a piece: the stretch that has most to do with the diagnostic, and more added than removed.
fn shown_lines(piece: &Piece, clues: &Clues, room: usize) -> Vec<String> {
    let any_worth = piece.lines.iter().any(is_worth_showing);
    let keeps =
        |line: &&Line| !line.text.is_empty() && (!any_worth || is_worth_showing(line) || piece.lines.len() <= 2);
    let side =
        |added: bool| piece.lines.iter().filter(keeps).filter(|line| line.added == added).cloned().collect::<Vec<_>>();
    let (removed, added) = (side(false), side(true));
    let for_removed = removed.len().min((room / 3).max(room.saturating_sub(added.len())).min(3));
    let best = |lines: &[Line], count: usize| {
        let windows = lines.windows(count.clamp(1, lines.len().max(1))).rev().filter(|_| count > 0);
        windows.max_by_key(|window| clues.lines(window)).unwrap_or_default().iter().map(signed).collect::<Vec<_>>()
    };
    [best(&removed, for_removed), best(&added, room - for_removed)].concat()
}
