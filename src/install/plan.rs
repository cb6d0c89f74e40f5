//! Puts our hooks into a client's settings, finds them there, and takes them out, leaving all else as it was.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::splice::Document;
use super::{line, script};
use crate::client::json::{items, text};
use crate::client::{Client, codex};
use crate::support::home::{Home, read_if_present};
use crate::support::settings::parse_toml;
use crate::support::text::without_bom;

/// A settings file, and the text that it should have.
pub struct Plan {
    pub file: PathBuf,
    pub before: Option<String>,
    /// `None` to delete it.
    pub after: Option<String>,
}

/// One of our handlers in a settings file.
struct Handler {
    event: String,
    hook: Hook,
    group: usize,
    /// `None` where the lists are flat.
    index: Option<usize>,
}

/// What a client runs.
pub struct Hook {
    pub command: String,
    pub binary: PathBuf,
}

/// What a file has of our hooks.
pub struct Installed {
    pub hooks: Vec<Hook>,
    /// What `init` would add.
    pub lacks: Vec<String>,
}

impl Client {
    fn template(self) -> Value {
        serde_json::from_str(self.adapter().hooks).expect("tests install each template")
    }

    fn handlers_in(self, settings: &Value) -> Vec<Handler> {
        let mut found = Vec::new();
        for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
            for (group, entry) in items(groups).iter().enumerate() {
                let nested = items(&entry["hooks"]).iter().enumerate().map(|(index, handler)| (Some(index), handler));
                for (index, handler) in nested.chain([(None, entry)]) {
                    let command = text(&handler["command"]);
                    let hook = line::binary_in(command, self).map(|binary| Hook { command: command.into(), binary });
                    found.extend(hook.map(|hook| Handler { event: event.clone(), hook, group, index }));
                }
            }
        }
        found
    }

    /// The tools of the template that a handler does not get. A group that it shares is the user's to set.
    fn unmatched_tools(self, handler: &Handler, settings: &Value) -> Vec<String> {
        let (template, group) = (self.template(), &settings["hooks"][&handler.event][handler.group]);
        let tools = |group: &Value| text(&group["matcher"]).split('|').map(String::from).collect::<Vec<_>>();
        let (own, mut wanted) = (tools(group), tools(&template["hooks"][&handler.event][0]));
        let is_ours = items(&group["hooks"]).len() <= 1 && own.iter().all(|tool| wanted.contains(tool));
        wanted.retain(|tool| is_ours && !own.contains(tool));
        wanted
    }

    pub(crate) fn installed(self, file: &Path) -> Result<Installed> {
        if script::is_script(file) {
            let present = read_if_present(file)?.unwrap_or_default();
            let hook = script::binary_in(&present).map(|binary| Hook { command: line::write(&binary, self), binary });
            let is_old = hook.as_ref().is_some_and(|hook| present.lines().ne(script::text(self, &hook.binary).lines()));
            let lacks = is_old.then(|| "this version's changes".into()).into_iter().collect();
            return Ok(Installed { hooks: hook.into_iter().collect(), lacks });
        }
        let (settings, mut lacks) = (settings_in(file)?, Vec::new());
        let handlers = self.handlers_in(&settings);
        for event in self.template()["hooks"].as_object().into_iter().flat_map(|events| events.keys()) {
            match handlers.iter().find(|handler| handler.event == *event) {
                Some(own) => {
                    lacks.extend(self.unmatched_tools(own, &settings).iter().map(|tool| format!("{event} for {tool}")))
                }
                None => lacks.push(event.clone()),
            }
        }
        Ok(Installed { hooks: handlers.into_iter().map(|handler| handler.hook).collect(), lacks })
    }

    pub(crate) fn plan_install(self, file: &Path, binary: &Path) -> Result<Plan> {
        if script::is_script(file) {
            return script::plan(self, file, Some(binary));
        }
        let (template, command) = (self.template(), json!(line::write(binary, self)));
        edit(file, |document| {
            let settings = document.value()?;
            if template["version"].is_number() && settings["version"].is_null() {
                document.append(&[], Some("version"), &template["version"])?;
            }
            let present = self.handlers_in(&settings);
            for (event, groups) in template["hooks"].as_object().into_iter().flatten() {
                let mut group = groups[0].clone();
                let Some(handler) = present.iter().find(|handler| handler.event == *event) else {
                    let own = if group["hooks"].is_array() { &mut group["hooks"][0] } else { &mut group };
                    own["command"] = command.clone();
                    document.append(&["hooks", event], None, &group)?;
                    continue;
                };
                // In place: Codex knows an approved hook by its position.
                if handler.hook.command != command && !line::is_customised(&handler.hook.command) {
                    handler.with_path(|path| document.replace(&[path, &["command"]].concat(), &command))?;
                }
                if !self.unmatched_tools(handler, &settings).is_empty() {
                    handler
                        .with_path(|path| document.replace(&[&path[..3], &["matcher"]].concat(), &group["matcher"]))?;
                }
            }
            Ok(())
        })
    }

    /// `kept` are the JSON pointers of what was there, empty, before `init`.
    pub(crate) fn plan_uninstall(self, file: &Path, kept: &[String]) -> Result<Plan> {
        if script::is_script(file) {
            return script::plan(self, file, None);
        }
        let mut plan = edit(file, |document| {
            let handlers = self.handlers_in(&document.value()?);
            for handler in handlers.iter().rev().filter(|handler| !line::runs_more(&handler.hook.command)) {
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

    /// The nearest settings that name it decide.
    pub(crate) fn is_plugin_enabled(self, home: &Home, root: &Path) -> bool {
        let personal = self.settings_file(home, Some(root));
        let shared = personal.with_file_name("settings.json");
        let choice = |file: &PathBuf| {
            let settings = settings_in(file).ok()?;
            let mut plugins = settings["enabledPlugins"].as_object()?.iter();
            plugins.find(|(name, _)| name.starts_with("onceburned@"))?.1.as_bool()
        };
        self == Self::Claude && [personal, shared, self.settings_file(home, None)].iter().find_map(choice) == Some(true)
    }
}

impl Handler {
    fn with_path<T>(&self, work: impl FnOnce(&[&str]) -> T) -> T {
        let (group, index) = (self.group.to_string(), self.index.map(|index| index.to_string()));
        let inner = index.iter().flat_map(|index| ["hooks", index]);
        work(&["hooks", &self.event, &group].into_iter().chain(inner).collect::<Vec<_>>())
    }
}

/// Stands among the kept pointers for a file of no bytes.
const BLANK: &str = "blank";

fn document_of(text: Option<&str>) -> Document {
    Document { text: text.filter(|text| !without_bom(text).trim().is_empty()).unwrap_or("{}\n").into() }
}

fn settings_in(file: &Path) -> Result<Value> {
    document_of(read_if_present(file)?.as_deref()).value().with_context(|| format!("cannot read {}", file.display()))
}

pub fn edit(file: &Path, change: impl FnOnce(&mut Document) -> Result<()>) -> Result<Plan> {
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

pub fn prune(document: &mut Document, path: &[&str], kept: &[String]) -> Result<()> {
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
            .chain(["/hooks".into(), "/mcpServers".into(), "/mcp".into()])
            .filter(|pointer| settings.pointer(pointer).is_some_and(is_empty));
        empty.chain([if self.before.as_deref() == Some("") { BLANK.into() } else { String::new() }]).collect()
    }
}
