//! Before a call: the guard, then prevention. Most calls end here without taking a lock.

use std::path::Path;

use anyhow::Result;

use super::pipeline::{Pipeline, with_context};
use crate::guard::audit::Entry;
use crate::guard::{Guard, HIGH_TRUST, ProjectPack, Ruling, in_time, project_packs};
use crate::model::{Action, Actor, End, Outcome, Reply, Source, Step, key_words};
use crate::privacy::Scrubber;
use crate::recall::correction::Call;
use crate::recall::render::{TAG, inert, quoted};
use crate::recall::{Message, prevent, triggers};
use crate::rules::{Decision, Pack};
use crate::shell::{Job, Link, MAX_COMMAND, Stage, is_cut, stages};
use crate::store::{AdviceKind, Store, Watchlist};
use crate::support::project::Project;
use crate::support::text::head;

/// What can be decided about a call without the store, so that a denial stands when the store is broken.
pub struct PendingCall {
    pub ruling: Option<Ruling>,
    /// The command is past a limit, so its end was not judged.
    pub is_cut: bool,
    /// Even an audit entry would name its project.
    is_in_ignored_folder: bool,
    can_ask: bool,
    hears_before: bool,
    /// The work that prevention may know of.
    jobs: Vec<Job>,
    may_have_hung: bool,
    /// Every job as it was written, if a note may be waiting for one.
    watched: Vec<Job>,
    /// The line as it was written, with its stages, if it may be corrected.
    correctable: Option<(String, Vec<Stage>)>,
    /// The call, redacted, for the audit trail.
    pub detail: String,
}

impl Pipeline {
    pub fn guard<'a>(&'a self, project: &'a Project, cwd: &'a Path, packs: &'a [Pack]) -> Guard<'a> {
        Guard {
            settings: &self.settings.guard,
            rules: &self.rules,
            packs,
            root: &project.root,
            cwd,
            user_home: &self.home.user,
        }
    }

    /// For judging what is remembered. That has no time limit, so a pattern counts only once it is accepted.
    pub fn packs(&self, project: &Project) -> Vec<Pack> {
        let rules = |pack: ProjectPack| {
            let (is_accepted, mut rules) = (pack.is_accepted(), pack.into_rules());
            rules.guard.retain(|rule| is_accepted || rule.regex.is_none());
            rules
        };
        project_packs(&self.home, project).into_iter().map(rules).collect()
    }

    fn judge(&self, project: &Project, cwd: &Path, action: &Action, parsed: &[Stage]) -> Option<Ruling> {
        let packs: Vec<Pack> = project_packs(&self.home, project).into_iter().map(ProjectPack::into_rules).collect();
        let without_packs = || self.guard(project, cwd, &[]).judge(action, parsed);
        if packs.is_empty() {
            return without_packs();
        }
        let (settings, action, parsed) = (self.settings.guard.clone(), action.clone(), parsed.to_vec());
        let rules = self.rules.clone();
        let [root, cwd, user_home] = [&project.root, cwd, &self.home.user].map(Path::to_owned);
        let judge = move || {
            Guard { settings: &settings, rules: &rules, packs: &packs, root: &root, cwd: &cwd, user_home: &user_home }
                .judge(&action, &parsed)
        };
        in_time(judge).unwrap_or_else(without_packs)
    }

    pub fn check(&self, source: &Source, action: &Action, project: &Project) -> PendingCall {
        let line = if let Action::Shell(line) = action { line.as_str() } else { "" };
        let ignored = self.ignored();
        let is_in_ignored_folder = ignored.as_ref().is_some_and(|ignored| ignored.holds(&source.cwd, ""));
        let is_private = is_in_ignored_folder
            || ignored.is_some_and(|ignored| ignored.is_reached_by(&source.cwd, action, &self.rules));
        let stages = stages(head(line, MAX_COMMAND), &self.rules);
        let is_cut = is_cut(line, &stages);
        let ruling = self.judge(project, &source.cwd, action, &stages);
        let scrubber = self.scrubber(project, &source.cwd);
        let work = awaited(&stages).filter(|job| job.may_hang() && !job.is_filtered_view() && !is_private);
        let jobs: Vec<Job> = work.take(8).map(|job| scrubber.job(job, false)).collect();
        let watchlist = Watchlist::read(&self.home.data);
        let may_have_hung = jobs.iter().any(|job| watchlist.may_have_hung(job));
        let detail = if ruling.is_some() && !is_private { summary(action, &scrubber) } else { String::new() };
        let Source { can_ask, hears_before, can_correct, .. } = *source;
        let is_watched = watchlist.has_word(stages.iter().flat_map(|stage| key_words(&stage.job)));
        let watched = stages.iter().filter(|_| is_watched).map(|stage| stage.job.clone()).collect();
        let may_correct =
            self.settings.advice.autocorrect && can_correct && !is_private && !is_cut && !stages.is_empty();
        let correctable = may_correct.then(|| (line.to_owned(), stages));
        PendingCall {
            ruling,
            is_cut,
            is_in_ignored_folder,
            can_ask,
            hears_before,
            jobs,
            may_have_hung,
            watched,
            correctable,
            detail,
        }
    }

    pub fn decide(&self, store: &Store, actor: &Actor, cwd: &Path, call: &PendingCall) -> Result<Reply> {
        let refusal = |message: Option<Message>| {
            message.map(|Message { text, notice }| Reply {
                refusal: Some((Decision::Deny, text)),
                notice: Some(notice),
                ..Reply::default()
            })
        };
        if !call.watched.is_empty() && call.reply().refusal.is_none_or(|(decision, _)| decision != Decision::Deny) {
            let notes = triggers::before(store, store.find_project(&actor.project)?, &call.watched)?;
            let guard = self.guard(&actor.project, cwd, &[]);
            if !notes.is_empty()
                && let Some(reply) =
                    refusal(with_context(store, actor, |context| triggers::refuse(context, &notes, &guard))?)
            {
                return Ok(reply);
            }
        }
        let Some(ruling) = &call.ruling else {
            let project = store.find_project(&actor.project)?;
            let Some(lesson) = prevent::costly_lesson(store, project, actor.session, &call.jobs)? else {
                let Some((line, stages)) = &call.correctable else { return Ok(Reply::default()) };
                let own = Call { line, stages, cwd, root: &actor.project.root, user_home: &self.home.user };
                return self.correct(store, actor, &own, call.hears_before);
            };
            return Ok(
                refusal(with_context(store, actor, |context| prevent::refuse(context, &lesson))?).unwrap_or_default()
            );
        };
        if ruling.decision == Decision::Ask
            && self.settings.guard.trust_skips_ask
            && store.trust(actor.session, actor.thread)? >= HIGH_TRUST
        {
            return Ok(Reply::default());
        }
        let mut reply = call.reply();
        if let Some((Decision::Deny, _)) = reply.refusal {
            reply.notice = Some(format!("onceburned: refused a command, by guard rule {}", inert(&ruling.rule, 60)));
        }
        with_context(store, actor, |context| {
            let length = reply.text().map_or(0, |text| text.chars().count());
            store.add_advice(actor, context.project, AdviceKind::Guard, None, length)?;
            if !call.hears_before {
                context.thread.warning = reply.advice.take();
            }
            call.audit_entry(actor)
                .map_or(Ok(()), |entry| store.append_audit(Entry { project: context.project, ..entry }))
        })?;
        Ok(reply)
    }
}

/// The jobs that the line waits for.
fn awaited(stages: &[Stage]) -> impl Iterator<Item = Job> {
    let lists = stages.split_inclusive(|stage| matches!(stage.command.link, Link::Then | Link::Background));
    let awaited = lists.filter(|list| list.iter().all(|stage| stage.command.link != Link::Background));
    awaited.flatten().map(|Stage { job, command, .. }| {
        // Output that goes to a file or a substitution is as filtered as that which goes to a pipe.
        let is_unseen = command.substituted || !command.writes.is_empty();
        Job { link: if is_unseen { Link::Pipe } else { command.link }, ..job.clone() }
    })
}

pub(super) fn summary(action: &Action, scrubber: &Scrubber) -> String {
    let unfinished = Outcome { end: End::Unfinished, ..Default::default() };
    Step::of(action, &unfinished, scrubber).summary()
}

impl PendingCall {
    pub fn needs_store(&self) -> bool {
        !self.is_in_ignored_folder
            && (self.ruling.is_some() || self.may_have_hung || !self.watched.is_empty() || self.correctable.is_some())
    }

    pub fn audit_entry(&self, actor: &Actor) -> Option<Entry> {
        let Actor { at, session, thread, call, .. } = *actor;
        let decision = self.reply().refusal.map_or(Decision::Warn, |(decision, _)| decision).into();
        let (rule, detail) = (inert(&self.ruling.as_ref()?.rule, 60), self.detail.clone());
        Some(Entry { at, session, thread, call, decision, rule, detail, ..Entry::default() })
    }

    /// The guard's answer by itself.
    pub fn reply(&self) -> Reply {
        let Some(ruling) = &self.ruling else { return Reply::default() };
        let reason = if ruling.is_from_pack { quoted(&ruling.reason, 240) } else { inert(&ruling.reason, 240) };
        let say = |what: &str| format!("{TAG} {what} (guard rule {}): {reason}.", inert(&ruling.rule, 60));
        let refusal = match ruling.decision {
            Decision::Warn => return Reply::advice(Some(say("Take care"))),
            Decision::Ask if self.can_ask => (Decision::Ask, say("This needs approval")),
            Decision::Ask => (Decision::Deny, say("Not run, because it needs approval") + " Ask the user to do it."),
            Decision::Deny => (Decision::Deny, say("Not run")),
        };
        Reply { refusal: Some(refusal), ..Reply::default() }
    }
}
