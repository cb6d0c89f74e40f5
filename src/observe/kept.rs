//! What may be stored of a command, and which commands make their output or their text unfit to keep.

use super::patch;
use crate::model::is_inside;
use crate::privacy::{Scrubber, UNKEPT, is_secret_file};
use crate::rules::{Effect, Intent, Rules, SHELL};
use crate::shell::{Job, Link, Stage, is_flag, line_of, shell_word, stages, unquoted, without_headings};
use crate::support::key::quick_hash;
use crate::support::terms::words;
use crate::support::text::head;

pub const MAX_JOBS: usize = 24;
/// The most characters of a line that ran elsewhere.
const CARRIED_LINE: usize = 280;
const HERE_DOCUMENT: &str = "<<…";

/// The stages that `outer` hand to another machine or a container.
pub fn carried(outer: &[Stage], rules: &Rules) -> Vec<Stage> {
    outer.iter().filter_map(Stage::carried_line).take(MAX_JOBS).flat_map(|line| stages(line, rules)).collect()
}

pub fn writes_secret_file(stage: &Stage) -> bool {
    patch::written_files(stage).iter().any(|(file, _)| is_secret_file(file))
}

/// Then any line of the output may be a secret that no pattern knows.
pub fn shows_secret_file(stage: &Stage) -> bool {
    stage.job.only_looks()
        && (SHELL.environment_viewers.has(stage.job.name())
            || stage
                .job
                .args()
                .any(|arg| !is_flag(arg) && is_secret_file(arg) || head(arg, 4).eq_ignore_ascii_case("env:")))
}

/// A stage as it may be stored. `writes_secret` is true of the whole line.
pub fn job(stage: &Stage, writes_secret: bool, scrubber: &Scrubber) -> Job {
    let mut job = own_job(stage, writes_secret, scrubber);
    if let Some(line) = stage.carried_line().filter(|_| !writes_secret) {
        keep_carried(&mut job, line, stage.command.input.as_deref() == Some(line), scrubber);
    }
    job
}

/// Each command of a line that ran elsewhere is kept as it would be if it had run here.
fn keep_carried(job: &mut Job, line: &str, is_input: bool, scrubber: &Scrubber) {
    let (mut stages, inside) = (stages(line, scrubber.rules), scrubber.knowing(line));
    stages.retain(|stage| !stage.command.substituted);
    let carries_text =
        |stage: &Stage| stage.job.matches_any(SHELL.carriers) && stage.command.args().any(|arg| arg.contains(' '));
    let jobs: Vec<Job> =
        stages.iter().take(MAX_JOBS).map(|stage| own_job(stage, carries_text(stage), &inside)).collect();
    let is_all = (1..=MAX_JOBS).contains(&stages.len());
    if is_all && jobs.iter().all(|job| job.only_looks() && job.redirection.is_empty()) {
        job.effect = Effect::Look;
    }
    // A line of its commands lacks its loops and branches, and cannot be run.
    let is_whole = is_all && !words(line).any(|word| matches!(word, "fi" | "done" | "esac"));
    let text = line_of(without_headings(&jobs)) + if is_whole { "" } else { " …" };
    let word = || match scrubber.may_keep_long_text() {
        true => shell_word(&scrubber.line(&text, CARRIED_LINE)),
        false => UNKEPT.into(),
    };
    match job.words.last_mut() {
        _ if is_input => {
            job.words.extend(["<<<".into(), word()]);
            job.redirection = job.redirection.replace(HERE_DOCUMENT, "");
        }
        Some(last) if last.contains('…') || !is_all || line_of(&jobs).contains(['…', '>']) => *last = word(),
        _ => {}
    }
}

fn own_job(stage: &Stage, writes_secret: bool, scrubber: &Scrubber) -> Job {
    let is_text = patch::printed(stage).is_some() || !scrubber.keeps_excerpts;
    let (mut job, command) = (stage.job.clone(), &stage.command);
    let holds_text = writes_secret
        || !command.writes.is_empty() && job.only_looks() && is_text
        // What `forget` is told to erase must not come back with the command that erased it.
        || job.name() == "onceburned";
    if job.intent == Intent::FileEdit {
        // Its script is kept as an edit, if at all.
        let is_script = |word: &&mut String| !is_flag(word) && !unquoted(word).is_empty();
        job.words.iter_mut().skip(1).filter(is_script).for_each(|word| *word = "…".into());
    }
    if let Some(call) = job.words.first_mut().filter(|_| writes_secret) {
        // PowerShell's methods have their arguments in the same word.
        call.truncate(call.find('(').unwrap_or(call.len()));
    }
    let written = command.words.iter().map(|word| &word.text).chain(&command.input);
    let unkept = quick_hash(written.flat_map(|text| text.bytes())) as u8;
    job = scrubber.job(job, holds_text);
    let has_unkept_input = command.input.is_some() && !job.runs_inline_script();
    if has_unkept_input && !holds_text {
        job.redirection = HERE_DOCUMENT.into();
    }
    if (has_unkept_input || job.words.iter().any(|word| word.contains('…'))) && !holds_text {
        job.unkept = unkept;
    }
    if let Some((file, appends)) = command.writes.first() {
        job.redirection =
            format!("{} {}", if *appends { ">>" } else { ">" }, scrubber.line(file, 120)).trim_end().into();
        if job.only_looks() && !is_text && is_inside(file) {
            job.effect = Effect::Change;
        }
    }
    Job { link: command.link, pipes_errors: command.merges_errors && command.link == Link::Pipe, ..job }
}
