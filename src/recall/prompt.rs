//! Recall by task, at a prompt. A weak match there is noise in every later request, so the gate is strict.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::score::Factors;
use super::verdict::Verdict;
use super::{Candidate, MAX_CHARS, Neighbour, Recall, propose, render};
use crate::guard::Guard;
use crate::learn::Context;
use crate::learn::task::{MIN_TITLE_TERMS, subject, without_links};
use crate::model::{Diagnostic, Episode, EpisodeKind, Fix, FixKind, Reason, Standing, TITLE_LENGTH};
use crate::rules::{Cause, language_of};
use crate::store::AdviceKind;
use crate::support::add_new;
use crate::support::terms::{coverage, overlap, term_set, terms};
use crate::support::text::{clip, extension, file_name, head};

/// The share of a note's words, and the cosines of embeddings, from which a match is strong.
const STRONG: f32 = 0.7;
const SAME_MEANING: f32 = 0.62;
const SAME_TASK: f32 = 0.8;
/// The overlap of their rare words from which two titles are of one subject.
const SAME_SUBJECT: f32 = 0.45;
/// The same, for an agent that is at work already, and mostly knows the files.
const SAME_REQUEST: f32 = 0.7;
/// A word is rare if at most one in twenty of this many of the latest tasks has it.
const SAMPLE: u32 = 80;

pub fn recall(context: &mut Context, prompt: &str, near: &[Neighbour], guard: &Guard) -> Result<Recall> {
    let mut recall = Recall::default();
    let prompt = head(prompt, 2000);
    let (opening, whole) = (subject(&clip(prompt, TITLE_LENGTH)), term_set(prompt));
    if subject(prompt).len() < MIN_TITLE_TERMS {
        return Ok(recall);
    }
    let mut query = Vec::new();
    add_new(&mut query, &terms(&without_links(prompt)), usize::MAX);
    query.truncate(16);
    let (quoted, mut titles) = (terms(prompt), None);
    for (neighbour, mut episode) in propose(context.store, &[context.project], &query, 8, near)? {
        let cosine = neighbour.map_or(0.0, |neighbour| neighbour.cosine);
        let title = subject(&episode.title);
        let is_quoted = episode.diagnostics.iter().filter(|error| says_much(error)).any(|error| {
            let error = terms(&error.text);
            error.len() >= 4 && quoted.windows(error.len()).any(|part| part == error)
        });
        episode.files.retain(|file| is_news(file, prompt, &context.actor.project.root));
        let (mut likeness, mut least) = (0.0, SAME_SUBJECT);
        if names_its_files(&episode, &(&title & &opening)) {
            if titles.is_none() {
                let tasks = context.store.latest(context.project, Standing::Task, SAMPLE)?;
                titles = Some(tasks.iter().map(|task| subject(&task.title)).collect::<Vec<_>>());
            }
            if context.store.count_calls(context.actor.thread)? > 0 {
                least = SAME_REQUEST;
            }
            likeness = rare_likeness(&episode, &title, &opening, titles.as_deref().unwrap_or_default());
        }
        let verdict = match episode.kind {
            _ if context.thread.said.contains(&episode.uid) => Verdict::Rejected(Reason("this agent knows it already")),
            _ if episode.trigger.is_some() => Verdict::Rejected(Reason("it has a moment of its own")),
            EpisodeKind::Failure if !episode.sound_fix().is_some_and(|fix| fix.is_proven() && !fix.is_guess) => {
                Verdict::Rejected(Reason("it has no real fix"))
            }
            EpisodeKind::Failure if edits_only_what_is_gone(&episode, &context.actor.project.root) => {
                Verdict::Rejected(Reason("the code that it mended is gone"))
            }
            EpisodeKind::Failure if is_quoted && !episode.mends_the_layout() => {
                Verdict::Match(1.0, Reason("the prompt quotes its error"))
            }
            EpisodeKind::Note if title.len() >= MIN_TITLE_TERMS && coverage(&title, &whole) >= STRONG => {
                Verdict::Match(0.8, Reason("the prompt is about this note"))
            }
            EpisodeKind::Task if episode.files.is_empty() => Verdict::Rejected(Reason("it has no file to point to")),
            EpisodeKind::Task if says_where_to_look(prompt) => {
                Verdict::Rejected(Reason("the prompt says where to look"))
            }
            EpisodeKind::Task if likeness >= least && episode.occurrences <= 3 => {
                Verdict::Match(likeness, Reason("rare words match, and name the files that it changed"))
            }
            EpisodeKind::Failure | EpisodeKind::Note if cosine >= SAME_MEANING => {
                Verdict::Match(cosine, Reason("the prompt means much the same"))
            }
            EpisodeKind::Task if cosine >= SAME_TASK && episode.occurrences <= 3 => {
                Verdict::Match(cosine, Reason("a task that means much the same"))
            }
            _ => Verdict::Rejected(Reason("too weak a match")),
        };
        let texts = || episode.job.iter().map(|job| job.text()).chain([episode.title.clone()]);
        let is_harmful = || episode.origin.is_some() && texts().any(|text| guard.objects_to_any_part_of(&text));
        let verdict = verdict.unless(is_harmful, Reason("it is imported, and holds a harmful command"));
        let factors = |episode: &Episode, strength| {
            Factors::of(episode, strength, context.project, None, context.actor.at).near(
                neighbour,
                episode,
                context.actor.at,
            )
        };
        recall.candidates.push(Candidate::new(episode, verdict, factors));
    }
    recall.candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    recall.candidates.sort_by_key(|candidate| (!candidate.shown, candidate.episode.origin.is_some()));
    recall.candidates.iter_mut().skip(1).for_each(|candidate| candidate.withhold(Reason("a better one was chosen")));
    let render = |context: &Context, candidate: &Candidate, is_first| {
        render::lesson(&candidate.episode, 0, is_first, context.actor.at, &context.actor.project.root)
    };
    recall.deliver(context, AdviceKind::Prompt, MAX_CHARS, render)?;
    Ok(recall)
}

/// It is code that is still there, and that the prompt does not name itself.
fn is_news(file: &str, prompt: &str, root: &Path) -> bool {
    language_of(file).is_some() && !prompt.contains(file_name(file)) && root.join(file).exists()
}

/// It begins with a file, or asks for a review, which has its diff.
fn says_where_to_look(prompt: &str) -> bool {
    let is_file = |word: &str| {
        word.starts_with('@') && extension(word).is_some()
            || word.contains('/') && !word.contains("://") && language_of(word).is_some()
    };
    head(prompt, TITLE_LENGTH).split_whitespace().any(|word| is_file(word) || word.eq_ignore_ascii_case("review"))
}

/// Such as a script of one task.
fn edits_only_what_is_gone(lesson: &Episode, root: &Path) -> bool {
    let is_gone = |fix: &Fix| fix.edits.iter().all(|edit| render::is_gone(&edit.file, root));
    lesson.fix.as_ref().is_some_and(|fix| fix.kind() == FixKind::Edit && is_gone(fix))
}

/// `IndexError: list index out of range` has a cause of its own each time.
fn says_much(error: &Diagnostic) -> bool {
    let names_something = || {
        let print = error.fingerprint();
        !print.numbers.is_empty() || print.names.iter().any(|name| name.chars().any(char::is_lowercase))
    };
    !error.is_aside && error.cause != Cause::Vague && (error.cause != Cause::Other || names_something())
}

/// Words that make up most of the name of a file that a task changed say what that task was about. A test
/// alone does not show where the code is.
fn names_its_files(task: &Episode, words: &BTreeSet<String>) -> bool {
    let is_named = |file: &String| {
        let name = term_set(file_name(file).split('.').next().unwrap_or_default());
        !term_set(file).contains("test") && coverage(&name, words) > 0.5
    };
    words.len() >= 2 && task.files.iter().any(is_named)
}

/// The overlap of two titles, without the words that many of this project's `titles` have.
fn rare_likeness(
    task: &Episode,
    title: &BTreeSet<String>,
    asked: &BTreeSet<String>,
    titles: &[BTreeSet<String>],
) -> f32 {
    let is_rare =
        |word: &&String| titles.iter().filter(|title| title.contains(*word)).count() <= 2.max(titles.len() / 20);
    let [title, asked] = [title, asked].map(|words| words.iter().filter(is_rare).cloned().collect::<BTreeSet<_>>());
    if names_its_files(task, &(&title & &asked)) { overlap(&title, &asked) } else { 0.0 }
}
