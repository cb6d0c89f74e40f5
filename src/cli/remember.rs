use anyhow::{Result, ensure};
use clap::Args;

use super::{App, text_argument};
use crate::episode::{Episode, Kind};
use crate::key::Key;
use crate::learn::merge;
use crate::privacy::REDACTED;
use crate::report::episode_json;
use crate::share::MAX_NOTE;
use crate::store::Owner;

/// Add a note of your own. Agents get it in their briefing
#[derive(Args)]
pub struct Remember {
    /// `-` is standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
    #[arg(hide = true)]
    more: Vec<String>,
    /// Let `export --share` put it in the repository
    #[arg(long)]
    share: bool,
}

impl Remember {
    pub fn run(self, app: &App) -> Result<()> {
        let text = text_argument(&[vec![self.text], self.more].concat())?;
        ensure!(
            text.chars().count() <= MAX_NOTE,
            "a note has at most {MAX_NOTE} characters; split it, or put it in AGENTS.md"
        );
        let title = app.pipeline.scrubber(&app.project, &app.cwd).line(&text, 2 * MAX_NOTE);
        ensure!(!title.is_empty(), "the note is empty");
        let store = app.write()?;
        let note = store.write(|| {
            let Owner { project, checkout } = store.add_project(&app.project)?;
            let note = Episode::new(project, Kind::Note, Key::of(["note", &title]), app.now);
            merge(&store, Episode { title, checkout, shared: self.share, ..note })
        })?;
        app.pipeline.update_indexes(&store, &app.project)?;
        if !app.printed(&episode_json(&note))? {
            let secret = if note.title.contains(REDACTED) { ", without what looked like a secret" } else { "" };
            let reach = if self.share {
                "`onceburned export --share` puts it in the repository"
            } else {
                "It stays on this machine"
            };
            say!("Noted as #{}{secret}. {reach}.", note.id);
        }
        Ok(())
    }
}
