//! A hook as a process. Whatever happens, it prints a valid reply or nothing, writes nothing to stderr, and ends.

mod input;

use std::io::{self, Write};
use std::panic;

use anyhow::{Context, Result, anyhow};
use input::Input;
pub use input::MAX_PAYLOAD;
use serde_json::Value;

use crate::client::{Client, parse_json};
use crate::engine::Memory;
use crate::model::{Event, Reply};
use crate::support::clock::Time;
use crate::support::home::{Home, hooks_disabled};

pub fn run(client: Client) {
    let Ok(home) = Home::find() else { return };
    let (mut memory, mut input) = (Memory::unread(home), Input::default());
    while let Some(text) = input.next(client == Client::Generic).transpose() {
        let (payload, event) = match text.and_then(|text| parse_json(&text).context("the payload is not valid JSON")) {
            Ok(payload) => {
                let event = if hooks_disabled() { Ok(None) } else { event_in(&payload, client) };
                (payload, event)
            }
            Err(error) => (Value::Null, Err(error)),
        };
        let reply = match event {
            Ok(event) => event.map(|event| memory.handle(event)).unwrap_or_default(),
            Err(error) => {
                let message = memory.reject(client.name(), &error);
                // Only the author of a custom agent can do anything about it.
                Reply {
                    notice: (client == Client::Generic).then(|| format!("onceburned: {message}")),
                    ..Reply::default()
                }
            }
        };
        if let Some(output) = client.sender(&payload).reply(&payload, &reply)
            && io::stdout().write_all(format!("{output}\n").as_bytes()).is_err()
        {
            break;
        }
    }
    // All is committed, and the process is about to end.
    std::mem::forget(memory);
}

fn event_in(payload: &Value, client: Client) -> Result<Option<Event>> {
    panic::catch_unwind(|| client.sender(payload).event(payload, Time::now()))
        .unwrap_or_else(|_| Err(anyhow!("a bug in onceburned made it skip an event")))
}
