use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Serialize;

use super::learn::Learn;
use super::{App, config, confirm, missing_feature};
use crate::client::Client;
use crate::client::install::Plan;
use crate::home::{read_if_present, replace_file};
use crate::key::Key;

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

#[derive(Serialize)]
struct Change {
    client: &'static str,
    what: &'static str,
    file: PathBuf,
    changed: bool,
}

impl Init {
    pub fn run(mut self, app: &App) -> Result<()> {
        ensure!(
            !self.clients.contains(&Client::Generic),
            "a custom agent needs no installing: it runs `onceburned hook generic`"
        );
        ensure!(!self.mcp || cfg!(feature = "mcp"), missing_feature("mcp"));
        if self.clients.is_empty() {
            self.clients.extend(Client::INSTALLABLE.into_iter().filter(|client| client.folder(app.home()).is_dir()));
        }
        if self.clients.is_empty() {
            self.clients.push(Client::Claude);
        }
        let (binary, root) = (binary()?, self.project.then_some(app.project.root.as_path()));
        let hooks = |client: Client| client.plan_install(&client.settings_file(app.home(), root), &binary);
        let server = |client: Client| self.mcp.then(|| client.plan_mcp(app.home(), Some(&binary), &[])).transpose();
        // Nothing is written unless every file can be.
        self.clients.iter().try_for_each(|&client| hooks(client).and(server(client)).map(drop))?;

        let mut changes = Vec::new();
        for &client in &self.clients {
            changes.push(self.install(app, client, "hooks", &hooks(client)?)?);
            changes.extend(server(client)?.map(|plan| self.install(app, client, "MCP server", &plan)).transpose()?);
        }
        if self.guard && !self.dry_run {
            config::set(app.home(), "guard.enabled", "true")?;
        }
        if !app.printed(&changes)? {
            self.report(app, &changes)?;
        }
        let has_history = self.clients.iter().any(|client| !client.transcript_folders(app.home()).is_empty());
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

    fn install(&self, app: &App, client: Client, what: &'static str, plan: &Plan) -> Result<Change> {
        let record = record_of(app, &plan.file);
        if !self.dry_run && plan.before != plan.after && !record.exists() {
            replace_file(&record, serde_json::to_string(&plan.worth_keeping())?)?;
        }
        carry_out(client, what, plan, self.dry_run)
    }

    fn report(&self, app: &App, changes: &[Change]) -> Result<()> {
        for Change { client, what, file, changed } in changes {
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
        for &client in self.clients.iter().filter(|_| !self.dry_run) {
            let file = client.settings_file(app.home(), self.project.then_some(&app.project.root));
            if !client.unapproved_events(app.home(), &file).is_ok_and(|events| events.is_empty()) {
                say!("Codex skips new hooks until you approve them: start `codex`, and accept them when it asks.");
            }
            if self.project && client != Client::Claude {
                say!(
                    "{} has no personal settings for a project: keep {} out of git, since it names a path on this machine.",
                    client.title(),
                    file.display()
                );
            }
        }
        if !self.dry_run && changes.iter().any(|change| change.changed) {
            say!("Restart any agent that is running. `onceburned doctor` checks the set-up.");
        }
        Ok(())
    }
}

impl Uninstall {
    pub fn run(self, app: &App) -> Result<()> {
        let mut changes = Vec::new();
        for client in
            Client::INSTALLABLE.into_iter().filter(|client| self.clients.is_empty() || self.clients.contains(client))
        {
            let mut files = vec![client.settings_file(app.home(), Some(&app.project.root))];
            if !self.project {
                let kept = kept(app, &client.mcp_file(app.home()))?;
                changes.push(carry_out(
                    client,
                    "MCP server",
                    &client.plan_mcp(app.home(), None, &kept)?,
                    self.dry_run,
                )?);
                files.push(client.settings_file(app.home(), None));
            }
            for file in files {
                changes.push(carry_out(
                    client,
                    "hooks",
                    &client.plan_uninstall(&file, &kept(app, &file)?)?,
                    self.dry_run,
                )?);
            }
        }
        changes.retain(|change| change.changed);
        for record in
            changes.iter().map(|change| record_of(app, &change.file)).filter(|record| record.exists() && !self.dry_run)
        {
            fs::remove_file(record)?;
        }
        if !app.printed(&changes)? {
            for Change { client, what, file, .. } in &changes {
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

fn carry_out(client: Client, what: &'static str, plan: &Plan, dry_run: bool) -> Result<Change> {
    let changed = plan.before != plan.after;
    match &plan.after {
        _ if dry_run || !changed => {}
        Some(text) => replace_file(&plan.file, text)?,
        None if plan.file.is_symlink() => replace_file(&plan.file, "{}\n")?,
        None => fs::remove_file(&plan.file).with_context(|| format!("cannot remove {}", plan.file.display()))?,
    }
    Ok(Change { client: client.name(), what, file: plan.file.clone(), changed })
}

/// Notes what a settings file had before `init`, without any of its text.
fn record_of(app: &App, file: &Path) -> PathBuf {
    app.home().data.join("installs").join(Key::of([&*file.to_string_lossy()]).to_string())
}

fn kept(app: &App, file: &Path) -> Result<Vec<String>> {
    Ok(read_if_present(&record_of(app, file))?
        .and_then(|record| serde_json::from_str(&record).ok())
        .unwrap_or_default())
}

/// By its name on the PATH where it has one, since a package manager's link outlives the version that it leads to.
fn binary() -> Result<PathBuf> {
    let own = env::current_exe().context("cannot tell where onceburned is installed")?;
    let path = env::var_os("PATH").unwrap_or_default();
    let mut on_path = env::split_paths(&path)
        .filter(|folder| folder.is_absolute())
        .filter_map(|folder| Some(folder.join(own.file_name()?)));
    Ok(on_path.find(|link| link.canonicalize().ok() == own.canonicalize().ok()).unwrap_or_else(|| own.clone()))
}
