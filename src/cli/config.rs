use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use super::App;
use crate::support::settings::Settings;
use crate::support::settings_file::{all_settings, set_setting, setting};

#[derive(Subcommand)]
pub enum Config {
    /// Print one setting
    Get { key: String },
    /// Change one setting. A list is written as '["a", "b"]' or a,b
    Set { key: String, value: String },
    /// Print every setting, and where the file is
    List,
}

impl Config {
    pub fn run(self, app: &App) -> Result<()> {
        match self {
            Self::Get { key } => {
                let value = setting(&Settings::load(app.home())?, &key)?;
                say!("{}", value.as_str().filter(|_| !app.json).map_or_else(|| value.to_string(), str::to_owned));
            }
            Self::Set { key, value } => {
                let value = set_setting(app.home(), &key, &value)?;
                if !app.printed(&json!({&key: value}))? {
                    say!("{key} = {value}");
                }
            }
            Self::List => {
                let all = all_settings(&Settings::load(app.home())?);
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
