//! How alike two failures are: by their messages, up to names that the fix does not depend on, or by what both blame.

use std::collections::BTreeSet;

use crate::model::{CommandChange, Diagnostic, Episode, Fingerprint, Fix, FixKind, Reason};
use crate::rules::Cause;
use crate::shell::{Job, is_flag};
use crate::support::terms::words;

/// The sameness from which two messages tell of one failure.
pub const SAME: f32 = 0.6;
/// The same, for a fix that nothing in the error pointed at, and that has been seen only once.
pub const VERY_SAME: f32 = 0.7;

/// A diagnostic with the command that printed it.
pub struct Sighting<'a> {
    pub diagnostic: &'a Diagnostic,
    pub print: &'a Fingerprint,
    pub job: &'a Job,
}

/// The failure at hand, and one of those in `episode`.
pub struct Pair<'a> {
    pub now: &'a Sighting<'a>,
    pub then: &'a Sighting<'a>,
    pub episode: &'a Episode,
    pub is_exact: bool,
}

impl<'a> Pair<'a> {
    pub fn new(now: &'a Sighting, then: &'a Sighting, episode: &'a Episode) -> Self {
        Self { now, then, episode, is_exact: now.print.exact() == then.print.exact() }
    }

    pub fn change(&self) -> Option<&CommandChange> {
        self.episode.fix.as_ref()?.command.as_ref()
    }

    pub fn is_same_work(&self) -> bool {
        self.now.job.key() == self.then.job.key()
    }

    pub fn is_same_tool(&self) -> bool {
        self.now.job.is_same_tool(self.then.job)
    }

    pub fn is_same_place(&self) -> bool {
        let (now, then) = (self.now.diagnostic, self.then.diagnostic);
        (&now.test, &now.file) == (&then.test, &then.file)
    }

    /// From 0 to 1. `name_weight` is how much of it is lost if all names differ.
    pub fn sameness(&self, name_weight: f32) -> f32 {
        let (print, cause) = (self.now.print, self.now.diagnostic.cause);
        let is_terse_shell = cause == Cause::Invocation && print.is_footer();
        let is_same_rule = cause == Cause::Lint && print.rule.is_some() && print.rule == self.then.print.rule;
        match print.sameness(self.then.print, name_weight) {
            _ if self.is_exact && (self.is_same_work() || is_terse_shell) => 1.0,
            by_words if self.bridge().is_some() => by_words.max(VERY_SAME),
            by_words if is_same_rule && by_words >= 0.3 => by_words.max(SAME),
            by_words => by_words,
        }
    }

    /// What makes one failure of two messages, whatever their words.
    pub fn bridge(&self) -> Option<Reason> {
        Some(Reason(match () {
            _ if self.rejects_the_same_word() => "the program rejects the same word",
            _ if self.lacks_the_same() => "the same program or package is missing",
            _ if self.lacks_what_an_install_brings() => "a tool is missing, and its install brought another",
            _ if self.has_the_same_root() => "both end in the same cause",
            _ if self.needs_the_same_formatter() => "the same check finds fault with the layout",
            _ => return None,
        }))
    }

    fn rejects_the_same_word(&self) -> bool {
        let Self { now, then, .. } = self;
        let is_rejection = |error: &Diagnostic| error.cause == Cause::Invocation && !error.says_file_is_missing();
        let is_blamed_again =
            |word: &str| now.diagnostic.blames(word) && now.job.has_word(word) && now.job.start() != Some(word);
        is_rejection(now.diagnostic)
            && is_rejection(then.diagnostic)
            && now.job.is_same_program(then.job)
            && self.change().is_some_and(|change| change.blamed(then.diagnostic).any(is_blamed_again))
    }

    /// Each tool puts its own context before a cause that it passes on: `cannot pull x: the daemon is not running`.
    fn has_the_same_root(&self) -> bool {
        let [new, old] = [self.now, self.then].map(|side| side.diagnostic.text.rsplit(": ").next().unwrap_or_default());
        // The system's reasons, such as a missing file, say nothing without their context.
        new == old
            && self.now.diagnostic.is_plain_refusal()
            && self.then.diagnostic.is_plain_refusal()
            && self.episode.fix.as_ref().is_some_and(|fix| fix.edits.is_empty())
            && Fingerprint::of(new).words.len() >= 5
    }

    pub fn needs_the_same_formatter(&self) -> bool {
        let is_of_layout = |side: &Sighting| side.diagnostic.faults_the_layout(side.job);
        // A formatter that cannot run, or cannot read a file, says so.
        let is_other_error = self.now.diagnostic.proves_failure() && !self.now.diagnostic.is_about_format();
        !is_other_error
            && is_of_layout(self.now)
            && is_of_layout(self.then)
            && self.is_same_tool()
            && self.episode.mends_the_layout()
    }

    /// `pytest: command not found` and `No module named pytest`.
    pub fn lacks_the_same(&self) -> bool {
        self.episode.fix.as_ref().is_some_and(|fix| fix.edits.is_empty())
            && self.now.diagnostic.missing().is_some_and(|name| self.then.diagnostic.missing() == Some(name))
    }

    /// `npm ci` brings whatever the project's tasks and launchers need. Two missing packages are compared by their messages.
    fn lacks_what_an_install_brings(&self) -> bool {
        let Self { now, then, .. } = self;
        let [new, old] = [now, then].map(|side| side.diagnostic.says_package_is_missing());
        let is_to_be_found =
            |name| now.job.is_task() && !now.job.has_word(name) || now.job.name() == name && now.job.finder() != name;
        now.job.finder() == then.job.finder()
            && (!new && !old || new != old && self.is_same_tool())
            && now.diagnostic.missing().is_some_and(is_to_be_found)
            && self.episode.supplies_anything()
    }

    /// How much of the sameness is lost if all names differ, and why a match holds all the same.
    pub fn dependence_on_names(&self, fix: &Fix) -> (f32, Reason) {
        let (error, brought_in) = (self.now.diagnostic, lower_words(&fix.brought_in()));
        let other_names = self.then.print.name_parts() - self.now.print.name_parts();
        let brings_one_in = other_names.iter().any(|part| part.len() > 2 && brought_in.contains(part));
        let is_about_a_name = error.cause == Cause::Name || self.then.print.words.len() < 4;
        let mostly_the_same = Reason("most of the names are the same");
        match () {
            _ if error.cause == Cause::Lint => (0.2, Reason("the same lint rule")),
            _ if self.change().is_some_and(CommandChange::only_quotes) => (0.2, Reason("quoting holds for any name")),
            _ if self.completes_any_name() => (0.2, Reason("its fix completes any name")),
            _ if self.takes_out(&other_names) => (0.8, mostly_the_same),
            _ if fix.instead && is_about_a_name => (0.6, mostly_the_same),
            _ if self.lacks_another_kind() => (0.6, mostly_the_same),
            _ if fix.edits.is_empty() && !brings_one_in => (0.2, Reason("its fix holds for any name")),
            _ if self.is_in_the_same_state(fix) => (0.3, Reason("its set-up can be done for any name")),
            _ if is_about_a_name => (0.6, mostly_the_same),
            _ => (
                if fix.kind() == FixKind::Edit { 0.38 } else { 0.3 },
                Reason("the same long message, about other names"),
            ),
        }
    }

    /// A branch that is behind is pulled, whichever it is. A name that is missing has a cure of its own.
    fn is_in_the_same_state(&self, fix: &Fix) -> bool {
        let error = self.now.diagnostic;
        fix.kind() == FixKind::Setup
            && error.cause == Cause::Other
            && !error.says_file_is_missing()
            && self.is_same_tool()
    }

    /// As `cart` became `cart_tests`, so may another name that the same tool misses.
    fn completes_any_name(&self) -> bool {
        self.is_same_tool()
            && self.now.job.args().any(|arg| self.now.diagnostic.blames(arg) && !arg.contains('*'))
            && self.change().is_some_and(|change| change.completes_a_name(self.then.diagnostic))
    }

    /// Whether the change took one of `names` out. Only leaving out an argument too many holds for another one.
    fn takes_out(&self, names: &BTreeSet<String>) -> bool {
        self.change().is_some_and(|change| {
            let is_no_path = !change.blamed(self.then.diagnostic).any(|word| word.contains(['/', '.']));
            let is_one_too_many = change.removed.len() > change.added.len()
                && self.is_same_tool()
                && (is_no_path || change.removed.iter().any(|word| is_flag(word)));
            !is_one_too_many && !change.mends_a_path() && !lower_words(&change.removed).is_disjoint(names)
        })
    }

    /// All programs use the same words for a missing file, and for a missing module of any kind. Of `a.b`, `a` is there.
    fn lacks_another_kind(&self) -> bool {
        let error = self.now.diagnostic;
        let is_part = |error: &Diagnostic| error.missing().is_some_and(|name| name.contains('.'));
        error.says_package_is_missing() != self.then.diagnostic.says_package_is_missing()
            || is_part(error) && !is_part(self.then.diagnostic) && self.change().is_none()
            || error.says_file_is_missing()
                && !self.is_same_tool()
                && !self.change().is_some_and(CommandChange::mends_a_path)
    }
}

fn lower_words<'a>(texts: impl IntoIterator<Item = &'a String>) -> BTreeSet<String> {
    texts.into_iter().flat_map(|text| words(text)).map(str::to_lowercase).collect()
}
