//! Stable facts about a project: its stack, where its edits go, and the checks that really pass in it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::Result;

use super::Context;
use crate::model::{PROJECT_ROOT, Status, Step, is_bypass, is_cosmetic, is_inside};
use crate::rules::{Cause, Effect, FILES, SHELL, language_of};
use crate::shell::{Job, is_flag};
use crate::support::text::{extension, glob};

pub const FILE_TYPE: &str = "file type";
pub const FOLDER: &str = "folder";
pub const CHECKS: [&str; 3] = ["test", "lint", "build"];

pub fn note(context: &Context, step: &Step) -> Result<()> {
    let note = |kind: &str, value: &str| context.store.note_fact(context.owner(), kind, value, context.actor);
    for (kind, command) in step.passed_jobs().iter().filter_map(|job| general_check(job, &step.dir)) {
        note(kind, &command)?;
    }
    let cannot_run = step.status == Status::Failed
        && step.diagnostics.first().is_some_and(|diagnostic| diagnostic.cause == Cause::Invocation);
    if let Some((kind, command)) =
        step.failed_job().filter(|_| cannot_run).and_then(|job| general_check(job, &step.dir))
    {
        context.store.drop_fact(context.project, kind, &command)?;
    }
    for file in &step.project_files() {
        if let Some(extension) = extension(file).filter(|_| language_of(file).is_some()) {
            note(FILE_TYPE, extension)?;
            let folders: Vec<&str> = file.split('/').collect();
            if folders.len() > 1 {
                note(FOLDER, &folders[..(folders.len() - 1).min(2)].join("/"))?;
            }
        }
    }
    Ok(())
}

/// A check in the form that serves any task: without the files and tests of this one.
fn general_check<'a>(job: &'a Job, dir: &str) -> Option<(&'a str, String)> {
    let kind = job.intent.strip_suffix(":run").filter(|_| job.effect == Effect::Check && !is_bypass(job))?;
    let targets: Vec<&str> = job.own_operands().into_iter().skip(job.verbs().len()).collect();
    let is_whole = |target: &&str| SHELL.whole_targets.iter().any(|whole| glob(whole, target.trim_end_matches('/')));
    let selects = !job.narrowing_flags().is_empty();
    let dir = job.dir.as_deref().unwrap_or(dir).trim_end_matches('/');
    let dir = dir.strip_prefix(PROJECT_ROOT).map_or(dir, |inside| inside.trim_start_matches('/'));
    let takes_target = !job.is_task() && job.verbs().is_empty() && !job.args().any(is_flag) && kind == "test";
    if selects || !is_inside(dir) || !takes_target && !targets.iter().all(is_whole) {
        return None;
    }
    let words = job.prefix.iter().chain(&job.words).filter(|word| {
        (*word == "--" || !is_cosmetic(word)) && (!targets.contains(&word.as_str()) || is_whole(&word.as_str()))
    });
    let command = words.map(String::as_str).collect::<Vec<_>>().join(" ").trim_end_matches(" --").to_owned()
        + if targets.iter().all(is_whole) { "" } else { " …" };
    (command.len() <= 100)
        .then(|| (kind, if matches!(dir, "" | ".") { command } else { format!("cd {dir} && {command}") }))
}

/// Read afresh each time, so that it is never out of date.
pub fn stack(root: &Path) -> BTreeSet<&'static str> {
    let names = fs::read_dir(root).into_iter().flatten().flatten().take(500).map(|entry| entry.file_name());
    let stack_of =
        |name: &str| FILES.stacks.iter().find(|(marker, _)| glob(marker, name)).map(|(_, stack)| stack.as_str());
    names.filter_map(|name| stack_of(name.to_str()?)).collect()
}
