//! A lesson as a short general rule, which holds for commands that are yet to be written.

use std::path::Path;

use super::failure::portable_change;
use super::render::{code, difference, inert, quoted, with_root, without_long_paths, words};
use crate::model::{
    CommandChange, Diagnostic, Episode, Fix, FixKind, IN_BACKGROUND, Slip, SlipKind, WILDCARDS, from_root, is_inside,
};
use crate::rules::{Cause, Effect, Rules, SHELL};
use crate::shell::{Job, is_assignment, is_flag, is_known_program, stages};
use crate::support::text::file_name;

const QUOTING: &str = "quote words with * ? [ or (, since the shell fails if they match no file";

pub struct Maxim {
    /// Lessons of one topic are sightings of one rule.
    pub topic: String,
    /// With [`crate::model::PROJECT_ROOT`] for the root.
    pub text: String,
    /// The program, or that with its sub-commands. An agent that runs it has a use for the rule.
    pub work: String,
    /// It will fail so each time, so one sighting is enough.
    pub is_certain: bool,
}

struct Lesson<'a> {
    episode: &'a Episode,
    fix: &'a Fix,
    error: &'a Diagnostic,
    failed: &'a Job,
    passed: Job,
}

impl Maxim {
    /// One for each command of a set-up. None for a lesson that helps only once the failure is there.
    pub fn all_of(episode: &Episode, rules: &Rules) -> Vec<Self> {
        let Some(lesson) = Lesson::of(episode, rules) else { return Vec::new() };
        Vec::from_iter(match (episode.slip(), &lesson.fix.command) {
            (_, Some(_)) if episode.feedback.worked_since => None,
            // A script that was written for the occasion is nothing to follow.
            (_, Some(_)) if lesson.passed.runs_inline_script() && !lesson.failed.runs_inline_script() => None,
            // It ran after all, so something else was missing.
            (Some(slip), _) if slip.is_in(&lesson.passed) => None,
            (Some(slip), _) if slip.kind == SlipKind::FailedCd && !is_inside(slip.word) => None,
            (Some(slip), _) => Some(lesson.of_slip(slip)),
            (_, Some(change)) if change.mends_a_path() => lesson.of_folder(change),
            _ if lesson.error.cause == Cause::Vague => None,
            (_, Some(change)) => {
                lesson.of_start(change).or_else(|| lesson.of_options(change)).or_else(|| lesson.of_operand(change))
            }
            _ if lesson.fix.kind() == FixKind::Edit => lesson.of_lint(),
            _ => return lesson.fix.setup.iter().filter_map(|line| lesson.of_setup(line, rules)).collect(),
        })
    }

    /// What may be said in another project: nothing but the names of well-known programs.
    pub fn of_machine(episode: &Episode, rules: &Rules) -> Option<Self> {
        let slip = episode.slip().filter(|slip| slip.is_machine_wide && episode.origin.is_none())?;
        let maxim = Self::all_of(episode, rules).pop()?;
        if slip.kind == SlipKind::Unquoted {
            return Some(Self { text: QUOTING.into(), topic: "quote".into(), work: String::new(), ..maxim });
        }
        let cure = portable_change(episode, rules).filter(|change| change.removed == [slip.word]);
        let (text, work) = match cure.as_ref().map(|change| &change.added[..]) {
            Some([new]) if maxim.work == *new => {
                (format!("{} is not installed; use {}", code(slip.word, 40), code(new, 40)), new.clone())
            }
            _ if slip.change.added.is_empty() && is_known_program(slip.word, rules) => (maxim.text, String::new()),
            _ => return None,
        };
        Some(Self { text, work, ..maxim })
    }
}

impl<'a> Lesson<'a> {
    fn of(episode: &'a Episode, rules: &Rules) -> Option<Self> {
        let (fix, failed, error) = (episode.sound_fix()?, episode.job.as_ref()?, episode.diagnostics.first()?);
        let line = fix.command.as_ref().map_or(&fix.proof, |change| &change.to);
        Some(Self { episode, fix, error, failed, passed: stages(&with_root(line, Path::new(".")), rules).pop()?.job })
    }

    fn maxim(&self, topic: String, text: String) -> Maxim {
        Maxim { topic, text, work: self.passed.tool(), is_certain: false }
    }

    fn message(&self) -> String {
        quoted(&without_long_paths(&self.error.text), 70)
    }

    /// How `job` begins, without a script that only this task ran.
    fn start_of(&self, job: &Job) -> String {
        let is_own_script =
            self.passed.name() == self.failed.name() && job.name().contains('.') && !self.error.blames(job.name());
        if is_own_script && !job.prefix.is_empty() { job.prefix.join(" ") } else { job.opening() }
    }

    /// The flags of a program that is being worked on come and go, and wrong ones are tried on purpose.
    fn runs_the_projects_program(&self) -> bool {
        self.failed.words.first().is_some_and(|program| program.contains('/'))
            || !self.failed.is_task() && self.failed.verbs() == ["run"]
    }

    fn of_slip(&self, slip: Slip) -> Maxim {
        match slip.kind {
            SlipKind::MissingProgram => Maxim { is_certain: true, ..self.of_missing_program(slip) },
            SlipKind::Rejected => self.of_rejected_word(slip),
            SlipKind::Unquoted => Maxim { is_certain: true, ..self.of_pattern(slip) },

            SlipKind::FailedCd => {
                let more = format!("; once in {0}, go on without `cd {0}`", inert(slip.word, 60).replace('`', "'"));
                astray("", &more, slip.has_found_its_folder())
            }
        }
    }

    fn of_missing_program(&self, slip: Slip) -> Maxim {
        let (word, start) = (code(slip.word, 40), self.passed.start().unwrap_or_default());
        let cure = match (&slip.change.removed[..], &slip.change.added[..]) {
            ([_], [new]) if start == new => new.clone(),
            ([], added) => format!("{} {}", added.join(" "), slip.word),
            _ => self.start_of(&self.passed),
        };
        let text = match () {
            _ if slip.change.added.iter().all(|word| is_assignment(word)) => {
                format!("run commands without {word}, which is not installed")
            }
            _ if cure.split([' ', '/']).any(|part| part == slip.word) => {
                format!("{word} is not on the PATH; use {}", command(&cure))
            }
            _ if self.fix.is_proven() => format!("{word} is not installed; use {}", command(&cure)),
            _ => format!("{word} is not installed; {} served in its place", command(&cure)),
        };
        Maxim { work: start.into(), ..self.maxim(format!("start {}", slip.word), text) }
    }

    fn of_pattern(&self, slip: Slip) -> Maxim {
        let quoted = slip.change.added.first().filter(|_| slip.change.only_quotes()).map(|word| abridged(word));
        let example = quoted
            .map(|word| code(&if is_flag(slip.word) { word } else { format!("{} {word}", self.passed.opening()) }, 70));
        match example {
            Some(example) if !slip.is_machine_wide => {
                self.maxim(format!("quote {}", self.passed.tool()), format!("quote the pattern, as in {example}"))
            }
            Some(example) => self.maxim("quote".into(), format!("{QUOTING}: {example}")),
            None => self.maxim("quote".into(), QUOTING.into()),
        }
    }

    fn of_rejected_word(&self, slip: Slip) -> Maxim {
        let CommandChange { removed, added, .. } = slip.change;
        let at = 1 + self.failed.words[1..]
            .iter()
            .position(|word| word.split(',').any(|item| item == slip.word))
            .unwrap_or(0);
        let verbs = self.failed.verbs();
        let mut tool = self.failed.clone();
        tool.prefix.retain(|word| !is_assignment(word));
        tool.words.truncate(if verbs.contains(&slip.word) { at } else { usize::MAX });
        let is_item = !is_flag(slip.word) && !verbs.contains(&slip.word);
        let subject = match () {
            _ if is_item => format!("{} {}", tool.opening(), tool.words[at - 1]),
            _ if tool.opening().split(' ').any(|word| word == slip.word) => {
                [&tool.prefix[..], &tool.words[..1]].concat().join(" ")
            }
            _ => tool.opening(),
        };
        // Of `-oP`, the message may blame one letter.
        let letter = self.error.text.trim_end_matches('\'').rsplit([' ', '\'']).next().filter(|last| last.len() == 1);
        let word = letter
            .filter(|_| !slip.word.starts_with("--") && is_flag(slip.word))
            .map_or(slip.word.into(), |letter| format!("-{letter}"));
        let is_new = |new: &&str| {
            *new != "--"
                && !removed.iter().any(|old| {
                    old.split(',').any(|item| item == *new)
                        || letter.is_some_and(|letter| old.replace(letter, "") == *new)
                })
        };
        let new: Vec<&str> = added
            .iter()
            .take(if is_item { 1 } else { usize::MAX })
            .flat_map(|word| word.split(','))
            .filter(is_new)
            .collect();
        let flags: Vec<&str> = new.iter().copied().filter(|word| is_flag(word)).collect();
        let is_same_tool = self.passed.is_same_tool(self.failed);
        let cure = match () {
            _ if removed.is_empty() => self.passed.opening(),
            _ if is_item && is_same_tool => new
                .iter()
                .copied()
                .filter(|word| !is_flag(word) && word.parse::<u64>().is_err())
                .take(3)
                .collect::<Vec<_>>()
                .join(","),
            _ if !is_flag(slip.word) && !is_item && removed.len() == 1 && added.len() == 1 => {
                format!("{subject} {}", added[0])
            }
            _ if !is_same_tool => [vec![self.passed.opening().as_str()], flags].concat().join(" "),
            _ if !flags.is_empty() && slip.change.is_brief() && !new.iter().any(|word| word.contains('/')) => {
                new.join(" ")
            }
            _ => flags.join(" "),
        };
        let cure = match () {
            _ if cure.is_empty() => "run it without".into(),
            _ if is_item && is_same_tool => format!("it takes {}", command(&cure)),
            _ if !self.fix.is_proven() => format!("try {}", command(&cure)),
            _ => format!("use {}", command(&cure)),
        };
        let text = format!("{} rejects {}; {cure}", command(&subject), code(&word, 40));
        let is_certain =
            !is_flag(slip.word) || !self.runs_the_projects_program() && self.error.cause == Cause::Invocation;
        Maxim { is_certain, ..self.maxim(format!("{} {word}", tool.tool()), text) }
    }

    fn of_folder(&self, change: &CommandChange) -> Option<Maxim> {
        let root = from_root("");
        let names_the_root = change.added.windows(2).any(|pair| SHELL.folder_flags.has(&pair[0]) && pair[1] == root);
        if change.folder.as_deref() == Some("") || names_the_root || change.added == [format!("cd {root}")] {
            let work = if names_the_root { self.passed.tool() } else { self.passed.opening() };
            // Its own `cd` may have been the mistake.
            return Some(astray(&format!("{work} "), "", self.failed.dir.is_none()));
        }
        let folder = change
            .folder
            .as_ref()
            .filter(|folder| change.only_moves() && is_inside(folder) && !self.passed.only_looks())?;
        let text = format!("run {} from the folder {}", command(&self.passed.opening()), code(folder, 120));
        Some(self.maxim(format!("{} in {folder}", self.passed.tool()), text))
    }

    /// Another interpreter, wrapper or runner, where the error is about what the old one could not find.
    fn of_start(&self, change: &CommandChange) -> Option<Maxim> {
        let (old, new) = (self.failed.start()?, self.passed.start()?);
        let mut names = self.failed.verbs().into_iter().chain([self.failed.name()]);
        let is_named = !self.failed.name().contains('.') && names.any(|name| self.error.blames(name));
        let has_changed =
            old != new && change.removed.iter().chain(&change.added).any(|word| word == old || word == new);
        let is_other_work = !self.fix.is_proven() && !self.error.says_package_is_missing();
        if !has_changed
            || is_other_work
            || old.starts_with("/tmp/")
            || self.failed.only_looks()
            || !self.error.is_about_command()
            || !self.error.cause.is_early()
        {
            return None;
        }
        let (subject, why) = match () {
            _ if is_named && self.error.says_package_is_missing() => (self.failed.name(), "finds no such package here"),
            _ if is_named => (self.failed.name(), "cannot run here"),
            _ if self.error.says_package_is_missing()
                && !self.error.blames(self.failed.name())
                && !self.passed.prefix.contains(&old.into()) =>
            {
                (old, "lacks this project's packages")
            }
            _ => return None,
        };
        let [from, to] = [self.failed, &self.passed].map(|job| command(&self.start_of(job)));
        let text = format!("{from} {why}; use {to}");
        let maxim = self.maxim(format!("start {subject}"), text);
        Some(Maxim {
            is_certain: is_named && self.fix.is_proven() || self.error.says_package_is_missing() && !self.fix.instead,
            work: new.into(),
            ..maxim
        })
    }

    /// Flags and variables. `None` for a change that held only for one task's files.
    fn of_options(&self, change: &CommandChange) -> Option<Maxim> {
        let is_option = |word: &&String| is_flag(word) || is_assignment(word) || *word == IN_BACKGROUND;
        let names = |words: &[String]| {
            words.iter().filter(is_option).filter_map(|word| word.split('=').next()).collect::<Vec<_>>().join(" ")
        };
        // A value that the error names, or a path, belongs to one task.
        let is_mostly_options = |words: &[String]| {
            let mut values = words.iter().filter(|word| !is_option(word));
            values.clone().count() * 2 <= words.len()
                && values.all(|value| !value.contains('/') && !self.error.blames(value))
        };
        let (old, new) = (names(&change.removed), names(&change.added));
        let has_options = [&change.removed, &change.added].iter().all(|words| is_mostly_options(words)) && old != new;
        // `vitest run` names a mode.
        let ends_a_hang = self.error.cause == Cause::Timeout && change.removed.is_empty() && change.added == ["run"];
        let is_started_alike = self.failed.start() == self.passed.start() || self.passed.start() == Some("env");
        if !change.is_brief()
            || !(has_options && self.passed.is_same_tool(self.failed) || ends_a_hang)
            || !is_started_alike
        {
            return None;
        }
        // What a variable cures lies in the machine, and is still there for the next task. Other work shows no cure.
        let only_sets = change.removed.is_empty() && change.added.iter().all(|word| is_assignment(word));
        (!only_sets || !self.fix.instead).then_some(())?;
        let mut bare = self.failed.clone();
        bare.prefix.retain(|word| !only_sets || !is_assignment(word) && word != "env");
        let how = match (&change.removed[..], &change.added[..]) {
            ([], _) | (_, []) => difference(change),
            (removed, added) => {
                format!("with {} in place of {}", words(added), words(removed))
            }
        };
        let tool =
            command(&if only_sets && bare.runs_a_script() { bare.start()?.into() } else { self.start_of(&bare) });
        let text = match self.error.cause {
            Cause::Timeout => format!("{tool} hangs; run it {how}"),
            _ => format!("run {tool} {how} to avoid {}", self.message()),
        };
        let subject = if only_sets { self.failed.start()?.into() } else { self.failed.tool() };
        // One that gets a test to pass, or a commit past its hooks, may only turn a check off.
        let may_bypass = self.error.cause == Cause::Assertion || self.failed.effect == Effect::Record;
        // What a tool refuses for a flag, it refuses each time.
        let is_about_a_state =
            self.failed.name() == "git" || self.failed.args().any(|arg| !is_flag(arg) && self.error.blames(arg));
        let is_policy = self.error.is_plain_refusal()
            && !is_about_a_state
            && !self.runs_the_projects_program()
            && change.removed.iter().any(|word| is_flag(word));
        let is_certain = (only_sets && !may_bypass || is_policy) && self.fix.is_proven() && !self.fix.is_guess;
        Some(Maxim { is_certain, ..self.maxim(format!("{subject} {old} {new}"), text) })
    }

    /// A name that is guessed wrong again and again.
    fn of_operand(&self, change: &CommandChange) -> Option<Maxim> {
        let ([old], [new]) = (&change.removed[..], &change.added[..]) else { return None };
        let text = format!("with {}, use {} and not {}", command(&self.passed.opening()), code(new, 60), code(old, 60));
        let is_clear = self.fix.is_proven()
            && self.passed.is_same_tool(self.failed)
            && self.error.blames(old)
            && change.is_brief();
        is_clear.then(|| self.maxim(format!("{old} {new}"), text))
    }

    fn of_setup(&self, line: &str, rules: &Rules) -> Option<Maxim> {
        let job = stages(line, rules).into_iter().map(|stage| stage.job).rfind(|job| !job.only_looks())?;
        let (topic, text) = if job.mends_code() || self.error.cause == Cause::Lint {
            let [mender, check] = [&job, self.failed].map(|job| command(&job.without_files(1).text()));
            // One line is enough to teach the habit.
            ("mend".into(), format!("new code here tends to fail {check}; run {mender} first"))
        } else {
            // A script is mostly one task's own, and more of the same tool is only another look.
            let is_lasting =
                !self.failed.name().contains('.') && !(job.effect == Effect::Unknown && job.is_same_tool(self.failed));
            let operands: Vec<&str> = job.own_operands().into_iter().map(file_name).collect();
            // What git is given are the branches and folders of one task.
            let is_of_one_task = job.name() == "git" && job.operands().iter().any(|operand| operand.contains('/'));
            (is_lasting && !is_of_one_task && line.len() <= 80 && !line.contains('…')).then_some(())?;
            let text =
                format!("run {} before {} to avoid {}", command(line), command(&self.failed.opening()), self.message());
            (format!("run {} {} {}", job.name(), operands.join(" "), self.error.fingerprint().shape()), text)
        };
        // Agents do not learn a formatter's taste.
        let is_certain = job.mends_code() && self.episode.mends_the_layout();
        Some(Maxim { work: self.failed.tool(), is_certain, ..self.maxim(topic, text) })
    }

    fn of_lint(&self) -> Option<Maxim> {
        let added: Vec<&str> = self.fix.lines('+').map(str::trim).collect();
        self.episode.confidence_label().filter(|_| added.len() <= 3 && self.error.cause == Cause::Lint)?;
        let rule = self.error.fingerprint().rule.clone()?;
        // What its sightings do not share is the name in one task's code.
        let alike: Vec<&Diagnostic> =
            self.episode.diagnostics.iter().filter(|error| error.text.to_lowercase().contains(&rule)).collect();
        let is_shared = |word: &&str| alike.iter().all(|error| error.text.split(' ').any(|own| own == *word));
        let mut words: Vec<&str> =
            self.error.text.split(' ').map(|word| Some(word).filter(is_shared).unwrap_or("…")).collect();
        words.dedup();
        (words.iter().filter(|word| **word == "…").count() < 2).then_some(())?;
        // One line of several would make a poor example, and a long one is all of its own task.
        let example = match added[..] {
            [line] if line.len() <= 50 && line.contains(char::is_alphabetic) && !line.ends_with([',', '(']) => {
                format!("; {} passes", code(line, 50))
            }
            _ => String::new(),
        };
        // A rule that only forbids is known to any agent that knows the linter.
        (!example.is_empty() || words.iter().any(|word| word.eq_ignore_ascii_case("use"))).then_some(())?;
        let text = format!("{} rejects {}{example}", command(&self.failed.opening()), quoted(&words.join(" "), 90));
        Some(self.maxim(format!("lint {rule}"), text))
    }
}

fn command(line: &str) -> String {
    code(line, 200)
}

/// The shell was not in the folder that the agent took it to be in. It keeps its folder in every session.
fn astray(work: &str, more: &str, is_certain: bool) -> Maxim {
    let cure = command(&format!("cd {} && {work}…", from_root("")));
    let text = format!("commands have failed here because an earlier `cd` still held: write {cure}{more}");
    Maxim { topic: "astray".into(), text, work: "cd".into(), is_certain }
}

/// A quoted path with only its first part, and the first that holds a wildcard.
fn abridged(word: &str) -> String {
    let parts: Vec<&str> = word.split('/').collect();
    match parts.iter().position(|part| part.contains(WILDCARDS)).filter(|_| word.len() > 40 && parts.len() > 2) {
        Some(at) if at + 1 == parts.len() => format!("{}/…/{}", parts[0], parts[at]),
        Some(at) if at > 0 => format!("{}/…/{}/…{}", parts[0], parts[at], &word[..word.ceil_char_boundary(1)]),
        _ => word.into(),
    }
}
