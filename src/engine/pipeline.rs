//! The two halves of handling an event: it is observed, with no lock held, and then applied to the store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::before::PendingCall;
use super::handlers::{self, Answer};
use crate::guard::audit::Entry;
use crate::learn::{self, Context};
use crate::model::{Action, Actor, Event, EventKind, Outcome, Source, Step};
use crate::privacy::{Ignored, Scrubber};
use crate::rules::Rules;
use crate::store::{Owner, Store};
use crate::support::home::Home;
use crate::support::project::Project;
use crate::support::settings::Settings;
use crate::support::text::head;

/// All of a [`super::Memory`] but its store, so that several threads can observe at once.
pub struct Pipeline {
    pub home: Home,
    pub settings: Settings,
    pub rules: Arc<Rules>,
    #[cfg(feature = "semantic")]
    pub semantic: crate::semantic::Semantic,
}

/// An event in the form that may be stored.
#[derive(Serialize, Deserialize)]
pub struct Observation {
    pub actor: Actor,
    pub cwd: PathBuf,
    #[serde(rename = "task")]
    pub what: Observed,
}

#[derive(Serialize, Deserialize)]
pub enum Observed {
    Start {
        compacted: bool,
    },
    /// With the whole prompt, which is searched for and never written.
    Prompt(Step, #[serde(skip)] String),
    After(Step),
    Ended(Step),
    Stop,
    /// What is left of a call that was judged while the store was not to be had.
    Audit(Entry),
    #[serde(skip)]
    Before(PendingCall),
}

impl Pipeline {
    pub fn new(home: Home, settings: Settings, rules: Arc<Rules>) -> Self {
        Self {
            #[cfg(feature = "semantic")]
            semantic: crate::semantic::Semantic::new(&home, &settings),
            home,
            settings,
            rules,
        }
    }

    pub fn project_of(&self, source: &Source) -> Project {
        Project::of(&source.cwd, source.origin.as_deref(), &self.home.user)
    }

    pub fn scrubber<'a>(&'a self, project: &'a Project, cwd: &'a Path) -> Scrubber<'a> {
        Scrubber::new(project, cwd, &self.home.user, self.settings.privacy.excerpts, &self.rules)
    }

    pub(super) fn ignored(&self) -> Option<Ignored<'_>> {
        Ignored::of(&self.settings.privacy.ignore, &self.home.user)
    }

    /// `None` for an event that is not recorded. `live` is false for one from a transcript.
    pub fn observe(&self, event: Event, project: Project, live: bool) -> Option<Observation> {
        let Event { source, kind } = event;
        let (scrubber, ignored, cwd) = (self.scrubber(&project, &source.cwd), self.ignored(), &source.cwd);
        let is_private = |test: &dyn Fn(&Ignored) -> bool| ignored.as_ref().is_some_and(test);
        let step_of = |action: Action, outcome: Outcome| {
            if action.is_too_long() || is_private(&|ignored| ignored.is_reached_by(cwd, &action, &self.rules)) {
                return None;
            }
            let mut step = Step::of(&action, &outcome, &scrubber);
            // Anew, since each has a limit to how many links it follows.
            self.ignored().is_none_or(|ignored| ignored.admit(&mut step, &project.root, cwd)).then_some(step)
        };
        let what = match kind {
            EventKind::Before(action) => Observed::Before(self.check(&source, &action, &project)),
            _ if is_private(&|ignored| ignored.holds(cwd, "")) => return None,
            EventKind::Start { compacted } => Observed::Start { compacted },
            EventKind::Prompt(prompt) => {
                let searched = head(&prompt, 4000);
                if is_private(&|ignored| ignored.is_named_in(cwd, searched)) {
                    return None;
                }
                Observed::Prompt(Step::prompt(&prompt, &scrubber), searched.to_owned())
            }
            EventKind::After(action, outcome) => Observed::After(step_of(action, outcome)?),
            EventKind::Ended(_, outcome) if outcome.end.is_killed() => return None,
            EventKind::Ended(action, outcome) => Observed::Ended(step_of(action, outcome)?),
            EventKind::Stop => Observed::Stop,
        };
        let content = if source.call.is_none() { what.content() } else { String::new() };
        Some(Observation { actor: Actor::new(&source, project, live, &content), cwd: source.cwd, what })
    }

    /// Without `advises` it only learns.
    pub fn apply(&self, store: &Store, observation: &mut Observation, advises: bool) -> Result<Answer> {
        let Observation { actor, cwd, what } = observation;
        let (project, scrubber) = (&actor.project, self.scrubber(&actor.project, cwd));
        match what {
            Observed::Start { compacted } if advises => {
                let packs = self.packs(project);
                let guard = self.guard(project, &project.root, &packs);
                with_context(store, actor, |context| handlers::start(context, *compacted, &guard))
            }
            Observed::Start { .. } => with_context(store, actor, |_| Ok(Answer::default())),
            Observed::Prompt(step, prompt) => {
                // Before the lock is taken, since loading the model is slow. Without it, words alone decide.
                let near =
                    advises.then(|| self.neighbours(store, || Ok(vec![store.find_project(project)?]), prompt, 4));
                let (near, guard) =
                    (near.and_then(Result::ok).unwrap_or_default(), self.guard(project, &project.root, &[]));
                with_context(store, actor, |context| {
                    handlers::prompt(context, step, advises.then_some(prompt), &near, &scrubber, &guard)
                })
            }
            Observed::Before(call) => Ok(Answer { reply: self.decide(store, actor, cwd, call)?, ..Answer::default() }),
            Observed::After(step) => {
                let guard = self.guard(project, &project.root, &[]);
                with_context(store, actor, |context| handlers::after(context, step, advises, &scrubber, &guard))
            }
            Observed::Ended(step) => {
                let guard = self.guard(project, &project.root, &[]);
                with_context(store, actor, |context| handlers::ended(context, step, advises, &guard))
            }
            Observed::Audit(entry) => with_context(store, actor, |context| {
                store.append_audit(Entry { project: context.project, ..entry.clone() }).map(|()| Answer::default())
            }),
            Observed::Stop => with_context(store, actor, learn::task::close_turn).map(|()| Answer::default()),
        }
    }
}

impl Observed {
    /// What tells it from another event of the same moment.
    fn content(&self) -> String {
        match self {
            Self::Prompt(step, _) | Self::After(step) | Self::Ended(step) => {
                let changes = step.changes.iter().map(|change| format!(" {} {}", change.file, change.added));
                format!("{} {}{}", step.text, step.status.name(), changes.collect::<String>())
            }
            Self::Before(call) => call.detail.clone(),
            Self::Start { .. } | Self::Stop | Self::Audit(_) => String::new(),
        }
    }
}

/// Runs `work` in one transaction, and saves the thread if it changed.
pub fn with_context<T>(store: &Store, actor: &Actor, work: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
    store.write(|| {
        let before = store.thread(actor.thread)?;
        let Owner { project, checkout } = store.add_project(&actor.project)?;
        let mut context = Context {
            store,
            rules: &store.rules,
            actor,
            project,
            checkout,
            thread: before.clone(),
            reviewed: Vec::new(),
        };
        let result = work(&mut context)?;
        if context.thread != before {
            store.save_thread(actor, context.project, &context.thread)?;
        }
        Ok(result)
    })
}
