//! What did not work: commands that met the same failure, and edits that were undone or replaced.

use super::relevance::{is_aimed_at, is_worth_showing};
use crate::model::{Attempt, Change, EditSignature, INLINE_SCRIPT, MAX_ATTEMPTS, OpenFailure, Recorded, working_words};
use crate::rules::{Cause, Intent};
use crate::shell::{Job, is_flag};
use crate::support::key::Key;
use crate::support::text::{clip, same_file};

pub fn signature_of(change: &Change) -> EditSignature {
    let lines = if change.added == 0 { !change.removed } else { change.added };
    EditSignature { file: change.file.clone(), intent: change.intent.clone(), symbol: change.symbol.clone(), lines }
}

pub fn restores(job: &Job, file: &str) -> bool {
    job.intent == Intent::GitRestore && job.operands().iter().skip(1).any(|path| *path == "." || same_file(path, file))
}

/// While the failure lasts, every edit that it outlived counts. Once it is `solved`, an edit that stayed may be part
/// of the fix, and does not.
pub fn attempts(open: &OpenFailure, history: &[Recorded], solved: bool, session: Key) -> Vec<Attempt> {
    let mut attempts = Vec::new();
    for (at, past) in history.iter().enumerate().filter(|(_, past)| past.id <= open.last_step) {
        let later = &history[at + 1..];
        let later_changes = || later.iter().flat_map(|later| &later.step.changes);
        for change in
            past.step.changes.iter().filter(|change| change.file != INLINE_SCRIPT && change.added != change.removed)
        {
            let undo = later_changes().find(|later| later.undoes(change));
            let is_undone = undo.is_some()
                || later.iter().flat_map(|later| later.step.passed_jobs()).any(|job| restores(job, &change.file));
            let removes_its_line = |later: &Change| {
                change.lines().any(|own| {
                    own.added && own.text.len() > 3 && later.lines().any(|line| !line.added && line.hash == own.hash)
                })
            };
            let is_replaced = || {
                later_changes().any(|later| {
                    later.file == change.file && (later.removed == change.added || removes_its_line(later))
                })
            };
            let could_matter = open.diagnostic.cause != Cause::Invocation;
            // An edit from before the failure counts only if taking it back is what helped.
            if is_undone && could_matter
                || past.id > open.first_step && (!solved || is_replaced()) && is_aimed_at(open, change)
            {
                let quoted = describe(change, undo);
                attempts.push(Attempt {
                    is_unquoted: quoted.is_none(),
                    text: quoted.unwrap_or_else(|| format!("an edit to {}", change.file)),
                    edit: Some(signature_of(change)),
                    sessions: vec![session],
                });
            }
        }
    }
    if open.diagnostic.is_about_command() {
        let differs = |job: &&Job| {
            let (first, own) = (working_words(&open.jobs[0]), working_words(job));
            job.name() == open.jobs[0].name()
                && own.iter().any(|word| !first.contains(word) && (is_flag(word) || job.prefix != open.jobs[0].prefix))
        };
        let commands = open.jobs.iter().skip(1).filter(differs);
        attempts.extend(commands.map(|job| Attempt {
            text: clip(&job.text(), 120),
            is_unquoted: false,
            edit: None,
            sessions: vec![session],
        }));
    }
    attempts.dedup_by(|a, b| a.text == b.text);
    attempts.drain(..attempts.len().saturating_sub(MAX_ATTEMPTS));
    attempts
}

/// The lines of an edit from before the failure were not kept, but its undo has them.
fn describe(change: &Change, undo: Option<&Change>) -> Option<String> {
    let line = |change: &Change, added: bool| {
        change.lines().find(|line| line.added == added && is_worth_showing(line)).map(|line| clip(&line.text, 80))
    };
    let file = &change.file;
    Some(match (&change.symbol, line(change, true).or_else(|| line(undo?, false)), line(change, false)) {
        (Some(symbol), ..) => format!("changing the signature of {symbol} in {file}"),
        (None, Some(added), _) => format!("{added} in {file}"),
        (None, None, Some(removed)) => format!("removing {removed} from {file}"),
        (None, None, None) => return None,
    })
}
