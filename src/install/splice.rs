//! Edits JSON as text. Removing what was appended gives back the very same bytes, which a pretty-printer would not.
//! Nor would jsonc-parser's `cst`, which spreads an object that was on one line over several.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail};
use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::Ranged;
use jsonc_parser::{ParseOptions, parse_to_ast};
use serde_json::{Value, json};

use crate::support::text::without_bom;

pub struct Document {
    pub text: String,
}

/// An object or an array: where its inside starts, and each member with its key or index.
struct Container {
    start: usize,
    is_array: bool,
    members: Vec<(String, Range<usize>)>,
}

impl Document {
    fn root(&self) -> Result<Node<'_>> {
        // Clients accept comments and trailing commas at most.
        let strict = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let parsed = parse_to_ast(without_bom(&self.text), &Default::default(), &strict)
            .map_err(|error| anyhow!("it is not valid JSON: {error}"))?;
        parsed.value.filter(|root| matches!(root, Node::Object(_))).context("it does not hold a JSON object")
    }

    pub fn value(&self) -> Result<Value> {
        Ok(self.root()?.into())
    }

    fn container(&self, path: &[&str]) -> Result<Option<Container>> {
        let root = self.root()?;
        let node = path.iter().try_fold(&root, |node, key| match node {
            Node::Object(object) => object
                .properties
                .iter()
                .rfind(|property| property.name.as_str() == *key)
                .map(|property| &property.value),
            Node::Array(array) => array.elements.get(key.parse::<usize>().ok()?),
            _ => None,
        });
        let offset = self.text.len() - without_bom(&self.text).len();
        let span = |node: &dyn Ranged| offset + node.start()..offset + node.end();
        let members = match node {
            Some(Node::Object(object)) => {
                object.properties.iter().map(|property| (property.name.as_str().to_owned(), span(property))).collect()
            }
            Some(Node::Array(array)) => {
                array.elements.iter().enumerate().map(|(at, element)| (at.to_string(), span(element))).collect()
            }
            Some(_) => bail!("its \"{}\" is neither an object nor a list", path.join(".")),
            None => return Ok(None),
        };
        Ok(node.map(|node| Container {
            start: span(node).start + 1,
            is_array: matches!(node, Node::Array(_)),
            members,
        }))
    }

    /// A line break with the indentation of this depth, in the file's own style.
    fn new_line(&self, depth: usize) -> String {
        let indented = self
            .text
            .lines()
            .map(|line| &line[..line.len() - line.trim_start_matches([' ', '\t']).len()])
            .find(|indent| !indent.is_empty());
        format!("{}{}", if self.text.contains("\r\n") { "\r\n" } else { "\n" }, indented.unwrap_or("  ").repeat(depth))
    }

    /// Appends to the array at `path`, or with a `key` to the object there, creating what is missing.
    pub fn append(&mut self, path: &[&str], key: Option<&str>, value: &Value) -> Result<()> {
        let Some(container) = self.container(path)? else {
            let (last, parent) = path.split_last().context("it has no root")?;
            return self.append(parent, Some(last), &key.map_or_else(|| json!([value]), |key| json!({key: value})));
        };
        if container.is_array != key.is_none() {
            bail!("its \"{}\" should be {}", path.join("."), if key.is_none() { "a list" } else { "an object" });
        }
        let member =
            key.map_or_else(String::new, |key| format!("{}: ", json!(key))) + &serde_json::to_string_pretty(value)?;
        let lines = member
            .lines()
            .map(|line| self.new_line(path.len() + 1 + (line.len() - line.trim_start().len()) / 2) + line.trim_start());
        let member: String = lines.collect();
        match container.members.last() {
            Some((_, last)) => self.text.insert_str(last.end, &format!(",{member}")),
            None => self.text.insert_str(container.start, &(member + &self.new_line(path.len()))),
        }
        Ok(())
    }

    pub fn remove(&mut self, path: &[&str]) -> Result<()> {
        let Some((key, parent)) = path.split_last() else { return Ok(()) };
        let Some(Container { start, members, .. }) = self.container(parent)? else { return Ok(()) };
        let Some(at) = members.iter().rposition(|(own, _)| own == key) else { return Ok(()) };
        let own = members[at].1.clone();
        let before = if at == 0 { start } else { members[at - 1].1.end };
        let after = &self.text[own.end..];
        let comma = after.trim_start().strip_prefix(',').map(|rest| after.len() - rest.len());
        let blank_start = self.text[..own.start].trim_end().len();
        let range = match comma {
            // A comment before it is the user's, and stays.
            _ if at > 0 && self.text[before..own.start].trim() == "," => before..own.end,
            Some(comma) => blank_start..own.end + comma,
            None if at == 0 && blank_start == start => {
                let closing =
                    after.trim_start_matches('\r').strip_prefix('\n').map_or(0, |_| self.new_line(parent.len()).len());
                start..own.end + closing.min(after.len() - after.trim_start().len())
            }
            None => own,
        };
        self.text.replace_range(range, "");
        // What is left may be a comma with nothing after it.
        if at > 0 && at + 1 == members.len() && self.text[before..].starts_with(',') && comma.is_none() {
            self.text.remove(before);
        }
        self.root().map(drop)
    }

    pub fn replace(&mut self, path: &[&str], value: &Value) -> Result<()> {
        let (key, parent) = path.split_last().context("it has no root")?;
        let container = self.container(parent)?.context("it changed while it was being edited")?;
        let label = if container.is_array { String::new() } else { format!("{}: ", json!(key)) };
        if let Some((_, range)) = container.members.into_iter().rfind(|(own, _)| own == key) {
            self.text.replace_range(range, &format!("{label}{value}"));
        }
        Ok(())
    }
}
