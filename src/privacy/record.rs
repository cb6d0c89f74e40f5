//! The texts of a record that was stored or exported earlier, whatever its shape.

use serde_json::Value;

use super::labelled::Syntax;
use super::{REDACTED, secrets_in, without};
use crate::rules::Rules;

/// Fields that hold our own words, hashes and dates.
const OURS: &[&str] = &[
    "kind",
    "type",
    "cause",
    "effect",
    "intent",
    "status",
    "uid",
    "sessions",
    "first_seen",
    "last_seen",
    "opened",
    "said",
    "fired",
    "corrections",
    "mentioned",
    "actor",
];
/// Fields that hold lines of the file which is named beside them.
const QUOTED: &[&str] = &["lines", "hunks", "source"];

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
                let quoted = own.as_deref().filter(|_| QUOTED.contains(&name.as_str()));
                visit(field, name, quoted.or(file), change);
            }
        }
        _ => {}
    }
}

/// What only a neighbouring word or line shows to be a secret goes too, and so does any repeat of it. False if nothing did.
pub fn redact(record: &mut Value, rules: &Rules) -> bool {
    let (mut everywhere, mut changed_words, mut has_changed) = (Vec::new(), Vec::new(), false);
    visit(record, "", None, &mut |value, name, file| {
        let is_command = matches!(name, "words" | "prefix");
        let text = match &*value {
            Value::String(text) if !is_command => text.clone(),
            Value::Array(_) if is_command => texts(value).join(" "),
            Value::Array(_) if name == "lines" => texts(value).into_iter().map(unsigned).collect::<Vec<_>>().join("\n"),
            Value::Array(_) if name == "hunks" => texts(value).join("\n"),
            _ => return,
        };
        let found = secrets_in(&text, file.map_or(Syntax::Unknown, Syntax::of), rules);
        let secrets = found.iter().flat_map(|secret| text[secret.clone()].lines());
        let secrets: Vec<String> = secrets.map(|secret| secret.trim_matches(['"', '\'', ' ']).to_owned()).collect();
        has_changed |= match value {
            Value::String(own) => std::mem::replace(own, without(&text, found).into()) != *own,
            list => remove(list, &secrets),
        };
        // A password such as `postgres` is a word of the error too, and the lesson is found by that.
        let is_word = |secret: &String| secret.len() < 12 && secret.chars().all(char::is_alphabetic);
        changed_words.extend(secrets.iter().filter(|_| name == "to").cloned());
        everywhere.extend(secrets.into_iter().filter(|secret| is_command || !is_word(secret)));
    });
    if let Some(change) = record.pointer_mut("/fix/command") {
        has_changed |= remove(change, &changed_words);
    }
    remove(record, &everywhere) || has_changed
}

fn remove(record: &mut Value, secrets: &[String]) -> bool {
    let mut secrets: Vec<&String> =
        secrets.iter().filter(|secret| !secret.is_empty() && !REDACTED.contains(*secret)).collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let mut has_changed = false;
    if !secrets.is_empty() {
        visit(record, "", None, &mut |value, name, _| {
            let Value::String(text) = value else { return };
            let is_path = matches!(name, "file" | "files" | "dir" | "cwd");
            let repeats = secrets.iter().filter(|secret| secret.len() >= 4 && !is_path || **secret == text);
            let clean = repeats.fold(text.clone(), |clean, secret| clean.replace(*secret, REDACTED));
            has_changed |= clean != *text;
            *text = clean;
        });
    }
    has_changed
}

fn unsigned(line: &str) -> &str {
    line.strip_prefix("+ ").or_else(|| line.strip_prefix("- ")).unwrap_or(line)
}
