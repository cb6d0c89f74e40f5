use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::{App, BOLD, warn};
use crate::client::Client;
use crate::engine::ReplayReport;
use crate::support::text::{counted, one_line};

/// Learn from past transcripts of Claude Code, Codex and Gemini CLI. Safe to repeat
#[derive(Args)]
pub struct Learn {
    /// Transcripts, or folders of them. By default, the clients' own folders
    pub paths: Vec<PathBuf>,
    /// Store nothing; show what agents would have been told, and when
    #[arg(long)]
    pub dry_run: bool,
}

impl Learn {
    pub fn run(self, app: &App) -> Result<()> {
        self.run_for(app, &Client::INSTALLABLE, false)
    }

    /// Within `init`, only text is printed, and bad lines are no error.
    pub fn run_for(mut self, app: &App, clients: &[Client], within_init: bool) -> Result<()> {
        if self.paths.is_empty() {
            self.paths.extend(clients.iter().flat_map(|client| client.transcript_folders(app.home())));
        }
        let report = app.memory.replay_transcripts(&self.paths, self.dry_run)?;
        report.problems.iter().for_each(warn);
        if !(within_init && app.json || app.printed(&report)?) {
            print(&report)?;
        }
        ensure!(report.problems.is_empty() || within_init || report.steps > 0, "nothing could be learned");
        Ok(())
    }
}

fn print(report: &ReplayReport) -> Result<()> {
    for said in report.advice.iter().flatten() {
        say!("{BOLD}{}  {}  {}{BOLD:#}\n{}\n", said.at.to_seconds(), one_line(&said.project), said.after, said.text);
    }
    let fixes = if report.fixes_learned == 1 { "1 fix".into() } else { format!("{} fixes", report.fixes_learned) };
    let found = format!("{}, {}, {fixes} learned", counted(report.steps, "step"), counted(report.failures, "failure"));
    match &report.advice {
        _ if report.transcripts == 0 => {
            say!("Found no transcripts with anything new. `onceburned learn PATH` reads them from elsewhere.")
        }
        Some(advice) => say!(
            "Read {}: {found}. It would have spoken {}. Nothing was stored.",
            counted(report.transcripts, "transcript"),
            counted(advice.len(), "time")
        ),
        None => {
            say!("Read {}: {found}. See them with `onceburned show --all`.", counted(report.transcripts, "transcript"))
        }
    }
    Ok(())
}
