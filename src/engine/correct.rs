//! Autocorrect: what may forbid a correction, and who is told of one.

use anyhow::Result;

use super::before::summary;
use super::pipeline::{Pipeline, with_context};
use crate::client::permissions::is_restricted;
use crate::guard::audit::{Entry, Measure};
use crate::model::{Action, Actor, Advised, Reply};
use crate::recall::correction::{self, Call, Correction};
use crate::recall::render::{TAG, code};
use crate::store::{AdviceKind, Store};
use crate::support::key::Key;

/// How many corrected commands may be running at once.
const MAX_PENDING: usize = 16;

impl Pipeline {
    pub(super) fn correct(&self, store: &Store, actor: &Actor, call: &Call, hears_before: bool) -> Result<Reply> {
        let found = correction::find(store, store.find_project(&actor.project)?, call)?;
        let Some(Correction { line, reasons }) = found else { return Ok(Reply::default()) };
        let (forms, packs) = ([call.line, &line], self.packs(&actor.project));
        let guard = self.guard(&actor.project, call.cwd, &packs);
        if forms.iter().any(|form| guard.objects_to(form)) || is_restricted(forms, &self.home, call.cwd).unwrap_or(true)
        {
            return Ok(Reply::default());
        }
        let scrubber = self.scrubber(&actor.project, call.cwd);
        let [old, new] = forms.map(|form| summary(&Action::Shell(form.into()), &scrubber));
        let why: Vec<String> = reasons.iter().map(|(id, reason)| format!("{reason} (#{id})")).collect();
        let said = format!("{}, so the command was corrected to {}.", why.join(", and "), code(&new, 160));
        let advice = format!("{TAG} {said}");
        with_context(store, actor, |context| {
            for (rank, &(episode, _)) in reasons.iter().enumerate() {
                let length = if rank == 0 { advice.chars().count() } else { 0 };
                let advice = store.add_advice(actor, context.project, AdviceKind::Correction, Some(episode), length)?;
                context.thread.corrections.push((Key::of([&new]), Advised { advice, episode }));
            }
            let pending = &mut context.thread.corrections;
            pending.drain(..pending.len().saturating_sub(MAX_PENDING));
            if !hears_before {
                context.thread.warning = Some(advice.clone());
            }
            let Actor { at, session, thread, call, .. } = *actor;
            let (project, rule, detail) = (context.project, "autocorrect".into(), format!("{old} → {new}"));
            let decision = Measure::Correct;
            store.append_audit(Entry { at, project, session, thread, call, decision, rule, detail, ..Entry::default() })
        })?;
        let notice = Some(format!("onceburned: corrected to {}: {}", code(&new, 80), why.join(", and ")));
        Ok(Reply { advice: hears_before.then_some(advice), command: Some(line), notice, refusal: None })
    }
}
