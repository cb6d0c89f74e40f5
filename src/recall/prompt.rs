//! Recall by task, at a prompt. A weak match there is noise in every later request, so the gate is strict.

use anyhow::Result;

use super::gate::Verdict;
use super::{Candidate, Factors, MAX_CHARS, Neighbour, Recall, propose, render};
use crate::episode::{Episode, Kind};
use crate::guard::Guard;
use crate::learn::Context;
use crate::learn::task::{MIN_TITLE_TERMS, subject};
use crate::observe::TITLE_LENGTH;
use crate::store::AdviceKind;
use crate::terms::{coverage, overlap, term_set, terms};
use crate::text::{clip, head};

/// The overlap of two titles, and the cosines of embeddings, from which a match is strong.
const STRONG: f32 = 0.7;
const SAME_MEANING: f32 = 0.62;
const SAME_TASK: f32 = 0.8;

pub fn recall(context: &mut Context, prompt: &str, near: &[Neighbour], guard: &Guard) -> Result<Recall> {
    let mut recall = Recall::default();
    let prompt = head(prompt, 2000);
    let (opening, whole) = (subject(&clip(prompt, TITLE_LENGTH)), term_set(prompt));
    if subject(prompt).len() < MIN_TITLE_TERMS {
        return Ok(recall);
    }
    let mut query = Vec::new();
    crate::episode::add_new(&mut query, &terms(prompt), usize::MAX);
    query.truncate(16);
    for (neighbour, episode) in propose(context.store, &[context.project], &query, 8, near)? {
        let cosine = neighbour.map_or(0.0, |neighbour| neighbour.cosine);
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
            Kind::Failure | Kind::Note if cosine >= SAME_MEANING => Ok((cosine, "the prompt means much the same")),
            Kind::Task if cosine >= SAME_TASK && episode.occurrences <= 3 => {
                Ok((cosine, "a task that means much the same"))
            }
            _ => Err("too weak a match"),
        };
        let texts = || episode.job.iter().map(|job| job.text()).chain([episode.title.clone()]);
        let is_harmful = || episode.origin.is_some() && texts().any(|text| guard.objects_to_any_part_of(&text));
        let verdict =
            verdict.and_then(
                |found| if is_harmful() { Err("it is imported, and holds a harmful command") } else { Ok(found) },
            );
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
    recall.candidates.iter_mut().skip(1).for_each(|candidate| candidate.withhold("a better one was chosen"));
    let render = |context: &Context, candidate: &Candidate, is_first| {
        render::lesson(&candidate.episode, 0, is_first, context.actor.at, &context.actor.project.root)
    };
    recall.deliver(context, AdviceKind::Prompt, MAX_CHARS, render)?;
    Ok(recall)
}
