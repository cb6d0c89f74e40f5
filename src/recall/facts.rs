//! A project's facts as lines of text.

use std::path::Path;

use super::render::{code, inert};
use crate::guard::Guard;
use crate::learn::facts::{CHECKS, FILE_TYPE, FOLDER, stack};
use crate::store::Fact;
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

    pub fn lines(&self, root: &Path) -> Vec<String> {
        [self.checks_line(false), self.checks_line(true), self.layout_line(root)].into_iter().flatten().collect()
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

    /// An imported check is told only where the user has none of that kind.
    pub fn checks_line(&self, imported: bool) -> Option<String> {
        let of_kind = |kind: &&str| {
            let check = self.check(kind, imported).filter(|_| !imported || self.check(kind, false).is_none())?;
            Some(format!("{kind} {}", code(&check.value, 100)))
        };
        let checks: Vec<String> = CHECKS.iter().filter_map(of_kind).collect();
        let label = if imported { "said to pass here (imported)" } else { "passes here" };
        (!checks.is_empty()).then(|| format!("{label}: {}", checks.join(", ")))
    }

    /// Of the user's own work only.
    pub fn layout_line(&self, root: &Path) -> Option<String> {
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
