use anyhow::Result;
use clap::Args;

use super::{App, text_argument};
use crate::engine::Sharing;
use crate::privacy::REDACTED;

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
        let note = app.memory.remember(&text, &app.cwd, if self.share { Sharing::Shared } else { Sharing::Private })?;
        if !app.printed(&note)? {
            let secret = if note.headline().contains(REDACTED) { ", without what looked like a secret" } else { "" };
            let reach = if self.share {
                "`onceburned export --share` puts it in the repository"
            } else {
                "It stays on this machine"
            };
            say!("Noted as #{}{secret}. {reach}.", note.id());
        }
        Ok(())
    }
}
