//! How the command that passed differs from the one that failed, and which of that bears on the error.

use super::differences::Evidence;
use super::proof::{Proof, Relation};
use crate::model::{
    CommandChange, Diagnostic, IN_BACKGROUND, OpenFailure, Step, Swap, WILDCARDS, cd_to, from_root, is_bypass,
    is_literal, is_requoted, is_sound_input, swaps, working_words,
};
use crate::rules::{Cause, Effect, Intent, SHELL};
use crate::shell::{Job, Link, is_flag, line_of, unquoted, without_headings};
use crate::support::terms;

/// Of a longer line, only the job that passed is kept.
const SHORT_LINE: usize = 200;

pub struct Rewording {
    pub change: CommandChange,
    pub evidence: Evidence,
}

/// `failing` is the step in which the failure last showed.
pub fn between(open: &OpenFailure, failing: Option<&Step>, proof: &Proof) -> Option<Rewording> {
    if open.diagnostic.cause == Cause::Timeout && proof.is_in_background() {
        let to = passing_line(proof).trim_end_matches(" &").to_owned() + " &";
        let change = CommandChange { to, added: vec![IN_BACKGROUND.into()], ..CommandChange::default() };
        return Some(Rewording { change, evidence: Evidence::Named });
    }
    // To take back a later try is no fix.
    let is_its_line = |step: &&Step| step.failed_job().is_some_and(|job| job.text() == proof.failed.text());
    let (by_words, by_folder) = (of_words(open, proof), of_folder(open, proof));
    match (by_words, by_folder) {
        (Some(words), Some(mut both))
            if both.evidence == words.evidence && matches!(proof.relation, Relation::Replaces(_)) =>
        {
            both.change.removed.extend(words.change.removed);
            both.change.added.extend(words.change.added);
            Some(both)
        }
        // Where no words differ, the rest of the line still may.
        (words, Some(folder)) if folder.evidence > words.as_ref().map_or(Evidence::Slight, |words| words.evidence) => {
            Some(folder)
        }
        (words, folder) => words.or_else(|| of_line(open, failing.filter(is_its_line), proof)).or(folder),
    }
}

/// The shell makes something else of it, unless it is quoted.
pub fn is_special(word: &str) -> bool {
    word.contains(WILDCARDS) || word.starts_with('=')
}

/// A word that `error` blames, and how `later` quotes it. In quotes, it may have grown a little.
pub fn requoted<'a>(failed: &'a Job, later: &'a Job, error: &Diagnostic) -> Option<(&'a str, &'a str)> {
    failed.words.iter().filter(|old| error.blames(old)).find_map(|old| {
        let has_grown = |new: &&String| is_special(old) && new.starts_with(['"', '\'']) && new[1..].starts_with(old);
        let same = later.words.iter().find(|new| is_requoted(old, new)).map(|new| (old.as_str(), new.as_str()));
        same.or_else(|| later.words.iter().find(has_grown).map(|new| (unquoted(new), new.as_str())))
    })
}

fn of_words(open: &OpenFailure, proof: &Proof) -> Option<Rewording> {
    let (error, failed, later) = (&open.diagnostic, &proof.failed, proof.job());
    let [old, new] = [failed, later].map(|job| without_time_limit(working_words(job), error));
    if let Some((old, new)) = requoted(failed, later, error) {
        // The rest of its line has no part in that.
        let to = line_of(proof.step.pipeline_to(proof.at));
        let change = CommandChange { to, removed: vec![old.into()], added: vec![new.into()], folder: None };
        return Some(Rewording { change, evidence: Evidence::Named });
    }
    let starts_it =
        |word: &&str| failed.prefix.iter().chain(&later.prefix).chain(failed.words.first()).any(|own| own == word);
    let restarts = |swap: &Swap| swap.old.iter().chain(swap.new).any(starts_it);
    let is_other_target = later.effect == Effect::Check
        && failed.is_same_tool(later)
        && matches!(proof.relation, Relation::Replaces(_))
        && failed.subject_kept_by(later) < 1.0;
    let names = &error.fingerprint().names;
    let quotes = |side: &[&str], name: &str| {
        side.iter().any(|text| text.contains(' ') && terms::words(text).any(|word| word == name))
    };
    let weigh = |swap: &Swap| {
        // A flag that the message proposes is named as much as one that it rejects.
        let is_named = swap.old.iter().any(|word| error.blames(word))
            || names.iter().any(|name| quotes(swap.old, name) && !quotes(swap.new, name))
            || swap.new.iter().any(|word| is_flag(word) && error.blames(word));
        let is_option = |word: &&str| is_flag(word) && !SHELL.selectors.contains(word);
        let only_drops_flags =
            failed.is_same_tool(later) && swap.new.is_empty() && swap.old.iter().all(|word| is_flag(word));
        let is_other_check = is_other_target && !swap.new.iter().any(is_option);
        let lacks_program = failed.words.first().is_some_and(|program| error.says_is_missing(program))
            || error.says_package_is_missing();
        match () {
            // No way of starting a linter makes the code right.
            _ if error.cause == Cause::Lint && !is_bypass(later) => Evidence::None,
            // A check of something else passes for that reason alone.
            _ if is_other_check && !(is_named && error.cause.is_early()) => Evidence::None,
            _ if restarts(swap) && (is_named || lacks_program) => Evidence::Named,
            _ if restarts(swap) => Evidence::Possible,
            _ if is_named && error.is_about_command() => Evidence::Named,
            // Such as a flag that updates the snapshots.
            _ if is_bypass(later) && !is_bypass(failed) => Evidence::Possible,
            // Running fewer tests or lints, or others, does not make wrong code right.
            _ if matches!(error.cause, Cause::Assertion | Cause::Lint) => Evidence::None,
            _ if error.cause == Cause::Vague && later.intent == Intent::Test => Evidence::None,
            _ if swap.new.iter().any(is_option) => Evidence::Possible,
            _ if error.is_plain_refusal() && only_drops_flags => Evidence::Possible,
            _ if proof.relation != Relation::Exercises => Evidence::Slight,
            _ => Evidence::None,
        }
    };
    let mut swaps = swaps(&old, &new);
    swaps.retain(|swap| swap.old.iter().chain(swap.new).any(|word| *word != "--"));
    let evidence = swaps.iter().map(weigh).max()?;
    // Where the error names a flag that went, one that came may be what took its place.
    let has_flag = |words: &[&str]| words.iter().any(|word| is_flag(word));
    let drops_flag = swaps.iter().any(|swap| weigh(swap) == evidence && has_flag(swap.old));
    // Where it names nothing, how the command is started matters more than the flags of the moment.
    let only_start = evidence == Evidence::Possible && swaps.iter().any(restarts);
    let bearing = swaps.iter().filter(|swap| {
        if only_start { restarts(swap) } else { weigh(swap) == evidence || drops_flag && has_flag(swap.new) }
    });
    let mut change = CommandChange { to: passing_line(proof), ..CommandChange::default() };
    let has_moved = |word: &&str| {
        swaps.iter().any(|swap| swap.old.contains(word)) && swaps.iter().any(|swap| swap.new.contains(word))
    };
    for swap in bearing {
        let (old, new) = within_text(swap).unwrap_or_else(|| at_fault(swap, error, swap.old.iter().any(starts_it)));
        change.removed.extend(old.into_iter().filter(|word| !has_moved(word)).map(Into::into));
        change.added.extend(new.into_iter().filter(|word| !has_moved(word)).map(Into::into));
    }
    Some(Rewording { change, evidence })
}

/// `timeout 60` bears only on a hang, or on an error that names it.
fn without_time_limit<'a>(mut words: Vec<&'a str>, error: &Diagnostic) -> Vec<&'a str> {
    let is_limit = |pair: &[&str]| {
        SHELL.time_limits.has(pair[0]) && pair[1].starts_with(|c: char| c.is_ascii_digit()) && !error.blames(pair[0])
    };
    if let Some(at) = words.windows(2).position(is_limit).filter(|_| error.cause != Cause::Timeout) {
        words.drain(at..at + 2);
    }
    words
}

/// Of a query or a script in quotes, the few words that changed.
fn within_text<'a>(swap: &Swap<'a>) -> Option<(Vec<&'a str>, Vec<&'a str>)> {
    let ([old], [new]) = (swap.old, swap.new) else { return None };
    let [old, new] =
        [old, new].map(|text| Vec::from_iter(unquoted(text).split([' ', ',']).filter(|word| !word.is_empty())));
    let (gone, come): (Vec<_>, Vec<_>) = (
        old.iter().copied().filter(|word| !new.contains(word)).collect(),
        new.iter().copied().filter(|word| !old.contains(word)).collect(),
    );
    let changed = gone.len() + come.len();
    (changed > 0 && changed <= 4 && old.len() > 2 * changed).then_some((gone, come))
}

/// The words of a swap without those that only changed along with the ones that the error blames.
fn at_fault<'a>(swap: &Swap<'a>, error: &Diagnostic, starts_the_job: bool) -> (Vec<&'a str>, Vec<&'a str>) {
    let (mut old, mut new) = (swap.old, swap.new);
    let Some(blamed) = old.iter().find(|word| error.blames(word)) else { return (old.into(), new.into()) };
    let is_its_list = |word: &&&str| word.split(',').any(|item| blamed.split(',').any(|own| own == item));
    if let Some(list) = new.iter().find(is_its_list).filter(|_| blamed.contains(',')) {
        return (vec![blamed], vec![list]);
    }
    if old.len() == new.len() && !starts_the_job {
        return old.iter().zip(new).filter(|(old, _)| error.blames(old)).map(|(old, new)| (*old, *new)).unzip();
    }
    while let ([_, .., last_old], [_, .., last_new]) = (old, new)
        && is_sound_input(last_old, error)
        && is_sound_input(last_new, error)
    {
        (old, new) = (&old[..old.len() - 1], &new[..new.len() - 1]);
    }
    (old.into(), new.into())
}

fn of_folder(open: &OpenFailure, proof: &Proof) -> Option<Rewording> {
    let (error, failed, later) = (&open.diagnostic, &proof.failed, proof.job());
    let folder = proof.step.folder_of(later);
    let cd_failed = failed.dir.as_ref().is_some_and(|dir| error.blames(dir));
    // A client can be wrong about where its shell is, so a new `cd` counts even if it seems to lead nowhere else.
    let (has_moved, has_new_cd) =
        (folder != open.folder, failed.dir != later.dir && (cd_failed || later.dir.is_some()));
    if !has_moved && !has_new_cd || !error.is_about_command() && !error.cause.is_early() {
        return None;
    }
    let keeps_blamed_word = later.words.iter().any(|word| failed.words.contains(word) && error.blames(word));
    let has_moved_before = later.dir.is_none() && failed.dir.is_none();
    let target = later.dir.clone().or_else(|| has_moved_before.then(|| from_root(&folder)));
    let unwritten = target.as_deref().filter(|_| has_moved_before).map(cd_to);
    let change = CommandChange {
        to: unwritten.iter().fold(passing_line(proof), |line, cd| format!("{cd} && {line}")),
        removed: failed.dir.iter().map(|dir| format!("cd {dir}")).collect(),
        added: target.iter().map(|dir| format!("cd {dir}")).collect(),
        folder: has_moved.then_some(folder),
    };
    let evidence = match () {
        _ if cd_failed || keeps_blamed_word && has_moved => Evidence::Named,
        _ if has_moved => Evidence::Possible,
        _ => Evidence::Slight,
    };
    Some(Rewording { change, evidence })
}

/// The job is the same but for what is seldom the cure: the shell's syntax around it, a message, a flag like `-s`.
fn of_line(open: &OpenFailure, failing: Option<&Step>, proof: &Proof) -> Option<Rewording> {
    let [old, new] = [&proof.failed, proof.job()].map(|job| Vec::from_iter(job.words.iter().map(String::as_str)));
    let of_lines = failing.and_then(|failing| of_few_words(open, &line_words(failing), &line_words(proof.step), proof));
    of_lines.or_else(|| of_few_words(open, &old, &new, proof))
}

fn of_few_words(open: &OpenFailure, old: &[&str], new: &[&str], proof: &Proof) -> Option<Rewording> {
    let [old, new] = [old, new].map(|words| without_time_limit(words.into(), &open.diagnostic));
    let is_short = |swap: &&Swap| swap.old.len() <= 2 && swap.new.len() <= 2;
    let is_named =
        |swap: &&Swap| swap.old.iter().any(|word| open.diagnostic.blames(word.split('=').next().unwrap_or(word)));
    let mut swaps = swaps(&old, &new);
    let evidence =
        if swaps.iter().filter(is_short).any(|swap| is_named(&swap)) { Evidence::Named } else { Evidence::Slight };
    swaps.retain(|swap| evidence == Evidence::Slight || is_named(&swap));
    let has_other_text = proof.failed.unkept != proof.job().unkept && proof.job().effect == Effect::Record;
    let is_alone = swaps.len() == 1 && is_short(&&swaps[0]) || swaps.is_empty() && has_other_text;
    let words = |side: for<'a> fn(&Swap<'a>) -> &'a [&'a str]| {
        swaps.iter().flat_map(side).map(|word| (*word).to_owned()).collect()
    };
    let change = CommandChange {
        to: proof.step.text.clone(),
        removed: words(|swap| swap.old),
        added: words(|swap| swap.new),
        folder: None,
    };
    (open.diagnostic.is_about_command()
        && (is_alone && (proof.failed.effect != Effect::Check || open.diagnostic.cause.is_early())
            || evidence == Evidence::Named))
        .then_some(Rewording { change, evidence })
}

/// Without the looks at the work's output or result.
fn line_words(step: &Step) -> Vec<&str> {
    let is_filter = |at: usize| {
        step.jobs[at].only_looks()
            && !step.jobs[at].words.is_empty()
            && step.jobs[..at].iter().any(|job| !job.only_looks())
    };
    let jobs = (0..step.jobs.len()).filter(|&at| !is_filter(at)).map(|at| &step.jobs[at]);
    let mut words: Vec<&str> = jobs
        .flat_map(|job| job.prefix.iter().chain(&job.words).map(String::as_str).chain([job.link.sign().trim()]))
        .collect();
    words.pop();
    words
}

/// The last job of the pipeline that does a part of the failed work: it takes over an operand, or the program.
fn end_of_the_work(proof: &Proof) -> usize {
    let Proof { failed, step, at, .. } = proof;
    let takes_over = |job: &Job| {
        job.name() == failed.name() && proof.job().name() != failed.name()
            || failed.subject_kept_by(job) > 0.0 && failed.subject_kept_by(proof.job()) < 1.0
    };
    let readers = (at + 1..step.jobs.len()).take_while(|next| step.jobs[next - 1].link == Link::Pipe);
    readers.filter(|&next| takes_over(&step.jobs[next])).last().unwrap_or(*at)
}

/// The line up to the job that passed.
pub fn passing_line(proof: &Proof) -> String {
    let end = end_of_the_work(proof);
    let jobs = without_headings(&proof.step.jobs[..=end]).filter(|job| job.name() != "cd");
    let (here, elsewhere): (Vec<&Job>, Vec<&Job>) = jobs.partition(|job| job.dir == proof.job().dir);
    let whole = line_of(here);
    let line = if whole.len() <= SHORT_LINE { whole } else { line_of(proof.step.pipeline_to(end)) };
    let cd = proof.job().dir.as_ref().map(|dir| if is_literal(dir) { cd_to(dir) } else { format!("cd {dir}") });
    // A path in what ran before the `cd` starts where the shell was.
    let before = Some(line_of(elsewhere.iter().copied())).filter(|before| {
        before.len() <= SHORT_LINE
            && elsewhere.iter().all(|job| job.dir.is_none())
            && !elsewhere.iter().all(|job| job.only_looks())
    });
    let link = elsewhere.last().map_or("", |job| job.link.sign());
    before.map(|before| before + link).unwrap_or_default() + &cd.iter().fold(line, |line, cd| format!("{cd} && {line}"))
}
