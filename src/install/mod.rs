//! The clients' settings files: putting the hooks in, taking them out, and checking that they work.

mod binary;
pub mod health;
mod line;
mod mcp;
pub mod plan;
mod script;
mod splice;
mod unshared;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use plan::Plan;
use serde::Serialize;

use crate::client::Client;
use crate::support::home::{Home, read_if_present, remove_if_present, replace_file};
use crate::support::key::Key;

#[derive(Serialize)]
pub struct FileChange {
    pub client: &'static str,
    pub what: &'static str,
    pub file: PathBuf,
    pub changed: bool,
}

/// With a `root`, the hooks go into that project's settings.
pub fn install(
    home: &Home,
    clients: &[Client],
    root: Option<&Path>,
    with_mcp: bool,
    dry_run: bool,
) -> Result<Vec<FileChange>> {
    let (binary, copy) = (binary::for_hooks(home)?, binary::copy(home));
    let is_shared =
        |client: &&Client| root.is_some_and(|root| unshared::is_shared(root, &client.settings_file(home, Some(root))));
    let shared: Vec<Client> = clients.iter().filter(is_shared).copied().collect();
    let hooks = |client: Client| {
        let file = client.settings_file(home, root);
        if !shared.contains(&client) {
            return client.plan_install(&file, &binary);
        }
        ensure!(
            binary::on_path().is_some(),
            "{} is in git, so it must not name a path; put this binary on your PATH",
            file.display()
        );
        client.plan_install(&file, Path::new(line::NAME))
    };
    let server = |client: Client| with_mcp.then(|| mcp::plan(client, home, Some(&binary), &[])).transpose();
    // Nothing is written unless every file can be.
    clients.iter().try_for_each(|&client| hooks(client).and(server(client)).map(drop))?;

    let write = |client, what, plan: Plan| {
        let record = record_of(home, &plan.file);
        if !dry_run && plan.before != plan.after && !record.exists() {
            replace_file(&record, serde_json::to_string(&plan.worth_keeping())?)?;
        }
        carry_out(client, what, &plan, dry_run)
    };
    let mut changes = Vec::new();
    // The hooks of other projects may run an earlier copy.
    if binary == copy || copy.exists() {
        let changed = !binary::is_this_program(&copy)?;
        (changed && !dry_run).then(|| binary::write_copy(home)).transpose()?;
        changes.push(FileChange { client: line::NAME, what: "a lasting copy of the binary", file: copy, changed });
    }
    for &client in clients {
        let plan = hooks(client)?;
        if let Some(root) = root.filter(|_| !dry_run && !shared.contains(&client)) {
            unshared::exclude(root, &plan.file, true)?;
        }
        changes.push(write(client, "hooks", plan)?);
        changes.extend(server(client)?.map(|plan| write(client, "MCP server", plan)).transpose()?);
    }
    Ok(changes)
}

/// From the settings of the project at `root`, and unless `only_project` from the user's. Returns what changed.
pub fn uninstall(
    home: &Home,
    clients: &[Client],
    root: &Path,
    only_project: bool,
    dry_run: bool,
) -> Result<Vec<FileChange>> {
    let mut changes = Vec::new();
    for &client in clients {
        let mut files = vec![client.settings_file(home, Some(root))];
        if !only_project {
            let plan = mcp::plan(client, home, None, &kept(home, &mcp::file(client, home))?)?;
            changes.push(carry_out(client, "MCP server", &plan, dry_run)?);
            files.push(client.settings_file(home, None));
        }
        for file in files {
            changes.push(carry_out(client, "hooks", &client.plan_uninstall(&file, &kept(home, &file)?)?, dry_run)?);
        }
        if !dry_run {
            unshared::exclude(root, &client.settings_file(home, Some(root)), false)?;
        }
    }
    changes.retain(|change| change.changed);
    changes.iter().filter(|_| !dry_run).try_for_each(|change| remove_if_present(&record_of(home, &change.file)))?;
    Ok(changes)
}

fn carry_out(client: Client, what: &'static str, plan: &Plan, dry_run: bool) -> Result<FileChange> {
    let changed = plan.before != plan.after;
    match &plan.after {
        _ if dry_run || !changed => {}
        Some(text) => replace_file(&plan.file, text)?,
        None if plan.file.is_symlink() && !script::is_script(&plan.file) => replace_file(&plan.file, "{}\n")?,
        None => fs::remove_file(&plan.file).with_context(|| format!("cannot remove {}", plan.file.display()))?,
    }
    Ok(FileChange { client: client.name(), what, file: plan.file.clone(), changed })
}

/// Notes what a settings file had before `init`, without any of its text.
fn record_of(home: &Home, file: &Path) -> PathBuf {
    home.data.join("installs").join(Key::of([&*file.to_string_lossy()]).to_string())
}

fn kept(home: &Home, file: &Path) -> Result<Vec<String>> {
    Ok(read_if_present(&record_of(home, file))?
        .and_then(|record| serde_json::from_str(&record).ok())
        .unwrap_or_default())
}
