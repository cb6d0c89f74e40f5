//! Rules, facts and notes as Markdown, for AGENTS.md.

use std::io::Write;

use anyhow::Result;

use crate::guard::Guard;
use crate::model::{ProjectId, Standing};
use crate::recall::briefing::{note_line, rules};
use crate::recall::facts::Facts;
use crate::recall::render::{self, inert};
use crate::store::Store;
use crate::support::clock::Time;

pub fn write_markdown(
    store: &Store,
    project: ProjectId,
    guard: &Guard,
    now: Time,
    output: &mut impl Write,
) -> Result<()> {
    let (row, notes) = (store.project(project)?, store.latest(project, Standing::Note, 200)?);
    let mut lines: Vec<String> = notes
        .iter()
        .rev()
        .filter_map(|note| {
            let moment =
                note.trigger.as_ref().map(|trigger| format!("{}: ", render::trigger(trigger))).unwrap_or_default();
            note_line(note, guard, |text| moment.clone() + &inert(text, 1000))
        })
        .collect();
    lines.extend(Facts::for_agents(store, project, 1, guard, now)?.lines(row.root.unwrap_or_default().as_ref()));
    lines.extend(rules(store, project, guard, now, false)?.iter().filter_map(|rule| rule.line(guard)));
    if !lines.is_empty() {
        writeln!(output, "## Lessons from {}\n", escaped(&inert(&row.name, 100)))?;
        lines.iter().try_for_each(|line| writeln!(output, "- {}", escaped(line)))?;
        writeln!(output)?;
    }
    Ok(())
}

/// Outside code spans, nothing may become a link, an image, HTML or an `@` import.
fn escaped(line: &str) -> String {
    let parts: Vec<&str> = line.split('`').collect();
    let is_code = |at: usize| {
        at % 2 == 1
            && parts.len() % 2 == 1
            && !parts[at].is_empty()
            && parts.iter().skip(1).rev().skip(1).all(|part| !part.is_empty())
    };
    let escape = |c: char| if "\\*_[]<>#|~&!@".contains(c) { format!("\\{c}") } else { c.to_string() };
    let mut text = String::new();
    for (at, part) in parts.iter().enumerate() {
        let borders_code = at > 0 && (is_code(at) || is_code(at - 1));
        text += if at == 0 {
            ""
        } else if borders_code {
            "`"
        } else {
            "\\`"
        };
        text += &if is_code(at) { (*part).to_owned() } else { part.chars().map(escape).collect() };
    }
    text
}
