//! Reads output line by line with the failure rules: what says that the run failed or passed, and what says why.

use super::likely::Likely;
use super::lines::{self, Located};
use crate::rules::{Failure, Groups, OUTPUT, Role, Rules};
use crate::support::text::{extension, file_name, head};

/// From this weight, a cause proves a failure even where the exit status was lost.
pub const SURE: i32 = 70;
/// The weight of a line that the command's own program or the shell wrote about itself.
pub const OWN: i32 = 90;
const LONGEST_SUMMARY: usize = 160;

/// What a viewer shows is data, but for the lines in which it or the shell may have complained.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    All,
    FirstAndComplaints,
    Complaints,
}

/// An output of up to this many lines is a message, and no log.
pub const SHORT: usize = 6;

#[derive(Debug, Default)]
pub struct CauseLine<'a> {
    pub line: usize,
    pub weight: i32,
    pub text: String,
    pub file: Option<&'a str>,
    pub source: Option<&'a str>,
    pub test: Option<&'a str>,
    pub rule: Option<&'a str>,
    /// It points at a column, as compilers and linters do.
    pub is_pinpointed: bool,
}

#[derive(Debug, Default)]
pub struct Scan<'a> {
    pub lines: Vec<&'a str>,
    pub findings: Vec<CauseLine<'a>>,
    /// Lines that say that something failed, without saying why.
    pub failed: Vec<usize>,
    /// Lines that say that something passed.
    pub passes: Vec<usize>,
    /// Lines that say nothing that a rule knows.
    pub plain: Vec<usize>,
    pub has_failed_test: bool,
    /// Those of the passes that say that no test ran.
    idle: Vec<usize>,
    /// What the next finding inherits.
    context: CauseLine<'a>,
}

impl<'a> Scan<'a> {
    /// `programs` are those of the command line.
    pub fn of(output: &'a str, programs: &[&str], reading: Reading, rules: &'a Rules) -> Self {
        let mut scan = Self { lines: output.lines().collect(), ..Self::default() };
        let is_complaint = |at: usize| {
            let speaker = scan.lines[at].split_once(':').map_or(" ", |parts| file_name(parts.0.trim_end()));
            at == 0
                && (reading == Reading::FirstAndComplaints
                    || matches!(speaker, "error" | "fatal")
                    || scan.lines.iter().take(4).any(|line| line.starts_with("Usage:")))
                || speaker == "fatal" && scan.lines.len() <= SHORT
                || OUTPUT.shells.has(speaker)
                || programs.contains(&speaker)
        };
        let worth_reading: Vec<usize> =
            (0..scan.lines.len()).filter(|&at| reading == Reading::All || is_complaint(at)).collect();
        let Some(&last) = worth_reading.last() else { return scan };
        let offset = |part: &str| part.as_ptr().addr() - output.as_ptr().addr();
        let ends: Vec<usize> = scan.lines[..=last].iter().map(|line| offset(line) + line.len()).collect();
        let lower = output[..ends[last]].to_ascii_lowercase();
        let rules = Likely::among(rules, &lower, &ends);
        rules.prepare(worth_reading.len());
        for at in worth_reading {
            let line = scan.lines[at].trim();
            if line.is_empty() {
                continue;
            }
            let place = lines::located(line).filter(|_| !line.contains('━'));
            let message = place.as_ref().map_or(line, |place| place.message);
            // Lower case keeps every offset.
            let lower = head(&lower[offset(message)..offset(message) + message.len()], 1000);
            let mut likely = rules.for_line(at, lower).filter(|rule| match rule.role {
                Role::Cause | Role::Noise => true,
                Role::Failed | Role::Passed | Role::Idle => place.is_none() && line.len() <= LONGEST_SUMMARY,
                _ => place.is_none(),
            });
            let matched = likely.find_map(|rule| Some((rule, rule.captures(head(message, 1000))?)));
            scan.read(at, message, place, matched, programs);
        }
        scan
    }

    /// Whether no line after `line` says that the run passed.
    pub fn is_unanswered(&self, line: usize) -> bool {
        self.passes.last().is_none_or(|&pass| pass < line)
    }

    /// The last test that was named as failed.
    pub fn failed_test(&self) -> Option<&'a str> {
        self.context.test.filter(|_| self.has_failed_test)
    }

    /// A run may have several parts, each with a summary of its own.
    pub fn ran_no_test(&self) -> bool {
        let counts_tests = |line: &str| line.contains(" pass") || line.starts_with("ok ");
        !self.idle.is_empty()
            && self.failed.is_empty()
            && self.passes.iter().all(|at| self.idle.contains(at) || !counts_tests(self.lines[*at]))
    }

    fn read(
        &mut self,
        at: usize,
        message: &'a str,
        place: Option<Located<'a>>,
        matched: Option<(&'a Failure, Option<Groups<'a>>)>,
        programs: &[&str],
    ) {
        let (rule, groups) = matched.map_or((None, None), |(rule, groups)| (Some(rule), groups));
        let group = |name: &str| groups.as_ref().and_then(|groups| groups.named(name));
        let named = |name: &str| group(name).map(|span| message[span].trim());
        match rule.map_or(Role::Cause, |rule| rule.role) {
            Role::Noise => {}
            Role::Passed => self.passes.push(at),
            Role::Failed => self.failed.push(at),
            Role::Idle => {
                self.passes.push(at);
                self.idle.push(at);
            }
            Role::Ok => self.findings.retain(|finding| finding.test.is_none() || finding.test != named("test")),
            Role::Test => {
                self.failed.push(at);
                self.has_failed_test = true;
                self.context.test = named("test").filter(|name| !name.is_empty()).or(self.context.test);
            }
            Role::Place => self.note_place(at, named, programs),
            Role::Cause => {
                let by_rule = rule.map(|rule| rule.weight.unwrap_or(80));
                let Some(weight) = self.weigh(at, message, place.as_ref(), by_rule, programs) else {
                    return self.plain.extend(message.contains(char::is_alphabetic).then_some(at));
                };
                // The regex saw only the line's start; redaction needs the rest.
                let text = group("text")
                    .map_or(message, |text| if text.end >= 996 { &message[text.start..] } else { &message[text] });
                let inherited = Some(&self.context).filter(|context| place.is_none() && at - context.line < 40);
                // An exception without a message is known by the line that raised it.
                let raised_at =
                    inherited.and_then(|context| context.source).filter(|_| !text.contains(' ') && weight >= SURE);
                self.findings.push(CauseLine {
                    line: at,
                    weight,
                    text: raised_at.map_or_else(
                        || {
                            self.completed(
                                at,
                                text,
                                rule.map_or(0, |rule| rule.follow).max(self.details_below(at, weight)),
                            )
                        },
                        |source| format!("{text}: {source}"),
                    ),
                    file: named("file")
                        .or(place.as_ref().map(|place| place.file))
                        .or(inherited.and_then(|context| context.file)),
                    source: if place.is_some() {
                        self.marked_source(at)
                    } else {
                        inherited.and_then(|context| context.source)
                    },
                    test: named("test").filter(|name| *name != "main").or(self.context.test),
                    is_pinpointed: place.as_ref().is_some_and(|place| place.has_column || message.starts_with("error")),
                    rule: named("rule")
                        .or(rule.and_then(|rule| rule.lint.as_deref()))
                        .or(inherited.and_then(|context| context.rule)),
                });
            }
        }
    }

    /// Adds to the rules what the shape of a line says, whichever tool wrote it.
    fn weigh(
        &mut self,
        at: usize,
        message: &'a str,
        place: Option<&Located>,
        by_rule: Option<i32>,
        programs: &[&str],
    ) -> Option<i32> {
        if by_rule.is_some_and(|weight| weight < 30) {
            return by_rule;
        }
        let line = self.lines[at];
        if let Some(place) = place {
            let is_frame =
                message.starts_with("in ") && !message.contains(": ") && by_rule.is_none_or(|weight| weight < SURE)
                    || message.starts_with('›')
                    || message.is_ascii() && !message.contains(' ');
            let base = if place.has_column {
                84
            } else if line.starts_with(' ') {
                56
            } else {
                62
            };
            return (!is_frame)
                .then(|| (base + if by_rule.is_some() && base < SURE { 13 } else { 0 }).max(by_rule.unwrap_or(0)));
        }
        let (speaker, said) = line.split_once(": ").unwrap_or_default();
        let speaks = programs.contains(&file_name(speaker)) && !said.starts_with(' ');
        let is_first_after_place = self.context.source.is_some()
            && at - self.context.line <= 3
            && self.findings.last().is_none_or(|last| last.line < self.context.line);
        let follows_header = is_first_after_place && self.context.rule.is_some();
        let follows_traceback =
            is_first_after_place && !line.starts_with(' ') && !speaker.is_empty() && !speaker.contains(' ');
        let next_is_arrow = self.lines.get(at + 1).is_some_and(|next| next.trim_start().starts_with("--> "));
        if speaks && by_rule.is_some() {
            Some(OWN)
        } else if follows_header || follows_traceback || next_is_arrow {
            Some(by_rule.unwrap_or(0).max(86))
        } else if by_rule.is_none()
            && !message.contains([' ', ':'])
            && message.contains(['/', '\\'])
            && extension(message).is_some()
        {
            self.context = CauseLine { line: at, file: Some(message), test: self.context.test, ..CauseLine::default() };
            None
        } else {
            by_rule.or(speaks.then_some(50))
        }
    }

    fn note_place(&mut self, at: usize, named: impl Fn(&str) -> Option<&'a str>, programs: &[&str]) {
        let is_library = |file: &&str| OUTPUT.library_paths.iter().any(|part| file.contains(part));
        self.context.test = named("test").or(self.context.test);
        if let Some(file) = named("file") {
            // Of a stack's frames, the deepest in the script that was run is the one to mend, or else the deepest of the project's.
            let rank = |file: &str| u8::from(!is_library(&file)) + u8::from(programs.contains(&file_name(file)));
            let is_same_stack = at - self.context.line <= 3
                && named("rule").is_none()
                && self.findings.last().is_none_or(|last| last.line < self.context.line);
            self.context.line = at;
            if !is_same_stack || self.context.file.is_none_or(|known| rank(file) >= rank(known)) {
                let source = self.lines.get(at + 1).filter(|next| next.starts_with(' ')).map_or("", |next| next.trim());
                (self.context.file, self.context.source, self.context.rule) = (Some(file), Some(source), named("rule"));
            }
        }
        if let Some(last) = self.findings.last_mut().filter(|last| at - last.line <= 16) {
            last.is_pinpointed |= self.lines[at].trim_start().starts_with("--> ");
            last.file = last.file.or(named("at").filter(|file| !is_library(file)));
            last.rule = last.rule.or(named("of"));
            if let Some(detail) = named("detail").filter(|_| !last.text.contains("expected")) {
                last.text = format!("{}: {detail}", last.text);
            }
            if self.lines.get(at + 1).is_some_and(|next| next.contains('^')) {
                last.source = last.source.filter(|source| !source.is_empty()).or(named("source"));
            }
        }
    }

    /// The line of code that a compiler prints under its message.
    fn marked_source(&self, at: usize) -> Option<&'a str> {
        let is_marked = self.lines.get(at + 2).is_some_and(|mark| mark.trim_start().starts_with('^'));
        self.lines.get(at + 1).filter(|code| is_marked || code.starts_with('\t')).map(|code| code.trim())
    }

    /// A line that no rule is sure of may be only the heading of the indented lines below it.
    fn details_below(&self, at: usize, weight: i32) -> usize {
        let indent = |line: &str| line.len() - line.trim_start().len();
        let below = self.lines[at + 1..].iter().take(4).filter(|line| !line.is_empty());
        if weight < 50 { below.take_while(|line| indent(line) > indent(self.lines[at])).count().min(2) } else { 0 }
    }

    /// A message that ends in a colon goes on in the next line.
    fn completed(&self, at: usize, text: &str, follow: usize) -> String {
        let follow = if follow == 0 { usize::from(text.ends_with(':') || text.is_empty()) } else { follow };
        let next = self.lines[at + 1..].iter().take(follow + 2).map(|line| line.trim()).filter(|line| !line.is_empty());
        let next = next.take_while(|line| {
            !OUTPUT.new_messages.iter().any(|start| line.starts_with(start))
                && (!line.starts_with('[') || line.contains("]: "))
                && lines::located(line).is_none()
                && !line.contains('│')
        });
        [text.trim()].into_iter().chain(next.take(follow)).collect::<Vec<_>>().join(" ").trim().to_owned()
    }
}
