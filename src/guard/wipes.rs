//! The folders in which a command deletes everything, whichever program it uses for that.

use super::operands;
use super::places::is_everything;
use crate::observe::job::{Stage, is_flag};
use crate::text::file_name;

/// Those of the last of `stages`, as written.
pub fn wiped(stages: &[Stage]) -> Vec<String> {
    let Some((stage, earlier)) = stages.split_last() else { return Vec::new() };
    let job = &stage.job;
    let listed = || earlier.last().filter(|_| stage.piped).map_or_else(Vec::new, listing);
    let is_fed = job.prefix.iter().any(|word| word == "xargs");
    match job.name().to_lowercase().as_str() {
        _ if super::windows::deletes(stage) => super::windows::wiped(stage, earlier.last().filter(|_| stage.piped)),
        "rm" | "rimraf" | "srm" => {
            let is_recursive = job.name() == "rimraf" || ["-r", "-R", "--r*"].iter().any(|flag| job.has_flag(flag));
            let finds_each = earlier.last().is_some_and(|feeder| feeder.job.name() == "find");
            let fed = if is_fed && (is_recursive || finds_each) { listed() } else { Vec::new() };
            operands(stage).filter(|_| is_recursive).chain(fed).collect()
        }
        "find" => found(stage, false),
        "rsync" if job.has_flag("--del*") && !job.has_flag("-n") && !job.has_flag("--dry-run") => {
            let mut paths: Vec<String> = operands(stage).collect();
            let into = paths.pop();
            // Without the slash, the source becomes a folder in the target, and only that one is trimmed.
            let is_mirror = paths.iter().any(|source| source.ends_with('/') || source == "." || source.ends_with("/."));
            into.into_iter().filter(|_| is_mirror).map(|folder| folder + "/").collect()
        }
        _ => Vec::new(),
    }
}

/// The folders whose every entry a command names in its output.
fn listing(stage: &Stage) -> Vec<String> {
    match stage.job.name() {
        "find" => found(stage, true),
        "ls" if operands(stage).next().is_none() => vec![".".into()],
        "ls" | "echo" | "printf" => operands(stage).collect(),
        _ => Vec::new(),
    }
}

/// Where `find` starts, if it deletes without a test that picks some files. With `is_output_deleted`, printing deletes.
fn found(stage: &Stage, is_output_deleted: bool) -> Vec<String> {
    let args = stage.command.words.iter().skip(1).map(|word| word.text.as_str());
    let args: Vec<&str> = args.skip_while(|arg| matches!(*arg, "-H" | "-L" | "-P" | "-E" | "-x")).collect();
    let starts = args.iter().take_while(|arg| !is_flag(arg) && !matches!(**arg, "(" | "!")).count();
    let mut expression = Expression { words: &args[starts..], is_output_deleted, wipes: false, acts: false };
    let picks = expression.alternatives(false, 0);
    let wipes = expression.wipes || is_output_deleted && !expression.acts && !picks;
    let folders = operands(stage).take(starts).chain((starts == 0).then(|| ".".into()));
    folders.filter(|_| wipes).collect()
}

struct Expression<'a> {
    words: &'a [&'a str],
    is_output_deleted: bool,
    wipes: bool,
    acts: bool,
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
                    let removes = |word: &str| matches!(file_name(word), "rm" | "shred" | "unlink");
                    deletes = command.flat_map(str::split_whitespace).collect::<Vec<_>>().into_iter().any(removes);
                    tests = !deletes;
                }
                "-type" => tests = self.next().is_some_and(|kinds| !kinds.contains(['f', 'd'])),
                "-name" | "-iname" | "-path" | "-ipath" | "-regex" | "-iregex" => {
                    tests = self.next().is_some_and(|pattern| !is_everything(pattern));
                }
                "-maxdepth" | "-mindepth" | "-regextype" | "-printf" => drop(self.next()),
                "-depth" | "-xdev" | "-mount" | "-follow" | "-a" | "-and" | "-true" | "-prune" | "-ls"
                | "-writable" => {}
                word => tests = word.starts_with('-') && !word[1..].starts_with(char::is_numeric),
            }
            self.wipes |= deletes && !picks && !is_picked;
            picks |= tests && !std::mem::take(&mut is_negated);
            is_negated = false;
        }
        all_pick && picks
    }
}
