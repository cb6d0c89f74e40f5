use anyhow::{Result, bail};
use clap::{ArgGroup, Args};
use serde_json::json;

use super::show::parse_id;
use super::{App, confirm};
use crate::engine::{Forgotten, Selection};
use crate::model::{Episode, EpisodeId};
use crate::report::episode_row;
use crate::store::Store;
use crate::support::clock::Time;
use crate::support::text::counted;

/// Erase records for good: neither `learn` nor `import` brings them back
#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true).multiple(true)))]
pub struct Forget {
    /// Records by number
    #[arg(value_name = "ID", value_parser = parse_id, group = "what", conflicts_with_all = ["all", "project", "before", "matching"])]
    ids: Vec<EpisodeId>,
    /// Everything, in every project
    #[arg(long, group = "what", conflicts_with_all = ["project", "before", "matching"])]
    all: bool,
    /// Everything in this project; with --before or --matching, only in this project
    #[arg(long, group = "what")]
    project: bool,
    /// What was last seen before this date (2027-01-31, UTC)
    #[arg(long, value_name = "DATE", group = "what")]
    before: Option<Time>,
    /// What holds this text, in upper or lower case
    #[arg(long, value_name = "TEXT", group = "what", allow_hyphen_values = true)]
    matching: Option<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Only list what would be erased
    #[arg(long)]
    dry_run: bool,
}

impl Forget {
    pub fn run(self, app: &App) -> Result<()> {
        let selection = match &self.ids[..] {
            [] => Selection::Where {
                folder: self.project.then_some(&app.cwd),
                before: self.before,
                matching: self.matching.as_deref(),
            },
            ids => Selection::Ids(ids),
        };
        let Forgotten { ids, steps } =
            app.memory.forget_if(selection, self.dry_run, |first, count| self.ask(app, first, count))?;
        if !app.printed(&json!({"forgotten": ids, "count": ids.len(), "steps": steps, "dry_run": self.dry_run}))? {
            let steps = if steps > 0 { format!(" and {}", counted(steps, "step")) } else { String::new() };
            say!("{} {}{steps}.", if self.dry_run { "Would erase" } else { "Erased" }, counted(ids.len(), "record"));
        }
        Ok(())
    }

    fn ask(&self, app: &App, first: &[Episode], count: usize) -> Result<()> {
        if !app.json {
            for episode in first {
                say!("{}", episode_row(episode, app.now));
            }
            for file in Store::set_aside(&app.home().data) {
                say!("{} was set aside by a repair, and goes too if it may hold the same.", file.display());
            }
        }
        if self.dry_run || self.yes || !self.ids.is_empty() {
            return Ok(());
        }
        let records = counted(count, "record");
        match confirm(&format!("Erase {records}, and the activity behind them, for good?"))? {
            Some(true) => Ok(()),
            Some(false) => bail!("nothing was erased"),
            None => bail!("this would erase {records}; add --yes to do so without a terminal"),
        }
    }
}
