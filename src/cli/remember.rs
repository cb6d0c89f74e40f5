use anyhow::{Result, bail};
use clap::Args;
use serde_json::json;

use super::screen::{PLAIN, Screen, WARY};
use super::{App, text_argument};
use crate::engine::Sharing;
use crate::model::Trigger;
use crate::privacy::REDACTED;
use crate::recall::briefing::Briefing;
use crate::recall::render;

/// Add a note of your own. Agents get it in their briefing, or at the moment that you name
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
    /// Refuse the first such command of a session with the note, as in 'git push * main'
    #[arg(long, value_name = "COMMAND", group = "trigger")]
    before: Option<String>,
    /// Tell it at a failure that prints this text
    #[arg(long, value_name = "TEXT", group = "trigger", allow_hyphen_values = true)]
    on_error: Option<String>,
    /// Tell it at the first edit of such a file, as in 'migrations/*.sql'
    #[arg(long, value_name = "GLOB", group = "trigger")]
    on_edit: Option<String>,
}

impl Remember {
    pub fn run(self, app: &App) -> Result<()> {
        // A note may start with a dash, so a mistyped option would become one.
        let first = self.text.split('=').next().unwrap_or_default();
        let mut options = ["--share", "--before", "--on-error", "--on-edit"].into_iter();
        if let Some(meant) =
            options.find(|option| first.starts_with('-') && strsim::damerau_levenshtein(option, first) == 1)
        {
            bail!("there is no option {first}; did you mean {meant}?");
        }
        let text = text_argument(&[vec![self.text], self.more].concat())?;
        let trigger = self
            .before
            .map(Trigger::Before)
            .or(self.on_error.map(Trigger::OnError))
            .or(self.on_edit.map(Trigger::OnEdit));
        let sharing = if self.share { Sharing::Shared } else { Sharing::Private };
        let note = app.memory.remember_at(&text, trigger, &app.cwd, sharing)?;
        let (store, project) = app.read()?;
        let is_briefed = Briefing::of(&store, project, &app.guard(&app.packs()), app.now)?.notes.contains(&note.id());
        let mut value = json!(note);
        value["in_briefing"] = is_briefed.into();
        if app.printed(&value)? {
            return Ok(());
        }
        let secret = if note.headline().contains(REDACTED) { ", without what looked like a secret" } else { "" };
        let moment = note.episode.trigger.as_ref().map(|trigger| format!(", to be told {}", render::trigger(trigger)));
        let reach = if self.share {
            "`onceburned export --share` puts it in the repository"
        } else {
            "It stays on this machine"
        };
        let screen = Screen::new();
        screen.text(
            PLAIN,
            &format!("Noted as #{}{secret}{}. {reach}.", note.id(), moment.as_deref().unwrap_or_default()),
        )?;
        if !is_briefed && moment.is_none() {
            screen.text(WARY, FULL)?;
        }
        Ok(())
    }
}

const FULL: &str = "The briefing is full, so agents will not get all of this note. Shorten it, `forget` another (`onceburned show` \
    lists them), or note it again with --before, --on-error or --on-edit, which take no room.";
