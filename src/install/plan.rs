//! Puts our hooks into a client's settings, finds them there, and takes them out, leaving all else as it was.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::splice::Document;
use crate::client::json::{items, text};
use crate::client::{Client, codex};
use crate::rules::Rules;
use crate::shell::{shell_word, stages};
use crate::support::home::{Home, path_variable, read_if_present};
use crate::support::settings::parse_toml;
use crate::support::text::{file_name, without_bom};

const NAME: &str = "onceburned";

/// A settings file, and the text that it should have.
pub struct Plan {
    pub file: PathBuf,
    pub before: Option<String>,
    /// `None` to delete it.
    pub after: Option<String>,
}

/// One of our handlers in a settings file.
pub struct Handler {
    pub event: String,
    pub command: String,
    pub binary: PathBuf,
    group: usize,
    /// `None` in Cursor's flat lists.
    index: Option<usize>,
}

impl Client {
    /// With a `project`, its personal file where the client has one.
    pub(crate) fn settings_file(self, home: &Home, project: Option<&Path>) -> PathBuf {
        let folder = project.map_or_else(|| self.folder(home), |root| root.join(format!(".{}", self.name())));
        folder.join(match self {
            Self::Claude if project.is_some() => "settings.local.json",
            Self::Codex | Self::Cursor => "hooks.json",
            _ => "settings.json",
        })
    }

    fn template(self) -> Value {
        let template = match self {
            Self::Codex => include_str!("../../hooks/codex.json"),
            Self::Gemini => include_str!("../../hooks/gemini.json"),
            Self::Cursor => include_str!("../../hooks/cursor.json"),
            Self::Claude | Self::Generic => include_str!("../../hooks/hooks.json"),
        };
        serde_json::from_str(template).expect("tests install each template")
    }

    pub(crate) fn events(self) -> Vec<String> {
        self.template()["hooks"].as_object().into_iter().flat_map(|events| events.keys().cloned()).collect()
    }

    pub(crate) fn command_line(self, binary: &Path) -> String {
        let (path, name) = (binary.to_string_lossy(), self.name());
        match self {
            // On Windows, Claude Code uses Git's bash, and the others PowerShell.
            Self::Claude if cfg!(windows) => format!("{} hook {name}", shell_word(&path.replace('\\', "/"))),
            _ if cfg!(windows) => format!("& '{}' hook {name}", path.replace('\'', "''")),
            // Gemini takes a missing binary's exit status for a refusal.
            Self::Gemini => format!("{} hook {name} 2>/dev/null || true", shell_word(&path)),
            _ => format!("{} hook {name}", shell_word(&path)),
        }
    }

    fn handlers_in(self, settings: &Value) -> Vec<Handler> {
        let mut found = Vec::new();
        for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
            for (group, entry) in items(groups).iter().enumerate() {
                let nested = items(&entry["hooks"]).iter().enumerate().map(|(index, handler)| (Some(index), handler));
                for (index, handler) in nested.chain([(None, entry)]) {
                    let command = text(&handler["command"]);
                    let words = stages(command, &Rules::default())
                        .into_iter()
                        .next()
                        .map(|stage| stage.command.words)
                        .unwrap_or_default();
                    if let [binary, hook, client] = &words[..]
                        && file_name(&binary.text).starts_with(NAME)
                        && (hook.text.as_str(), client.text.as_str()) == ("hook", self.name())
                    {
                        found.push(Handler {
                            event: event.clone(),
                            command: command.into(),
                            // PowerShell doubles a quote, where a POSIX shell would drop both.
                            binary: if command.starts_with("& '") {
                                binary.raw.trim_matches('\'').replace("''", "'")
                            } else {
                                binary.text.clone()
                            }
                            .into(),
                            group,
                            index,
                        });
                    }
                }
            }
        }
        found
    }

    pub(crate) fn handlers(self, file: &Path) -> Result<Vec<Handler>> {
        Ok(self.handlers_in(&settings_in(file)?))
    }

    pub(crate) fn plan_install(self, file: &Path, binary: &Path) -> Result<Plan> {
        let (template, command) = (self.template(), self.command_line(binary));
        edit(file, |document| {
            let settings = document.value()?;
            if template["version"].is_number() && settings["version"].is_null() {
                document.append(&[], Some("version"), &template["version"])?;
            }
            let present = self.handlers_in(&settings);
            for (event, groups) in template["hooks"].as_object().into_iter().flatten() {
                match present.iter().find(|handler| handler.event == *event) {
                    Some(handler) if handler.command == command || handler.is_customised() => {}
                    // In place: Codex knows an approved hook by its position.
                    Some(handler) => {
                        handler.with_path(|path| document.replace(&[path, &["command"]].concat(), &json!(command)))?
                    }
                    None => {
                        let mut group = groups[0].clone();
                        *if self == Self::Cursor { &mut group["command"] } else { &mut group["hooks"][0]["command"] } =
                            json!(command);
                        document.append(&["hooks", event], None, &group)?;
                    }
                }
            }
            Ok(())
        })
    }

    /// `kept` are the JSON pointers of what was there, empty, before `init`.
    pub(crate) fn plan_uninstall(self, file: &Path, kept: &[String]) -> Result<Plan> {
        let mut plan = edit(file, |document| {
            for handler in self.handlers_in(&document.value()?).iter().rev().filter(|handler| !handler.runs_more()) {
                let settings = document.value()?;
                let groups = items(&settings["hooks"][&handler.event]);
                let is_alone = items(&groups[handler.group]["hooks"]).len() <= 1;
                // An emptied group keeps the positions, and so the approvals, of those after it.
                let holds_a_place = self == Self::Codex && handler.group + 1 < groups.len();
                handler
                    .with_path(|path| document.remove(if is_alone && !holds_a_place { &path[..3] } else { path }))?;
                prune(document, &["hooks", &handler.event], kept)?;
                prune(document, &["hooks"], kept)?;
            }
            Ok(())
        })?;
        let left = plan.after.as_deref().map(|text| text.split_whitespace().collect::<String>());
        let is_empty = matches!(left.as_deref(), Some("{}" | "{\"version\":1}"));
        if plan.before.is_none() || is_empty && plan.after != plan.before && kept.is_empty() {
            plan.after = None;
        } else if is_empty && kept.iter().any(|kept| kept == BLANK) {
            plan.after = Some(String::new());
        }
        Ok(plan)
    }

    /// Codex skips a hook that the user has not approved.
    pub(crate) fn unapproved_events(self, home: &Home, file: &Path) -> Result<Vec<String>> {
        if self != Self::Codex {
            return Ok(Vec::new());
        }
        let (config_file, settings) = (self.folder(home).join("config.toml"), settings_in(file)?);
        let config = parse_toml(&read_if_present(&config_file)?.unwrap_or_default(), &config_file)?;
        let is_approved = |handler: &Handler| {
            let (group, index) = (&settings["hooks"][&handler.event][handler.group], handler.index.unwrap_or(0));
            codex::is_approved(
                &config,
                file,
                &handler.event,
                (handler.group, index),
                &group["hooks"][index],
                &group["matcher"],
            )
        };
        Ok(self
            .handlers_in(&settings)
            .into_iter()
            .filter(|handler| !is_approved(handler))
            .map(|handler| handler.event)
            .collect())
    }

    pub(crate) fn are_hooks_off(self, file: &Path) -> bool {
        settings_in(file)
            .is_ok_and(|settings| settings["disableAllHooks"] == true || settings["hooksConfig"]["enabled"] == false)
    }

    pub(crate) fn is_plugin_enabled(self, home: &Home) -> bool {
        let settings = settings_in(&self.settings_file(home, None)).unwrap_or_default();
        settings["enabledPlugins"]
            .as_object()
            .into_iter()
            .flatten()
            .any(|(name, enabled)| name.starts_with("onceburned@") && enabled == true)
    }

    pub(crate) fn mcp_file(self, home: &Home) -> PathBuf {
        match self {
            Self::Codex => self.folder(home).join("config.toml"),
            Self::Gemini => self.settings_file(home, None),
            Self::Cursor => self.folder(home).join("mcp.json"),
            Self::Claude | Self::Generic => {
                path_variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.user.clone()).join(".claude.json")
            }
        }
    }

    /// Registers the MCP server, or with no `binary` takes it out.
    pub(crate) fn plan_mcp(self, home: &Home, binary: Option<&Path>, kept: &[String]) -> Result<Plan> {
        let file = self.mcp_file(home);
        let server = binary.map(|binary| {
            // Codex starts a server with few of the user's variables.
            let env: serde_json::Map<_, _> = ["ONCEBURNED_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"]
                .into_iter()
                .filter_map(|name| Some((name.into(), json!(path_variable(name)?))))
                .collect();
            json!({"command": binary, "args": ["mcp"], "env": env})
        });
        if self == Self::Codex {
            return plan_toml_server(file, server);
        }
        let mut plan = edit(&file, |document| {
            let present = document.value()?["mcpServers"][NAME].clone();
            match &server {
                Some(server) if present.is_null() => document.append(&["mcpServers"], Some(NAME), server),
                Some(server) if present["command"] != server["command"] => {
                    document.replace(&["mcpServers", NAME], server)
                }
                None if !present.is_null() => {
                    document.remove(&["mcpServers", NAME]).and_then(|()| prune(document, &["mcpServers"], kept))
                }
                _ => Ok(()),
            }
        })?;
        plan.after = plan.after.filter(|_| server.is_some() || plan.before.is_some());
        Ok(plan)
    }
}

impl Handler {
    /// The user has put a command of their own after ours.
    fn runs_more(&self) -> bool {
        stages(&self.command, &Rules::default()).iter().skip(1).any(|stage| stage.job.name() != "true")
    }

    fn is_customised(&self) -> bool {
        self.runs_more() || stages(&self.command, &Rules::default()).iter().any(|stage| !stage.job.prefix.is_empty())
    }

    fn with_path<T>(&self, work: impl FnOnce(&[&str]) -> T) -> T {
        let (group, index) = (self.group.to_string(), self.index.map(|index| index.to_string()));
        let inner = index.iter().flat_map(|index| ["hooks", index]);
        work(&["hooks", &self.event, &group].into_iter().chain(inner).collect::<Vec<_>>())
    }
}

fn plan_toml_server(file: PathBuf, server: Option<Value>) -> Result<Plan> {
    let before = read_if_present(&file)?;
    let text = before.clone().unwrap_or_default();
    let has_server =
        parse_toml::<toml::Table>(&text, &file)?.get("mcp_servers").is_some_and(|servers| servers.get(NAME).is_some());
    let mut config: toml_edit::DocumentMut = text.parse()?;
    config.get_mut("mcp_servers").and_then(|servers| servers.as_table_like_mut()?.remove(NAME));
    let without = if has_server { Some(config.to_string()) } else { before.clone() };
    let Some(server) = server else { return Ok(Plan { file, before, after: without }) };
    let after =
        format!("{}\n{}", without.unwrap_or_default(), toml::to_string(&json!({"mcp_servers": {NAME: server}}))?);
    parse_toml::<toml::Table>(&after, &file)?;
    Ok(Plan { file, before, after: Some(after) })
}

/// Stands among the kept pointers for a file of no bytes.
const BLANK: &str = "blank";

fn document_of(text: Option<&str>) -> Document {
    Document { text: text.filter(|text| !without_bom(text).trim().is_empty()).unwrap_or("{}\n").into() }
}

fn settings_in(file: &Path) -> Result<Value> {
    document_of(read_if_present(file)?.as_deref()).value().with_context(|| format!("cannot read {}", file.display()))
}

fn edit(file: &Path, change: impl FnOnce(&mut Document) -> Result<()>) -> Result<Plan> {
    let before = read_if_present(file)?;
    let mut document = document_of(before.as_deref());
    let untouched = document.text.clone();
    change(&mut document).with_context(|| format!("{} was left as it is; mend it and try again", file.display()))?;
    let after = if document.text == untouched { before.clone() } else { Some(document.text) };
    Ok(Plan { file: file.into(), before, after })
}

fn is_empty(value: &Value) -> bool {
    *value == json!({}) || *value == json!([])
}

fn prune(document: &mut Document, path: &[&str], kept: &[String]) -> Result<()> {
    let pointer = format!("/{}", path.join("/"));
    let is_ours = document.value()?.pointer(&pointer).is_some_and(is_empty) && !kept.contains(&pointer);
    if is_ours { document.remove(path) } else { Ok(()) }
}

impl Plan {
    /// What `uninstall` could not otherwise tell from its own leftovers: the file itself, and its empty parts.
    pub fn worth_keeping(&self) -> Vec<String> {
        let Some(settings) = self.before.as_deref().and_then(|text| document_of(Some(text)).value().ok()) else {
            return Vec::new();
        };
        let events = settings["hooks"]
            .as_object()
            .into_iter()
            .flat_map(|events| events.keys())
            .map(|event| format!("/hooks/{event}"));
        let empty = events
            .chain(["/hooks".into(), "/mcpServers".into()])
            .filter(|pointer| settings.pointer(pointer).is_some_and(is_empty));
        empty.chain([if self.before.as_deref() == Some("") { BLANK.into() } else { String::new() }]).collect()
    }
}
