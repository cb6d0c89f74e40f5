//! Turns what an agent did into a [`Step`]: judged, bounded and redacted.

mod change;
mod diagnostic;
mod lines;
pub mod patch;
pub mod scan;
mod status;

pub use diagnostic::causes;
use scan::Scan;

use crate::model::{
    Action, Change, Diagnostic, End, FileEdit, Fingerprint, INLINE_SCRIPT, Outcome, Status, Step, StepKind,
    TITLE_LENGTH,
};
use crate::privacy::{Scrubber, is_secret_file};
use crate::rules::{Cause, Effect, Intent, SHELL};
use crate::shell::{Job, Stage, is_flag, stages};
use crate::support::text::{clip, head};

const MAX_JOBS: usize = 24;
const MAX_CHANGES: usize = 16;

impl Step {
    pub fn prompt(prompt: &str, scrubber: &Scrubber) -> Self {
        let text = if scrubber.keeps_excerpts { scrubber.line(prompt, TITLE_LENGTH) } else { String::new() };
        Self { kind: StepKind::Prompt, text, ..Self::default() }
    }

    pub fn of(action: &Action, outcome: &Outcome, scrubber: &Scrubber) -> Self {
        match action {
            Action::Edits(edits) => Self { kind: StepKind::Edit, changes: changes(edits, scrubber), ..Self::default() },
            Action::Shell(line) => Self::command(line, outcome, &scrubber.knowing(line)),
        }
    }

    fn command(line: &str, outcome: &Outcome, scrubber: &Scrubber) -> Self {
        let mut stages = stages(line, scrubber.rules);
        let changes = changes(&patch::edits_in_stages(&stages), scrubber);
        let names: Vec<String> = stages.iter().take(64).map(|stage| stage.job.name().to_owned()).collect();
        // Then the shell's own complaints quote the file.
        let expands_secrets = stages.iter().any(|stage| stage.command.substituted && shows_secret_file(stage));
        stages.retain(|stage| !stage.command.substituted);
        stages.drain(..stages.len().saturating_sub(MAX_JOBS));

        let output =
            if status::needs_scan(&stages, outcome.end) { lines::visible(&outcome.output) } else { String::new() };
        let programs: Vec<&str> = names.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
        let scan = Scan::of(&output, &programs, status::shows_only_data(&stages, outcome.end), scrubber.rules);
        let status = status::judge(&stages, outcome.end, &scan);
        let mut step = Self { status, dir: scrubber.path("."), changes, millis: outcome.millis, ..Self::default() };
        if status == Status::Failed {
            step.explain_failure(&stages, &scan, outcome.end, scrubber);
            step.diagnostics
                .retain(|diagnostic| !expands_secrets || diagnostic.file.is_some() || diagnostic.test.is_some());
            step.is_doubtful = scan.failed.is_empty() && matches!(outcome.end, End::Exit(0) | End::Unknown);
        }
        // A script that catches an error and prints it has not shown it to be harmless; a test run that passes has.
        let counts = |finding: &&scan::CauseLine| {
            status == Status::Failed || !scan.passes.is_empty() || finding.weight < scan::SURE
        };
        if matches!(status, Status::Failed | Status::Passed)
            && !expands_secrets
            && !stages.iter().any(shows_secret_file)
        {
            let findings =
                scan.findings.iter().filter(counts).filter(|finding| status == Status::Failed || finding.weight >= 50);
            step.mentioned =
                findings.take(200).map(|finding| Fingerprint::of(head(&finding.text, 400)).exact()).collect();
        }

        step.filter = scrubber.line(&status::filters(&stages).map(Job::text).collect::<Vec<_>>().join(" | "), 120);
        let writes_secret = stages.iter().flat_map(patch::written_files).any(|(file, _)| is_secret_file(&file));
        for stage in stages {
            let holds_text = writes_secret
                || !stage.command.writes.is_empty() && stage.job.only_looks()
                || stage.job.intent == Intent::FileEdit
                // What `forget` is told to erase must not come back with the command that erased it.
                || stage.job.name() == "onceburned";
            let mut job = scrubber.job(stage.job, holds_text);
            step.text.extend([&job.text(), stage.command.link.sign()]);
            let takes_arguments = stage.piped && job.prefix.first().is_some_and(|first| first == "xargs");
            if let Some(feeder) = step.jobs.last().filter(|_| takes_arguments && job.effect == Effect::Change) {
                job.prefix.insert(0, feeder.text() + " |");
            }
            step.jobs.push(job);
        }
        step.text = clip(step.text.trim_end_matches([';', ' ']), 240);
        step
    }

    fn explain_failure(&mut self, stages: &[Stage], scan: &Scan, end: End, scrubber: &Scrubber) {
        self.diagnostics = diagnostic::candidates(scan, scrubber);
        // The end of a long listing is data, and no message. A warning explains less than the name of a failed test.
        let has_message = scan.lines.len() <= 3 || stages.iter().any(|stage| !stage.job.only_looks());
        if has_message && self.diagnostics.first().is_none_or(|best| best.weight < 30 && scan.has_failed_test) {
            self.diagnostics = diagnostic::last_words(scan, scrubber).into_iter().collect();
        }
        if stages.iter().any(shows_secret_file) {
            self.diagnostics
                .retain(|diagnostic| diagnostic.weight >= scan::OWN && diagnostic.cause == Cause::Invocation);
        }
        if end == End::TimedOut {
            let said = self.diagnostics.iter().find(|diagnostic| diagnostic.cause == Cause::Timeout);
            self.diagnostics = vec![Diagnostic {
                text: said.map_or("Command timed out after its time limit".into(), |said| said.text.clone()),
                cause: Cause::Timeout,
                ..Diagnostic::default()
            }];
        }
        self.culprit = Some(status::culprit(stages, scan, self.diagnostics.first()));
    }
}

fn changes(edits: &[FileEdit], scrubber: &Scrubber) -> Vec<Change> {
    let file = |edit: &FileEdit| if edit.path == INLINE_SCRIPT { edit.path.clone() } else { scrubber.path(&edit.path) };
    let change = |edit: &FileEdit| {
        let (mut change, scrubber) = (Change::of(edit, file(edit), scrubber.rules), scrubber.beside(edit));
        for line in change.hunks.iter_mut().flatten() {
            line.text = scrubber.without_known(std::mem::take(&mut line.text));
        }
        change
    };
    edits.iter().take(MAX_CHANGES).map(change).collect()
}

/// Then any line of the output may be a secret that no pattern knows.
fn shows_secret_file(stage: &Stage) -> bool {
    stage.job.only_looks()
        && (SHELL.environment_viewers.has(stage.job.name())
            || stage.job.args().any(|arg| !is_flag(arg) && is_secret_file(arg)))
}
