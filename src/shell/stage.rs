//! Splits a command line into its jobs, looking through wrappers, `sh -c` and `eval`.

use super::folders::Folders;
use super::job::{Job, is_assignment, is_flag, is_known_program, is_short_flags, program_name, takes_value, unquoted};
use super::parse::{self, Command, Link, Word};
use crate::rules::{Rules, SHELL};
use crate::support::text::{extension, head};

pub const MAX_COMMAND: usize = 1 << 20;

pub const MAX_STAGES: usize = 2000;

/// A longer line that runs elsewhere is only a long word.
const MAX_CARRIED: usize = 4 << 10;

/// A job with the syntax around it.
#[derive(Clone)]
pub struct Stage {
    pub job: Job,
    /// The words of the job alone, without its prefix.
    pub command: Command,
    /// It reads the output of the stage before it.
    pub piped: bool,
    /// Where each word of the job, its prefix first, starts in the line. Empty for a job inside another.
    pub offsets: Vec<usize>,
}

impl Stage {
    /// The command line that it hands to another machine or a container.
    pub fn carried_line(&self) -> Option<&str> {
        self.job.matches_any(SHELL.carriers).then_some(())?;
        let is_shell = |word: &str| SHELL.shells.has(program_name(word));
        let line = match self.command.args().collect::<Vec<_>>()[..] {
            [.., shell, flags, line] if is_shell(shell) && is_short_flags(flags) && flags.contains('c') => line,
            _ if let Some(input) = &self.command.input => {
                let words = || self.command.args().flat_map(str::split_whitespace);
                // The first line would be a password.
                let asks_first = words().any(|word| matches!(word, "su" | "-S"));
                (is_shell(words().filter(|word| !is_flag(word)).last()?) && !asks_first).then_some(input.as_str())?
            }
            [.., line] if self.job.name() == "ssh" && self.job.operands().len() == 2 && !is_flag(line) => line,
            _ => return None,
        };
        (line.len() <= MAX_CARRIED).then_some(line)
    }
}

/// Every command that the line runs, those given to `sh -c` and `eval` included.
pub fn stages(line: &str, rules: &Rules) -> Vec<Stage> {
    let mut stages = Vec::new();
    collect(line, 0, Folders::default(), &mut stages, rules);
    stages
}

/// Whether some of the line is past a limit, and so not among its `stages`.
pub fn is_cut(line: &str, stages: &[Stage]) -> bool {
    line.len() > MAX_COMMAND || stages.len() >= MAX_STAGES || stages.iter().any(|stage| stage.command.is_too_deep)
}

/// `word` with the value that the line last gave to the variable at its start. `$HOME` stays what it is.
pub fn with_variables(word: &str, earlier: &[Stage]) -> String {
    let Some(variable) = word.strip_prefix('$') else { return word.into() };
    let (name, rest) = variable.split_at(variable.find('/').unwrap_or(variable.len()));
    let assignments =
        earlier.iter().rev().take(64).filter(|stage| stage.job.words.is_empty()).flat_map(|stage| &stage.job.prefix);
    let mut values = assignments.filter_map(|word| word.strip_prefix(name.trim_matches(['{', '}']))?.strip_prefix('='));
    values
        .next()
        .filter(|value| !name.contains("HOME") && !unquoted(value).is_empty())
        .map_or_else(|| word.into(), |value| value.replace(['"', '\''], "") + rest)
}

fn collect(line: &str, depth: usize, mut folders: Folders, stages: &mut Vec<Stage>, rules: &Rules) {
    let mut piped = false;
    for mut command in parse::commands(line) {
        if stages.len() >= MAX_STAGES {
            return;
        }
        folders.reach(&command);
        let offsets = command.words.iter().map(|word| word.at).filter(|_| depth == 0 && !command.substituted).collect();
        let prefix: Vec<Word> = command.words.drain(..prefix_length(&command.words, rules)).collect();
        let raw = |words: &[Word]| words.iter().map(|word| word.raw.clone()).collect();
        let mut job =
            Job { dir: folders.current.clone(), prefix: raw(&prefix), words: raw(&command.words), ..Job::default() };
        let script = inner_script(&job, &command);
        command.is_too_deep |= script.is_some() && depth >= 4;
        if let Some(script) = script.filter(|_| depth < 4) {
            let first = stages.len();
            collect(&script, depth + 1, Folders::at(job.dir.clone()), stages, rules);
            for stage in &mut stages[first..] {
                stage.job.prefix.splice(..0, job.prefix.iter().take(16).map(|word| head(word, 256).to_owned()));
                stage.command.substituted |= command.substituted;
            }
            if let Some(last) = stages[first..].last_mut() {
                last.command.link = command.link;
                last.command.writes.append(&mut command.writes);
            }
            piped = command.link == Link::Pipe;
            continue;
        }
        if !command.substituted {
            folders.follow(&job);
        }
        job.classify(rules);
        let reads_pipe = piped && !command.substituted;
        piped = if command.substituted { piped } else { command.link == Link::Pipe };
        stages.push(Stage { job, command, piped: reads_pipe, offsets });
    }
}

fn inner_script(job: &Job, command: &Command) -> Option<String> {
    let mut args = command.args();
    match job.name() {
        "eval" => Some(args.collect::<Vec<_>>().join(" ")),
        name if SHELL.shells.has(name) => {
            let script = args.find(|arg| is_short_flags(arg) && arg.contains('c')).and_then(|_| args.next());
            script.map(str::to_owned).or_else(|| command.input.clone().filter(|_| job.operands().is_empty()))
        }
        _ => None,
    }
}

/// How many words come before the program that does the work.
fn prefix_length(words: &[Word], rules: &Rules) -> usize {
    let mut start = 0;
    loop {
        start += words[start..].iter().take_while(|word| is_assignment(&word.raw)).count();
        match wrapper_length(&words[start..], rules) {
            Some(length) if start + length < words.len() && start < 64 => start += length,
            _ => return start,
        }
    }
}

fn wrapper_length(words: &[Word], rules: &Rules) -> Option<usize> {
    let name = program_name(&words.first()?.text);
    let text = |at: usize| words.get(at).map_or("", |word| word.text.as_str());
    let after_flags = |mut at: usize| {
        while is_flag(text(at)) || text(at).starts_with(|c: char| c.is_ascii_digit()) && !is_script(text(at)) {
            at += 1 + usize::from(takes_value(name, text(at)));
        }
        at
    };
    if SHELL.interpreters.contains(&name) {
        let at = after_flags(1);
        let inline = (1..at).any(|at| SHELL.inline_flags.has(text(at)));
        return (!inline && (text(at - 1) == "-m" || is_script(text(at)))).then_some(at);
    }
    if name == "command" && matches!(text(1), "-v" | "-V") {
        return None;
    }
    let verb = after_flags(1);
    if matches!(text(verb), "exec" | "x")
        && let Some(dashes) = words.iter().position(|word| word.text == "--").filter(|&at| at < verb + 4)
    {
        return Some(dashes + 1);
    }
    let known = SHELL.wrappers.iter().find_map(|wrapper| match wrapper.split_once(' ') {
        None => (*wrapper == name).then_some(verb),
        Some(pair) => (pair == (name, text(verb))).then(|| after_flags(verb + 1)),
    });
    // An unknown program whose first argument is a well-known one is taken to run it.
    known.or_else(|| (SHELL.runs(text(1)) && !is_script(text(0)) && !is_known_program(name, rules)).then_some(1))
}

fn is_script(word: &str) -> bool {
    !word.contains(char::is_whitespace)
        && (word.contains('/') || extension(word).is_some_and(|end| end.starts_with(char::is_alphabetic)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_wrappers_aside() {
        for (line, name, verbs) in [
            ("cd api && sudo -u app env A=1 timeout 30 cargo test -q", "cargo", "test"),
            ("uv run --frozen python3.12 -m pytest tests", "pytest", ""),
            ("mise exec go@1.22 -- go vet ./...", "go", "vet"),
            ("bash -lc 'pnpm --filter web run build'", "pnpm", "build"),
            ("someproxy git -C dir status", "git", "status"),
            ("gh pr diff 7", "gh", "pr diff"),
            ("sh check.sh", "check.sh", ""),
            ("which git", "which", ""),
        ] {
            let job = stages(line, &Rules::default()).pop().unwrap().job;
            assert_eq!((job.name(), job.verbs().join(" ").as_str()), (name, verbs), "{line}");
        }
    }
}
