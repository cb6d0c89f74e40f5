//! Registers the MCP server with a client, and takes it out.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::line::NAME;
use super::plan::{Plan, edit, prune};
use crate::client::Client;
use crate::support::home::{Home, path_variable, read_if_present};
use crate::support::settings::parse_toml;

pub fn file(client: Client, home: &Home) -> PathBuf {
    (client.adapter().mcp_table)(home).0
}

/// With no `binary`, it is taken out.
pub fn plan(client: Client, home: &Home, binary: Option<&Path>, kept: &[String]) -> Result<Plan> {
    let (file, table) = (client.adapter().mcp_table)(home);
    let server = binary.map(|binary| {
        // Codex starts a server with few of the user's variables.
        let env = ["ONCEBURNED_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"]
            .into_iter()
            .filter_map(|name| Some((name, json!(path_variable(name)?))));
        (client.adapter().mcp_entry)(binary, env.collect())
    });
    if file.extension().is_some_and(|end| end == "toml") {
        return plan_toml(file, table, server);
    }
    let mut plan = edit(&file, |document| {
        let present = document.value()?[table][NAME].clone();
        match &server {
            Some(server) if present.is_null() => document.append(&[table], Some(NAME), server),
            Some(server) if present["command"] != server["command"] => document.replace(&[table, NAME], server),
            None if !present.is_null() => {
                document.remove(&[table, NAME]).and_then(|()| prune(document, &[table], kept))
            }
            _ => Ok(()),
        }
    })?;
    plan.after = plan.after.filter(|_| server.is_some() || plan.before.is_some());
    Ok(plan)
}

fn plan_toml(file: PathBuf, table: &str, server: Option<Value>) -> Result<Plan> {
    let before = read_if_present(&file)?;
    let text = before.clone().unwrap_or_default();
    let has_server =
        parse_toml::<toml::Table>(&text, &file)?.get(table).is_some_and(|servers| servers.get(NAME).is_some());
    let mut config: toml_edit::DocumentMut = text.parse()?;
    config.get_mut(table).and_then(|servers| servers.as_table_like_mut()?.remove(NAME));
    let without = if has_server { Some(config.to_string()) } else { before.clone() };
    let Some(server) = server else { return Ok(Plan { file, before, after: without }) };
    let after = format!("{}\n{}", without.unwrap_or_default(), toml::to_string(&json!({table: {NAME: server}}))?);
    parse_toml::<toml::Table>(&after, &file)?;
    Ok(Plan { file, before, after: Some(after) })
}
