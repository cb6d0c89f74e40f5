//! A turn that changed files and ended in a passing check is worth finding again.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;

use super::Context;
use super::lesson::merge;
use crate::model::{Episode, EpisodeKind, MAX_FILES, Status, StepId};
use crate::rules::{Effect, Intent, language_of};
use crate::support::add_new;
use crate::support::key::Key;
use crate::support::terms::term_set;
use crate::support::text::file_name;

pub const MIN_TITLE_TERMS: usize = 3;
/// What people say to steer an agent, whatever the work is.
const STEERING: &str = "yes yeah ok okay sure thanks good great go going ahead keep continue proceed done until again more next one both \
    implement plan review reviews comment comments feedback address check look see commit push pr branch merge main changes change make \
    run fix use work agent agents task issue issues thoughts think want need like new them they";

/// The terms of a title that say what the work is.
pub fn subject(title: &str) -> BTreeSet<String> {
    static IDLE: LazyLock<BTreeSet<String>> = LazyLock::new(|| term_set(STEERING));
    let mut terms = &term_set(&without_links(title)) - &IDLE;
    terms.retain(|term| !term.starts_with(|c: char| c.is_ascii_digit()));
    terms
}

/// All of a project's links are alike, whatever they lead to, and so are its paths but for their ends.
pub fn without_links(text: &str) -> String {
    text.split_whitespace().filter(|word| !word.contains("://")).map(file_name).collect::<Vec<_>>().join(" ")
}

pub fn close_turn(context: &mut Context) -> Result<()> {
    let Context { store, actor, project, .. } = *context;
    let steps = store.steps(actor.thread, context.thread.settled.next()..StepId::LAST, 300)?;
    let Some(last) = steps.last() else { return Ok(()) };
    context.thread.settled = last.id;
    let (mut files, mut check) = (Vec::new(), None);
    for step in steps.iter().map(|past| &past.step) {
        let changed = step.project_files();
        add_new(&mut files, &changed, MAX_FILES);
        check = check.filter(|_| changed.iter().all(|file| language_of(file).is_none()));
        if let Some(job) = step.jobs.iter().rfind(|job| job.effect == Effect::Check).filter(|_| !files.is_empty()) {
            check = (step.status == Status::Passed).then_some(job);
        }
    }
    let title = context.thread.title.clone();
    let uid = Key::of(["task", &title]);
    let is_forgotten = store.forgotten(project, uid)?.is_some_and(|forgotten| forgotten >= actor.at);
    // The files of a merge are whichever happened to conflict.
    let has_conflict =
        || steps.iter().filter_map(|past| past.step.failed_job()).any(|job| job.intent == Intent::GitSync);
    if check.is_some() && !has_conflict() && subject(&title).len() >= MIN_TITLE_TERMS && !is_forgotten {
        let task = Episode {
            title,
            checkout: context.checkout,
            files,
            job: check.cloned(),
            sessions: vec![actor.session],
            ..Episode::new(project, EpisodeKind::Task, uid, actor.at)
        };
        merge(store, task)?;
        context.thread.say_once(uid);
    }
    Ok(())
}
