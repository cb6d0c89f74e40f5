//! Works out the fix. Of all that differed between a failure and its proof, it is what the error points at; and if that
//! points at nothing, all that may have mattered.

use super::differences::{Differences, Evidence};
use super::proof::{Proof, Relation};
use super::setup::{self, Setup};
use super::substitute::shared_subject;
use super::{relevance, rewording};
use crate::guard::destroys;
use crate::model::{
    CommandChange, Diagnostic, FileDiff, Fix, FixKind, INLINE_SCRIPT, OpenFailure, Reason, Recorded, Step, StepKind,
    is_bypass, is_inside, working_words,
};
use crate::privacy::UNKEPT;
use crate::rules::{Cause, Effect, Intent, OUTPUT, Rules};
use crate::shell::{Job, is_known_program, line_runs};
use crate::support::text::holds_any;

pub enum Conclusion {
    Fixed(Fix),
    /// The failure is gone, and nothing that was seen explains why.
    Unexplained(Reason),
    /// The run says nothing about the failure after all.
    Unrelated(Reason),
}

fn unrelated(reason: &'static str) -> Conclusion {
    Conclusion::Unrelated(Reason(reason))
}

pub fn derive(open: &OpenFailure, proof: &Proof, history: &[Recorded], rules: &Rules) -> Conclusion {
    let mut found = match Differences::between(open, proof, history) {
        Ok(found) => found,
        Err(reason) => return Conclusion::Unrelated(reason),
    };
    if found.is_down_to_the_sandbox() {
        let fix = Fix { proof: proof.job().text(), left_sandbox: true, bypass: true, ..Fix::default() };
        let is_shown = proof.relation == Relation::Repeats && proof.is_seen_to_end_well(open);
        return if is_shown { Conclusion::Fixed(fix) } else { unrelated("other work left the sandbox") };
    }
    if let Some(reason) = found.proves_too_little() {
        return Conclusion::Unrelated(reason);
    }
    if found.best == Evidence::None {
        return without_a_change(open, proof, &found.since);
    }
    found.keep_the_best();
    let mut fix = fix_of(open, proof, &found);
    let is_destructive = destroys(&fix, rules);
    fix.bypass |= is_destructive || fix.silences_a_check(&open.diagnostic);
    let is_aimed = found.has_a_named_setup() || proof.failed.operands() == proof.job().operands();
    match found.is_instead {
        _ if is_next_look(open, proof, &found, rules) => unrelated("this is only the next look"),
        true if is_next_check(open, proof, &found) => unrelated("this is only the next check that was due"),
        true if is_destructive && !is_aimed => {
            unrelated("to destroy something that the error does not name is no way to go on")
        }
        _ if says_nothing(&fix, &open.diagnostic) || was_gone_already(open, proof, &fix) => {
            Conclusion::Unexplained(Reason("what changed would be no news"))
        }
        _ => Conclusion::Fixed(fix),
    }
}

fn fix_of(open: &OpenFailure, proof: &Proof, found: &Differences) -> Fix {
    let Differences { setups, change, edits, best, is_instead, .. } = found;
    let (line, keeps_edits) = (rewording::passing_line(proof), found.edits_count());
    let is_one_line = setups.last().is_some_and(|setup| line_runs(&line, &setup.text()));
    // A set-up on the line that passed is one change with that line.
    let commands = setups.len() + usize::from(change.is_some() && !is_one_line);
    let is_one_setting = commands == 0 && edits.are_one_setting && proof.is_seen_to_end_well(open);
    let setup_jobs = || setups.iter().flat_map(|setup| &setup.jobs);
    let script = || is_instead.then(|| relevance::script_of(open, proof)).flatten();
    Fix {
        bypass: setup_jobs().any(|job| is_bypass(job))
            || change.is_some() && proof.skips_the_check()
            || keeps_edits && edits.silences_a_check,
        outside: setup_jobs()
            .map(|job| proof.step.folder_of(job))
            .any(|folder| !is_inside(&folder) || folder.starts_with("..")),
        command: change.clone(),
        setup: setups.iter().map(Setup::text).collect(),
        edits: if keeps_edits { edits.diffs.clone() } else { Vec::from_iter(script()) },
        proof: match setups.last() {
            _ if is_one_line => line,
            Some(setup) if setup.jobs == [proof.job()] => setup.text(),
            _ => proof.job().text(),
        },
        partial: !proof.is_pass(),
        instead: *is_instead || proof.is_pass() && (found.is_renumbered || !proof.is_seen_to_end_well(open)),
        is_guess: *best < Evidence::Named && (keeps_edits && !is_one_setting || commands > 1)
            || keeps_edits && commands == 0 && edits.are_a_guess,
        left_sandbox: false,
    }
}

/// After a look that failed, another is mostly only the next thing that the agent wanted to see. Nor do a viewer's
/// words cure what another program complained of.
fn is_next_look(open: &OpenFailure, proof: &Proof, found: &Differences, rules: &Rules) -> bool {
    let (error, failed) = (&open.diagnostic, &proof.failed);
    let is_of_another = |(speaker, _): (&str, &str)| speaker != failed.name() && is_known_program(speaker, rules);
    let is_bystander = found.change.is_some()
        && found.best < Evidence::Named
        && error.text.split_once(": ").is_some_and(is_of_another);
    // A viewer that this system lacks, or one of its flags, is often got round with another on the same input.
    let has_same_input = failed.operands().last().is_some_and(|input| proof.job().has_word(input));
    let is_lacking = error.blames_a_flag_of(failed) && has_same_input || error.says_is_missing(failed.name());
    failed.is_plain_viewer() && !is_lacking && (found.is_instead || is_bystander)
}

/// A quite different check, of other files, is only the next that was due.
fn is_next_check(open: &OpenFailure, proof: &Proof, found: &Differences) -> bool {
    let Some(change) = found.change.as_ref().filter(|_| found.setups.is_empty()) else { return false };
    let is_other_check =
        proof.job().effect == Effect::Check && shared_subject(&proof.failed, proof.job(), &open.diagnostic) == 0.0;
    is_other_check && !change.is_brief() && change.blamed(&open.diagnostic).next().is_none()
}

/// That a missing file was then written is no news, nor that the file with the error was edited.
fn says_nothing(fix: &Fix, error: &Diagnostic) -> bool {
    let only_names_its_file = |edit: &FileDiff| edit.lines.is_empty() && Some(&edit.file) == error.file.as_ref();
    let writes_the_file = error.says_file_is_missing() && fix.edits.iter().any(|edit| error.blames(&edit.file));
    let shows_no_line = fix.texts().next().is_none()
        && (fix.edits.iter().any(only_names_its_file) || fix.edits.iter().all(|edit| edit.file == INLINE_SCRIPT));
    let only_deletes = fix.partial && fix.lines('+').next().is_none() && error.cause != Cause::Lint;
    let only_changes_unkept_text = fix.setup.is_empty()
        && fix.edits.is_empty()
        && fix.command.as_ref().is_some_and(|change| change.added == [UNKEPT]);
    writes_the_file
        || only_changes_unkept_text
        || shows_no_line
        || fix.kind() == FixKind::Edit && (error.cause == Cause::Vague || only_deletes)
}

/// To delete what is not there needs no cure, unless it is in another folder.
fn was_gone_already(open: &OpenFailure, proof: &Proof, fix: &Fix) -> bool {
    proof.failed.intent == Intent::FileDelete
        && open.diagnostic.says_file_is_missing()
        && !fix.command.as_ref().is_some_and(CommandChange::mends_a_path)
}

/// "Nothing changed" needs the identical line, and nothing but looks in between. Code does not mend itself.
fn without_a_change(open: &OpenFailure, proof: &Proof, since: &[&Step]) -> Conclusion {
    if !proof.is_pass()
        || proof.relation != Relation::Repeats
        || working_words(&proof.failed) != working_words(proof.job())
    {
        return unrelated("nothing that differs in this run can have cured it");
    }
    let only_looked = |step: &&Step| {
        step.kind == StepKind::Command && step.changes.is_empty() && step.jobs.iter().all(Job::only_looks)
    };
    let is_identical = proof.is_seen_to_end_well(open)
        && proof.step.text == open.line
        && proof.failed.unkept == proof.job().unkept
        && proof.step.changes.is_empty();
    let may_ask_a_server = !proof.failed.verbs().is_empty() && open.diagnostic.cause == Cause::Other;
    let may_be_chance =
        matches!(open.diagnostic.cause, Cause::Invocation | Cause::Other | Cause::Assertion | Cause::Timeout)
            && (!proof.failed.only_looks() || proof.failed.intent == Intent::Request || may_ask_a_server)
            && !holds_any(&open.diagnostic.text, OUTPUT.denials);
    match is_identical && may_be_chance && since.iter().rev().skip(1).all(only_looked) {
        true => Conclusion::Fixed(Fix { proof: proof.job().text(), ..Fix::default() }),
        false => Conclusion::Unexplained(Reason("it is gone, and nothing that was seen explains why")),
    }
}

/// All that was done since the failure last showed, before `step` showed it again.
pub fn attempt(open: &OpenFailure, step: &Step, history: &[Recorded]) -> Fix {
    let Some((failed, at)) = open.jobs.last().zip(step.culprit) else { return Fix::default() };
    let again = Proof { relation: Relation::Corrects, failed: failed.clone(), step, at };
    let (earlier, recent) = history.split_at(history.partition_point(|past| past.id <= open.last_step));
    let (failing, since) =
        (earlier.last().map(|past| &past.step), recent.iter().map(|past| &past.step).collect::<Vec<_>>());
    Fix {
        command: rewording::between(open, failing, &again)
            .filter(|found| found.evidence > Evidence::Slight)
            .map(|found| found.change),
        setup: setup::between(open, failing, &since, &again).iter().map(Setup::text).collect(),
        edits: relevance::select(open, recent).diffs,
        ..Fix::default()
    }
}
