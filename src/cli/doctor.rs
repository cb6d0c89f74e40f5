use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;

use super::App;
use crate::install::health::{Checkup, Checkups, check_all};
use crate::store::Salvage;
use crate::support::text::counted;

/// Check the hooks, the store and the settings. Fails if something needs mending
#[derive(Args)]
pub struct Doctor {
    /// Rebuild the index, and move all that can be read from a damaged database into a new one
    #[arg(long)]
    repair: bool,
    /// With --repair, only say what it would do
    #[arg(long, requires = "repair")]
    dry_run: bool,
}

impl Doctor {
    pub fn run(self, app: &App) -> Result<()> {
        let mut checkups = Checkups::default();
        if self.repair {
            checkups.add(
                "repair",
                app.memory.repair(self.dry_run).map(|salvage| self.summary(salvage)),
                "mend that, and run `onceburned doctor --repair` again",
            );
        }
        check_all(&app.memory, &app.project, &mut checkups);

        let problems = checkups.0.iter().filter(|checkup| !checkup.ok).count();
        if !app.printed(&json!({"ok": problems == 0, "checks": checkups.0}))? {
            for Checkup { check, ok, detail, fix } in &checkups.0 {
                let colour = if *ok { anstyle::AnsiColor::Green } else { anstyle::AnsiColor::Red }.on_default();
                say!("{colour}{}{colour:#}  {check:<21}{detail}", if *ok { "ok  " } else { "FAIL" });
                if let Some(fix) = fix {
                    say!("      {:<21}fix: {fix}", "");
                }
            }
        }
        ensure!(problems == 0, "{} to mend", counted(problems, "problem"));
        Ok(())
    }

    fn summary(&self, salvage: Option<Salvage>) -> String {
        let salvaged = salvage.map(|Salvage { lessons, notes, others, set_aside }| {
            format!(
                "salvage {}, {} and {} from the damaged database, which is kept as {}, and ",
                counted(lessons, "lesson"),
                counted(notes, "note"),
                counted(others, "other record"),
                set_aside.display()
            )
        });
        format!("{}: {}rebuild the index", if self.dry_run { "would" } else { "done" }, salvaged.unwrap_or_default())
    }
}
