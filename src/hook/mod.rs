//! The pipeline that live hooks, `learn` and `explain` share: an event becomes [`Work`], and work meets the store.

mod before;
mod handlers;
mod indexes;
mod input;
pub mod live;
mod privacy;

use std::path::{Path, PathBuf};

use anyhow::Result;
pub use before::{Check, session_trust};
pub use handlers::Answer;
pub use input::MAX_PAYLOAD;
use serde::{Deserialize, Serialize};

use crate::event::{Action, Event, Kind, Source};
use crate::home::Home;
use crate::key::Key;
use crate::learn::{self, Context};
use crate::observe::{Scrubber, Step};
use crate::project::Project;
use crate::settings::Settings;
use crate::store::{Store, spool};
use crate::text::head;
use crate::thread::Actor;

pub const MAX_COMMAND: usize = 1 << 20;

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
}

/// Work that waits, with the evidence that a stored step leaves out.
#[derive(Serialize, Deserialize)]
struct Spooled {
    work: Work,
    mentioned: Vec<Key>,
    is_doubtful: bool,
    weights: Vec<i32>,
}

impl Spooled {
    fn into_work(mut self) -> Work {
        if let Task::After(step) = &mut self.work.task {
            (step.mentioned, step.is_doubtful) = (self.mentioned, self.is_doubtful);
            step.diagnostics.iter_mut().zip(self.weights).for_each(|(diagnostic, weight)| diagnostic.weight = weight);
        }
        self.work
    }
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

    /// `None` for an event that is not recorded. It touches no store, so no lock is held while output is read.
    pub fn observe(&self, event: Event, project: Project, live: bool) -> Option<Work> {
        let Event { source, kind } = event;
        let action = if let Kind::After(action, _) = &kind { Some(action) } else { None };
        if matches!(action, Some(Action::Shell(line)) if line.len() > MAX_COMMAND) || self.is_private(&source, action) {
            return None;
        }
        let scrubber = self.scrubber(&project, &source.cwd);
        let task = match kind {
            Kind::Start { compacted } => Task::Start { compacted },
            Kind::Prompt(prompt) => Task::Prompt(Step::prompt(&prompt, &scrubber), head(&prompt, 4000).to_owned()),
            Kind::After(action, outcome) => Task::After(Step::of(&action, &outcome, &scrubber)),
            Kind::Stop => Task::Stop,
            Kind::Before(_) => return None,
        };
        if matches!(&task, Task::Prompt(step, _) | Task::After(step) if self.quotes_private(step, &project)) {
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
            Task::Start { compacted } if advises => handlers::start(context, *compacted),
            Task::Start { .. } => Ok(Answer::default()),
            Task::Prompt(step, prompt) => handlers::prompt(context, step, advises.then_some(prompt), &near, &scrubber),
            Task::After(step) => handlers::after(context, step, advises, &scrubber),
            Task::Stop => learn::task::close_turn(context).map(|()| Answer::default()),
        })
    }

    /// Leaves a step for a later run.
    fn spool(&self, mut work: Work) -> Result<()> {
        if let Task::Prompt(step, _) | Task::After(step) = &mut work.task {
            learn::trim_changes(step, None, &self.scrubber(&work.actor.project, &work.cwd));
            let weights = step.diagnostics.iter().map(|diagnostic| diagnostic.weight).collect();
            let spooled = Spooled { mentioned: step.mentioned.clone(), is_doubtful: step.is_doubtful, weights, work };
            spool::put(&self.home.data, &spooled.work.actor, &spooled)?;
        }
        Ok(())
    }

    /// Learns up to `limit` spooled steps.
    pub fn drain_spool(&self, store: &Store, limit: usize) -> Result<()> {
        let files = spool::waiting(&self.home.data);
        for files in files[..files.len().min(limit)].chunks(50) {
            store.write(|| {
                files
                    .iter()
                    .filter_map(|file| spool::read(file).map(Spooled::into_work))
                    .try_for_each(|mut work| self.apply(store, &mut work, false).map(drop))
            })?;
            // Another process may have been quicker; a step that both took counts once.
            files.iter().for_each(|file| drop(std::fs::remove_file(file)));
        }
        Ok(())
    }
}

/// Runs `work` in one transaction, and saves the thread if it changed.
fn with_context<T>(store: &Store, actor: &Actor, work: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
    store.write(|| {
        let before = store.thread(actor.thread)?;
        let mut context =
            Context { store, actor, project: store.add_project(&(&actor.project).into())?, thread: before.clone() };
        let result = work(&mut context)?;
        if context.thread != before {
            store.save_thread(actor, context.project, &context.thread)?;
        }
        Ok(result)
    })
}
