//! What only a chosen time, or a chosen moment in an upgrade, shows of the store.

use tempfile::TempDir;

use crate::engine::{Memory, Sharing};
use crate::model::{Action, End, Episode, EpisodeKind, Event, EventKind, Outcome, ProjectId, Source};
use crate::store::{LockWait, Lookup, Meta, Store};
use crate::support::clock::{DAY, Time};
use crate::support::home::Home;
use crate::support::key::Key;

fn memory_in(folder: &TempDir) -> Memory {
    let data = folder.path().join("memory");
    Memory::open(Home { user: folder.path().into(), data: data.clone(), config: data }).unwrap()
}

#[test]
fn a_wrong_clock_neither_erases_nor_ends_pruning() {
    let folder = TempDir::new().unwrap();
    let mut memory = memory_in(&folder);
    let outcome = Outcome::new("test result: ok", End::Exit(0));
    let kind = EventKind::After(Action::Shell("cargo test".into()), outcome);
    memory.handle(Event { source: Source::new("a", folder.path()), kind });
    let (store, day) = (memory.write().unwrap(), |day: i64| Time::now().minus(-day * DAY));
    store.keep_up(day(400)).and(store.prune_all(day(400))).unwrap();
    for (days, kept) in
        [([400, 400, 0], (1, 1)), ([-9000, -9000, 0], (1, 1)), ([0, 100, 102], (0, 1)), ([200, 200, 202], (0, 0))]
    {
        assert_eq!(days.map(|days| store.keep_up(day(days)).unwrap()), [true; 3]);
        assert_eq!((store.count_steps().unwrap(), store.facts(ProjectId(1), 1).unwrap().len()), kept, "{days:?}");
    }
}

#[test]
fn an_upgrade_that_cannot_write_yet_tells_no_secret() {
    let folder = TempDir::new().unwrap();
    let memory = memory_in(&folder);
    let note = memory.remember("staging has a password", folder.path(), Sharing::Private).unwrap();
    let lock = rusqlite::Connection::open(memory.home().data.join("memory.db")).unwrap();
    lock.execute_batch("UPDATE episodes SET body = replace(body, 'password', 'password: not.real.1'); DELETE FROM marks WHERE value = 1 OR value < 0; BEGIN IMMEDIATE").unwrap();
    let store = Store::open(&memory.home().data, LockWait::Brief, &Default::default()).unwrap();
    assert_eq!(store.named_episode(note.id()).unwrap().title, "staging has a password: [REDACTED]");
}

#[test]
fn an_erasure_that_a_stop_finishes_leaves_no_hashed_terms() {
    let folder = TempDir::new().unwrap();
    let mut memory = memory_in(&folder);
    let [erased, kept] = ["the falcon launch", "the otter launch"]
        .map(|text| memory.remember(text, folder.path(), Sharing::Private).unwrap().id());
    let store = memory.write().unwrap();
    let erase =
        || store.begin_erasing().and_then(|()| store.forget_episode(&store.named_episode(erased)?, Time::now()));
    store.write(erase).unwrap();
    memory.handle(Event { source: Source::new("a", folder.path()), kind: EventKind::Stop });
    let db = rusqlite::Connection::open(memory.home().data.join("memory.db")).unwrap();
    assert_eq!(db.query_row("SELECT count(*) FROM stale WHERE typeof(terms) = 'blob'", [], |row| row.get(0)), Ok(0));
    assert!(store.propose(&[ProjectId(1)], &["otter".into()], 1).unwrap().contains(&kept));
}

#[test]
fn new_keys_are_made_a_batch_at_a_stop() {
    let folder = TempDir::new().unwrap();
    let memory = memory_in(&folder);
    let store = memory.write().unwrap();
    let uid = |number: u32| Key::of([number.to_string()]);
    let save = |number| store.save(&mut Episode::new(ProjectId(1), EpisodeKind::Note, uid(number), Time::now()));
    store.write(|| (0..700).try_for_each(save)).unwrap();
    store.set_meta(Meta::Setting("fingerprint version"), 1, None).unwrap();
    let file = rusqlite::Connection::open(folder.path().join("memory/memory.db")).unwrap();
    file.execute_batch("UPDATE lookups SET key = -episode").unwrap();
    let found = || [0, 699].map(|number| store.find_ids(ProjectId(1), Lookup::Uid(uid(number)), 1).unwrap().len());
    assert_eq!((store.prune(Time::now()).unwrap(), found()), (false, [0, 1]));
    assert_eq!((store.prune(Time::now()).unwrap(), found()), (true, [1, 1]));
    assert_eq!(file.query_one("SELECT count(*) FROM lookups", [], |row| row.get(0)), Ok(700));
}
