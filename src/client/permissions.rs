//! The user's own rules against commands. A client judges only the corrected command by them, so a correction must not
//! touch one that they name.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::Client;
use super::json::{items, text};
use crate::support::home::{Home, files_in, read_if_present};
use crate::support::settings::parse_toml;
use crate::support::terms::words;
use crate::support::text::without_bom;

/// Where an administrator keeps Claude Code's and Gemini CLI's settings.
const MANAGED: [&str; 6] = [
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
    r"C:\Program Files\ClaudeCode",
    "/etc/gemini-cli",
    "/Library/Application Support/GeminiCli",
    r"C:\ProgramData\gemini-cli",
];

/// Whether a rule of any client denies, or asks about, a command whose words are all in one of `lines`. Each client has
/// patterns of its own, so this errs towards yes; so should the caller if a file cannot be read.
pub fn is_restricted(lines: [&str; 2], home: &Home, cwd: &Path) -> Result<bool> {
    let clients = [Client::Claude, Client::Codex, Client::Gemini];
    let of_projects =
        cwd.ancestors().flat_map(|folder| clients.map(|client| folder.join(format!(".{}", client.name()))));
    let managed =
        MANAGED.map(PathBuf::from).into_iter().chain(["/etc/codex".into()]).filter(|folder| folder.is_absolute());
    let mut rules = Vec::new();
    for folder in clients.map(|client| client.folder(home)).into_iter().chain(of_projects).chain(managed) {
        let named = ["settings.json", "settings.local.json", "managed-settings.json"].map(|name| folder.join(name));
        for file in named.into_iter().chain(files_in(&folder.join("managed-settings.d"), "json")) {
            rules.extend(of_settings(&read_if_present(&file)?.unwrap_or_default())?);
        }
        for file in files_in(&folder.join("policies"), "toml") {
            rules.extend(of_policies(&parse_toml(&read_if_present(&file)?.unwrap_or_default(), &file)?));
        }
        for file in files_in(&folder.join("rules"), "rules") {
            rules.extend(of_prefix_rules(&read_if_present(&file)?.unwrap_or_default()));
        }
    }
    let names = |rule: &String, line: &str| words(rule).next().is_some() && words(rule).all(|word| line.contains(word));
    Ok(rules.iter().any(|rule| lines.iter().any(|line| names(rule, line))))
}

/// Claude Code's `Bash(git push:*)`, and Gemini CLI's `run_shell_command(rm)`.
fn of_settings(json: &str) -> Result<Vec<String>> {
    let tree = jsonc_parser::parse_to_ast(without_bom(json), &Default::default(), &Default::default())?;
    let settings = tree.value.map(Value::from).unwrap_or_default();
    let lists =
        ["/permissions/deny", "/permissions/ask", "/tools/exclude", "/tools/confirmationRequired", "/excludeTools"];
    let rules = lists.iter().filter_map(|list| settings.pointer(list)).flat_map(items);
    let patterns = rules.filter_map(|rule| text(rule).trim().split_once('('));
    let is_shell = |tool: &str| ["Bash", "PowerShell", "run_shell_command", "ShellTool"].contains(&tool);
    Ok(patterns.filter(|(tool, _)| is_shell(tool)).map(|(_, pattern)| pattern.into()).collect())
}

/// Gemini CLI's. Of a regex, any word counts by itself.
fn of_policies(policies: &Value) -> Vec<String> {
    let mut patterns = Vec::new();
    for rule in items(&policies["rule"]).iter().filter(|rule| rule["decision"] != "allow") {
        let prefixes = items(&rule["commandPrefix"]).iter().chain([&rule["commandPrefix"]]);
        patterns.extend(prefixes.map(|prefix| text(prefix).to_owned()));
        let regexes = [&rule["commandRegex"], &rule["argsPattern"]].map(|regex| text(regex).replace("\\b", " "));
        patterns.extend(regexes.iter().flat_map(|regex| words(regex)).filter(|word| word.len() > 1).map(Into::into));
    }
    patterns
}

/// Codex's `prefix_rule(pattern = ["git", "push"], decision = "prompt")`. Any word of its pattern counts by itself.
fn of_prefix_rules(source: &str) -> Vec<String> {
    let strict =
        source.split("prefix_rule").filter(|rule| words(rule).any(|word| ["forbidden", "prompt"].contains(&word)));
    let patterns = strict.map(|rule| {
        let rest = rule.split_once("pattern").map_or(rule, |parts| parts.1);
        rest.split('=').find(|part| part.contains('[')).unwrap_or(rest)
    });
    patterns.flat_map(|pattern| pattern.split(['"', '\'']).skip(1).step_by(2)).map(Into::into).collect()
}
