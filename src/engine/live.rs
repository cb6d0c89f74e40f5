//! Handles an event as it happens. An agent is waiting, so this never fails, and never waits long for the store.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail};

use super::Memory;
use super::pipeline::{Observation, Observed};
use crate::client::CANARY;
use crate::guard::{ProjectPack, project_packs};
use crate::model::{Event, EventKind, Reply, Source, StepId};
use crate::report::share;
use crate::shell::MAX_STAGES;
use crate::store::faults::{self, Fault};
use crate::store::{LockWait, Store, is_busy};
use crate::support::clock::Time;
use crate::support::project::Project;
use crate::support::text::one_line;

/// How long is spent on spooled work. At a stop, no agent is waiting.
const CATCH_UP: Duration = Duration::from_millis(60);
const CATCH_UP_AT_STOP: Duration = Duration::from_millis(500);

impl Memory {
    /// Learns from an event, and returns what the agent and the user should be told.
    ///
    /// It does not fail. If the store is locked, the event is kept for a later call; any other trouble is logged for
    /// `onceburned doctor`, and named in [`Reply::notice`] once a day. The guard's refusals stand either way. The
    /// settings and rule packs are read anew each time.
    pub fn handle(&mut self, event: Event) -> Reply {
        let (client, mut reply) = (event.source.client, Reply::default());
        let (is_start, is_stop) =
            (matches!(event.kind, EventKind::Start { .. }), matches!(event.kind, EventKind::Stop));
        let handled = panic::catch_unwind(AssertUnwindSafe(|| self.answer(event, &mut reply))).unwrap_or_else(|_| {
            // Closing the store ends the transaction that the panic left open.
            self.store = None;
            bail!("a bug in onceburned made it skip an event")
        });
        let handled = handled.and_then(|()| self.store.as_ref().map_or(Ok(()), Store::ensure_all_was_read));
        if let Some(error) = handled.err().filter(|error| !is_busy(error)) {
            let message = self.log(client, &error, false);
            // The user sees nothing that is said at a stop. If not even the telling can be noted, each start tells it.
            let tells = !is_stop && faults::is_news_today(&self.home().data, &message, Time::now()).unwrap_or(is_start);
            let notice = tells.then(|| format!("onceburned: {message}. Run `onceburned doctor`."));
            reply.notice = joined(reply.notice.into_iter().chain(notice));
        }
        reply
    }

    /// Logs why a payload was no event, and returns that, redacted.
    pub(crate) fn reject(&mut self, client: &str, error: &Error) -> String {
        self.read_settings();
        self.log(client, error, true)
    }

    /// What is in `reply` stands even if this fails.
    fn answer(&mut self, event: Event, reply: &mut Reply) -> Result<()> {
        self.read_settings();
        let Source { client, hides_notices, .. } = event.source;
        match (&event.kind, &self.broken) {
            (EventKind::Before(_), _) => {}
            (_, Some(error)) => bail!("nothing is recorded until the settings are mended: {error:#}"),
            (EventKind::After(action, _), _) if action.is_too_long() => {
                self.log(client, &anyhow!("a command of over 1 MB was not recorded"), true);
            }
            _ => {}
        }
        let (is_canary, project) = (event.source.session == CANARY, self.pipeline.project_of(&event.source));
        let Some(mut observation) = self.pipeline.observe(event, project, true) else { return Ok(()) };
        if self.events > 0 && !observation.actor.has_call_id {
            // One sender can repeat a command within a millisecond, and that is no second delivery.
            observation.actor.call = observation.actor.call.within(&self.events.to_string());
        }
        self.events += 1;
        if matches!(observation.what, Observed::Start { .. } | Observed::Before(_)) && !hides_notices {
            reply.notice = self.news_of_packs(&observation.actor.project);
        }
        if let Observed::Before(call) = &observation.what {
            *reply = Reply { notice: reply.notice.take(), ..call.reply() };
            if call.is_cut {
                let limits = format!("over 1 MB or {MAX_STAGES} commands, or nested too deeply");
                self.log(client, &anyhow!("a line of {limits}, was guarded only in part"), true);
            }
            if !call.needs_store() || self.broken.is_some() {
                return Ok(());
            }
        }
        let record = if is_canary { Self::echo } else { Self::record };
        match self.open_store().and_then(|()| record(self, &mut observation)) {
            Ok(Some(answer)) => {
                *reply = Reply {
                    notice: joined(
                        reply
                            .notice
                            .take()
                            .into_iter()
                            .chain(answer.notice.clone().filter(|_| self.pipeline.settings.advice.notices)),
                    ),
                    ..answer
                }
            }
            Ok(None) => return self.pipeline.spool(observation),
            Err(error) if is_canary => return Err(error),
            Err(error) => return self.pipeline.spool(observation).and(Err(error)),
        }
        self.follow_up(&observation, reply)
    }

    fn open_store(&mut self) -> Result<()> {
        if !self.store.as_mut().is_some_and(Store::renew) {
            self.store = None;
            self.store = Some(Store::open(&self.home().data, LockWait::Brief, &self.pipeline.rules)?);
        }
        Ok(())
    }

    fn store(&self) -> Result<&Store> {
        self.store.as_ref().context("no store")
    }

    /// `None` if earlier steps of this agent are still waiting, which this one must not overtake.
    fn record(&self, observation: &mut Observation) -> Result<Option<Reply>> {
        let (store, actor) = (self.store()?, &observation.actor);
        let catch_up = |budget| self.pipeline.catch_up(store, actor.thread, budget);
        let is_next = match observation.what {
            Observed::Before(_) => true,
            Observed::Start { .. } => {
                catch_up(CATCH_UP).and_then(|_| store.follow_remotes(&actor.project)).map(|()| true)?
            }
            Observed::Stop => catch_up(CATCH_UP_AT_STOP)?,
            _ => catch_up(CATCH_UP)?,
        };
        is_next.then(|| Ok(self.pipeline.apply(store, observation, true)?.reply)).transpose()
    }

    /// Records `doctor`'s canary, reads it back, and takes it all back.
    fn echo(&self, observation: &mut Observation) -> Result<Option<Reply>> {
        let store = self.store()?;
        store.rehearse(|| {
            self.pipeline.apply(store, observation, false)?;
            let read = store.steps(observation.actor.thread, StepId::FIRST..StepId::LAST, 1)?.pop();
            Ok(Some(Reply::advice(read.map(|read| read.step.text))))
        })
    }

    /// What is left to do at a start and at a stop, once the event itself is stored.
    fn follow_up(&self, Observation { actor, what, .. }: &Observation, reply: &mut Reply) -> Result<()> {
        let store = self.store()?;
        match what {
            Observed::Start { .. } => {
                store.restore_watchlist()?;
                let news = [share::hint(store, self.home(), &actor.project)?, self.pipeline.missing_model()?];
                reply.notice = joined(reply.notice.take().into_iter().chain(news.into_iter().flatten()));
                Ok(())
            }
            Observed::Stop => {
                let upkeep = store.keep_up(actor.at).and_then(|_| self.pipeline.update_indexes(store, &actor.project));
                upkeep.and(store.finish_erasing()).and(store.checkpoint())
            }
            _ => Ok(()),
        }
    }

    /// Once for each state of a pack that is broken, or that the user has not accepted.
    fn news_of_packs(&self, project: &Project) -> Option<String> {
        let own = self.pipeline.rules.packs.iter().filter(|pack| !pack.lacks_secret_rules).filter_map(|pack| {
            let error = one_line(&format!("{:#}", pack.broken.first()?));
            Some((pack.text.clone(), format!("some of a rule pack is broken, and does not apply: {error}")))
        });
        let of_project = project_packs(self.home(), project);
        let news = own.chain(of_project.iter().filter_map(ProjectPack::news));
        let unheard = news.filter(|(state, _)| faults::is_news(&self.home().data, state).unwrap_or(false));
        joined(unheard.take(3).map(|(_, news)| format!("onceburned: {news}")))
    }

    fn log(&self, client: &str, error: &Error, is_payload: bool) -> String {
        let fault = Fault::new(Time::now(), client, is_payload, error, &self.pipeline.rules);
        // If the log cannot be written either, there is nobody left to tell.
        drop(fault.log(&self.home().data));
        fault.message
    }
}

fn joined(lines: impl Iterator<Item = String>) -> Option<String> {
    lines.reduce(|first, second| format!("{first}\n{second}"))
}
