use anyhow::{Context, Result, bail};
use clap::Subcommand;
use serde_json::{Map, Value, json};

use super::App;
use crate::home::{Home, read_if_present, replace_file};
use crate::settings::{Settings, parse_toml};
use crate::text::without_bom;

#[derive(Subcommand)]
pub enum Config {
    /// Print one setting
    Get { key: String },
    /// Change one setting. A list is written as '["a", "b"]' or a,b
    Set { key: String, value: String },
    /// Print every setting, and where the file is
    List,
}

/// By dotted key.
fn flat(settings: &Settings) -> Map<String, Value> {
    let sections = json!(settings).as_object().cloned().unwrap_or_default();
    let entries = sections.iter().flat_map(|(section, keys)| {
        keys.as_object().into_iter().flatten().map(move |(key, value)| (format!("{section}.{key}"), value.clone()))
    });
    entries.collect()
}

fn get(settings: &Settings, key: &str) -> Result<Value> {
    let mut all = flat(settings);
    all.remove(key).with_context(|| {
        format!("there is no setting `{key}`; there are: {}", all.keys().cloned().collect::<Vec<_>>().join(", "))
    })
}

impl Config {
    pub fn run(self, app: &App) -> Result<()> {
        match self {
            Self::Get { key } => {
                let value = get(&Settings::load(app.home())?, &key)?;
                say!("{}", value.as_str().filter(|_| !app.json).map_or_else(|| value.to_string(), str::to_owned));
            }
            Self::Set { key, value } => {
                let value = set(app.home(), &key, &value)?;
                if !app.printed(&json!({&key: value}))? {
                    say!("{key} = {value}");
                }
            }
            Self::List => {
                let all = flat(&Settings::load(app.home())?);
                if !app.printed(&all)? {
                    say!("# {}", app.home().settings_file().display());
                    for (key, value) in &all {
                        say!("{key} = {value}");
                    }
                }
            }
        }
        Ok(())
    }
}

/// Keeps the file's comments. Returns the value as it now reads.
pub fn set(home: &Home, key: &str, text: &str) -> Result<Value> {
    let mut value: toml_edit::Value = match get(&Settings::default(), key)? {
        Value::Bool(_) => text.parse::<bool>().ok().with_context(|| format!("{key} is true or false"))?.into(),
        Value::Number(_) => {
            i64::from(text.parse::<u32>().ok().with_context(|| format!("{key} is a whole number"))?).into()
        }
        Value::Array(_) if text.trim_start().starts_with('[') => {
            text.trim().parse().ok().with_context(|| format!("{key} is a list such as '[\"a\", \"b\"]'"))?
        }
        Value::Array(_) => text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect(),
        _ => text.into(),
    };
    let file = home.settings_file();
    let old = read_if_present(&file)?.unwrap_or_else(|| include_str!("config.toml").into());
    parse_toml::<toml::Table>(&old, &file)?;
    let mut document: toml_edit::DocumentMut = without_bom(&old).parse()?;
    let (section, name) = key.split_once('.').unwrap_or_default();
    let Some(table) = document.entry(section).or_insert_with(toml_edit::table).as_table_like_mut() else {
        bail!("{}: `{section}` is not a table", file.display())
    };
    let item = table.entry(name).or_insert(toml_edit::Item::None);
    *value.decor_mut() = item.as_value().map(|old| old.decor().clone()).unwrap_or_default();
    *item = value.into();
    let settings = parse_toml(&document.to_string(), &file)?;
    replace_file(&file, document.to_string())?;
    get(&settings, key)
}
