//! The command line of a hook. It reads the same in a Unix shell and in PowerShell, since which of them runs it is the
//! client's choice. It ends well even if the binary is gone, since some clients take a failed hook for a refusal.

use std::path::{Path, PathBuf};

use crate::client::Client;
use crate::rules::Rules;
use crate::shell::{Stage, stages};
use crate::support::text::file_name;

pub const NAME: &str = "onceburned";

pub fn write(binary: &Path, client: Client) -> String {
    let path = binary.to_string_lossy();
    let path = if cfg!(windows) { path.replace('\\', "/") } else { path.into() };
    // PowerShell takes a line that starts with a quote for a string, so only what needs quotes gets them.
    let quote = |c: &char| match c {
        '\'' | '‘'..='‛' => "\"",
        c if c.is_alphanumeric() || "/._-:".contains(*c) => "",
        _ => "'",
    };
    let chars: Vec<char> = path.chars().collect();
    let runs = chars.chunk_by(|a, b| quote(a) == quote(b));
    let word: String = runs.map(|run| format!("{0}{1}{0}", quote(&run[0]), String::from_iter(run))).collect();
    format!("{word} hook {}; exit 0", client.name())
}

fn stages_of(line: &str) -> Vec<Stage> {
    stages(line, &Rules::default())
}

/// `None` unless it is a line of ours for that client.
pub fn binary_in(line: &str, client: Client) -> Option<PathBuf> {
    let first = stages_of(line).into_iter().next()?;
    let [binary, hook, name] = &first.command.words[..] else { return None };
    let is_ours = file_name(&binary.text).starts_with(NAME) && hook.text == "hook" && name.text == client.name();
    is_ours.then(|| binary.text.clone().into())
}

/// The user has put a command of their own after ours.
pub fn runs_more(line: &str) -> bool {
    stages_of(line).iter().skip(1).any(|stage| !matches!(stage.job.name(), "true" | "exit"))
}

pub fn is_customised(line: &str) -> bool {
    runs_more(line) || stages_of(line).iter().flat_map(|stage| &stage.job.prefix).any(|word| word != "&")
}
