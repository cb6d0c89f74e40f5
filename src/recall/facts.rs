//! A project's facts as lines of text.

use std::path::Path;

use anyhow::Result;

use super::render::{code, inert};
use crate::guard::Guard;
use crate::learn::facts::{CHECKS, FILE_TYPE, FOLDER, MAX_CHECK, stack};
use crate::model::ProjectId;
use crate::rules::SHELL;
use crate::shell::stages;
use crate::store::{Fact, Store};
use crate::support::clock::{DAY, Time};

pub struct Facts<'a> {
    facts: Vec<Fact>,
    guard: &'a Guard<'a>,
}

impl<'a> Facts<'a> {
    /// `facts` are those seen in most sessions first.
    pub fn of(mut facts: Vec<Fact>, guard: &'a Guard, now: Time) -> Self {
        // One that a wrong clock dated would make all others look old.
        facts.iter_mut().for_each(|fact| fact.last_seen = fact.last_seen.min(now));
        Self { facts, guard }
    }

    /// Without the checks that are run as a retired fix would have it.
    pub fn for_agents(
        store: &Store,
        project: ProjectId,
        min_sessions: u32,
        guard: &'a Guard,
        now: Time,
    ) -> Result<Self> {
        let mut facts = store.facts(project, min_sessions)?;
        for change in
            store.retired_fixes(project)?.iter().flat_map(|fix| &fix.command).filter(|change| !change.added.is_empty())
        {
            facts.retain(|fact| !format!(" {} ", fact.value).contains(&format!(" {} ", change.added.join(" "))));
        }
        Ok(Self::of(facts, guard, now))
    }

    pub fn lines(&self, root: &Path) -> Vec<String> {
        [self.checks_line(false, true), self.checks_line(true, true), self.layout_line(root)]
            .into_iter()
            .flatten()
            .collect()
    }

    fn best(&self, kind: &str, imported: bool) -> impl Iterator<Item = &Fact> {
        let of_kind =
            move || self.facts.iter().filter(move |fact| fact.kind == kind && fact.origin.is_some() == imported);
        let newest = of_kind().map(|fact| fact.last_seen).max().unwrap_or_default();
        let most = of_kind().next().map_or(0, |fact| fact.sessions);
        // What was true in a quarter as many sessions, or two months before the rest, is no longer the way here.
        of_kind().filter(move |fact| fact.sessions * 4 >= most && newest.since(fact.last_seen) < 60 * DAY)
    }

    fn check(&self, kind: &str, imported: bool) -> Option<&Fact> {
        let is_harmful =
            |command| self.guard.objects_to(command) || imported && self.guard.objects_to_any_part_of(command);
        self.best(kind, imported).take(3).find(|fact| !is_harmful(&fact.value))
    }

    /// Whether an agent would get a check of this kind right untold.
    fn is_obvious(&self, kind: &str, imported: bool) -> bool {
        self.best(kind, imported).any(|fact| match &stages(&fact.value, self.guard.rules)[..] {
            [only] => {
                let is_found_anywhere = |start: &str| !start.contains('/') && !only.job.name().contains('.');
                only.job.start().is_some_and(is_found_anywhere)
                    && only.job.prefix.iter().all(|word| SHELL.usual_starts.has(word))
            }
            _ => false,
        })
    }

    /// An imported check is told only where the user has none of that kind.
    pub fn checks_line(&self, imported: bool, with_obvious: bool) -> Option<String> {
        let of_kind = |kind: &&str| {
            let check = self.check(kind, imported).filter(|_| !imported || self.check(kind, false).is_none())?;
            (with_obvious || !self.is_obvious(kind, imported))
                .then(|| format!("{kind} {}", code(&check.value, MAX_CHECK)))
        };
        let checks: Vec<String> = CHECKS.iter().filter_map(of_kind).collect();
        let label = if imported { "said to pass here (imported)" } else { "passes here" };
        (!checks.is_empty()).then(|| format!("{label}: {}", checks.join(", ")))
    }

    /// Of the user's own work only.
    fn layout_line(&self, root: &Path) -> Option<String> {
        let list = |kind, mark: &str| {
            self.best(kind, false)
                .take(3)
                .map(|fact| format!("{mark}{}", inert(&fact.value, 40)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let stack = stack(root).into_iter().collect::<Vec<_>>().join(", ");
        let parts = [("stack: ", stack), ("edits go to ", list(FILE_TYPE, ".")), ("mostly in ", list(FOLDER, ""))];
        let parts: Vec<String> = parts
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(label, value)| format!("{label}{value}"))
            .collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}
