//! The library, as another program uses it.

use onceburned::{Action, End, Event, EventKind, Memory, Outcome, Record, Selection, Sharing, Source};

use crate::sandbox::*;

fn ran(sandbox: &Sandbox, session: &str, command: &str, status: i32, output: &str) -> Event {
    let outcome = Outcome::new(output, End::Exit(status));
    Event {
        source: Source::new(session, &sandbox.project),
        kind: EventKind::After(Action::Shell(command.into()), outcome),
    }
}

fn headlines(memory: &Memory, query: &str) -> Vec<String> {
    memory.search(query, None, 10).unwrap().iter().map(Record::headline).map(Into::into).collect()
}

#[test]
fn two_memories_keep_their_own_rule_packs() {
    let words = ["falcon", "osprey"];
    let sandboxes = words.map(|word| {
        let sandbox = Sandbox::new();
        let pack = format!(
            "[[secret]]\nname = 'own'\nregex = '{word}-\\d+'\n[[guard]]\nname = 'own'\nreason = 'no'\ncommands = ['{word}']\n"
        );
        write(sandbox.data().join("rules/own.toml"), pack);
        sandbox
    });
    let mut memories = sandboxes.each_ref().map(Sandbox::memory);
    for own in [0, 1, 0] {
        let (sandbox, memory) = (&sandboxes[own], &mut memories[own]);
        memory.handle(ran(sandbox, "a", "make", 1, "error: falcon-41 and osprey-42 are unknown"));
        memory.remember("ask about falcon-43 and osprey-44", &sandbox.project, Sharing::Private).unwrap();
        assert_lacks(&sandbox.stored(), &[&format!("{}-4", words[own])]);
        assert_has(&sandbox.stored(), &[&format!("{}-4", words[1 - own])]);
        let refuses = words.map(|word| {
            let kind = EventKind::Before(Action::Shell(word.into()));
            memory.handle(Event { source: Source::new("a", &sandbox.project), kind }).refusal.is_some()
        });
        assert_eq!(refuses, [own == 0, own == 1]);
    }
}

#[test]
fn remembers_searches_and_forgets() {
    let sandbox = Sandbox::new();
    let memory = sandbox.memory();
    assert!(headlines(&memory, "staging").is_empty() && !sandbox.data().exists());
    let note = memory.remember("staging is reset on Mondays", &sandbox.project, Sharing::Private).unwrap();
    assert_eq!(headlines(&memory, "staging"), ["staging is reset on Mondays"]);
    assert!(memory.search("staging", Some(&sandbox.repository("other", "x:other")), 10).unwrap().is_empty());
    write(sandbox.data().join("ruined-1.db"), "set aside by a repair");
    assert!(memory.forget(Selection::Ids(&[])).unwrap().ids.is_empty() && sandbox.data().join("ruined-1.db").exists());
    assert_has(&sandbox.agent().start(), &["Mondays"]);
    assert_eq!(memory.forget(Selection::Ids(&[note.id()])).unwrap().ids, [note.id()]);
    assert_lacks(&sandbox.stored(), &["Mondays"]);
    assert!(memory.forget(Selection::Ids(&[note.id()])).is_err());
}

#[test]
fn replays_past_events_once() {
    let sandbox = Sandbox::new();
    let missing = "bash: python: command not found";
    let past = [ran(&sandbox, "a", "python a.py", 127, missing), ran(&sandbox, "a", "python3 a.py", 0, "")];
    (0..2).for_each(|_| sandbox.memory().replay(past.clone()).unwrap());
    assert_has(&sandbox.agent().fail("python a.py", missing), &["python3 a.py", "1 of 1"]);
}

#[test]
fn a_command_that_is_repeated_within_a_millisecond_counts_twice() {
    let sandbox = Sandbox::new();
    let (mut memory, event) = (sandbox.memory(), ran(&sandbox, "a", "make", 1, "error: no rule"));
    (0..2).for_each(|_| drop(memory.handle(event.clone())));
    assert_eq!(sandbox.steps().len(), 2);
}

#[test]
fn broken_settings_are_an_error_at_first_and_a_notice_later() {
    let sandbox = Sandbox::new();
    let mut memory = sandbox.memory();
    write(sandbox.data().join("config.toml"), "[privacy]\nignore = 3\n");
    assert_has(&memory.handle(ran(&sandbox, "a", "make", 0, "")).notice.unwrap(), &["config.toml, line 2"]);
    assert!(memory.replay([]).is_err() && memory.remember("a note", &sandbox.project, Sharing::Private).is_err());
    let home = onceburned::Home { user: sandbox.home.clone(), data: sandbox.data(), config: sandbox.data() };
    assert_has(&Memory::open(home).err().unwrap().to_string(), &["config.toml, line 2"]);
}

/// The binary sets the process's umask for this, which a library must not.
#[cfg(unix)]
#[test]
fn nothing_that_it_stores_can_be_read_by_others() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.data()).unwrap();
    let mut memory = sandbox.memory();
    memory.replay([ran(&sandbox, "a", "make", 1, "error: no rule")]).unwrap();
    memory.handle(ran(&sandbox, "a", &"x".repeat(2 << 20), 0, ""));
    memory.handle(ran(&sandbox, "a", "make", 0, ""));
    let entries: Vec<_> = std::fs::read_dir(sandbox.data()).unwrap().flatten().collect();
    assert!(entries.len() >= 5, "{entries:?}");
    for entry in entries {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
    }
}

#[test]
fn search_finds_what_is_misspelt_or_run_together() {
    let sandbox = Sandbox::new();
    let memory = sandbox.memory();
    let notes = [
        "the connection pool is small",
        "a lock file mismatch",
        "integration tests need docker",
        "the timeout is short",
    ];
    let filler = (0..30).map(|number| format!("the error of shard {number}"));
    for note in notes.map(String::from).into_iter().chain(filler) {
        memory.remember(&note, &sandbox.project, Sharing::Private).unwrap();
    }
    for (query, note) in
        [("conection", 0), ("connectionpool", 0), ("lockfilemismatch", 1), ("dokcer", 2), ("tiemout error", 3)]
    {
        assert_eq!(headlines(&memory, query).first().map(String::as_str), Some(notes[note]), "{query}");
    }
    for query in ["migration", "rocket launch", "zzzzzzzz"] {
        assert_eq!(headlines(&memory, query), [""; 0], "{query}");
    }
}
