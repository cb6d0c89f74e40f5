//! Turns what an agent did into a [`Step`]: judged, bounded and redacted.

mod change;
mod culprit;
mod diagnostic;
mod frame;
mod kept;
pub mod likely;
mod lines;
pub mod patch;
mod scan;
mod status;

pub use diagnostic::causes;
use kept::{MAX_JOBS, shows_secret_file};
use scan::Scan;

use crate::model::{
    Action, Change, Diagnostic, End, FileEdit, Fingerprint, INLINE_SCRIPT, Outcome, Status, Step, StepKind,
    TITLE_LENGTH,
};
use crate::privacy::Scrubber;
use crate::rules::Cause;
use crate::shell::{Job, Stage, line_of, stages};
use crate::support::text::{clip, head};

/// How many of the lines that look like a cause are noted of a run that passed.
pub const USUAL_LINES: usize = 24;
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
        let carried = kept::carried(&stages, scrubber.rules);
        let writes_secret = stages.iter().chain(&carried).any(kept::writes_secret_file);
        let mut changes = changes(&patch::edits_made(&stages, &outcome.edits), scrubber);
        // Apart from its command, no line of a script shows that it holds a secret.
        if writes_secret || scrubber.knows_a_secret() {
            changes.iter_mut().filter(|change| change.file == INLINE_SCRIPT).for_each(Change::drop_text);
        }
        let names: Vec<String> = stages.iter().take(64).map(|stage| stage.job.name().to_owned()).collect();
        // Then the shell's own complaints quote the file.
        let expands_secrets = stages.iter().any(|stage| stage.command.substituted && shows_secret_file(stage));

        stages.retain(|stage| !stage.command.substituted);
        let shows_secrets = stages.iter().chain(&carried).any(shows_secret_file);
        stages.drain(..stages.len().saturating_sub(MAX_JOBS));
        let jobs = stages.iter().map(|stage| kept::job(stage, writes_secret, scrubber)).collect();
        frame::read_logs_as_pipes(&mut stages);

        let mut output =
            if status::needs_scan(&stages, outcome.end) { lines::visible(&outcome.output) } else { String::new() };
        frame::take_greeting(&mut output, scrubber.rules);
        frame::take_heading(&stages, &mut output, scrubber.rules);
        let (judged, end) = match frame::take_echoed_status(&stages, &mut output) {
            Some((count, code)) => (&stages[..count], End::Exit(code)),
            None => (&stages[..], outcome.end),
        };
        let programs: Vec<&str> = names.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
        let scan = Scan::of(&output, &programs, status::lines_to_read(judged, end), scrubber.rules);
        let status = match status::judge(judged, end, &scan) {
            Status::Passed if outcome.is_cut && status::is_status_lost(judged, end) => Status::Unproven,
            status => status,
        };
        let Outcome { millis, left_sandbox, .. } = *outcome;
        let (dir, unfinished) = (scrubber.path("."), matches!(outcome.end, End::TimedOut | End::Unfinished));
        let mut step = Self { status, dir, jobs, changes, millis, unfinished, left_sandbox, ..Self::default() };
        let explain = |limit| {
            let mut causes = causes_in(judged, &scan, outcome, scrubber, limit, shows_secrets);
            causes.retain(|cause| !expands_secrets || cause.file.is_some() || cause.test.is_some());
            let culprit = culprit::find(judged, &scan, causes.first());
            causes.iter_mut().for_each(|error| error.weigh_against(&stages[culprit].job));
            (causes, culprit)
        };
        if status == Status::Failed {
            let (causes, culprit) = explain(diagnostic::CANDIDATES);
            (step.diagnostics, step.culprit, step.output) = (causes, Some(culprit), output.clone());
            step.is_doubtful = scan.failed.is_empty() && matches!(end, End::Exit(0) | End::Unknown);
        } else if status::may_hide_a_failure(judged, end, &scan) {
            let (causes, culprit) = explain(2);
            if causes.first().is_some_and(|error| status::rejects_a_word(&stages[culprit], &scan, error)) {
                (step.status, step.is_doubtful) = (Status::Failed, true);
                (step.diagnostics, step.culprit, step.output) = (causes, Some(culprit), output.clone());
            } else {
                step.suspects = Some((causes, culprit));
            }
        }
        step.is_silent = outcome.output.trim().is_empty();
        step.discards = stages.iter().any(|stage| stage.command.discards);
        step.ran_no_test = scan.ran_no_test() && !status::is_filtered(judged, &scan);
        let status = step.status;
        // A script that catches an error and prints it has not shown it to be harmless; a test run that passes has.
        let counts = |finding: &&scan::CauseLine| {
            status == Status::Failed || !scan.passes.is_empty() || finding.weight < scan::SURE
        };
        if matches!(status, Status::Failed | Status::Passed) && !expands_secrets && !shows_secrets {
            let findings =
                scan.findings.iter().filter(counts).filter(|finding| status == Status::Failed || finding.weight >= 50);
            let limit = if status == Status::Failed || step.suspects.is_some() { 200 } else { USUAL_LINES };
            step.mentioned =
                findings.take(limit).map(|finding| Fingerprint::of(head(&finding.text, 400)).exact()).collect();
        }

        step.filter = scrubber.line(&status::filters(&stages).map(Job::text).collect::<Vec<_>>().join(" | "), 120);

        step.text = clip(&line_of(&step.jobs), 240);
        step
    }
}

/// Best first.
fn causes_in(
    stages: &[Stage],
    scan: &Scan,
    outcome: &Outcome,
    scrubber: &Scrubber,
    limit: usize,
    shows_secrets: bool,
) -> Vec<Diagnostic> {
    let mut causes = diagnostic::candidates(scan, scrubber, limit);
    // The end of a long listing is data, and no message. A warning explains less than the name of a failed test.
    let has_message = scan.lines.len() <= 3 || stages.iter().any(|stage| !stage.job.only_looks());
    if has_message && causes.first().is_none_or(|best| best.weight < 30) {
        let mut guess = diagnostic::last_words(scan, scrubber);
        // What a filter let through says nothing of failing, so the line that did is lost.
        if let Some(guess) =
            guess.as_mut().filter(|guess| guess.cause == Cause::Other && status::is_filtered(stages, scan))
        {
            guess.cause = Cause::Vague;
        }
        let is_better = |guess: &Diagnostic| causes.is_empty() || scan.has_failed_test || guess.cause != Cause::Vague;
        causes = guess.filter(is_better).map_or(causes, |guess| vec![guess]);
    }
    // The real cause is likely to be in the part that was lost.
    causes.retain(|cause| !outcome.is_cut || cause.weight >= status::LIKELY || scan.has_failed_test);
    if shows_secrets {
        causes.retain(|cause| cause.weight >= scan::OWN && cause.cause == Cause::Invocation);
    }
    if outcome.end == End::TimedOut {
        let said = causes.iter().find(|cause| cause.cause == Cause::Timeout);
        let text = said.map_or("Command timed out after its time limit".into(), |said| said.text.clone());
        causes = vec![Diagnostic { text, cause: Cause::Timeout, ..Diagnostic::default() }];
    }
    causes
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
