//! Experience memory for coding agents. docs/architecture.md shows how the parts fit.
//!
//! The library serves the `onceburned` binary and its tests; its API is not stable.

pub mod audit;
pub mod cli;
pub mod client;
pub mod clock;
pub mod episode;
pub mod event;
pub mod fix;
pub mod guard;
pub mod home;
pub mod hook;
pub mod key;
pub mod learn;
pub mod observe;
pub mod privacy;
pub mod project;
pub mod recall;
pub mod report;
pub mod rules;
#[cfg(feature = "semantic")]
pub mod semantic;
pub mod settings;
pub mod share;
pub mod store;
pub mod terms;
pub mod text;
pub mod thread;
