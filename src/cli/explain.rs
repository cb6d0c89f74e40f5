use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use super::{App, BOLD, read_input, text_argument};
use crate::client::{Client, parse_json};
use crate::engine::Explanation;
use crate::learn::Reviewed;
use crate::model::{Event, EventKind, Source};
use crate::recall::Candidate;
use crate::recall::render::inert;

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

impl Explain {
    pub fn run(self, app: &App) -> Result<()> {
        let explanation = match self.event(app)? {
            Some(event) => app.memory.explain(event)?,
            None => Explanation::of_silence("onceburned does not act on this event"),
        };
        if !app.printed(&explanation)? {
            explanation.print()?;
        }
        Ok(())
    }

    fn event(&self, app: &App) -> Result<Option<Event>> {
        let Some(file) = &self.event else {
            let kind = if self.task.is_empty() {
                EventKind::Start { compacted: false }
            } else {
                EventKind::Prompt(text_argument(&self.task)?)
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
            .with_context(|| format!("this is not a payload of {}; --client names another", self.client.name()))?;
        Ok(event)
    }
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
        for Reviewed { error, reason } in &self.open_failures {
            say!("\nAn open failure: {}\n  {}", reason.0, inert(error, 100));
        }
        for Candidate { id, episode, score, factors: f, shown, reason, .. } in &self.candidates {
            say!(
                "\n#{id} {}: {}\n  {}",
                if *shown { "shown" } else { "not shown" },
                reason.0,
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
