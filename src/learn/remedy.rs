//! Works out the fix. Of all that differed between a failure and its proof, it is what the error points at; and if that
//! points at nothing, all that may have mattered.

use super::proof::{Proof, Relation};
use super::relevance::{self, RelevantEdits};
use super::rewording::{self, Rewording};
use super::setup::{self, Setup};
use super::substitute::shared_subject;
use crate::guard::destroys;
use crate::model::{
    Change, CommandChange, Diagnostic, FileDiff, Fix, FixKind, INLINE_SCRIPT, MAX_SETUP, OpenFailure, Recorded, Step,
    StepKind, is_bypass, is_inside, working_words,
};
use crate::rules::{Cause, Effect, FILES, Intent, OUTPUT, Rules};
use crate::shell::{Job, is_flag, line_runs};
use crate::support::text::{file_name, holds_any, is_among};

/// What speaks for one difference. The number is how much.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// It cannot have cured this kind of failure.
    None = 0,
    /// It counts only if nothing else differed.
    Slight = 1,
    Possible = 2,
    /// The error names it.
    Named = 3,
}

pub enum Conclusion {
    Fixed(Fix),
    /// The failure is gone, and nothing that was seen explains why.
    Unexplained,
    /// The run says nothing about the failure after all.
    Unrelated,
}

pub fn derive(open: &OpenFailure, proof: &Proof, history: &[Recorded], rules: &Rules) -> Conclusion {
    let (error, later) = (&open.diagnostic, proof.job());
    let failing = history.iter().find(|past| past.id == open.last_step).map(|past| &past.step);
    let since: Vec<&Step> = history.iter().filter(|past| past.id > open.last_step).map(|past| &past.step).collect();
    let mut setups = setup::between(open, failing, &since, proof);
    if setup::switches_code(&setups, later) || is_other_script(open, proof) {
        return Conclusion::Unrelated;
    }
    let mut rewording = rewording::between(open, failing, proof);
    rewording.take_if(|found| is_idle_cd(found, error, &since, &setups));
    let is_renumbered = rewording.as_ref().is_some_and(|found| found.change.renumbers(&proof.failed, error));
    let edits = relevance::select(open, history);
    let for_edits = evidence_for_edits(open, proof, &since, &edits);
    // With the code as it was, the way in which it is run is all that can have helped.
    let is_other_runner = proof.relation == Relation::Exercises
        && for_edits == Evidence::None
        && later.effect == Effect::Check
        && (later.intent == proof.failed.intent || proof.failed.subject_kept_by(later) == 1.0)
        && !matches!(error.cause, Cause::Assertion | Cause::Lint | Cause::Vague)
        && proof.is_pass();
    let is_instead = matches!(proof.relation, Relation::Replaces(_)) || is_other_runner;
    if is_instead && setup::answers(later, &proof.failed, error) {
        (setups, rewording) = (vec![Setup { jobs: vec![later], evidence: Evidence::Named }], None);
    } else if is_instead && (!error.is_about_command() && for_edits > Evidence::None || is_new_script(proof, &since)) {
        return Conclusion::Unrelated;
    }

    let for_rewording = rewording.as_ref().map_or(Evidence::None, |rewording| rewording.evidence);
    let best =
        setups.iter().map(|setup| setup.evidence).chain([for_edits, for_rewording]).max().unwrap_or(Evidence::None);
    // Other work that passes shows nothing about what was done before it.
    let is_reworded = is_instead || proof.relation == Relation::Corrects;
    let is_other_work = rewording.is_some() && is_reworded && (for_rewording != Evidence::Slight || setups.is_empty());
    let is_only_setup = for_edits == Evidence::None && for_rewording < best && best == Evidence::Possible;
    let is_pointed_at = best == Evidence::Named && (for_rewording < best || error.is_about_command());
    let skips_the_check = is_bypass(later) && !is_bypass(&proof.failed);
    let left_sandbox = proof.step.left_sandbox && failing.is_some_and(|step| !step.left_sandbox);
    match proof.relation {
        // The likeliest reason for a pass, unless the error points at another, or the code was changed for it.
        _ if left_sandbox && (best < Evidence::Possible || best < Evidence::Named && error.is_about_command()) => {
            let fix = Fix { proof: later.text(), left_sandbox, bypass: true, ..Fix::default() };
            let is_shown = proof.relation == Relation::Repeats && proof.is_seen_to_end_well(open);
            return if is_shown { Conclusion::Fixed(fix) } else { Conclusion::Unrelated };
        }
        Relation::Exercises if !is_other_runner && !is_only_setup && !is_pointed_at => return Conclusion::Unrelated,
        _ if is_other_work && for_edits == Evidence::Named && for_rewording < best => return Conclusion::Unrelated,
        // A run that skips the check says nothing about what was done for it.
        _ if skips_the_check && for_rewording < best => return Conclusion::Unrelated,
        _ if is_other_work && for_rewording == Evidence::None => return Conclusion::Unrelated,
        _ if best == Evidence::None => return without_a_change(open, proof, &since),
        _ if !proof.is_pass() && best < Evidence::Named && for_edits == best => return Conclusion::Unrelated,
        _ if best < Evidence::Named && setups.is_empty() && is_refused_again(error, proof) => {
            return Conclusion::Unrelated;
        }
        _ => {}
    }
    // An edit is easily taken to bear on an error that is not about the code.
    let least = if for_edits == best && (error.is_about_command() || error.cause == Cause::Name) {
        best.min(Evidence::Possible)
    } else {
        best
    };
    setups.retain(|setup| {
        setup.evidence >= least && !(is_other_work && best < Evidence::Named && !proof.failed.is_same_tool(later))
    });
    // Beside an edit that the error points at, a script that was run is a try, and no part of the fix.
    let only_runs_scripts = |setup: &Setup| setup.jobs.iter().all(|job| job.only_looks() || job.runs_a_script());
    setups.retain(|setup| for_edits < Evidence::Named || !only_runs_scripts(setup));
    setups.drain(..setups.len().saturating_sub(MAX_SETUP));
    let command = rewording
        .filter(|_| is_other_work || for_rewording == best || for_rewording >= least && error.is_about_command())
        .map(|Rewording { change, .. }| change);
    let is_named = best == Evidence::Named;
    if is_next_look(open, proof, command.as_ref(), is_named, is_instead)
        || is_instead && setups.is_empty() && command.as_ref().is_some_and(|change| is_next_check(open, proof, change))
    {
        return Conclusion::Unrelated;
    }
    let keeps_edits = for_edits == best
        && !(error.is_about_command() && setups.iter().any(|setup| setup.evidence == Evidence::Named))
        && (command.is_none() || best == Evidence::Named && (for_rewording < best || !error.is_about_command()));
    let script = relevance::script_of(open, proof).filter(|_| is_instead);
    let line = rewording::passing_line(proof);
    let is_one_line = setups.last().is_some_and(|setup| line_runs(&line, &setup.text()));
    // A set-up on the line that passed is one change with that line.
    let differences = setups.len() + usize::from(command.is_some() && !is_one_line);
    let is_one_setting = differences == 0 && edits.are_one_setting && proof.is_seen_to_end_well(open);
    let setup_jobs = || setups.iter().flat_map(|setup| &setup.jobs);
    let mut fix = Fix {
        bypass: setup_jobs().any(|job| is_bypass(job)) || command.is_some() && skips_the_check,
        outside: setup_jobs()
            .any(|job| !is_inside(&proof.step.folder_of(job)) || proof.step.folder_of(job).starts_with("..")),
        command,
        setup: setups.iter().map(Setup::text).collect(),
        edits: if keeps_edits { edits.diffs } else { Vec::from_iter(script) },
        proof: if is_one_line { line } else { later.text() },
        partial: !proof.is_pass(),
        instead: is_instead || proof.is_pass() && (is_renumbered || !proof.is_seen_to_end_well(open)),
        is_guess: best < Evidence::Named && (keeps_edits && !is_one_setting || differences > 1)
            || keeps_edits && differences == 0 && edits.are_a_guess,
        left_sandbox: false,
    };
    let is_destructive = destroys(&fix, rules);
    fix.bypass |= is_destructive || fix.silences_a_check(error) || keeps_edits && edits.silences_a_check;
    // To destroy something else is no way to go on.
    let is_asked_for = setups.iter().any(|setup| setup.evidence == Evidence::Named);
    if is_destructive && is_instead && !is_asked_for && proof.failed.operands() != later.operands() {
        return Conclusion::Unrelated;
    }
    if says_nothing(&fix, error) { Conclusion::Unexplained } else { Conclusion::Fixed(fix) }
}

/// Of two refusals of one command, nothing shows which is met first.
fn is_refused_again(error: &Diagnostic, proof: &Proof) -> bool {
    let is_refusal = |error: &Diagnostic| error.cause == Cause::Other && error.is_about_command();
    proof.step.culprit == Some(proof.at) && is_refusal(error) && proof.step.diagnostics.first().is_some_and(is_refusal)
}

/// A `cd` to where the shell was said to be already is the last thing to credit, and gets round no refusal.
fn is_idle_cd(found: &Rewording, error: &Diagnostic, since: &[&Step], setups: &[Setup]) -> bool {
    let mut changes = since.iter().flat_map(|step| &step.changes);
    let has_other_reason = !setups.is_empty() || changes.any(|change| error.blames(&change.file));
    found.evidence == Evidence::Slight
        && found.change.only_moves()
        && (has_other_reason || holds_any(&error.text, &OUTPUT.denials))
}

/// After a look that failed, another search or listing is mostly only the next thing that the agent wanted to see.
fn is_next_look(
    open: &OpenFailure,
    proof: &Proof,
    change: Option<&CommandChange>,
    is_named: bool,
    is_instead: bool,
) -> bool {
    let (error, failed, later) = (&open.diagnostic, &proof.failed, proof.job());
    let is_viewer = failed.only_looks() && failed.verbs().is_empty() && failed.intent != Intent::Request;
    let is_other_request = change.is_some_and(|change| {
        let has_other_text =
            !is_named && change.added.iter().any(|word| word.contains(' ') && !word.starts_with("cd "));
        let mends_blamed_word = !is_instead && change.blamed(error).next().is_some() && later.is_same_tool(failed);
        (has_other_text || !change.is_brief() && !mends_blamed_word) && !change.mends_a_path()
    });
    // A flag that this system's viewer lacks is often got round with another viewer, on the same input.
    let lacks_a_flag = failed.args().any(|arg| is_flag(arg) && error.blames(arg))
        && open.age <= 2
        && failed.operands().last().is_some_and(|input| later.has_word(input));
    let is_missing = error.says_is_missing(failed.name());
    let takes_its_place = is_missing && !open.feeder.is_empty() && open.feeder == proof.step.feeder_of(proof.at);
    is_viewer && !lacks_a_flag && !takes_its_place && (is_other_request || is_instead && !is_missing)
}

/// A quite different check, of other files, is only the next that was due.
fn is_next_check(open: &OpenFailure, proof: &Proof, change: &CommandChange) -> bool {
    let is_other_check =
        proof.job().effect == Effect::Check && shared_subject(&proof.failed, proof.job(), &open.diagnostic) == 0.0;
    is_other_check && !change.is_brief() && change.blamed(&open.diagnostic).next().is_none()
}

/// That a missing file was then written is no news, nor that the file with the error was edited.
fn says_nothing(fix: &Fix, error: &Diagnostic) -> bool {
    let only_names_its_file = |edit: &FileDiff| edit.lines.is_empty() && Some(&edit.file) == error.file.as_ref();
    let writes_the_file = error.says_file_is_missing() && fix.edits.iter().any(|edit| error.blames(&edit.file));
    let shows_no_line = fix.texts().next().is_none()
        && (fix.edits.iter().any(only_names_its_file)
            || fix.edits.iter().all(|edit| edit.file == INLINE_SCRIPT)
            || error.is_about_format());
    let only_deletes = fix.partial && fix.lines('+').next().is_none() && error.cause != Cause::Lint;
    writes_the_file || shows_no_line || fix.kind() == FixKind::Edit && (error.cause == Cause::Vague || only_deletes)
}

fn evidence_for_edits(open: &OpenFailure, proof: &Proof, since: &[&Step], edits: &RelevantEdits) -> Evidence {
    let is_script = proof.failed.runs_inline_script();
    let mut changes =
        since.iter().flat_map(|step| &step.changes).filter(|change| change.touches_files() || is_script).peekable();
    match () {
        // The command that failed was itself the edit.
        _ if changes.peek().is_none() || proof.failed.intent == Intent::FileEdit => Evidence::None,
        _ if edits.diffs.is_empty() && changes.clone().all(|change| is_among(&FILES.prose, &change.file)) => {
            Evidence::None
        }
        // A formatter mends that, whatever else was edited.
        _ if open.diagnostic.is_about_format() => Evidence::Slight,
        _ if edits.bear_on_failure => Evidence::Named,
        // Nor has other code a part in what a parser or a linter finds at one place.
        _ if open.diagnostic.is_pinpointed()
            && !changes.clone().any(|change| change.configures() || change.file == INLINE_SCRIPT) =>
        {
            Evidence::None
        }
        // Code has no part in a refused permission or a missing program, though a manifest or a config file may have.
        _ if open.diagnostic.cause != Cause::Invocation || changes.any(Change::configures) => Evidence::Possible,
        _ => Evidence::None,
    }
}

/// "Nothing changed" needs the identical line, and nothing but looks in between. Code does not mend itself.
fn without_a_change(open: &OpenFailure, proof: &Proof, since: &[&Step]) -> Conclusion {
    if !proof.is_pass()
        || proof.relation != Relation::Repeats
        || working_words(&proof.failed) != working_words(proof.job())
    {
        return Conclusion::Unrelated;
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
            && !holds_any(&open.diagnostic.text, &OUTPUT.denials);
    match is_identical && may_be_chance && since.iter().rev().skip(1).all(only_looked) {
        true => Conclusion::Fixed(Fix { proof: proof.job().text(), ..Fix::default() }),
        false => Conclusion::Unexplained,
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

/// A script that was written for the occasion is of no use next time, unless the cure was to put one in a file.
fn is_new_script(proof: &Proof, since: &[&Step]) -> bool {
    let mut changes = since.iter().flat_map(|step| &step.changes);
    !proof.failed.runs_inline_script() && changes.any(|change| file_name(&change.file) == proof.job().name())
}

/// Every inline script looks like the same job. A new one counts only if it still uses what the failure names.
fn is_other_script(open: &OpenFailure, proof: &Proof) -> bool {
    let is_new_script = |change: &&Change| change.file == INLINE_SCRIPT && change.replaces_all;
    let mut scripts = proof.step.changes.iter().filter(is_new_script).peekable();
    if !proof.failed.runs_inline_script() || scripts.peek().is_none() {
        return false;
    }
    let names = open.diagnostic.fingerprint().names;
    let uses = |script: &Change, name: &str| script.lines().any(|line| line.added && line.text.contains(name));
    let goes_on = !names.is_empty() && scripts.any(|script| names.iter().all(|name| uses(script, name)));
    open.diagnostic.cause != Cause::Invocation && !goes_on
}
