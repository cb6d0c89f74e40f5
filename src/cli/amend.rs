use anyhow::Result;
use clap::Args;

use super::screen::{PLAIN, Screen};
use super::show::parse_id;
use super::{App, text_argument};
use crate::engine::Correction;
use crate::model::EpisodeId;

/// Correct a lesson: your words come first in its advice
#[derive(Args)]
pub struct Amend {
    /// The lesson's number, as its advice gives it
    #[arg(value_parser = parse_id)]
    id: EpisodeId,
    /// `-` is standard input
    #[arg(required_unless_present_any = ["wrong", "undo"])]
    text: Vec<String>,
    /// Retire its fix: it is not told or learned again
    #[arg(long)]
    wrong: bool,
    /// Take back what you said of it
    #[arg(long, conflicts_with_all = ["text", "wrong"])]
    undo: bool,
}

impl Amend {
    pub fn run(self, app: &App) -> Result<()> {
        let text = (!self.text.is_empty()).then(|| text_argument(&self.text)).transpose()?;
        let (correction, done) = match text.as_deref() {
            words if self.wrong => (Correction::Wrong(words), "Its fix is retired; another can still be learned."),
            Some(words) => (Correction::Words(words), "Your words now come first in its advice."),
            None => (Correction::Undo, "It is told as it was learned."),
        };
        let record = app.memory.amend(self.id, correction)?;
        if !app.printed(&record)? {
            let screen = Screen::new();
            screen.record(&record.episode, app)?;
            screen.text(PLAIN, done)?;
        }
        Ok(())
    }
}
