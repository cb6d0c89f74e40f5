//! The smallest agent: it runs the commands that it is given, and prints what onceburned says of them.
//!
//! cargo run --example agent -- FOLDER_FOR_THE_MEMORY 'make test' 'make deps' 'make test'

use std::process::Command;
use std::{env, process};

use anyhow::{Context, Result};
use onceburned::{Action, End, Event, EventKind, Home, Memory, Outcome, Source};

fn main() -> Result<()> {
    let mut arguments = env::args().skip(1);
    let mut memory = Memory::open(Home::in_folder(arguments.next().context("name a folder for the memory")?)?)?;
    let (session, cwd) = (process::id().to_string(), env::current_dir()?);
    let mut tell = |kind| {
        let reply = memory.handle(Event { source: Source::new(&session, &cwd), kind });
        // A real agent would put the text into its model's context, and show the notice to its user.
        reply.text().into_iter().chain(reply.notice.as_deref()).for_each(|text| println!("{text}"));
        reply
    };

    tell(EventKind::Start { compacted: false });
    for command in arguments {
        let action = Action::Shell(command.clone());
        if tell(EventKind::Before(action.clone())).refusal.is_some() {
            continue;
        }
        let ran = Command::new("sh").args(["-c", &command]).output()?;
        let output = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
        print!("$ {command}\n{output}");
        let end = ran.status.code().map_or(End::Unfinished, End::Exit);
        tell(EventKind::After(action, Outcome::new(output, end)));
    }
    tell(EventKind::Stop);
    Ok(())
}
