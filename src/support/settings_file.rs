//! Reads and changes one setting by its dotted key.

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use super::home::{Home, read_if_present, replace_file};
use super::settings::{Settings, parse_toml};
use super::text::without_bom;

/// By dotted key.
pub fn all_settings(settings: &Settings) -> Map<String, Value> {
    let sections = json!(settings).as_object().cloned().unwrap_or_default();
    let entries = sections.iter().flat_map(|(section, keys)| {
        keys.as_object().into_iter().flatten().map(move |(key, value)| (format!("{section}.{key}"), value.clone()))
    });
    entries.collect()
}

pub fn setting(settings: &Settings, key: &str) -> Result<Value> {
    let mut all = all_settings(settings);
    all.remove(key).with_context(|| {
        format!("there is no setting `{key}`; there are: {}", all.keys().cloned().collect::<Vec<_>>().join(", "))
    })
}

/// Keeps the file's comments. Returns the value as it now reads.
pub fn set_setting(home: &Home, key: &str, text: &str) -> Result<Value> {
    let mut value: toml_edit::Value = match setting(&Settings::default(), key)? {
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
    setting(&settings, key)
}
