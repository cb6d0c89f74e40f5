//! Edits that arrive as text: patches, and what a shell command writes with a redirection or `sed -i`.

use crate::model::{FileEdit, INLINE_SCRIPT};
use crate::rules::{Intent, PROGRAMS};
use crate::shell::{Job, Link, Stage, is_flag};
use crate::support::text::file_name;

const MAX_FILES: usize = 32;

/// Reads a unified diff, or the `*** Update File:` form that some agents write.
pub fn edits_in_patch(patch: &str) -> Vec<FileEdit> {
    let mut edits: Vec<FileEdit> = Vec::new();
    for line in patch.lines() {
        let header = |starts: &[&str]| {
            starts
                .iter()
                .find_map(|start| line.strip_prefix(start))
                .map(|path| path.split('\t').next().unwrap_or(path).to_owned())
        };
        if let Some(path) = header(&["*** Add File: "]) {
            edits.push(FileEdit { path, old: None, new: String::new() });
        } else if let Some(path) = header(&["*** Update File: ", "*** Delete File: ", "+++ b/", "+++ "]) {
            edits.push(FileEdit { path, old: Some(String::new()), new: String::new() });
        } else if let Some(edit) = edits.last_mut().filter(|_| !line.starts_with("--- ")) {
            let (sign, text) = line.split_at_checked(1).unwrap_or((" ", ""));
            // A hunk header stands as an unchanged line, which keeps the hunks apart.
            let text = if sign == "@" { "@@" } else { text };
            if matches!(sign, "+" | " " | "@") {
                edit.new.extend([text, "\n"]);
            }
            if let Some(old) = edit.old.as_mut().filter(|_| matches!(sign, "-" | " " | "@")) {
                old.extend([text, "\n"]);
            }
        }
    }
    edits
}

/// What the client has `seen` change is more exact than what a line's text says. But what a formatter, an installer or
/// a test writes is no edit, so beside those only the files count that the editing names.
pub fn edits_made(stages: &[Stage], seen: &[FileEdit]) -> Vec<FileEdit> {
    let (written, edits) =
        (edits_in_stages(stages), |job: &Job| job.runs_inline_script() || job.intent == Intent::FileEdit);
    let only_edits = stages.iter().all(|stage| stage.job.only_looks() || edits(&stage.job));
    let names = |own: &FileEdit, name: &str| {
        file_name(&own.path) == name || own.path == INLINE_SCRIPT && own.new.contains(name)
    };
    let is_edit = |edit: &&FileEdit| written.iter().any(|own| only_edits || names(own, file_name(&edit.path)));
    let exact: Vec<FileEdit> = seen.iter().filter(is_edit).cloned().collect();
    if exact.is_empty() { written } else { exact }
}

pub fn edits_in_stages(stages: &[Stage]) -> Vec<FileEdit> {
    let mut edits = Vec::new();
    for (at, stage) in stages.iter().enumerate() {
        let args: Vec<&str> = stage.command.args().collect();
        let feeder = stages[..at].last().filter(|before| before.command.link == Link::Pipe);
        let text = printed(stage).or_else(|| feeder.and_then(printed).filter(|_| stage.job.name() == "tee"));
        let mut found = Vec::new();
        match stage.job.name() {
            "apply_patch" | "patch" => {
                found = edits_in_patch(stage.command.input.as_deref().or(args.first().copied()).unwrap_or_default())
            }
            "git" if args.contains(&"apply") => {
                found = edits_in_patch(stage.command.input.as_deref().unwrap_or_default())
            }
            _ if stage.job.intent == Intent::FileEdit => found = substitutions(&args),
            _ if !stage.job.only_looks() => {
                let script = stage
                    .command
                    .input
                    .as_deref()
                    .or_else(|| args.windows(2).find(|pair| matches!(pair[0], "-c" | "-e")).map(|pair| pair[1]));
                // A one-liner is compared statement by statement.
                let script = script.filter(|_| stage.job.runs_inline_script()).map(|script| {
                    if script.trim().contains('\n') { script.into() } else { script.replace("; ", "\n") }
                });
                edits.extend(script.map(|script| FileEdit { path: INLINE_SCRIPT.into(), old: None, new: script }));
            }
            _ => found.extend(text.iter().flat_map(|text| {
                written_files(stage).into_iter().map(|(path, appends)| FileEdit {
                    path,
                    old: appends.then(String::new),
                    new: text.clone(),
                })
            })),
        }
        for edit in &mut found {
            if let Some(dir) = stage.job.dir.as_ref().filter(|_| !edit.path.starts_with(['/', '~', '$'])) {
                edit.path = format!("{dir}/{}", edit.path);
            }
        }
        edits.append(&mut found);
    }
    edits
}

/// Where a stage's output goes, each with whether it appends.
pub fn written_files(stage: &Stage) -> Vec<(String, bool)> {
    let Stage { job, command, .. } = stage;
    let named = match job.words.first().map(|program| program.to_lowercase()).unwrap_or_default() {
        _ if job.name() == "tee" => job.operands(),
        cmdlet if PROGRAMS.powershell_writers.has(&cmdlet) => {
            let after_flag =
                job.args().skip_while(|arg| !(is_flag(arg) && arg.to_lowercase().ends_with("path"))).nth(1);
            after_flag.or(job.operands().first().copied()).into_iter().collect()
        }
        // `[IO.File]::WriteAllText('a', …)`
        call if call.contains("file]::write") || call.contains("file]::append") => {
            job.words[0].split(['\'', '"']).nth(1).into_iter().collect()
        }
        _ => Vec::new(),
    };
    let files =
        named.into_iter().map(|path| (path.to_owned(), job.has_flag("-a"))).chain(command.writes.iter().cloned());
    files.take(MAX_FILES).collect()
}

/// The output of a stage that only repeats what it was given.
pub fn printed(stage: &Stage) -> Option<String> {
    let args = stage.command.args().skip_while(|arg| matches!(*arg, "-e" | "-n"));
    match stage.job.name() {
        "cat" | "tee" => stage.command.input.clone(),
        "echo" | "printf" => Some(args.collect::<Vec<_>>().join(" ").replace("\\n", "\n")),
        _ => None,
    }
}

fn substitutions(args: &[&str]) -> Vec<FileEdit> {
    let mut scripts: Vec<&str> = args
        .windows(2)
        .filter(|pair| is_flag(pair[0]) && pair[0].ends_with('e'))
        .map(|pair| pair[1])
        .take(256)
        .collect();
    let mut files: Vec<&str> =
        args.iter().copied().filter(|arg| !is_flag(arg) && !arg.is_empty() && !scripts.contains(arg)).collect();
    if scripts.is_empty() && !files.is_empty() {
        scripts.push(files.remove(0));
    }
    let (old, new): (Vec<String>, Vec<String>) = scripts.into_iter().flat_map(commands_in).map(substitution).unzip();
    let edit = |path: &str| FileEdit { path: path.into(), old: Some(old.join("\n")), new: new.join("\n") };
    files.into_iter().take(MAX_FILES).map(edit).collect()
}

/// A `;` parts two commands only where one has just ended and another begins.
fn commands_in(script: &str) -> Vec<&str> {
    let is_between = |&(at, _): &(usize, &str)| {
        let (before, after) = (script[..at].trim_end_matches(['g', 'd']), script[at + 1..].trim_start());
        before.ends_with(['/', '|', '#']) && after.trim_start_matches('s').starts_with(['/', '|', '#'])
    };
    let cuts: Vec<usize> = script.match_indices(';').filter(is_between).map(|(at, _)| at).take(64).collect();
    let starts = [0].into_iter().chain(cuts.iter().map(|at| at + 1));
    starts.zip(cuts.iter().copied().chain([script.len()])).map(|(start, end)| script[start..end].trim_start()).collect()
}

/// What a `sed` script takes out and puts in.
fn substitution(script: &str) -> (String, String) {
    let (address, command) = match script.strip_prefix('/').and_then(|rest| split_unescaped(rest, '/')) {
        Some((address, command)) => (address, command.trim_start()),
        None => ("", script.trim_start_matches(|c: char| c.is_ascii_digit() || ",$ ".contains(c))),
    };
    let mut chars = command.chars();
    let (old, new) = match (chars.next(), chars.clone().next()) {
        (Some('s'), Some(mark)) if mark.is_ascii_punctuation() => {
            let (old, rest) = split_unescaped(&command[2..], mark).unwrap_or_default();
            (old, split_unescaped(rest, mark).map_or(rest, |parts| parts.0))
        }
        (Some('a' | 'i'), _) => ("", chars.as_str()),
        (Some('c'), _) => (address, chars.as_str()),
        (Some('d'), _) => (address, ""),
        _ => ("", script),
    };
    let plain = |text: &str| text.replace("\\n", "\n").replace('\\', "");
    (plain(old.trim_start_matches('^').trim_end_matches('$')), plain(new))
}

fn split_unescaped(text: &str, mark: char) -> Option<(&str, &str)> {
    let (at, _) = text.match_indices(mark).find(|(at, _)| !text[..*at].ends_with('\\'))?;
    Some((&text[..at], &text[at + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::stages;

    #[test]
    fn reads_the_edits_of_a_command() {
        for (line, path, old, new) in [
            (r"cd app && sed -i '' 's/a\/b/c/g' x.conf", "app/x.conf", Some("a/b"), "c"),
            ("sed -i -e '/debug/d' x.py", "x.py", Some("debug"), ""),
            ("cat <<'EOF' > x.py\nimport os\nEOF", "x.py", None, "import os\n"),
            ("echo dist | tee -a .gitignore", ".gitignore", Some(""), "dist"),
            ("git apply <<'P'\n--- a/x\n+++ b/x\n-1\n+2\nP", "x", Some("1\n"), "2\n"),
        ] {
            let expected = FileEdit { path: path.into(), old: old.map(Into::into), new: new.into() };
            assert_eq!(edits_in_stages(&stages(line, &Default::default())), [expected], "{line}");
        }
    }
}
