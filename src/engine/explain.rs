//! Handles an event for its answer alone, and takes back whatever that wrote.

use anyhow::Result;
use serde::Serialize;

use super::Memory;
use super::handlers::Answer;
use super::pipeline::Observed;
use crate::guard::Ruling;
use crate::learn::Reviewed;
use crate::model::{Diagnostic, Event, EventKind, Status};
use crate::recall::Candidate;
use crate::rules::Decision;

/// What an event would be told, and why. It serializes as `onceburned explain --json` prints it.
#[derive(Debug, Default, Serialize)]
pub struct Explanation {
    /// The event is a command that failed.
    pub failed: bool,
    /// The lines that say why it did.
    pub error: Option<String>,
    /// What the agent would read.
    pub advice: Option<String>,
    /// What would be done about a call that is yet to run.
    pub decision: Option<Decision>,
    guard: Option<Ruling>,
    /// Why there is no advice.
    pub silence: Option<&'static str>,
    pub(crate) candidates: Vec<Candidate>,
    /// What the run means for each failure that its agent has open.
    pub(crate) open_failures: Vec<Reviewed>,
}

impl Explanation {
    pub(crate) fn of_silence(reason: &'static str) -> Self {
        Self { silence: Some(reason), ..Self::default() }
    }
}

impl Memory {
    /// Says what [`Memory::handle`] would reply, and records nothing.
    pub fn explain(&self, mut event: Event) -> Result<Explanation> {
        // Without its id, a call that was recorded is weighed again.
        event.source.call = None;
        if let EventKind::Ended(action, outcome) = event.kind {
            event.kind = EventKind::After(action, outcome);
        }
        let project = self.pipeline.project_of(&event.source);
        let (store, _) = self.read(&project)?;
        let Some(mut observation) = self.pipeline.observe(event, project, true) else {
            return Ok(Explanation::of_silence("it is in an ignored folder, or past a limit"));
        };
        let Answer { reply, candidates, reviewed: open_failures, .. } =
            store.rehearse(|| self.pipeline.apply(&store, &mut observation, true))?;
        let mut explanation = Explanation { advice: reply.text().map(Into::into), ..Explanation::default() };
        let silence = match observation.what {
            Observed::Before(call) => {
                let decision = reply.refusal.map(|(decision, _)| decision);
                (explanation.decision, explanation.guard) = (
                    decision.or(reply.advice.filter(|_| reply.command.is_none()).map(|_| Decision::Warn)),
                    call.ruling,
                );
                "nothing speaks against this call"
            }
            Observed::After(step) if step.status != Status::Failed => "the call did not fail",
            Observed::Start { .. } => "nothing is known here that is worth a briefing",
            Observed::Stop | Observed::Audit(_) => "nothing is ever said at a stop",
            Observed::After(step) | Observed::Ended(step) | Observed::Prompt(step, _) => {
                explanation.failed = step.status == Status::Failed;
                let lines: Vec<String> = step.diagnostics.iter().map(Diagnostic::line).collect();
                explanation.error = (!lines.is_empty()).then(|| lines.join("\n"));
                if candidates.is_empty() { "nothing like it is remembered" } else { "no candidate was fit to show" }
            }
        };
        Ok(Explanation {
            silence: explanation.advice.is_none().then_some(silence),
            candidates,
            open_failures,
            ..explanation
        })
    }
}
