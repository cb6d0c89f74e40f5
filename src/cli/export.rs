use std::io::{self, BufWriter, Write};

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use serde_json::json;

use super::{App, BOLD, confirm};
use crate::model::ProjectId;
use crate::report::evidence;
use crate::report::markdown::write_markdown;
use crate::report::share::{ExportLine, Publication, own_file, write_export};
use crate::store::Store;
use crate::support::home::replace_file;
use crate::support::text::counted;

/// Write this project's memory to standard output, or share it through git
#[derive(Args)]
pub struct Export {
    /// Every project
    #[arg(long)]
    all: bool,
    #[arg(long, default_value = "jsonl")]
    format: Format,
    /// Write confirmed lessons and shared notes to .onceburned/ in the repository
    #[arg(long, conflicts_with_all = ["all", "format"])]
    share: bool,
    /// With --share, do not ask in a terminal
    #[arg(long, short, requires = "share")]
    yes: bool,
    /// With --share, only show what would be written
    #[arg(long, requires = "share")]
    dry_run: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Every record, for `import`
    Jsonl,
    /// Rules, facts and notes, for AGENTS.md
    Markdown,
}

impl Export {
    pub fn run(self, app: &App) -> Result<()> {
        let (store, project) = app.read()?;
        if self.share {
            return self.share(app, &store, project);
        }
        let (mut output, packs) = (BufWriter::new(io::stdout().lock()), app.packs());
        for project in if self.all { store.project_ids()? } else { vec![project] } {
            match self.format {
                Format::Jsonl => write_export(&store, project, &mut output)?,
                Format::Markdown => write_markdown(&store, project, &app.guard(&packs), app.now, &mut output)?,
            }
        }
        output.flush()?;
        store.ensure_all_was_read()
    }

    fn share(&self, app: &App, store: &Store, project: ProjectId) -> Result<()> {
        let root = &app.project.root;
        ensure!(
            !app.home().user.starts_with(root) || root.join(".git").exists(),
            "{} is not a repository; run this in the project to share",
            root.display()
        );
        let file = own_file(store, &app.project)?;
        ensure!(
            !file.is_symlink() && !app.project.shared_folder().is_symlink(),
            "{} is behind a link, which could lead out of the repository",
            file.display()
        );
        let Publication { episodes, withheld } = Publication::of(store, project, &app.project, &app.home().user)?;
        if !app.json {
            for episode in &episodes {
                say!("{BOLD}#{}{BOLD:#}\n  {}\n", episode.id, evidence(episode).join("\n  "));
            }
            for id in &withheld {
                say!("#{id} is left out: it was learned in files or folders that are not part of this repository.");
            }
        }
        let shared: Vec<ExportLine> = episodes.into_iter().map(ExportLine::shared).collect();
        let records = counted(shared.len(), "record");
        if !self.dry_run && (!shared.is_empty() || file.exists()) {
            if !self.yes && !app.json && confirm(&format!("Write {records} to the repository?"))? == Some(false) {
                bail!("nothing was written");
            }
            let mut lines: Vec<String> = shared.iter().map(|record| format!("{}\n", json!(record))).collect();
            lines.sort();
            replace_file(&file, lines.concat())?;
        }
        let report = json!({"file": file, "records": shared.len(), "shared": shared, "withheld": withheld, "dry_run": self.dry_run});
        match app.printed(&report)? {
            true => {}
            false if shared.is_empty() => {
                say!("This project has no confirmed lessons or shared notes of yours to share.")
            }
            false if self.dry_run => say!("Would write {records} to {}.", file.display()),
            false => say!("Wrote {records} to {}. Read it, then commit it.", file.display()),
        }
        Ok(())
    }
}
