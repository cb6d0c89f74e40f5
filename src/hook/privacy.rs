//! What `privacy.ignore` keeps from being recorded.

use std::path::Path;

use super::Pipeline;
use crate::event::{Action, Source};
use crate::observe::job::{Stage, stages};
use crate::observe::{Step, StepKind};
use crate::project::{Project, tidy};
use crate::text::head;

/// Each path costs calls to the file system.
const MAX_PATHS: usize = 64;

impl Pipeline {
    /// Whether the event happened in, or reaches into, an ignored folder.
    pub(super) fn is_private(&self, source: &Source, action: Option<&Action>) -> bool {
        let reaches_in = |stage: &Stage| {
            let words = stage.command.words.iter().map(|word| word.text.as_str());
            let paths = words.chain(stage.command.writes.iter().map(|(file, _)| file.as_str()));
            let dir = stage.job.dir.as_deref().filter(|_| stage.job.name() != "cd").unwrap_or_default();
            self.ignores_any(&source.cwd.join(self.home.expand(dir)), paths)
        };
        !self.settings.privacy.ignore.is_empty()
            && (self.ignores(&source.cwd, "")
                || match action {
                    Some(Action::Edits(edits)) => edits.iter().any(|edit| self.ignores(&source.cwd, &edit.path)),
                    Some(Action::Shell(line)) => stages(line).iter().take(MAX_PATHS).any(reaches_in),
                    None => false,
                })
    }

    /// Whether what would be kept of a prompt or of output names a path in one.
    pub(super) fn quotes_private(&self, step: &Step, project: &Project) -> bool {
        let diagnostics = step.diagnostics.iter().flat_map(|found| found.file.iter().chain([&found.text]));
        let texts = diagnostics.chain(Some(&step.text).filter(|_| step.kind == StepKind::Prompt));
        let words = texts.flat_map(|text| text.split([' ', '"', '\'', '`', '(', ')', ',', '@']));
        !self.settings.privacy.ignore.is_empty()
            && self.ignores_any(&project.root, words.filter(|word| word.contains('/')))
    }

    /// A path may be the value of a flag, as in `--dir=a` and `-Ia`.
    fn ignores_any<'a>(&self, base: &Path, words: impl IntoIterator<Item = &'a str>) -> bool {
        let values = words.into_iter().filter_map(|word| word.rsplit('=').next());
        let mut paths =
            values.map(|word| word.get(2..).filter(|_| word.starts_with('-')).unwrap_or(word)).take(MAX_PATHS);
        paths.any(|path| self.ignores(base, path))
    }

    fn ignores(&self, base: &Path, path: &str) -> bool {
        self.settings.ignores(&tidy(&base.join(self.home.expand(head(path, 1024)))), &self.home)
    }
}
