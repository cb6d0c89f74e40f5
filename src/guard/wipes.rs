//! The folders in which a command deletes everything, whichever program it uses for that.

use super::operands;
use super::places::is_everything;
use crate::rules::{PROGRAMS, Rules};
use crate::shell::{Stage, is_flag, shell_word, stages, with_variables};
use crate::support::text::file_name;

/// Those of the last of `stages`, as written.
pub fn wiped(stages: &[Stage], rules: &Rules) -> Vec<String> {
    let Some((stage, earlier)) = stages.split_last() else { return Vec::new() };
    let job = &stage.job;
    // `grep -v` leaves all but some.
    let passes_on = |stage: &&Stage| {
        stage.piped && (stage.job.name() == "sort" || stage.job.name() == "grep" && stage.job.has_flag("-v"))
    };
    let feeder = earlier.iter().rev().find(|stage| !passes_on(stage)).filter(|_| stage.piped);
    let targets = match job.name().to_lowercase().as_str() {
        _ if super::windows::deletes(stage, feeder) => super::windows::wiped(stage, feeder),
        name if PROGRAMS.removers.has(name) => {
            let is_recursive =
                PROGRAMS.recursive_removers.has(name) || ["-r", "-R", "--rec*"].iter().any(|flag| job.has_flag(flag));
            let is_fed =
                job.prefix.iter().any(|word| word == "xargs") && operands(stage).all(|operand| operand == "{}");
            let substituted = earlier
                .last()
                .filter(|last| last.command.substituted && operands(stage).any(|operand| operand == "$(…)"));
            let lister =
                feeder.filter(|_| is_fed).or(substituted).filter(|lister| is_recursive || lister.job.name() == "find");
            let own = operands(stage)
                .filter(|operand| is_recursive || operand.contains('/') && is_everything(file_name(operand)));
            own.chain(lister.into_iter().flat_map(|lister| listing(lister, rules))).collect()
        }
        "find" | "gfind" => found(stage, false, rules),
        "mv" if job.args().last() == Some("/dev/null") => operands(stage).collect(),
        "rsync" => mirrored(stage).into_iter().collect(),
        _ => Vec::new(),
    };
    targets.iter().map(|target| with_variables(target, earlier)).collect()
}

/// The folder that `rsync` makes into a copy of another.
fn mirrored(stage: &Stage) -> Option<String> {
    let has = |flags: &[&str]| flags.iter().any(|flag| stage.job.has_flag(flag));
    let values: Vec<&str> = stage
        .command
        .words
        .windows(2)
        .filter(|pair| PROGRAMS.rsync_valued.has(&pair[0].text))
        .map(|pair| pair[1].text.as_str())
        .collect();
    if values.contains(&"*") || stage.job.args().any(|arg| arg.replace(['"', '\''], "") == "--exclude=*") {
        return None;
    }
    let mut paths: Vec<String> = operands(stage).filter(|operand| !values.contains(&operand.as_str())).collect();
    let into = paths.pop().filter(|_| has(&["--del", "--delete*"]) && !has(&["-n", "--dry-run", "--list-only"]))?;
    // Without the slash, the source becomes a folder in the target, and only that one is trimmed.
    paths.iter().any(|source| source.ends_with('/') || source == "." || source.ends_with("/.")).then(|| into + "/")
}

/// The folders whose every entry a command names in its output.
fn listing(stage: &Stage, rules: &Rules) -> Vec<String> {
    match stage.job.name() {
        "find" => found(stage, true, rules),
        "ls" if operands(stage).next().is_none() => vec![".".into()],
        "ls" | "echo" | "printf" => operands(stage).collect(),
        _ => Vec::new(),
    }
}

/// Where `find` starts, if it deletes without a test that picks some files. With `is_output_deleted`, printing deletes.
fn found(stage: &Stage, is_output_deleted: bool, rules: &Rules) -> Vec<String> {
    let args = stage.command.args();
    let args: Vec<&str> = args.skip_while(|arg| PROGRAMS.find_options.has(arg)).collect();
    let starts = args.iter().take_while(|arg| !is_flag(arg) && !matches!(**arg, "(" | "!")).count();
    let mut expression = Expression { rules, words: &args[starts..], is_output_deleted, wipes: false, acts: false };
    let picks = expression.alternatives(false, 0);
    let wipes = expression.wipes || is_output_deleted && !expression.acts && !picks;
    let folders = operands(stage).take(starts).chain((starts == 0).then(|| ".".into()));
    folders.filter(|_| wipes).collect()
}

struct Expression<'a> {
    rules: &'a Rules,
    words: &'a [&'a str],
    is_output_deleted: bool,
    wipes: bool,
    acts: bool,
}

/// Whether the command of an `-exec` removes what was found, and not something inside it.
fn removes_its_argument(command: &[&str], rules: &Rules) -> bool {
    let line = command.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ");
    stages(&line, rules).iter().any(|stage| {
        matches!(stage.job.name(), "rm" | "shred" | "unlink")
            && operands(stage).any(|path| matches!(path.as_str(), "{}" | "$0" | "$1" | "$@"))
    })
}

impl<'a> Expression<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.words.split_off_first().copied()
    }

    /// Reads to the closing bracket. True if each alternative picks some files, and not all or all but some.
    fn alternatives(&mut self, is_picked: bool, depth: usize) -> bool {
        let (mut all_pick, mut picks, mut is_negated) = (true, false, false);
        while let Some(word) = self.next().filter(|word| *word != ")") {
            let (mut tests, mut deletes) = (false, false);
            match word {
                "!" | "-not" => {
                    is_negated = !is_negated;
                    continue;
                }
                "-o" | "-or" | "," => (all_pick, picks) = (all_pick && picks, false),
                "(" if depth < 16 => tests = self.alternatives(is_picked || picks, depth + 1),
                "-delete" => deletes = true,
                "-print" | "-print0" => (deletes, self.acts) = (self.is_output_deleted, true),
                "-exec" | "-execdir" => {
                    let command = std::iter::from_fn(|| self.next()).take_while(|word| !matches!(*word, ";" | "+"));
                    deletes = removes_its_argument(&command.collect::<Vec<_>>(), self.rules);
                    tests = !deletes;
                }
                "-user" => tests = self.next().is_some_and(|user| !user.starts_with('$')),
                "-type" => tests = self.next().is_some_and(|kinds| !kinds.contains(['f', 'd'])),
                word if PROGRAMS.find_patterns.has(word) => {
                    tests = self.next().is_some_and(|pattern| !is_everything(pattern));
                }
                word if PROGRAMS.find_valued.has(word) => drop(self.next()),
                word if PROGRAMS.find_neutral.has(word) => {}
                word => tests = word.starts_with('-') && !word[1..].starts_with(char::is_numeric),
            }
            self.wipes |= deletes && !picks && !is_picked;
            picks |= tests && !is_negated;
            is_negated = false;
        }
        all_pick && picks
    }
}
