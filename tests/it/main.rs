//! One test binary, which drives the real program in a scratch home.

mod clients;
mod commands;
mod faults;
mod guard;
mod installing;
mod learning;
mod memories;
mod planting;
mod projects;
mod properties;
mod repairing;
mod rules;
mod sandbox;
mod secrets;
mod seeing;
#[cfg(feature = "semantic")]
mod semantic;
mod sharing;
mod transcripts;
mod trust;
