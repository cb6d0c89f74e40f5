//! Finds the lines in which an edit differs from what was there.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use crate::model::{Change, FileEdit, INLINE_SCRIPT, Line, SCRIPTED_EDIT, line_hash};
use crate::privacy::{Scrubber, Syntax, is_secret_file, labelled_secrets, secrets_in, within, without};
use crate::rules::{CODE, Rules};
use crate::support::key::quick_hash;
use crate::support::terms::words;
use crate::support::text::{head, is_among};

const MAX_BYTES: usize = 128 << 10;
const MAX_VERSION_LINES: usize = 400;

impl Change {
    /// The lines are not redacted yet: [`Change::scrub`] does that, for the few that are kept.
    pub fn of(edit: &FileEdit, file: String, rules: &Rules) -> Self {
        let syntax = Syntax::of(&file);
        let new = lines_of(&edit.new, syntax, true, false, rules);
        let by_file = rules.edit_intents().find(|intent| is_among(&intent.files, &file));
        let mut change =
            Self { intent: by_file.map_or("code:edit", |intent| &intent.name).to_owned(), file, ..Self::default() };
        if change.file == INLINE_SCRIPT && CODE.writes.iter().any(|call| edit.new.contains(call)) {
            change.intent = SCRIPTED_EDIT.into();
        }
        if edit.old.is_none() && new.len() <= MAX_VERSION_LINES && !is_secret_file(&change.file) {
            change.version = new.iter().map(|line| line.hash).collect();
        }
        let old = edit.old.as_deref().unwrap_or_default();
        change.compare(&lines_of(old, syntax, false, false, rules), &new);
        if change.hunks.is_empty() {
            // Only the spacing differs, and in a Makefile or in Python that is a fix.
            change.compare(&lines_of(old, syntax, false, true, rules), &lines_of(&edit.new, syntax, true, true, rules));
        }
        let names_secret_file = || edit.new.split(['"', '\'']).any(|part| !part.contains(' ') && is_secret_file(part));
        if change.file == INLINE_SCRIPT && names_secret_file() {
            change.drop_text();
        }
        change
    }

    pub fn drop_text(&mut self) {
        self.hunks.iter_mut().flatten().for_each(|line| line.text.clear());
    }

    /// Narrows a whole-file write to what differs from the version before it.
    pub fn since(&mut self, earlier: &[u32]) {
        let old: Vec<Line> = earlier.iter().map(|&hash| Line { added: false, hash, text: String::new() }).collect();
        let texts = std::mem::take(&mut self.hunks).concat();
        let text = |hash: u32| texts.iter().find(|line| line.hash == hash).map(|line| line.text.clone());
        let new: Vec<Line> =
            self.version.iter().map(|&hash| Line { added: true, hash, text: text(hash).unwrap_or_default() }).collect();
        self.compare(&old, &new);
        self.replaces_all = self.lines().filter(|line| !line.added).count() * 10 > old.len() * 6;
    }

    fn compare(&mut self, old: &[Line], new: &[Line]) {
        let hashes = |lines: &[Line]| lines.iter().map(|line| line.hash).collect::<Vec<_>>();
        let deadline = Instant::now() + Duration::from_millis(50);
        let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &hashes(old), &hashes(new), Some(deadline));
        let differing = steps.iter().filter(|step| step.tag() != DiffTag::Equal);
        self.hunks = differing.map(|step| [&old[step.old_range()], &new[step.new_range()]].concat()).collect();
        let mark = |added: bool| {
            self.lines().filter(|line| line.added == added).fold(0, |mark: u32, line| mark.wrapping_add(line.hash))
        };
        (self.added, self.removed) = (mark(true), mark(false));
        let signatures = |added: bool| {
            self.lines().filter(move |line| line.added == added).filter_map(|line| signature(&line.text)).take(16)
        };
        let changed = signatures(true).find(|new| signatures(false).any(|old| old.0 == new.0 && old.1 != new.1));
        if let Some(name) = changed.map(|(name, _)| name.to_owned()) {
            (self.symbol, self.intent) = (Some(name), "code:signature_change".into());
        }
    }

    pub fn scrub(&mut self, scrubber: &Scrubber) {
        let is_secret = is_secret_file(&self.file);
        if is_secret {
            // Even a hash would let a short secret be guessed.
            (self.hunks, self.added, self.removed) = (Vec::new(), 0, 0);
        }
        self.symbol = self.symbol.take().filter(|_| !is_secret).map(|symbol| scrubber.line(&symbol, 80));
        let syntax = Syntax::of(&self.file);
        for line in self.hunks.iter_mut().flatten() {
            line.text = if scrubber.keeps_excerpts { scrubber.line_as(&line.text, syntax, 180) } else { String::new() };
        }
    }
}

/// A line is later kept without its neighbours, so what only they show to be a secret is removed here.
fn lines_of(text: &str, syntax: Syntax, added: bool, with_indent: bool, rules: &Rules) -> Vec<Line> {
    let window =
        if text.len() > MAX_BYTES { head(text, MAX_BYTES).rsplit_once('\n').map_or("", |cut| cut.0) } else { text };
    // The rules look at one line at a time, so they can wait unless a command goes on in the next.
    let continues = window.contains("\\\n") || window.contains("\\\r\n");
    let secrets = if continues { secrets_in(window, syntax, rules) } else { labelled_secrets(window, syntax) };
    let mut in_key = false;
    let line = |raw: &str| {
        let own = raw.trim();
        in_key = if own.contains("PRIVATE KEY") { own.contains("BEGIN") } else { in_key };
        let start = own.as_ptr().addr() - window.as_ptr().addr();
        let clean = without(own, within(&secrets, start..start + own.len()));
        let indent = if with_indent { &raw[..raw.len() - raw.trim_start().len()] } else { "" };
        let hash = if with_indent { quick_hash(raw.bytes()) } else { line_hash(raw) };
        // Enough of the hash to see that a secret changed, and too little to confirm a guess at it.
        let hash = if clean == own { hash } else { line_hash(&clean) ^ (hash >> 24) };
        let shown = indent.replace(' ', "·").replace('\t', "→") + &clean;
        Line { added, hash, text: if in_key { String::new() } else { shown } }
    };
    window.lines().filter(|text| !text.trim().is_empty()).map(line).collect()
}

/// The name and the parameters of a line that defines a function, in any of the usual languages.
fn signature(line: &str) -> Option<(&str, &str)> {
    // Go puts a method's receiver first.
    let receiver = line.strip_prefix("func (").and_then(|rest| rest.split_once(')'));
    let (before, parameters) = receiver.map_or(line, |parts| parts.1).split_once('(')?;
    let is_definition =
        receiver.is_some() || !before.contains('=') && words(before).any(|word| CODE.definers.has(word));
    let name =
        words(before.split(['<', '[']).next().filter(|_| before.ends_with(['>', ']'])).unwrap_or(before)).last()?;
    (is_definition && !CODE.definers.has(name)).then_some((name, parameters))
}
