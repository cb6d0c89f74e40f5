//! The pipeline that live hooks, `learn` and `explain` share: an event becomes [`Work`], and work meets the store.

mod backlog;
mod before;
mod erase;
mod handlers;
mod indexes;
mod input;
pub mod live;

use std::path::{Path, PathBuf};

use anyhow::Result;
pub use before::{Check, session_trust};
pub use erase::Selection;
pub use handlers::Answer;
pub use input::MAX_PAYLOAD;
use serde::{Deserialize, Serialize};

use crate::audit::Entry;
use crate::event::{Action, Event, Kind, Source};
use crate::home::Home;
use crate::learn::{self, Context};
use crate::observe::job::MAX_COMMAND;
use crate::observe::{Scrubber, Step};
use crate::privacy::Ignored;
use crate::project::Project;
use crate::settings::Settings;
use crate::store::{Owner, Store};
use crate::text::head;
use crate::thread::Actor;

pub struct Pipeline {
    pub home: Home,
    pub settings: Settings,
    #[cfg(feature = "semantic")]
    pub semantic: crate::semantic::Semantic,
}

/// An event that has been observed, and now needs the store.
#[derive(Serialize, Deserialize)]
pub struct Work {
    pub actor: Actor,
    cwd: PathBuf,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Start {
        compacted: bool,
    },
    /// With the whole prompt, which is searched for and never written.
    Prompt(Step, #[serde(skip)] String),
    After(Step),
    Stop,
    /// A decision of the guard.
    Audit(Entry),
}

impl Pipeline {
    pub fn load(home: Home) -> Result<Self> {
        crate::rules::install_packs(&home.packs())?;
        Ok(Self::with(Settings::load(&home)?, home))
    }

    pub fn with(settings: Settings, home: Home) -> Self {
        Self {
            #[cfg(feature = "semantic")]
            semantic: crate::semantic::Semantic::new(&home, &settings),
            home,
            settings,
        }
    }

    pub fn project_of(&self, source: &Source) -> Project {
        Project::of(&source.cwd, source.origin.as_deref(), &self.home.user)
    }

    pub fn scrubber<'a>(&'a self, project: &'a Project, cwd: &'a Path) -> Scrubber<'a> {
        Scrubber::new(project, cwd, &self.home.user, self.settings.privacy.excerpts)
    }

    fn ignored(&self) -> Option<Ignored<'_>> {
        Ignored::of(&self.settings.privacy.ignore, &self.home.user)
    }

    /// Whether the event happened in, or reaches into, an ignored folder.
    fn is_private(&self, source: &Source, action: Option<&Action>) -> bool {
        self.ignored().is_some_and(|ignored| {
            ignored.holds(&source.cwd, "") || action.is_some_and(|action| ignored.is_reached_by(&source.cwd, action))
        })
    }

    /// `None` for an event that is not recorded. It touches no store, so no lock is held while output is read.
    pub fn observe(&self, event: Event, project: Project, live: bool) -> Option<Work> {
        let Event { source, kind } = event;
        let action = if let Kind::After(action, _) = &kind { Some(action) } else { None };
        if matches!(action, Some(Action::Shell(line)) if line.len() > MAX_COMMAND) || self.is_private(&source, action) {
            return None;
        }
        let scrubber = self.scrubber(&project, &source.cwd);
        let mut task = match kind {
            Kind::Start { compacted } => Task::Start { compacted },
            Kind::Prompt(prompt) => Task::Prompt(Step::prompt(&prompt, &scrubber), head(&prompt, 4000).to_owned()),
            Kind::After(action, outcome) => Task::After(Step::of(&action, &outcome, &scrubber)),
            Kind::Stop => Task::Stop,
            Kind::Before(_) => return None,
        };
        let is_admitted = self.ignored().is_none_or(|ignored| match &mut task {
            Task::Prompt(_, prompt) => !ignored.is_named_in(&source.cwd, prompt),
            Task::After(step) => ignored.admit(step, &project.root, &source.cwd),
            _ => true,
        });
        if !is_admitted {
            return None;
        }
        let content = match &task {
            Task::Prompt(step, _) | Task::After(step) if source.call.is_none() => {
                step.changes.iter().fold(format!("{} {:?}", step.text, step.status), |content, change| {
                    format!("{content} {} {}", change.file, change.added)
                })
            }
            _ => String::new(),
        };
        Some(Work { actor: Actor::new(&source, project, live, &content), cwd: source.cwd, task })
    }

    /// Without `advises` it only learns.
    pub fn apply(&self, store: &Store, work: &mut Work, advises: bool) -> Result<Answer> {
        let Work { actor, cwd, task } = work;
        let scrubber = self.scrubber(&actor.project, cwd);
        // Before the lock is taken, since loading the model is slow. Without it, words alone decide.
        let near = match task {
            Task::Prompt(_, prompt) if advises => {
                self.neighbours(store, || Ok(vec![store.find_project(&actor.project)?]), prompt, 4).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        with_context(store, actor, |context| match task {
            Task::Start { compacted } if advises => handlers::start(
                context,
                *compacted,
                &self.guard(&actor.project, &actor.project.root, &self.packs(&actor.project)),
            ),
            Task::Start { .. } => Ok(Answer::default()),
            Task::Prompt(step, prompt) => {
                let guard = self.guard(&actor.project, &actor.project.root, &[]);
                handlers::prompt(context, step, advises.then_some(prompt), &near, &scrubber, &guard)
            }
            Task::Audit(entry) => {
                store.append_audit(Entry { project: context.project, ..entry.clone() }).map(|()| Answer::default())
            }
            Task::After(step) => handlers::after(context, step, advises, &scrubber),
            Task::Stop => learn::task::close_turn(context).map(|()| Answer::default()),
        })
    }
}

/// Runs `work` in one transaction, and saves the thread if it changed.
fn with_context<T>(store: &Store, actor: &Actor, work: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
    store.write(|| {
        let before = store.thread(actor.thread)?;
        let Owner { project, checkout } = store.add_project(&actor.project)?;
        let mut context = Context { store, actor, project, checkout, thread: before.clone() };
        let result = work(&mut context)?;
        if context.thread != before {
            store.save_thread(actor, context.project, &context.thread)?;
        }
        Ok(result)
    })
}
