//! PowerShell and cmd, read with the parser for Unix shells: near enough to find what they delete.

use super::places::is_everything;
use crate::rules::{PROGRAMS, Rules};
use crate::shell::{Stage, stages};

fn name(stage: &Stage) -> String {
    stage.job.name().trim_start_matches('@').to_lowercase()
}

/// PowerShell takes any case, and any start of a parameter's name that is at least `shortest` long.
fn has_parameter(stage: &Stage, parameter: &str, shortest: usize) -> bool {
    stage.command.args().any(|arg| is_parameter(arg, parameter, shortest))
}

fn is_parameter(arg: &str, parameter: &str, shortest: usize) -> bool {
    let arg = arg.to_lowercase();
    let arg = arg.trim_end_matches(":$true");
    arg.len() >= shortest && parameter.starts_with(arg)
}

fn is_switch(arg: &str) -> bool {
    arg.starts_with('/') && arg.len() > 1 && arg[1..].split('/').all(|switch| switch.len() <= 1 || switch.contains(':'))
}

fn is_deleter(word: &str) -> bool {
    PROGRAMS.windows_removers.has(&word.to_lowercase())
}

fn is_command(word: &str) -> bool {
    word.contains(' ') || is_deleter(word)
}

pub fn deletes(stage: &Stage, feeder: Option<&Stage>) -> bool {
    match name(stage).as_str() {
        "rm" if feeder.is_some_and(|feeder| PROGRAMS.powershell_listers.has(&name(feeder))) => true,
        "rm" => {
            let is_of_windows = |word: &str| word.contains("$env:") || word.trim_matches('"').get(1..3) == Some(":\\");
            has_parameter(stage, "-recurse", 4)
                || has_parameter(stage, "-force", 3)
                || stage.job.words.iter().any(|word| is_of_windows(word))
        }
        name => is_deleter(name),
    }
}

/// The line read again, if it is one of these shells': a backslash is then no escape, and `cmd /c` runs the rest.
pub fn reread(line: &str, first_reading: &[Stage], rules: &Rules) -> Option<Vec<Stage>> {
    // After `cd C:\;` the first reading has not seen the next command begin.
    let names_deleter = |stage: &Stage| stage.job.words.iter().any(|word| is_deleter(word));
    first_reading.iter().any(|stage| deletes(stage, None) || names_deleter(stage) || script(stage).is_some()).then(
        || {
            let respelled = [
                ("\\\n", " "),
                ("`\n", " "),
                ("`\r\n", " "),
                ("\\", "/"),
                ("cd /d ", "cd "),
                ("try {", "{"),
                (" }", "; }"),
            ];
            let mut all =
                stages(&respelled.iter().fold(line.to_owned(), |line, (old, new)| line.replace(old, new)), rules);
            for _ in 0..2 {
                let inner = |stage: Stage| match script(&stage) {
                    Some(script) => {
                        stages(&stage.job.dir.iter().fold(script, |script, dir| format!("cd '{dir}'; {script}")), rules)
                    }
                    None => vec![stage],
                };
                all = all.into_iter().flat_map(inner).collect();
            }
            all.iter_mut().for_each(|stage| stage.job.dir = stage.job.dir.as_deref().map(with_home));
            all
        },
    )
}

fn script(stage: &Stage) -> Option<String> {
    let is_start: fn(&&str) -> bool = match name(stage).as_str() {
        "cmd" => |arg| matches!(arg.to_lowercase().trim_start_matches('/'), "c" | "k"),
        "powershell" | "pwsh" => |arg| is_parameter(arg, "-command", 2) || is_command(arg),
        // `if exist PATH COMMAND`
        "exist" => |_| true,
        _ => return None,
    };
    let start = stage.command.args().position(|arg| is_start(&arg))? + 1;
    let words = &stage.command.words[start + usize::from(!is_command(&stage.command.words[start].text))..];
    Some(match words {
        [only] => only.text.clone(),
        words => words.iter().map(|word| word.raw.as_str()).collect::<Vec<_>>().join(" "),
    })
}

pub fn wiped(stage: &Stage, feeder: Option<&Stage>) -> Vec<String> {
    let has_switch =
        |letter: &str| stage.command.args().filter(|arg| is_switch(arg)).any(|arg| arg.to_lowercase().contains(letter));
    if name(stage) == "robocopy" {
        let mirrors = stage.command.args().any(|arg| matches!(arg.to_lowercase().as_str(), "/mir" | "/purge"));
        return stage
            .command
            .args()
            .nth(1)
            .filter(|_| mirrors && !has_switch("/l"))
            .map(with_home)
            .into_iter()
            .collect();
    }
    let lister = feeder.filter(|feeder| {
        [&PROGRAMS.powershell_listers, &PROGRAMS.other_listers].iter().any(|listers| listers.has(&name(feeder)))
    });
    let is_recursive = |stage: &Stage| has_parameter(stage, "-recurse", 2) || stage.job.has_flag("-rf");
    if !(is_recursive(stage) || lister.is_some_and(is_recursive) || has_switch("/s"))
        || has_parameter(stage, "-whatif", 3)
    {
        return Vec::new();
    }
    let source = lister.unwrap_or(stage);
    let mut paths: Vec<&str> = Vec::new();
    let mut words = source.command.args().filter(|arg| !is_switch(arg));
    while let Some(word) = words.next() {
        if is_parameter(word, "-include", 3) || is_parameter(word, "-filter", 4) {
            if !words.next().is_some_and(is_everything) {
                return Vec::new();
            }
        } else if is_parameter(word, "-exclude", 3)
            || is_parameter(word, "-erroraction", 3)
            || word.eq_ignore_ascii_case("-ea")
        {
            words.next();
        } else if let Some(word) =
            if word.starts_with('-') { word.split_once("ath:").map(|(_, path)| path) } else { Some(word) }
        {
            paths.extend(word.split(',').filter(|path| !path.is_empty()));
        }
    }
    match paths[..] {
        [] if lister.is_some() => vec![".".into()],
        // A lister's second operand is a filter.
        [_, filter] if lister.is_some() && !is_everything(filter) => Vec::new(),
        _ => paths.into_iter().map(with_home).collect(),
    }
}

/// Variables are known in any case. `$home` cannot be assigned in PowerShell, so it is always the home folder.
fn with_home(path: &str) -> String {
    let (first, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    let variable = first.to_lowercase().replace("env:", "").replace(['$', '%', '{', '}'], "");
    let folder = match variable.as_str() {
        _ if !first.starts_with(['$', '%']) => first,
        "home" | "userprofile" | "homepath" | "homedrivehomepath" => "~",
        "systemdrive" | "homedrive" => "C:",
        "systemroot" | "windir" => "C:/Windows",
        "programfiles" => "C:/Program Files",
        "pwd" | "cd" => ".",
        _ => first,
    };
    format!("{folder}{rest}")
}
