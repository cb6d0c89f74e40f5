//! One test binary, which drives the real program and the library in a scratch home.

mod background;
mod clients;
mod commands;
mod correcting;
mod faults;
mod guard;
mod installing;
mod learning;
mod library;
mod memories;
mod owning;
mod planting;
mod projects;
mod repairing;
mod sandbox;
mod seeing;
#[cfg(feature = "semantic")]
mod semantic;
mod sharing;
mod stories;
mod syntaxes;
mod transcripts;
mod trust;
