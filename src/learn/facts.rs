//! Stable facts about a project: its stack, where its edits go, and the checks that really pass in it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::Result;

use super::Context;
use crate::model::{Status, Step, is_bypass, is_inside};
use crate::privacy::REDACTED;
use crate::rules::{Cause, Effect, FILES, SHELL, language_of};
use crate::shell::{Job, is_cosmetic, is_flag, shell_word};
use crate::support::text::{extension, glob};

pub const FILE_TYPE: &str = "file type";
pub const FOLDER: &str = "folder";
pub const MAX_CHECK: usize = 200;
pub const CHECKS: [&str; 3] = ["test", "lint", "build"];

pub fn note(context: &Context, step: &Step) -> Result<()> {
    let note = |kind: &str, value: &str| context.store.note_fact(context.owner(), kind, value, context.actor);
    for (kind, command) in (0..step.passed_jobs().len()).filter_map(|at| general_check(step, at)) {
        note(kind, &command)?;
    }
    let cannot_run = step.status == Status::Failed
        && step.diagnostics.first().is_some_and(|diagnostic| diagnostic.cause == Cause::Invocation);
    if let Some((kind, command)) = step.culprit.filter(|_| cannot_run).and_then(|at| general_check(step, at)) {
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

/// The check at `at` in the form that serves any task: with its folder and environment, and without the files and tests
/// of this one.
fn general_check(step: &Step, at: usize) -> Option<(&str, String)> {
    let job = step.jobs.get(at)?;
    let kind = job.intent.strip_suffix(":run").filter(|_| job.effect == Effect::Check && !is_bypass(job))?;
    let targets: Vec<&str> = job.own_operands().into_iter().skip(job.verbs().len()).collect();
    let is_whole = |target: &&str| SHELL.whole_targets.iter().any(|whole| glob(whole, target.trim_end_matches('/')));
    let selects = !job.narrowing_flags().is_empty();
    let folder = step.folder_of(job);
    let takes_target = !job.is_task() && job.verbs().is_empty() && !job.args().any(is_flag) && kind == "test";
    if selects || !is_inside(&folder) || folder.starts_with("..") || !takes_target && !targets.iter().all(is_whole) {
        return None;
    }
    let words = job.prefix.iter().chain(&job.words).filter(|word| {
        (*word == "--" || !is_cosmetic(word)) && (!targets.contains(&word.as_str()) || is_whole(&word.as_str()))
    });
    let command = words.map(String::as_str).collect::<Vec<_>>().join(" ").trim_end_matches(" --").to_owned()
        + if targets.iter().all(is_whole) { "" } else { " …" };
    let sets_up =
        |job: &&Job| job.sets_the_path() && job.effect != Effect::Check || job.words.is_empty() || job.name() == "set";
    let setup = step.jobs[..at].iter().filter(sets_up).map(|job| (step.folder_of(job), job.text()));
    let (mut parts, mut current) = (Vec::new(), String::new());
    for (folder, text) in setup.chain([(folder, command)]) {
        if folder != current {
            let from_here =
                if current.is_empty() { Some(folder.as_str()) } else { folder.strip_prefix(&format!("{current}/")) };
            parts.push(format!("cd {}", shell_word(from_here?)));
            current = folder;
        }
        parts.push(text);
    }
    let line = parts.join(" && ");
    // It must run as it is given.
    let is_whole = !line.contains(REDACTED) && !line.trim_end_matches(" …").contains('…');
    (line.len() <= MAX_CHECK && is_whole).then_some((kind, line))
}

/// Read afresh each time, so that it is never out of date.
pub fn stack(root: &Path) -> BTreeSet<&'static str> {
    let names = fs::read_dir(root).into_iter().flatten().flatten().take(500).map(|entry| entry.file_name());
    let stack_of = |name: &str| FILES.stacks.iter().find(|(marker, _)| glob(marker, name)).map(|(_, stack)| *stack);
    names.filter_map(|name| stack_of(name.to_str()?)).collect()
}
