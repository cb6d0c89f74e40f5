//! Recall at the moment of a failure.

use std::cell::Cell;
use std::path::Path;

use anyhow::Result;

use super::gate;
use super::pair::{Pair, Sighting};
use super::score::Factors;
use super::whereabouts::Whereabouts;
use super::{Candidate, Recall, render};
use crate::guard::is_destructive_bypass;
use crate::learn::{Context, is_same_failure};
use crate::model::{
    CommandChange, Diagnostic, Episode, EpisodeId, Fingerprint, Fix, FixKind, Reason, SlipKind, Step, cd_to, from_root,
    is_literal, missing_program, telling_words,
};
use crate::privacy::{REDACTED, UNKEPT};
use crate::rules::{Cause, Rules, SHELL};
use crate::shell::{Job, Link, is_flag, is_known_program, line_of};
use crate::store::{AdviceKind, Lookup};
use crate::support::terms::{overlap, terms};

/// How many past episodes are weighed for each key.
const PER_KEY: u32 = 10;

/// The failure at hand: each of its diagnostics, and where it happened.
#[derive(Clone, Copy)]
struct Present<'a> {
    sides: &'a [Sighting<'a>],
    whereabouts: &'a Whereabouts,
}

pub fn recall(context: &mut Context, step: &Step, room: usize) -> Result<Recall> {
    let explained = with_known_cause(context, step)?;
    let (step, mut recall) = (explained.as_ref().unwrap_or(step), Recall::default());
    let (Some(job), Some(first)) = (step.failed_job(), step.diagnostics.first()) else { return Ok(recall) };
    let prints: Vec<&Fingerprint> = step.diagnostics.iter().map(|diagnostic| diagnostic.fingerprint()).collect();
    let sides: Vec<Sighting> =
        step.diagnostics.iter().zip(&prints).map(|(diagnostic, print)| Sighting { diagnostic, print, job }).collect();

    let mut ids = Vec::new();
    for print in &prints {
        ids.extend(context.store.find_ids(context.project, Lookup::Exact(print), PER_KEY)?);
        ids.extend(context.store.find_ids(context.project, Lookup::Shape(print), PER_KEY)?);
    }
    if step.diagnostics.iter().any(|error| error.faults_the_layout(job)) {
        ids.extend(context.store.find_ids(context.project, Lookup::Layout(job), PER_KEY)?);
    }
    let whereabouts = Whereabouts::of(step, job, &context.actor.project.root);
    if whereabouts.right_folder.is_some() {
        ids.extend(context.store.find_ids(context.project, Lookup::Moved, PER_KEY)?);
    }
    let present = Present { sides: &sides, whereabouts: &whereabouts };
    recall.weigh(context, ids, present)?;
    // Imported lessons may have filled every place for a key.
    if recall.candidates.iter().any(|candidate| candidate.episode.origin.is_some()) {
        for lookup in prints.iter().flat_map(|print| [Lookup::Exact(print), Lookup::Shape(print)]) {
            recall.weigh(context, context.store.find_own_ids(context.project, lookup, PER_KEY)?, present)?;
        }
    }
    if !recall.has_match() && first.is_about_command() {
        let slips = telling_words(job).filter(|word| first.blames(word)).take(2).map(Lookup::Slip);
        let lacks =
            first.missing().into_iter().flat_map(|name| [Lookup::Missing(name), Lookup::Supplies(job.finder())]);
        for lookup in slips.chain(lacks) {
            recall.weigh(context, context.store.find_ids(context.project, lookup, PER_KEY)?, present)?;
        }
    }
    if !recall.has_match()
        && prints[0].words.len() >= if first.is_about_command() || first.cause == Cause::Other { 3 } else { 8 }
        && first.cause != Cause::Assertion
    {
        let query: Vec<String> = terms(&first.text).into_iter().take(12).collect();
        recall.weigh(context, context.store.propose(&[context.project], &query, 8)?, present)?;
    }
    if !recall.has_match() {
        recall.weigh(
            context,
            context.store.find_ids(context.project, Lookup::Portable(prints[0]), PER_KEY)?,
            Present { sides: &sides[..1], ..present },
        )?;
    }
    recall.withhold_retired();
    recall.choose(context, &whereabouts);

    // One form of the command is enough, and a second would undo the first.
    let is_adapted = Cell::new(false);
    let render = |context: &Context, candidate: &Candidate, is_first: bool| match portable_change(
        &candidate.episode,
        context.rules,
    ) {
        Some(change) if candidate.episode.project != context.project => render::from_elsewhere(candidate.id, &change),
        _ => {
            let (episode, root) = (&candidate.episode, &context.actor.project.root);
            let here = episode
                .told_fix()
                .filter(|fix| !fix.bypass)
                .and_then(|fix| adapted(fix, step, &step.diagnostics[candidate.matched.0], &whereabouts, root))
                .filter(|_| {
                    !is_adapted.replace(true)
                        || is_first
                        || episode.fix.iter().flat_map(|fix| &fix.command).any(|change| whereabouts.bears_on(change))
                });
            render::lesson(episode, candidate.matched.1, is_first, context.actor.at, root) + &here.unwrap_or_default()
        }
    };
    for (matched, advised) in recall.deliver(context, AdviceKind::Failure, room, render)? {
        let open =
            context.thread.open.iter_mut().find(|open| is_same_failure(&open.diagnostic, &step.diagnostics[matched]));
        open.into_iter().for_each(|open| open.advised.push(advised));
    }
    Ok(recall)
}

/// A command whose errors were thrown away fails without a word. If it has a flag or sub-command that is known to be
/// rejected, that is why.
fn with_known_cause(context: &Context, step: &Step) -> Result<Option<Step>> {
    if !step.discards || !step.diagnostics.is_empty() {
        return Ok(None);
    }
    // A job behind `&&` may never have run.
    let sure =
        step.jobs.iter().position(|job| job.link == Link::And && job.name() != "cd").map_or(usize::MAX, |at| at + 1);
    for (at, job) in step.jobs.iter().enumerate().take(sure) {
        for word in telling_words(job) {
            let lessons = context.store.find(context.project, Lookup::Slip(word), 4)?;
            let is_made = |lesson: &&Episode| {
                !lesson.feedback.worked_since
                    && lesson.slip().is_some_and(|slip| slip.kind == SlipKind::Rejected && slip.is_in(job))
            };
            if let Some(lesson) = lessons.iter().find(is_made) {
                return Ok(Some(Step {
                    culprit: Some(at),
                    diagnostics: lesson.diagnostics[..1].into(),
                    ..step.clone()
                }));
            }
        }
    }
    Ok(None)
}

impl Recall {
    fn has_match(&self) -> bool {
        self.candidates.iter().any(|candidate| candidate.shown)
    }

    fn weigh(&mut self, context: &Context, ids: Vec<EpisodeId>, present: Present) -> Result<()> {
        for id in ids {
            let is_own_record =
                context.thread.open.iter().any(|open| open.unsolved == Some(id) && open.failed_runs > 1);
            if is_own_record || self.candidates.iter().any(|candidate| candidate.id == id) {
                continue;
            }
            let episode = context.store.episode(id)?.filter(|episode| {
                episode.fix.is_some() || episode.remark().is_some() || episode.sessions != [context.actor.session]
            });
            self.candidates.extend(episode.and_then(|episode| best_match(context, episode, present)));
        }
        Ok(())
    }

    /// Another lesson, such as another project's, may hold the fix that was called wrong for this failure.
    fn withhold_retired(&mut self) {
        let retired = self.candidates.iter().filter(|candidate| candidate.episode.is_retired());
        let retired: Vec<Fix> = retired.filter_map(|candidate| candidate.episode.fix.clone()).collect();
        for candidate in &mut self.candidates {
            if candidate.episode.remark().is_none() && candidate.episode.has_fix_among(&retired) {
                candidate.withhold(Reason("the user has called its fix wrong"));
            }
        }
    }

    /// One lesson for each diagnostic; a second only if it is as likely and says something else.
    fn choose(&mut self, context: &Context, whereabouts: &Whereabouts) {
        let is_bypass = |candidate: &Candidate| candidate.episode.fix.as_ref().is_some_and(|fix| fix.bypass);
        self.candidates.sort_by(|a, b| {
            b.score.total_cmp(&a.score).then(b.episode.last_seen.cmp(&a.episode.last_seen)).then(b.id.cmp(&a.id))
        });
        if self.candidates.iter().any(|candidate| candidate.episode.origin.is_some()) {
            // The user's own fixes come first, whatever counts an import claims.
            self.candidates
                .sort_by_key(|candidate| candidate.episode.origin.is_some() || candidate.episode.fix.is_none());
        }
        self.candidates.sort_by_key(|candidate| candidate.episode.remark().is_none_or(|remark| remark.imported));
        self.withhold_generic();
        let kind = |candidate: &Candidate| candidate.episode.fix.as_ref().map(|fix| fix.kind());
        // The disk has named the folder, whichever lesson is told.
        let moves = |fix: &Fix| {
            whereabouts.right_folder.is_some() && fix.command.as_ref().is_some_and(CommandChange::mends_a_path)
        };
        let mut chosen: Vec<usize> = Vec::new();
        let is_repeat = context.thread.open.iter().any(|open| open.age == 0 && open.failed_runs > 1);
        let mut answered: Vec<usize> = Vec::new();
        for at in 0..self.candidates.len() {
            let candidate = &self.candidates[at];
            let rivals: Vec<&Candidate> = chosen
                .iter()
                .map(|&at| &self.candidates[at])
                .filter(|rival| rival.matched.0 == candidate.matched.0)
                .collect();
            let says_the_same = |other: &Candidate| {
                other.episode.fix.as_ref().zip(candidate.episode.fix.as_ref()).is_some_and(|(a, b)| {
                    a.agrees_with(b) || overlap(&a.gist(), &b.gist()) >= 0.5 || moves(a) && moves(b)
                })
            };
            // A real fix is always worth showing before a bypass.
            let is_first_real_fix =
                !is_bypass(candidate) && candidate.episode.fix.is_some() && rivals.iter().all(|rival| is_bypass(rival));
            let is_outdone = rivals.len() >= 2
                || rivals.first().is_some_and(|best| {
                    candidate.score
                        < if kind(candidate) == Some(FixKind::Edit) && kind(best) == kind(candidate) {
                            0.75
                        } else {
                            0.5
                        } * best.score
                        || best.is_exact && !candidate.is_exact && candidate.episode.sessions.len() < 2
                        || candidate.episode.fix.as_ref().is_none_or(|fix| {
                            (fix.instead || fix.bypass)
                                && !is_bypass(best)
                                && best.episode.fix.as_ref().is_some_and(Fix::is_proven)
                                && best.episode.sessions.len() >= 2
                        })
                });
            let reason = if !candidate.shown {
                continue;
            } else if context.thread.said.contains(&candidate.key)
                || answered.contains(&candidate.matched.0) && is_repeat
            {
                answered.push(candidate.matched.0);
                "this agent knows it already"
            } else if chosen.iter().any(|&at| says_the_same(&self.candidates[at])) {
                "a better one says the same"
            } else if is_outdone && !is_first_real_fix {
                "a better one was chosen"
            } else {
                chosen.push(at);
                continue;
            };
            self.candidates[at].withhold(Reason(reason));
        }
        self.candidates.sort_by_key(|candidate| (!candidate.shown, is_bypass(candidate)));
    }

    /// A failure whose past fixes all differ has many causes, and the next will be another.
    fn withhold_generic(&mut self) {
        for diagnostic in 0..=self.candidates.iter().map(|candidate| candidate.matched.0).max().unwrap_or(0) {
            let is_rival = |candidate: &Candidate| {
                let episode = &candidate.episode;
                candidate.shown
                    && episode.origin.is_none()
                    && episode.amendment.is_none()
                    && candidate.matched.0 == diagnostic
                    && episode.diagnostics[candidate.matched.1].cause != Cause::Lint
                    && episode.fix.as_ref().is_some_and(|fix| fix.kind() == FixKind::Edit)
            };
            let rivals: Vec<&Episode> = self
                .candidates
                .iter()
                .filter(|candidate| is_rival(candidate))
                .map(|candidate| &candidate.episode)
                .collect();
            let gists: Vec<_> = rivals.iter().filter_map(|episode| Some(episode.fix.as_ref()?.gist())).collect();
            let shared = |at: usize| gists[..at].iter().any(|other| overlap(other, &gists[at]) >= 0.3);
            if rivals.len() >= 3
                && rivals.iter().all(|episode| episode.sessions.len() < 2)
                && !(0..gists.len()).any(shared)
            {
                self.candidates
                    .iter_mut()
                    .filter(|candidate| is_rival(candidate))
                    .for_each(|candidate| candidate.withhold(Reason("its past fixes all differ")));
            }
        }
    }
}

fn best_match(context: &Context, episode: Episode, Present { sides, whereabouts }: Present) -> Option<Candidate> {
    let job = episode.job.as_ref()?;
    let mut verdicts = Vec::new();
    for (own, diagnostic) in episode.diagnostics.iter().enumerate() {
        let then = Sighting { diagnostic, print: diagnostic.fingerprint(), job };
        verdicts.extend(
            sides.iter().enumerate().map(|(at, now)| (gate::judge(&Pair::new(now, &then, &episode)), (at, own))),
        );
    }
    let (mut verdict, matched) = verdicts.into_iter().rev().max_by(|a, b| a.0.rank().total_cmp(&b.0.rank()))?;
    // An agent that makes the same slip again, with another command, has not kept what it was told.
    let is_for_commands =
        episode.fix.as_ref().is_some_and(|fix| matches!(fix.kind(), FixKind::Command | FixKind::Setup))
            && episode.sessions != [context.actor.session];
    let key =
        if is_for_commands { sides[0].job.key().within(&sides[0].print.shape().to_string()) } else { episode.uid };
    let then = &episode.diagnostics[matched.1];
    let is_exact = sides[matched.0].print.exact() == then.key();
    let is_alike = verdict.strength() > 0.0
        || missing_program(&then.text).is_none()
            && (then.says_file_is_missing() || job.words.iter().any(|word| then.blames(word)));
    if let Some(change) = episode
        .told_fix()
        .and_then(|fix| fix.command.as_ref())
        .filter(|change| is_alike && whereabouts.bears_on(change))
        && (episode.remark().is_none() || verdict.strength() == 0.0)
    {
        verdict = whereabouts.judge(change, then, verdict).unless(|| episode.is_discredited(), gate::IN_VAIN);
    }
    let lines = sides.iter().map(|side| side.diagnostic);
    verdict = verdict.unless(|| gate::have_other_codes(lines, &episode.diagnostics), gate::OTHER_CODE);
    if episode.project != context.project {
        let fits = portable_change(&episode, context.rules).is_some_and(|change| change.is_needed_by(sides[0].job))
            && job.name() == sides[0].job.name();
        verdict = verdict.unless(|| !is_exact || !fits, Reason("it is from another project"));
    }
    let destroys = || episode.fix.as_ref().is_some_and(|fix| is_destructive_bypass(fix, context.rules));
    verdict =
        verdict.unless(|| episode.origin.is_some() && destroys(), Reason("it is imported, and destroys something"));
    let file = sides[matched.0].diagnostic.file.as_deref();
    let factors = |episode: &Episode, strength| Factors::of(episode, strength, context.project, file, context.actor.at);
    Some(Candidate { matched, is_exact, key, ..Candidate::new(episode, verdict, factors) })
}

/// The lesson's change, made to the command that has just failed.
fn adapted(fix: &Fix, step: &Step, error: &Diagnostic, whereabouts: &Whereabouts, root: &Path) -> Option<String> {
    let (change, job) =
        (fix.command.as_ref().filter(|change| !fix.instead || whereabouts.bears_on(change))?, step.failed_job()?);
    let at = step.culprit?;
    let (first, last) =
        (at + 1 - step.pipeline_to(at).len(), (at..step.jobs.len()).find(|&end| step.jobs[end].link != Link::Pipe)?);
    let (pipeline, own_place) = (&step.jobs[first..=last], at - first);
    // A line that was cut, or redacted, could not be run as it is shown.
    let is_whole = |line: &String| {
        line.len() <= 240 && !line.replace(UNKEPT, "").contains('…') && !line.contains(REDACTED) && job.words.len() < 24
    };
    if whereabouts.bears_on(change) {
        return whereabouts.advice(change, Some(line_of(pipeline)).filter(is_whole), root);
    }
    // What follows in the pipe was written for the lines of this viewer.
    let is_only_cut = step.jobs[at + 1..=last].iter().all(|next| matches!(next.name(), "head" | "tail"));
    (is_only_cut || !change.removed.iter().any(|word| SHELL.lossless_filters.has(word))).then_some(())?;
    let own = Job { prefix: Vec::new(), words: vec![change.apply(job, error)?], ..job.clone() };
    let line =
        Some(line_of(pipeline[..own_place].iter().chain([&own]).chain(&pipeline[own_place + 1..]))).filter(is_whole)?;
    (!change.to.ends_with(&line) && own.text() != job.text()).then_some(())?;
    // Some clients keep the shell where a `cd` left it, and others do not.
    job.dir.iter().all(|dir| is_literal(dir) && is_whole(dir)).then_some(())?;
    let folder = job.dir.as_ref().map(|_| step.folder_of(job)).or_else(|| change.folder.clone());
    let line = folder.iter().fold(line, |line, folder| format!("{} && {line}", cd_to(&from_root(folder))));
    Some(render::here(&render::with_root(&line, root)))
}

/// All that may cross to another project: a change made only of bare flags and well-known programs.
pub(super) fn portable_change(episode: &Episode, rules: &Rules) -> Option<CommandChange> {
    let fix = episode.told_fix().filter(|fix| {
        !fix.bypass && fix.is_proven() && fix.setup.is_empty() && fix.edits.is_empty() && episode.origin.is_none()
    })?;
    let change = fix.command.as_ref().filter(|change| change.folder.is_none())?;
    let is_public = |word: &String| {
        let is_bare = word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let program = Job { words: vec![word.clone()], ..Job::default() };
        is_bare && (is_flag(word) || is_known_program(program.name(), rules))
    };
    // Were other words part of the change, the flags alone would mislead.
    change
        .added
        .iter()
        .chain(&change.removed)
        .all(is_public)
        .then(|| CommandChange { to: String::new(), ..change.clone() })
}
