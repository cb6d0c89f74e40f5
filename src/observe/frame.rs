//! What a line does around its work: it prints headings and exit statuses, and shows a log that the work wrote.

use crate::privacy::{Syntax, secrets_in};
use crate::rules::Rules;
use crate::shell::{Link, Stage};
use crate::support::text::head;

/// The shell complains of its own start-up files before it runs anything.
pub fn take_greeting(output: &mut String, rules: &Rules) {
    let Some(rule) = rules.failures().find(|rule| rule.name == "shell-start-up") else { return };
    let is_complaint = |line: &&str| {
        let line = head(line, 300);
        rule.needles.iter().any(|needle| line.contains(needle)) && rule.captures(line).is_some()
    };
    let length: usize = output.split_inclusive('\n').take_while(is_complaint).map(str::len).sum();
    output.drain(..length);
}

/// The heading that `echo "== tests" && …` prints is no part of what the work said. It stays if it may be the label of a secret.
pub fn take_heading(stages: &[Stage], output: &mut String, rules: &Rules) {
    let before_the_work = stages[..stages.len().saturating_sub(1)].iter().filter(|stage| stage.job.name() != "cd");
    for echo in before_the_work.take_while(|stage| stage.job.name() == "echo" && stage.command.link != Link::Pipe) {
        let heading = echo.command.args().collect::<Vec<_>>().join(" ") + "\n";
        if output.starts_with(&heading)
            && secrets_in(head(output, heading.len() + 2000), Syntax::Unknown, rules).is_empty()
        {
            output.drain(..heading.len());
        }
    }
}

/// `work; echo "exit=$?"` prints the status that it hides. Returns how many stages lead up to that and the status, and
/// takes its line out of `output`. A bare number may be the work's own.
pub fn take_echoed_status(stages: &[Stage], output: &mut String) -> Option<(usize, i32)> {
    let at = stages.iter().rposition(|stage| stage.job.name() == "echo")?;
    let (echo, previous) = (&stages[at], stages[..at].last()?);
    let is_shown = echo.command.writes.is_empty() && !echo.command.discards;
    let template = echo.job.args().collect::<Vec<_>>().join(" ");
    let of_last = template.split_once("$?").map(|labels| (labels, at - 1));
    let of_first = || template.split_once("${PIPESTATUS[0]}").zip(stages[..at].iter().rposition(|stage| !stage.piped));
    let ((before, after), work) = of_last.or_else(of_first).filter(|((label, _), _)| !label.is_empty())?;
    let is_last_work = stages[work + 1..].iter().all(|stage| stage.job.only_looks())
        && stages[at + 1..].iter().filter(|stage| !stage.piped).all(|stage| shows_log_of(stage, &stages[work]));
    (is_shown && is_last_work && !stages[work].job.is_quiet() && previous.command.link == Link::Then).then_some(())?;
    let status_in = |line: &str| line.strip_prefix(before)?.strip_suffix(after)?.parse().ok();
    let near: Vec<&str> =
        if at + 1 < stages.len() { output.lines().take(3).collect() } else { output.lines().rev().take(3).collect() };
    let (status, line) = near.into_iter().find_map(|line| Some((status_in(line)?, line)))?;
    let start = line.as_ptr().addr() - output.as_ptr().addr();
    output.drain(start..output.len().min(start + line.len() + 1));
    Some((work + 1, status))
}

fn shows_log_of(viewer: &Stage, work: &Stage) -> bool {
    let is_log = |(file, appends): &(String, bool)| !appends && viewer.job.operands().last() == Some(&file.as_str());
    viewer.job.only_looks() && work.command.merges_errors && work.command.writes.iter().any(is_log)
}

/// `work > log 2>&1; tail log` shows what `work 2>&1 | tail` does.
pub fn read_logs_as_pipes(stages: &mut [Stage]) {
    for at in 1..stages.len() {
        if stages[at - 1].command.link == Link::Then && shows_log_of(&stages[at], &stages[at - 1]) {
            stages[at - 1].command.writes.clear();
            (stages[at - 1].command.link, stages[at].piped) = (Link::Pipe, true);
        }
    }
}
