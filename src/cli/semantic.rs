use anyhow::Result;
use serde_json::json;

use super::{App, Semantic};
use crate::recall::render::inert;
use crate::semantic::model;
use crate::support::settings_file::set_setting;

impl Semantic {
    pub fn run(self, app: &App) -> Result<()> {
        match self {
            Self::Download { dir } => {
                let folder = dir
                    .as_deref()
                    .map_or(Ok(app.memory.pipeline.semantic.model_folder.clone()), std::path::absolute)?;
                model::download(&folder)?;
                if dir.is_some() {
                    set_setting(app.home(), "semantic.model_dir", &folder.to_string_lossy())?;
                }
                let app = App::new(app.json)?;
                app.memory.pipeline.complete_indexes(&app.memory.write()?)?;
                if !app.printed(&json!({"model": folder}))? {
                    say!("The model is in {}, and every memory has its vector.", folder.display());
                }
            }
            Self::Clusters => {
                let (store, project) = app.read()?;
                let topics = app.memory.pipeline.semantic.topics(&store, project)?;
                let listed: Vec<_> = topics.iter().map(|topic| json!({"label": topic.label, "episodes": topic.members, "last_seen": topic.last_seen, "radius": topic.radius})).collect();
                if app.printed(&listed)? {
                    return Ok(());
                }
                say!(
                    "{}",
                    if topics.is_empty() {
                        "No topics yet: one needs three episodes that are alike."
                    } else {
                        "episodes  last seen      typical  topic"
                    }
                );
                for topic in &topics {
                    say!(
                        "{:>8}  {:<13}  {:<7}  {}",
                        topic.members.len(),
                        topic.last_seen.ago(app.now),
                        format!("#{}", topic.members[0]),
                        inert(&topic.label, 90)
                    );
                }
            }
        }
        Ok(())
    }
}
