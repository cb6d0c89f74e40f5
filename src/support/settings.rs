//! The user's settings. There is no project settings file, so a cloned repository cannot loosen them.

use std::path::Path;

use anyhow::{Result, anyhow};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};

use super::home::{Home, read_if_present};
use super::text::without_bom;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub advice: Advice,
    pub privacy: Privacy,
    pub guard: Guard,
    pub semantic: Semantic,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Advice {
    pub autocorrect: bool,
    pub notices: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Privacy {
    pub excerpts: bool,
    #[serde(deserialize_with = "fixed_folders")]
    pub ignore: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Guard {
    pub enabled: bool,
    pub protect: Vec<String>,
    pub max_edit_lines: usize,
    pub trust_skips_ask: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Semantic {
    pub model_dir: String,
}

/// Hooks run in any folder, so `../clients` would mean another each time.
fn fixed_folders<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let folders = Vec::<String>::deserialize(input)?;
    match folders
        .iter()
        .find(|folder| folder.is_empty() || [".", ".."].iter().any(|dots| Path::new(folder).starts_with(dots)))
    {
        Some(folder) => Err(Error::custom(format!("write the folder `{folder}` in full, or from `~`"))),
        None => Ok(folders),
    }
}

impl Default for Advice {
    fn default() -> Self {
        Self { autocorrect: false, notices: true }
    }
}

impl Default for Privacy {
    fn default() -> Self {
        Self { excerpts: true, ignore: Vec::new() }
    }
}

impl Default for Guard {
    fn default() -> Self {
        Self { enabled: false, protect: Vec::new(), max_edit_lines: 1000, trust_skips_ask: false }
    }
}

impl Settings {
    pub fn load(home: &Home) -> Result<Self> {
        let file = home.settings_file();
        read_if_present(&file)?.map_or_else(|| Ok(Self::default()), |text| parse_toml(&text, &file))
    }

    /// A slip elsewhere in the file does not turn the guard off.
    pub fn salvage(home: &Home) -> Self {
        Self::load(home).unwrap_or_else(|_| {
            let text = read_if_present(&home.settings_file()).ok().flatten().unwrap_or_default().replace(' ', "");
            let enabled = text.lines().any(|line| line.trim_start_matches("guard.").starts_with("enabled=true"));
            Self { guard: Guard { enabled, ..Guard::default() }, ..Self::default() }
        })
    }
}

/// The error names the file and the line, and does not quote the line, which may hold a secret.
pub fn parse_toml<T: DeserializeOwned>(text: &str, file: &Path) -> Result<T> {
    let text = without_bom(text);
    toml::from_str(text).map_err(|error| {
        let line = text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&b| b == b'\n').count() + 1;
        anyhow!("{}, line {line}: {}", file.display(), error.message())
    })
}
