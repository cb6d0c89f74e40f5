use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::screen::{BOLD, DIM, GOOD, INDENT, PLAIN, Screen};
use super::{App, warn};
use crate::client::Client;
use crate::engine::ReplayReport;
use crate::report::stats::Repeated;
use crate::support::text::{counted, one_line};

/// Learn from your agents' past transcripts. Safe to repeat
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
        self.run_for(app, &Vec::from_iter(Client::installable()), false)
    }

    /// Within `init`, only text is printed, and bad lines are no error.
    pub fn run_for(mut self, app: &App, clients: &[Client], within_init: bool) -> Result<()> {
        if self.paths.is_empty() {
            self.paths.extend(clients.iter().flat_map(|client| client.transcripts(app.home())));
        }
        let report = app.memory.replay_transcripts(&self.paths, self.dry_run)?;
        report.problems.iter().for_each(warn);
        if !(within_init && app.json || app.printed(&report)?) {
            print(&report, app)?;
        }
        ensure!(report.problems.is_empty() || within_init || report.steps > 0, "nothing could be learned");
        Ok(())
    }
}

fn print(report: &ReplayReport, app: &App) -> Result<()> {
    let screen = Screen::new();
    for said in report.advice.iter().flatten() {
        screen.row(
            "",
            BOLD,
            &format!("{}  {}  {}", said.at.to_seconds(), app.folder(&said.root), one_line(&said.after)),
            "",
        )?;
        said.text.lines().try_for_each(|line| screen.wrapped("", "    ", PLAIN, line))?;
        say!("");
    }
    if report.transcripts == 0 {
        return screen
            .text(PLAIN, "Found no transcripts with anything new. `onceburned learn PATH` reads them from elsewhere.");
    }
    let fixes = if report.fixes_learned == 1 { "1 fix".into() } else { format!("{} fixes", report.fixes_learned) };
    let found = format!("{}, {}, {fixes} learned", counted(report.steps, "step"), counted(report.failures, "failure"));
    let ending = match &report.advice {
        Some(advice) => format!("It would have spoken {}. Nothing was stored.", counted(advice.len(), "time")),
        None => "See them with `onceburned show --all`.".into(),
    };
    screen.text(PLAIN, &format!("Read {}: {found}. {ending}", counted(report.transcripts, "transcript")))?;
    if !report.most_repeated.is_empty() {
        say!("\n{BOLD}The failures that your agents repeated most{BOLD:#}");
    }
    for Repeated { error, times, cure, projects } in &report.most_repeated {
        let place = match projects.first().filter(|_| projects.len() == 1) {
            Some(only) => app.folder(only),
            None => counted(projects.len(), "project"),
        };
        screen.row(&format!("{BOLD}{times:>5}×{BOLD:#}  "), PLAIN, error, "")?;
        screen.cure(GOOD, cure)?;
        screen.row(INDENT, DIM, &format!("in {place}"), "")?;
    }
    Ok(())
}
