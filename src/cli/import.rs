use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::App;
use crate::report::share::Imported;
use crate::support::text::counted;

/// Read an export, or accept the lessons and rule packs shared in this repository. Safe to repeat
#[derive(Args)]
pub struct Import {
    /// An export; `-` is standard input. By default, the files in .onceburned/
    file: Option<PathBuf>,
}

impl Import {
    pub fn run(self, app: &App) -> Result<()> {
        let (imported, accepted) = app.memory.import(self.file.as_deref(), &app.project)?;
        let (had_files, imported) = (imported.is_some(), imported.unwrap_or_default());
        let mut report = json!(imported);
        report["accepted_rules"] = json!(accepted);
        if !app.printed(&report)? {
            let Imported { added, updated, unchanged, forgotten, harmful } = imported;
            if had_files {
                say!(
                    "Imported {added} new, {updated} updated, {unchanged} already known; left out {forgotten} that you forgot."
                );
            }
            if harmful > 0 {
                say!("{} with a harmful command will not be told to agents.", counted(harmful, "record"));
            }
            if !accepted.is_empty() || !had_files {
                say!("Accepted {} of this repository.", counted(accepted.len(), "new guard rule"));
            }
            for rule in &accepted {
                say!("  {}", super::guard::row(rule));
            }
        }
        Ok(())
    }
}
