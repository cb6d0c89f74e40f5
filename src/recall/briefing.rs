//! What an agent is told before it starts: only what it would otherwise get wrong here.

use std::collections::BTreeSet;

use anyhow::Result;

use super::facts::Facts;
use super::maxim::Maxim;
use super::render::{self, CAVEAT, TAG, quoted, with_root};
use super::score::decay;
use crate::guard::Guard;
use crate::learn::Context;
use crate::model::{Advised, Episode, EpisodeId, FixKind, Precaution, ProjectId, SlipKind, Standing};
use crate::store::{AdviceKind, Lookup, Meta, Store};
use crate::support::clock::Time;
use crate::support::key::Key;
use crate::support::paths::is_on_path;

const MAX_CHARS: usize = 600;
/// More notes than could ever fit, and the least room that is worth the start of one.
const MAX_NOTES: u32 = 40;
const MIN_PART: usize = 120;
/// How many of the latest lessons, of the best confirmed, and of other projects' are weighed.
const LATEST: u32 = 60;
const CONFIRMED: u32 = 24;
const FOREIGN: u32 = 12;
/// For each session that met its failure, a rule is told this many times to agents that have no use for it.
const PATIENCE: u32 = 20;

pub struct Briefing {
    pub text: String,
    /// The notes that it holds whole.
    pub notes: Vec<EpisodeId>,
    rules: Vec<Rule>,
}

/// The lessons of one topic, as the best of them puts it.
pub struct Rule {
    maxim: Maxim,
    lesson: Episode,
    sessions: BTreeSet<Key>,
    worth: f32,
    is_foreign: bool,
}

impl Briefing {
    /// Its text is empty if there is nothing worth saying.
    pub fn of(store: &Store, project: ProjectId, guard: &Guard, now: Time) -> Result<Self> {
        let heading = format!("{TAG} Known in this project. {CAVEAT}");
        let mut briefing = Self { text: heading.clone(), notes: Vec::new(), rules: Vec::new() };
        let facts = Facts::for_agents(store, project, 2, guard, now)?;
        let mut rules = rules(store, project, guard, now, true)?;
        rules.retain(|rule| rule.lesson.feedback.idle < PATIENCE * rule.sessions.len() as u32);
        // What was imported gets only the room that the user's own leaves.
        for imported in [false, true] {
            briefing.add_notes(&store.notes(project, imported, MAX_NOTES)?, guard);
            if let Some(line) = facts.checks_line(imported, false) {
                briefing.add(&with_root(&line, guard.root));
            }
            for rule in rules.extract_if(.., |rule| rule.lesson.origin.is_some() == imported) {
                // The guard is asked last, since that takes longest.
                let line = briefing.has_room_for(&rule.maxim.text).then(|| rule.line(guard)).flatten();
                if line.is_some_and(|line| {
                    briefing.add(&format!("{} (#{})", with_root(&line, guard.root), rule.lesson.id))
                }) {
                    briefing.rules.push(rule);
                }
            }
        }
        if briefing.text == heading {
            briefing.text.clear();
        }
        Ok(briefing)
    }

    /// A new note never pushes an older one out. The first that does not fit gives its start, if there is room.
    fn add_notes(&mut self, notes: &[Episode], guard: &Guard) {
        let line = |note: &Episode, limit| {
            Some(format!("note: {} (#{})", note_line(note, guard, |title| quoted(title, limit))?, note.id))
        };
        for note in notes {
            if line(note, usize::MAX).is_some_and(|line| self.add(&line)) {
                self.notes.push(note.id);
            }
        }
        if let Some(note) = notes.iter().find(|note| !self.notes.contains(&note.id)) {
            [200, MIN_PART].into_iter().any(|limit| line(note, limit).is_some_and(|line| self.add(&line)));
        }
    }

    fn has_room_for(&self, line: &str) -> bool {
        self.text.chars().count() + line.chars().count() + 3 <= MAX_CHARS
    }

    /// False if it does not fit.
    fn add(&mut self, line: &str) -> bool {
        let fits = self.has_room_for(line);
        self.text.extend(["\n  ", line].into_iter().filter(|_| fits));
        fits
    }

    /// A briefing does not count as said: agents overlook it, so its rules are told again at the failure.
    pub fn record(&self, context: &mut Context) -> Result<()> {
        let Context { store, actor, project, .. } = *context;
        store.add_advice(actor, project, AdviceKind::Briefing, None, self.text.chars().count())?;
        context.thread.precautions.clear();
        for Rule { maxim, lesson, .. } in &self.rules {
            let advice = store.add_advice(actor, project, AdviceKind::Briefing, Some(lesson.id), 0)?;
            let advised = Advised { advice, episode: lesson.id };
            context.thread.precautions.push(Precaution { advised, edit: None, program: maxim.work.clone() });
            store.update(lesson.id, |lesson| lesson.feedback.idle = lesson.feedback.idle.saturating_add(1))?;
        }
        Ok(())
    }
}

/// `None` for an imported note that holds a harmful command. The user's own may well name one, to forbid it.
pub fn note_line(note: &Episode, guard: &Guard, render: impl Fn(&str) -> String) -> Option<String> {
    let line = render(&note.title);
    if note.origin.is_none() {
        Some(line)
    } else {
        (!guard.objects_to_any_part_of(&note.title)).then(|| line + " (imported)")
    }
}

/// Asked each time, since the guard's rules change.
pub fn is_fit_for_a_rule(rule: &Episode, guard: &Guard) -> bool {
    let commands = rule.fix.iter().flat_map(|fix| fix.commands());
    !commands.collect::<BTreeSet<_>>().into_iter().any(|command| guard.objects_to(command))
}

/// Those likeliest to spare a failure first. `with_machine` adds what other projects have shown of this machine.
pub fn rules(store: &Store, project: ProjectId, guard: &Guard, now: Time, with_machine: bool) -> Result<Vec<Rule>> {
    let mut lessons = store.ranked(project, Standing::Resolved, CONFIRMED)?;
    let mut ids = store.find_ids(project, Lookup::Habits, LATEST)?;
    if with_machine {
        ids.extend(store.find_ids(project, Lookup::MachineWide(None), FOREIGN)?);
    }
    let ids: BTreeSet<_> = ids.into_iter().filter(|id| lessons.iter().all(|lesson| lesson.id != *id)).collect();
    lessons.extend(store.episodes(ids)?);
    let retired = store.retired_fixes(project)?;
    lessons.retain(|lesson| !lesson.has_fix_among(&retired));
    lessons.sort_by_key(|lesson| std::cmp::Reverse((lesson.last_seen, lesson.id)));

    let mut rules: Vec<Rule> = Vec::new();
    for (newer, lesson) in lessons.into_iter().enumerate() {
        let maxims = match lesson.project == project {
            true => Maxim::all_of(&lesson, guard.rules),
            false => Maxim::of_machine(&lesson, guard.rules).into_iter().collect(),
        };
        if maxims.is_empty() || is_installed_now(store, &lesson)? {
            continue;
        }
        // Work moves on, so a lesson counts for less with each that was met after it.
        let worth =
            worth(&lesson, now) / (1.0 + newer as f32 / 30.0) * if lesson.project == project { 1.0 } else { 0.5 };
        for maxim in maxims {
            let rule = Rule {
                sessions: lesson.sessions.iter().copied().collect(),
                maxim,
                lesson: lesson.clone(),
                worth,
                is_foreign: lesson.project != project,
            };
            let is_same = |known: &&mut Rule| {
                known.maxim.topic == rule.maxim.topic && known.lesson.origin.is_some() == lesson.origin.is_some()
            };
            match rules.iter_mut().find(is_same) {
                Some(known) => known.join(rule),
                None => rules.push(rule),
            }
        }
    }
    rules.retain(|rule| rule.maxim.is_certain || rule.sessions.len() >= 2);
    let worth = |rule: &Rule| rule.worth / (rule.maxim.text.len() as f32 + 60.0);
    rules.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
    let mut topics = BTreeSet::new();
    let own: BTreeSet<String> =
        rules.iter().filter(|rule| rule.lesson.origin.is_none()).map(|rule| rule.maxim.topic.clone()).collect();
    rules.retain(|rule| {
        (rule.lesson.origin.is_none() || !own.contains(&rule.maxim.topic)) && topics.insert(rule.maxim.text.clone())
    });
    Ok(rules)
}

/// How often it came up, what it cost, and how far a line can head it off.
fn worth(lesson: &Episode, now: Time) -> f32 {
    let ((worked, tried), sessions) = (lesson.record(), lesson.sessions.len() as f32);
    let cost = lesson.importance() * if lesson.is_costly() { 2.0 } else { 1.0 };
    let reach = match lesson.slip() {
        // It lies in wait for many commands, and a viewer's flag for few.
        Some(slip) if slip.is_machine_wide => 2.0,
        Some(slip) if slip.job.only_looks() && slip.job.verbs().is_empty() => 0.5,
        _ if lesson.fix.as_ref().is_some_and(|fix| fix.kind() == FixKind::Edit) => 0.5,
        _ => 1.0,
    };
    let need = sessions / (sessions + lesson.feedback.idle as f32 / 10.0).max(1.0);
    sessions * worked as f32 / tried.max(1) as f32 * cost * reach * need * decay(now.since(lesson.last_seen))
}

/// The disk can tell only if the hook's PATH lacked the program when the agent's did.
fn is_installed_now(store: &Store, lesson: &Episode) -> Result<bool> {
    let Some(slip) = lesson.slip().filter(|slip| slip.kind == SlipKind::MissingProgram) else { return Ok(false) };
    Ok(is_on_path(slip.word) && store.meta(Meta::OnlyHookFinds(slip.word))?.is_none())
}

impl Rule {
    /// `other` is older, and gives the wording only if it is this project's and better proven.
    fn join(&mut self, mut other: Self) {
        let standing = |rule: &Self| {
            let lesson = &rule.lesson;
            let (is_proven, setups) = lesson.fix.as_ref().map_or((false, 0), |fix| (fix.is_proven(), fix.setup.len()));
            (!rule.is_foreign, lesson.remark().is_some(), is_proven, lesson.sessions.len(), std::cmp::Reverse(setups))
        };
        if standing(&other) > standing(self) {
            std::mem::swap(self, &mut other);
        }
        let share_of_new =
            other.sessions.difference(&self.sessions).count() as f32 / other.sessions.len().max(1) as f32;
        self.worth += other.worth * share_of_new;
        self.maxim.is_certain |= other.maxim.is_certain;
        self.sessions.extend(other.sessions);
    }

    /// `None` if the guard would object to what it recommends.
    pub fn line(&self, guard: &Guard) -> Option<String> {
        let remark = render::remark(&self.lesson).filter(|_| !self.is_foreign).map(|remark| remark + "; ");
        let text = &is_fit_for_a_rule(&self.lesson, guard).then(|| remark.unwrap_or_default() + &self.maxim.text)?;
        match self.lesson.origin {
            None => Some(text.clone()),
            // Any of its fields may have been written to mislead.
            Some(_) => (!guard.objects_to_any_part_of(text)).then(|| format!("{text} (imported)")),
        }
    }
}
