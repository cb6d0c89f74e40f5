//! A hook as a process. Whatever happens, it prints a valid reply or nothing, writes nothing to stderr, and ends.

use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow};
use serde_json::Value;

use super::input::Input;
use super::{Pipeline, Task, Work};
use crate::client::{CANARY, Client, parse_json};
use crate::clock::Time;
use crate::episode::Id;
use crate::event::{Action, Event, Kind, Reply};
use crate::guard::{ProjectPack, project_packs};
use crate::home::{Home, hooks_disabled};
use crate::observe::job::{MAX_COMMAND, MAX_STAGES};
use crate::project::Project;
use crate::rules;
use crate::settings::Settings;
use crate::store::faults::{self, Fault};
use crate::store::{Patience, Store, is_busy};
use crate::text::one_line;

/// How long a hook spends on spooled work. At a stop, no agent is waiting.
const CATCH_UP: Duration = Duration::from_millis(60);
const CATCH_UP_AT_STOP: Duration = Duration::from_millis(500);

pub fn run(client: Client) {
    panic::set_hook(Box::new(|_| {}));
    let Ok(home) = Home::find() else { return };
    let mut hook = Hook { client, pipeline: Pipeline::with(Settings::default(), home), broken: None, store: None };
    let mut input = Input::default();
    loop {
        let payload = input
            .next(client == Client::Generic)
            .and_then(|text| text.map(|text| parse_json(&text).context("the payload is not valid JSON")).transpose());
        let (payload, reply) = match payload {
            Ok(None) => break,
            Ok(Some(payload)) if hooks_disabled() => (payload, Reply::default()),
            Ok(Some(payload)) => {
                let reply = panic::catch_unwind(AssertUnwindSafe(|| hook.answer(&payload)));
                (
                    payload,
                    reply.unwrap_or_else(|_| {
                        // Closing the store ends the transaction that the panic left open.
                        hook.store = None;
                        hook.fault(&anyhow!("a bug in onceburned made it skip an event"), false, false)
                    }),
                )
            }
            Err(error) => (Value::Null, hook.fault(&error, true, false)),
        };
        if let Some(output) = client.sender(&payload).reply(&payload, &reply)
            && io::stdout().write_all(format!("{output}\n").as_bytes()).is_err()
        {
            break;
        }
    }
}

struct Hook {
    client: Client,
    pipeline: Pipeline,
    /// What is wrong with the settings. Which folders are private is then unknown, so nothing is recorded.
    broken: Option<Error>,
    store: Option<Store>,
}

impl Hook {
    /// For each event, since one process may serve a whole session.
    fn read_settings(&mut self) {
        let home = &self.pipeline.home;
        let (packs, settings) = (rules::install_packs(&home.packs()), Settings::load(home));
        let (settings, broken) =
            settings.map_or_else(|error| (Settings::salvage(home), Some(error)), |settings| (settings, None));
        self.broken = packs.err().or(broken);
        if settings != self.pipeline.settings {
            self.pipeline = Pipeline::with(settings, home.clone());
        }
    }

    fn answer(&mut self, payload: &Value) -> Reply {
        self.read_settings();
        let event = match self.client.sender(payload).event(payload, Time::now()) {
            Ok(Some(event)) => event,
            Ok(None) => return Reply::default(),
            Err(error) => return self.fault(&error, true, false),
        };
        // The user sees nothing that a hook says at a stop.
        let (is_start, is_stop) = (matches!(event.kind, Kind::Start { .. }), matches!(event.kind, Kind::Stop));
        let mut reply = Reply::default();
        let handled = self.handle(event, &mut reply);
        match handled.and_then(|()| self.store.as_ref().map_or(Ok(()), Store::ensure_all_was_read)) {
            Err(error) if !is_busy(&error) && !is_stop => {
                Reply { notice: self.fault(&error, false, is_start).notice, ..reply }
            }
            Err(error) if !is_busy(&error) => self.log(&error, false),
            _ => reply,
        }
    }

    /// What is in `reply` stands even if this fails.
    fn handle(&mut self, event: Event, reply: &mut Reply) -> Result<()> {
        let project = self.pipeline.project_of(&event.source);
        if let Kind::Before(action) = &event.kind {
            let notice = self.news_of_packs(&project);
            let check = self.pipeline.check(event.source, action, project);
            *reply = Reply { notice, ..check.reply() };
            if check.is_cut {
                self.log(
                    &anyhow!(
                        "a line of over 1 MB or {MAX_STAGES} commands, or nested too deeply, was guarded only in part"
                    ),
                    true,
                );
            }
            if check.needs_store() && self.broken.is_none() {
                match self.open().and_then(|()| self.pipeline.decide(self.store.as_ref().context("no store")?, &check))
                {
                    Ok(decided) => *reply = Reply { notice: reply.notice.take(), ..decided },
                    Err(error) => {
                        return check.into_audit().map_or(Ok(()), |work| self.pipeline.spool(work)).and(Err(error));
                    }
                }
            }
            return Ok(());
        }
        if let Some(error) = &self.broken {
            return Err(anyhow!("nothing is recorded until the settings are mended: {error:#}"));
        }
        if matches!(&event.kind, Kind::After(Action::Shell(line), _) if line.len() > MAX_COMMAND) {
            self.log(&anyhow!("a command of over 1 MB was not recorded"), true);
        }
        let is_canary = event.source.session == CANARY;
        let Some(mut work) = self.pipeline.observe(event, project, true) else { return Ok(()) };
        let result =
            self.open().and_then(|()| if is_canary { self.echo(&mut work).map(Some) } else { self.record(&mut work) });
        match result {
            Ok(Some(answer)) => *reply = answer,
            Ok(None) => return self.pipeline.spool(work),
            Err(error) if is_canary => return Err(error),
            Err(error) => return self.pipeline.spool(work).and(Err(error)),
        }
        self.follow_up(&work, reply)
    }

    fn open(&mut self) -> Result<()> {
        if !self.store.as_mut().is_some_and(Store::renew) {
            self.store = None;
            self.store = Some(Store::open(&self.pipeline.home.data, Patience::Hook)?);
        }
        Ok(())
    }

    /// `None` if earlier steps of this agent are still waiting, which this one must not overtake.
    fn record(&self, work: &mut Work) -> Result<Option<Reply>> {
        let (pipeline, store) = (&self.pipeline, self.store.as_ref().context("no store")?);
        let budget = if matches!(work.task, Task::Stop) { CATCH_UP_AT_STOP } else { CATCH_UP };
        let is_next = pipeline.catch_up(store, work.actor.thread, budget)?;
        if matches!(work.task, Task::Start { .. }) {
            store.follow_remotes(&work.actor.project)?;
        } else if !is_next {
            return Ok(None);
        }
        Ok(Some(Reply::advice(pipeline.apply(store, work, true)?.advice)))
    }

    /// What is left to do at a start and at a stop, once the event itself is stored.
    fn follow_up(&self, work: &Work, reply: &mut Reply) -> Result<()> {
        let (pipeline, store, project) =
            (&self.pipeline, self.store.as_ref().context("no store")?, &work.actor.project);
        match work.task {
            Task::Start { .. } => {
                let news = [
                    self.news_of_packs(project),
                    crate::share::hint(store, &pipeline.home, project)?,
                    pipeline.missing_model()?,
                ];
                reply.notice = news.into_iter().flatten().reduce(|first, second| format!("{first}\n{second}"));
                Ok(())
            }
            Task::Stop => {
                let upkeep = store.keep_up(work.actor.at).and_then(|_| pipeline.update_indexes(store, project));
                upkeep.and(store.finish_erasing()).and(store.checkpoint())
            }
            _ => Ok(()),
        }
    }

    /// Once for each state of a pack that is broken, or that the user has not accepted.
    fn news_of_packs(&self, project: &Project) -> Option<String> {
        let home = &self.pipeline.home;
        let own = rules::user_packs().iter().filter(|pack| !pack.lacks_secret_rules).filter_map(|pack| {
            let error = pack.broken.first()?;
            Some((
                pack.text.clone(),
                format!("some of a rule pack is broken, and does not apply: {}", one_line(&format!("{error:#}"))),
            ))
        });
        let news = own.chain(project_packs(home, project).iter().filter_map(ProjectPack::news).collect::<Vec<_>>());
        // Cursor shows no notice, so there it would be spent unseen.
        let unheard = news
            .filter(|(state, _)| self.client != Client::Cursor && faults::is_news(&home.data, state).unwrap_or(false));
        unheard
            .take(3)
            .map(|(_, news)| format!("onceburned: {news}"))
            .reduce(|first, second| format!("{first}\n{second}"))
    }

    /// Records `doctor`'s canary, reads it back, and takes it all back.
    fn echo(&self, work: &mut Work) -> Result<Reply> {
        let store = self.store.as_ref().context("no store")?;
        store.rehearse(|| {
            self.pipeline.apply(store, work, false)?;
            Ok(Reply::advice(store.steps(work.actor.thread, 0..Id::MAX, 1)?.pop().map(|read| read.step.text)))
        })
    }

    fn log(&self, error: &Error, is_payload: bool) -> Reply {
        // If the log cannot be written either, there is nobody left to tell.
        drop(Fault::new(Time::now(), self.client.name(), is_payload, error).log(&self.pipeline.home.data));
        Reply::default()
    }

    /// Logs a fault. A lasting one is shown to the user once a day, or at each start if not even that can be noted.
    fn fault(&self, error: &Error, is_payload: bool, is_start: bool) -> Reply {
        self.log(error, is_payload);
        let message = Fault::new(Time::default(), "", is_payload, error).message;
        let tells = match is_payload {
            true => self.client == Client::Generic,
            false => faults::is_news_today(&self.pipeline.home.data, &message, Time::now()).unwrap_or(is_start),
        };
        Reply {
            notice: tells.then(|| {
                format!("onceburned: {message}{}", if is_payload { "" } else { ". Run `onceburned doctor`." })
            }),
            ..Reply::default()
        }
    }
}
