//! Lines for a person's terminal: coloured, and within its width.

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use console::{Term, measure_text_width, truncate_str};

use super::App;
use crate::model::Episode;
use crate::recall::render::{self, inert};
use crate::report::problem;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WARY: Style = AnsiColor::Yellow.on_default();
pub const OURS: Style = AnsiColor::Cyan.on_default();

/// Where the text of a record starts, behind its id.
pub const INDENT: &str = "        ";

pub struct Screen {
    width: usize,
}

impl Screen {
    /// A pipe has no width, unless `COLUMNS` gives it one.
    pub fn new() -> Self {
        let columns = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let width = Term::stdout().size_checked().map(|(_, width)| width.into()).or(columns);
        Self { width: width.unwrap_or(usize::MAX).max(30) }
    }

    /// One line: `start` and `end` whole, and between them as much of `text` as fits. `start` may hold styles.
    pub fn row(&self, start: &str, style: Style, text: &str, end: &str) -> Result<()> {
        let used = |text: &str| measure_text_width(&anstream::adapter::strip_str(text).to_string());
        let end = if end.is_empty() || used(start) + used(end) + 20 > self.width {
            String::new()
        } else {
            format!("  {end}")
        };
        let room = self.width.saturating_sub(used(start) + used(&end)).max(1);
        let text = if measure_text_width(text) > room { truncate_str(text, room, "…") } else { text.into() };
        let gap = if end.is_empty() || self.is_a_pipe() { 0 } else { room.saturating_sub(measure_text_width(&text)) };
        say!("{start}{style}{text}{style:#}{:gap$}{DIM}{end}{DIM:#}", "");
        Ok(())
    }

    /// All of `text`, on as many lines as it takes. Those after the first start with `indent`.
    pub fn wrapped(&self, start: &str, indent: &str, style: Style, text: &str) -> Result<()> {
        let (mut start, mut rest, room) = (start, text, self.width - indent.len().min(20));
        while measure_text_width(rest) > room {
            let fitting = truncate_str(rest, room, "").len();
            let end = rest[..fitting].rfind(' ').filter(|&space| space > fitting / 2).unwrap_or(fitting);
            self.row(start, style, &rest[..end], "")?;
            (start, rest) = (indent, rest[end..].trim_start());
        }
        self.row(start, style, rest, "")
    }

    pub fn text(&self, style: Style, text: &str) -> Result<()> {
        self.wrapped("", "", style, text)
    }

    pub fn is_a_pipe(&self) -> bool {
        self.width == usize::MAX
    }

    /// A failure as its problem and its cure, or a task or a note.
    pub fn record(&self, episode: &Episode, app: &App) -> Result<()> {
        self.heading(episode, app)?;
        let is_sure = episode.remark().is_some() || episode.sound_fix().is_some_and(|fix| fix.is_proven());
        match render::cure(episode) {
            Some(cure) => self.cure(if is_sure { GOOD } else { WARY }, &cure),
            None if episode.is_retired() => self.row(INDENT, DIM, "its fix was called wrong, and is not told", ""),
            None => Ok(()),
        }
    }

    /// Likewise, with the whole fix.
    pub fn whole_record(&self, episode: &Episode, app: &App) -> Result<()> {
        let Some(fix) = episode.told_fix() else { return self.record(episode, app) };
        self.heading(episode, app)?;
        let style = |line: &str| if line.starts_with("  -") { BAD } else { GOOD };
        render::remark(episode)
            .into_iter()
            .chain(render::fix_lines(fix, None))
            .try_for_each(|line| self.row(INDENT, style(&line), &line, ""))
    }

    fn heading(&self, episode: &Episode, app: &App) -> Result<()> {
        let id = format!("{DIM}{:>6}{DIM:#}  ", format!("#{}", episode.id));
        let imported = if episode.origin.is_some() { ", imported" } else { "" };
        if episode.diagnostics.is_empty() {
            self.wrapped(
                &id,
                INDENT,
                PLAIN,
                &(problem(episode) + if imported.is_empty() { "" } else { " (imported)" }),
            )?;
            let detail = episode
                .trigger
                .as_ref()
                .map(render::trigger)
                .or((!episode.files.is_empty()).then(|| inert(&episode.files.join(", "), 400)));
            return detail.map_or(Ok(()), |detail| self.row(INDENT, OURS, &detail, ""));
        }
        let times = if episode.occurrences > 1 { format!("{}×, ", episode.occurrences) } else { String::new() };
        self.row(&id, PLAIN, &problem(episode), &format!("{times}{}{imported}", episode.last_seen.ago(app.now)))
    }

    pub fn cure(&self, style: Style, cure: &str) -> Result<()> {
        self.row(INDENT, style, &format!("→ {cure}"), "")
    }
}

impl App {
    /// A folder as its owner would write it.
    pub fn folder(&self, path: &str) -> String {
        let inside = std::path::Path::new(path).strip_prefix(&self.home().user).ok();
        inert(
            &inside.map_or(path.into(), |inside| {
                format!("~/{}", inside.display()).replace(std::path::MAIN_SEPARATOR, "/")
            }),
            400,
        )
    }
}
