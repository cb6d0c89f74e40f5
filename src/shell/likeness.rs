//! How alike two jobs are: in their program, their purpose, their words and their subject.

use std::collections::BTreeSet;

use super::job::{Job, is_cosmetic, is_flag};
use crate::rules::{Effect, Intent, SHELL};
use crate::support::terms::terms;
use crate::support::text::{file_name, holds_whole};

impl Job {
    /// Also `pnpm vitest` and `npx vitest`.
    pub fn is_same_program(&self, other: &Self) -> bool {
        let hands_on = |runner: &Self, job: &Self| runner.is_task() && runner.verbs().first() == Some(&job.name());
        self.name() == other.name() || hands_on(self, other) || hands_on(other, self)
    }

    /// From 0 to 1: how much of this job's work `later` does, by their words. Of a path, only the last name counts,
    /// since all of a project's paths share the rest.
    pub fn likeness(&self, later: &Self) -> f32 {
        let own_words = |job: &Self| -> BTreeSet<String> {
            let args = job
                .args()
                .filter(|arg| !arg.contains('…'))
                .map(|arg| if arg.contains(' ') { arg } else { file_name(arg) });
            // A program's name may be a word that searches skip, such as `just`. All scripts share their ending.
            let stem = job.name().split('.').next().unwrap_or_default();
            let name = Some(terms(stem)).filter(|terms| !terms.is_empty()).unwrap_or(vec![stem.into()]);
            args.flat_map(terms).chain(name).collect()
        };
        let (own, others) = (own_words(self), own_words(later));
        let shared = own.intersection(&others).count() as f32;
        let by_words = 0.7 * shared / own.len().max(1) as f32 + 0.3 * shared / own.union(&others).count().max(1) as f32;
        if self.has_purpose_of(later) { by_words.max(0.4) } else { by_words }
    }

    /// One test runner or package manager may stand in for another.
    pub fn has_purpose_of(&self, other: &Self) -> bool {
        self.intent == other.intent && (self.effect == Effect::Check || self.intent == Intent::Install)
    }

    /// What it is about: its script, files, tests and ids. A short or common word is no subject.
    fn subject(&self) -> Vec<&str> {
        let values =
            self.args().filter_map(|arg| Some(arg.split_once('=').filter(|_| is_flag(arg) && !is_cosmetic(arg))?.1));
        let script = self.runs_a_script().then(|| self.name());
        let operands = self.own_operands().into_iter().skip(self.verbs().len()).chain(values).chain(script);
        let stems = operands.filter_map(|word| file_name(word.trim_end_matches(['/', '.'])).split(['.', '?']).next());
        let is_id = |stem: &str| stem.len() >= 2 && stem.parse::<u64>().is_ok();
        stems
            .filter(|stem| {
                (stem.len() >= 4 || is_id(stem)) && !SHELL.whole_targets.has(stem) && !SHELL.usual_names.has(stem)
            })
            .collect()
    }

    /// Whether one of its words has `name` in it, in whatever form: `test_cart` is in `tests.test_cart`, and an id in a URL.
    pub fn mentions(&self, name: &str) -> bool {
        self.words.iter().any(|word| holds_whole(word, name, "_-"))
    }

    /// The share of its subject that `later` names too.
    pub fn subject_kept_by(&self, later: &Self) -> f32 {
        let subject = self.subject();
        subject.iter().filter(|name| later.mentions(name)).count() as f32 / subject.len().max(1) as f32
    }

    pub fn is_same_tool(&self, other: &Self) -> bool {
        self.name() == other.name() && self.verbs() == other.verbs()
    }
}
