use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde::Serialize;

use super::{App, BOLD, read_input, text_argument};
use crate::client::{Client, parse_json};
use crate::event::{Decision, Event, Kind, Source};
use crate::guard::Ruling;
use crate::hook::Task;
use crate::observe::Status;
use crate::recall::Candidate;
use crate::recall::render::inert;
use crate::store::Store;

/// Show what a task or an event would be told, and why. Records nothing
#[derive(Args)]
pub struct Explain {
    /// A prompt. With neither this nor --event, the briefing at the start of a session
    #[arg(conflicts_with = "event")]
    task: Vec<String>,
    /// A hook's payload; `-` is standard input
    #[arg(long, value_name = "FILE")]
    event: Option<PathBuf>,
    /// Whose payload it is
    #[arg(long, default_value = "claude")]
    client: Client,
}

#[derive(Default, Serialize)]
pub struct Explanation {
    failed: bool,
    error: Option<String>,
    pub advice: Option<String>,
    decision: Option<Decision>,
    guard: Option<Ruling>,
    /// Why there is no advice.
    silence: Option<&'static str>,
    candidates: Vec<Candidate>,
}

impl Explain {
    pub fn run(self, app: &App) -> Result<()> {
        let (store, _) = app.read()?;
        let mut explanation = match self.event(app)? {
            Some(event) => store.rehearse(|| explain(app, &store, event))?,
            None => Explanation { silence: Some("onceburned does not act on this event"), ..Explanation::default() },
        };
        let by_candidates = if explanation.candidates.is_empty() {
            "nothing like it is remembered"
        } else {
            "no candidate was fit to show"
        };
        explanation.silence = explanation.silence.or(Some(by_candidates)).filter(|_| explanation.advice.is_none());
        if !app.printed(&explanation)? {
            explanation.print()?;
        }
        Ok(())
    }

    fn event(&self, app: &App) -> Result<Option<Event>> {
        let Some(file) = &self.event else {
            let kind = if self.task.is_empty() {
                Kind::Start { compacted: false }
            } else {
                Kind::Prompt(text_argument(&self.task)?)
            };
            return Ok(Some(Event {
                source: Source { client: "explain", at: app.now, cwd: app.cwd.clone(), ..Source::default() },
                kind,
            }));
        };
        let payload =
            parse_json(&read_input(file)?).with_context(|| format!("{} is not a JSON payload", file.display()))?;
        let event = self
            .client
            .sender(&payload)
            .event(&payload, app.now)
            .with_context(|| format!("this is not a payload of {}; --client names another", self.client.title()))?;
        // Without its id, a call that was recorded is weighed again.
        Ok(event.map(|event| Event { source: Source { call: None, ..event.source }, ..event }))
    }
}

/// Runs the very handlers that a hook would.
pub fn explain(app: &App, store: &Store, event: Event) -> Result<Explanation> {
    let project = app.pipeline.project_of(&event.source);
    if let Kind::Before(action) = &event.kind {
        let check = app.pipeline.check(event.source, action, project);
        let reply = app.pipeline.decide(store, &check)?;
        let (decision, reason) = reply.refusal.unzip();
        let decision = decision.or(reply.advice.as_ref().map(|_| Decision::Warn));
        return Ok(Explanation {
            advice: reason.or(reply.advice),
            decision,
            guard: check.ruling,
            silence: Some("nothing speaks against this call"),
            ..Explanation::default()
        });
    }
    let Some(mut work) = app.pipeline.observe(event, project, true) else {
        return Ok(Explanation {
            silence: Some("it is in an ignored folder, or past a limit"),
            ..Explanation::default()
        });
    };
    let answer = app.pipeline.apply(store, &mut work, true)?;
    let mut explanation =
        Explanation { advice: answer.advice, candidates: answer.candidates, ..Explanation::default() };
    match &work.task {
        Task::After(step) if step.status == Status::Failed => {
            let lines: Vec<String> = step.diagnostics.iter().map(|diagnostic| diagnostic.line()).collect();
            (explanation.failed, explanation.error) = (true, Some(lines.join("\n")).filter(|lines| !lines.is_empty()));
        }
        Task::After(_) => explanation.silence = Some("the call did not fail"),
        Task::Start { .. } => explanation.silence = Some("nothing is known here that is worth a briefing"),
        Task::Stop => explanation.silence = Some("nothing is ever said at a stop"),
        Task::Prompt(..) | Task::Audit(_) => {}
    }
    Ok(explanation)
}

impl Explanation {
    fn print(&self) -> Result<()> {
        if self.failed {
            say!("{BOLD}It failed.{BOLD:#} {}", self.error.as_deref().unwrap_or("The output does not say why."));
        }
        match &self.advice {
            Some(advice) => say!("{BOLD}The agent is told:{BOLD:#}\n{advice}"),
            None => say!("{BOLD}The agent is told nothing:{BOLD:#} {}.", self.silence.unwrap_or_default()),
        }
        for Candidate { id, episode, score, factors: f, shown, reason, .. } in &self.candidates {
            say!(
                "\n#{id} {}: {reason}\n  {}",
                if *shown { "shown" } else { "not shown" },
                inert(episode.headline(), 100)
            );
            if *score == 0.0 {
                continue;
            }
            say!(
                "  {score:.2} = match {:.2} × decay {:.2} × importance {:.2} × outcome {:.2} × reuse {:.2} × project {:.2} × language {:.2} × folder {:.2}{}",
                f.strength,
                f.decay,
                f.importance,
                f.outcome,
                f.reuse,
                f.project,
                f.language,
                f.folder,
                f.topic.map_or_else(String::new, |topic| format!(" × topic {topic:.2}"))
            );
        }
        Ok(())
    }
}
