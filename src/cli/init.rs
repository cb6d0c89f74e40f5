use anyhow::{Result, ensure};
use clap::Args;

use super::learn::Learn;
use super::{App, confirm, missing_feature};
use crate::client::Client;
use crate::install::{FileChange, install, uninstall};
use crate::support::settings_file::set_setting;

/// Install the hooks into your agents. Safe to repeat
#[derive(Args)]
pub struct Init {
    /// Only this client; may be repeated. By default, each one whose folder exists
    #[arg(long = "client", value_name = "NAME")]
    clients: Vec<Client>,
    /// Only for this project
    #[arg(long)]
    project: bool,
    /// Turn all of the guard's gates on
    #[arg(long)]
    guard: bool,
    /// Put commands right that are known to be unable to run here, before they run
    #[arg(long)]
    autocorrect: bool,
    /// Register the MCP server too
    #[arg(long)]
    mcp: bool,
    /// Learn from past transcripts, without asking
    #[arg(long)]
    learn: bool,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
}

/// Take the hooks out of your settings and this project's. The memory stays
#[derive(Args)]
pub struct Uninstall {
    /// Only this client; may be repeated
    #[arg(long = "client", value_name = "NAME")]
    clients: Vec<Client>,
    /// Only from this project
    #[arg(long)]
    project: bool,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
}

impl Init {
    pub fn run(mut self, app: &App) -> Result<()> {
        ensure!(
            !self.clients.contains(&Client::Generic),
            "a custom agent needs no installing: it runs `onceburned hook generic`"
        );
        ensure!(!self.mcp || cfg!(feature = "mcp"), missing_feature("mcp"));
        if self.clients.is_empty() {
            self.clients.extend(Client::installable().filter(|client| client.folder(app.home()).is_dir()));
        }
        if self.clients.is_empty() {
            self.clients.push(Client::Claude);
        }
        let root = self.project.then_some(app.project.root.as_path());
        let changes = install(app.home(), &self.clients, root, self.mcp, self.dry_run)?;
        if self.guard && !self.dry_run {
            set_setting(app.home(), "guard.enabled", "true")?;
        }
        let is_first_time =
            changes.iter().any(|change| change.changed) && !app.memory.pipeline.settings.advice.autocorrect;
        if !self.autocorrect && is_first_time && !self.dry_run && !app.json {
            let offer =
                "Correct commands that are known to be unable to run, such as `python` where only `python3` exists?";
            self.autocorrect = confirm(offer)? == Some(true);
        }
        if self.autocorrect && !self.dry_run {
            set_setting(app.home(), "advice.autocorrect", "true")?;
        }
        if !app.printed(&changes)? {
            self.report(app, &changes)?;
        }
        let has_history = self.clients.iter().any(|client| !client.transcripts(app.home()).is_empty());
        if self.learn
            || has_history
                && !self.dry_run
                && !app.json
                && confirm("Learn from your past transcripts now?")? == Some(true)
        {
            Learn { paths: Vec::new(), dry_run: self.dry_run }.run_for(app, &self.clients, true)?;
        }
        Ok(())
    }

    fn report(&self, app: &App, changes: &[FileChange]) -> Result<()> {
        for FileChange { client, what, file, changed } in changes {
            let verb = if !changed {
                "already in"
            } else if self.dry_run {
                "would go into"
            } else {
                "written to"
            };
            say!("{client}: {what} {verb} {}", file.display());
        }
        if self.guard {
            say!("guard: all gates {} on", if self.dry_run { "would be turned" } else { "are" });
        }
        if self.autocorrect {
            say!("autocorrect: {} on", if self.dry_run { "would be turned" } else { "is" });
        }
        for &client in self.clients.iter().filter(|_| !self.dry_run) {
            let file = client.settings_file(app.home(), self.project.then_some(&app.project.root));
            if !client.unapproved_events(app.home(), &file).is_ok_and(|events| events.is_empty()) {
                say!("Codex skips new hooks until you approve them: start `codex`, and accept them when it asks.");
            }
        }
        if self.project && !self.dry_run && app.project.root.join(".git").exists() {
            say!("No path of this machine goes into git: a file that git did not track is in .git/info/exclude.");
        }
        if !self.dry_run && changes.iter().any(|change| change.changed) {
            say!("Restart any agent that is running. `onceburned doctor` checks the set-up.");
        }
        Ok(())
    }
}

impl Uninstall {
    pub fn run(self, app: &App) -> Result<()> {
        let mut clients = Vec::from_iter(Client::installable());
        clients.retain(|client| self.clients.is_empty() || self.clients.contains(client));
        let changes = uninstall(app.home(), &clients, &app.project.root, self.project, self.dry_run)?;
        if !app.printed(&changes)? {
            for FileChange { client, what, file, .. } in &changes {
                say!(
                    "{client}: {what} {} {}",
                    if self.dry_run { "would be removed from" } else { "removed from" },
                    file.display()
                );
            }
            say!(
                "{} The memory stays in {}; `onceburned forget --all` erases it.",
                if changes.is_empty() { "No hooks were installed." } else { "Done." },
                app.home().data.display()
            );
        }
        Ok(())
    }
}
