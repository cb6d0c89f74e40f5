//! The texts of a record that was stored or exported earlier, whatever its shape.

use serde_json::Value;

use super::{REDACTED, Syntax, redact_as, secrets_in};

/// Fields that hold our own words, hashes and dates.
const OURS: &[&str] = &[
    "kind", "type", "cause", "effect", "intent", "status", "uid", "sessions", "first_seen", "last_seen", "opened",
    "said", "mentioned", "actor",
];
/// Fields that hold lines of the file which is named beside them.
const CODE: &[&str] = &["lines", "hunks", "source"];

/// Every recorded text in it.
pub fn texts(record: &Value) -> Vec<&str> {
    match record {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, _)| !OURS.contains(&name.as_str()))
            .flat_map(|(_, field)| texts(field))
            .collect(),
        _ => Vec::new(),
    }
}

/// Visits each text and each list, with the name of its field and the file that it is quoted from, if any.
pub fn visit(
    record: &mut Value,
    name: &str,
    file: Option<&str>,
    change: &mut impl FnMut(&mut Value, &str, Option<&str>),
) {
    change(record, name, file);
    match record {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, name, file, change)),
        Value::Object(fields) => {
            let own = fields.get("file").and_then(Value::as_str).map(str::to_owned);
            for (name, field) in fields.iter_mut().filter(|(name, _)| !OURS.contains(&name.as_str())) {
                let quoted = own.as_deref().filter(|_| CODE.contains(&name.as_str()));
                visit(field, name, quoted.or(file), change);
            }
        }
        _ => {}
    }
}

/// What only a neighbouring word or line shows to be a secret goes too, and so does any repeat of it. False if nothing did.
pub fn redact(record: &mut Value) -> bool {
    let syntax = |file: Option<&str>| file.map_or(Syntax::Unknown, Syntax::of);
    let mut known: Vec<String> = Vec::new();
    visit(record, "", None, &mut |value, name, file| {
        let text = match value {
            Value::String(text) if name != "words" => text.clone(),
            Value::Array(_) if matches!(name, "words" | "prefix") => texts(value).join(" "),
            Value::Array(_) if file.is_some() => texts(value).into_iter().map(unsigned).collect::<Vec<_>>().join("\n"),
            _ => return,
        };
        let secrets = secrets_in(&text, syntax(file)).into_iter().flat_map(|secret| text[secret].lines());
        known.extend(secrets.map(|secret| secret.trim_matches(['"', '\'', ' ']).to_owned()));
    });
    known.retain(|secret| !secret.is_empty());
    known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let mut has_changed = false;
    if !known.is_empty() {
        visit(record, "", None, &mut |value, name, file| {
            let Value::String(text) = value else { return };
            let is_path = matches!(name, "file" | "files" | "dir" | "cwd");
            let repeats = known.iter().filter(|secret| secret.len() >= 4 && !is_path || *secret == text);
            let clean = repeats
                .fold(redact_as(text, syntax(file)).into_owned(), |clean, secret| clean.replace(secret, REDACTED));
            has_changed |= clean != *text;
            *text = clean;
        });
    }
    has_changed
}

fn unsigned(line: &str) -> &str {
    line.strip_prefix("+ ").or_else(|| line.strip_prefix("- ")).unwrap_or(line)
}
