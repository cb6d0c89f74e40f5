//! A hook as a process. Whatever happens, it prints a valid reply or nothing, writes nothing to stderr, and ends.

use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};

use anyhow::{Context, Error, Result, anyhow};
use serde_json::Value;

use super::input::Input;
use super::{MAX_COMMAND, Pipeline, Task, Work};
use crate::client::{CANARY, Client, parse_json};
use crate::clock::Time;
use crate::episode::Id;
use crate::event::{Action, Event, Kind, Reply};
use crate::home::{Home, hooks_disabled};
use crate::observe::job::MAX_STAGES;
use crate::settings::Settings;
use crate::store::faults::{self, Fault};
use crate::store::{Patience, Store, is_busy};

/// The most spooled steps that one hook takes on.
const SPOOL_BATCH: usize = 50;

pub fn run(client: Client) {
    panic::set_hook(Box::new(|_| {}));
    let Ok(home) = Home::find() else { return };
    let (pipeline, broken) = match Pipeline::load(home.clone()) {
        Ok(pipeline) => (pipeline, None),
        Err(error) => (Pipeline::with(Settings::salvage(&home), home), Some(error)),
    };
    let mut hook = Hook { client, pipeline, broken, store: None };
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
    fn answer(&mut self, payload: &Value) -> Reply {
        let event = match self.client.sender(payload).event(payload, Time::now()) {
            Ok(Some(event)) => event,
            Ok(None) => return Reply::default(),
            Err(error) => return self.fault(&error, true, false),
        };
        // The user sees nothing that a hook says at a stop.
        let (is_start, is_stop) = (matches!(event.kind, Kind::Start { .. }), matches!(event.kind, Kind::Stop));
        let mut reply = Reply::default();
        match self.handle(event, &mut reply) {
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
            let check = self.pipeline.check(event.source, action, project);
            *reply = check.reply();
            if check.is_cut {
                self.log(&anyhow!("a line of over 1 MB or {MAX_STAGES} commands was guarded only up to there"), true);
            }
            if check.needs_store() && self.broken.is_none() {
                self.open()?;
                *reply = self.pipeline.decide(self.store.as_ref().context("no store")?, &check)?;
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
        let result = self.open().and_then(|()| if is_canary { self.echo(&mut work) } else { self.record(&mut work) });
        match result {
            Ok(answer) => *reply = answer,
            Err(error) if is_canary => return Err(error),
            Err(error) => return self.pipeline.spool(work).and(Err(error)),
        }
        Ok(())
    }

    fn open(&mut self) -> Result<()> {
        match &mut self.store {
            Some(store) => store.renew_patience(),
            None => self.store = Some(Store::open(&self.pipeline.home.data, Patience::Hook)?),
        }
        Ok(())
    }

    fn record(&self, work: &mut Work) -> Result<Reply> {
        let (pipeline, store) = (&self.pipeline, self.store.as_ref().context("no store")?);
        pipeline.drain_spool(store, SPOOL_BATCH)?;
        let mut reply = Reply::advice(pipeline.apply(store, work, true)?.advice);
        match work.task {
            Task::Start { .. } => {
                reply.notice = crate::share::hint(store, &pipeline.home, &work.actor.project)?
                    .map_or_else(|| pipeline.missing_model(), |hint| Ok(Some(hint)))?
            }
            Task::Stop => {
                if store.is_due_for_pruning(work.actor.at)? {
                    store.write(|| store.prune(work.actor.at))?;
                }
                pipeline.update_indexes(store, &work.actor.project)?;
            }
            _ => {}
        }
        Ok(reply)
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

    /// Logs a fault. A lasting one is shown to the user once, or at each start if not even that can be noted.
    fn fault(&self, error: &Error, is_payload: bool, is_start: bool) -> Reply {
        self.log(error, is_payload);
        let message = Fault::new(Time::default(), "", is_payload, error).message;
        let tells = match is_payload {
            true => self.client == Client::Generic,
            false => faults::is_news(&self.pipeline.home.data, &message).unwrap_or(is_start),
        };
        Reply {
            notice: tells.then(|| {
                format!("onceburned: {message}{}", if is_payload { "" } else { ". Run `onceburned doctor`." })
            }),
            ..Reply::default()
        }
    }
}
