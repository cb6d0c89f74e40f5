//! Experience memory for coding agents: when a failure comes back, the agent is told what fixed it.
//!
//! Open a [`Memory`], and give it each [`Event`] of an agent's work. What the [`Reply`] says goes into the agent's
//! context; mostly it says nothing.
//!
//! ```
//! use onceburned::{Action, End, Event, EventKind, Home, Memory, Outcome, Source};
//!
//! # let (folder, project) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! # let project = project.path();
//! let mut memory = Memory::open(Home::in_folder(&folder)?)?;
//! let mut ran = |session: &str, command: &str, status: i32, output: &str| {
//!     let outcome = Outcome::new(output, End::Exit(status));
//!     let kind = EventKind::After(Action::Shell(command.into()), outcome);
//!     memory.handle(Event { source: Source::new(session, project), kind })
//! };
//!
//! ran("monday", "python report.py", 127, "bash: python: command not found");
//! ran("monday", "python3 report.py", 0, "done");
//!
//! let reply = ran("tuesday", "python report.py", 127, "bash: python: command not found");
//! assert!(reply.advice.is_some_and(|advice| advice.contains("python3 report.py")));
//! # Ok::<(), anyhow::Error>(())
//! ```
//!
//! [`Memory::search`], [`Memory::remember`], [`Memory::amend`] and [`Memory::forget`] are the commands of those names. [`Client`] turns the
//! hook payloads of Claude Code and others into events.
#![cfg_attr(not(feature = "internals"), warn(missing_docs))]

// Each folder uses only those that docs/architecture.md lists below it.
#[doc(hidden)]
pub mod cli;
mod client;
mod engine;
mod guard;
mod hook;
mod install;
#[cfg(feature = "internals")]
#[doc(hidden)]
#[path = "../tests/unit/internals.rs"]
pub mod internals;
mod learn;
mod model;
mod observe;
mod privacy;
mod recall;
mod report;
mod rules;
#[cfg(feature = "semantic")]
mod semantic;
mod shell;
mod store;
mod support;
#[cfg(test)]
#[path = "../tests/unit/mod.rs"]
mod tests;

pub use client::Client;
pub use engine::{Correction, Explanation, Forgotten, Memory, Record, Selection, Sharing};
pub use model::{Action, End, EpisodeId, Event, EventKind, FileEdit, Outcome, Reply, Source, Trigger};
pub use rules::Decision;
pub use support::clock::Time;
pub use support::home::Home;
