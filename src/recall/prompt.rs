//! Recall by task, at a prompt. A weak match there is noise in every later request, so the gate is strict.

use anyhow::Result;

use super::gate::Verdict;
use super::{Candidate, Factors, MAX_CHARS, Recall, render};
use crate::episode::{Episode, Kind};
use crate::learn::Context;
use crate::learn::task::{MIN_TITLE_TERMS, subject};
use crate::observe::TITLE_LENGTH;
use crate::store::AdviceKind;
use crate::terms::{coverage, overlap, term_set, terms};
use crate::text::{clip, head};

const STRONG: f32 = 0.7;

pub fn recall(context: &mut Context, prompt: &str) -> Result<Recall> {
    let mut recall = Recall::default();
    let prompt = head(prompt, 2000);
    let (opening, whole) = (subject(&clip(prompt, TITLE_LENGTH)), term_set(prompt));
    if subject(prompt).len() < MIN_TITLE_TERMS {
        return Ok(recall);
    }
    let mut query = Vec::new();
    crate::episode::add_new(&mut query, &terms(prompt), usize::MAX);
    query.truncate(16);
    for episode in context.store.episodes(context.store.propose(&[context.project], &query, 8)?)? {
        let title = subject(&episode.title);
        let likeness = if title.len() < MIN_TITLE_TERMS { 0.0 } else { overlap(&title, &opening) };
        let is_quoted = episode
            .diagnostics
            .iter()
            .map(|diagnostic| term_set(&diagnostic.text))
            .any(|error| error.len() >= 4 && coverage(&error, &whole) >= 0.9);
        let verdict: Verdict = match episode.kind {
            _ if context.thread.said.contains(&episode.uid) => Err("this agent knows it already"),
            Kind::Failure if episode.fix.as_ref().is_none_or(|fix| fix.bypass) || episode.is_discredited() => {
                Err("it has no real fix")
            }
            Kind::Failure if is_quoted => Ok((1.0, "the prompt quotes its error")),
            Kind::Note if title.len() >= MIN_TITLE_TERMS && coverage(&title, &whole) >= STRONG => {
                Ok((0.8, "the prompt is about this note"))
            }
            // Under a title that says nothing of the failure, it was only met on the way.
            Kind::Failure if likeness >= STRONG && title.intersection(&term_set(episode.headline())).count() >= 2 => {
                Ok((likeness * 0.9, "the same task met it"))
            }
            Kind::Task if likeness >= STRONG && episode.occurrences <= 3 => {
                Ok((likeness, "a task with much the same title"))
            }
            _ => Err("too weak a match"),
        };
        let factors =
            |episode: &Episode, strength| Factors::of(episode, strength, context.project, None, context.actor.at);
        recall.candidates.push(Candidate::new(episode, verdict, factors));
    }
    recall.candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    recall.candidates.iter_mut().skip(1).for_each(|candidate| candidate.withhold("a better one was chosen"));
    let render = |context: &Context, candidate: &Candidate, is_first| {
        render::lesson(&candidate.episode, 0, is_first, context.actor.at, &context.actor.project.root)
    };
    recall.deliver(context, AdviceKind::Prompt, MAX_CHARS, render)?;
    Ok(recall)
}
