-- Format 1. Each connection parses the schema, so it is kept small; records are JSON in `body`.
CREATE TABLE projects (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, root TEXT, remote TEXT);
CREATE TABLE threads (key INTEGER PRIMARY KEY, project, at, body);
CREATE TABLE steps (id INTEGER PRIMARY KEY, thread, call UNIQUE, project, client, live, body);
CREATE INDEX steps_by_thread ON steps (thread);
CREATE TABLE episodes (id INTEGER PRIMARY KEY AUTOINCREMENT, project, outcome, at, born, rank, body);
CREATE INDEX episodes_by_age ON episodes (outcome, project, at, born);
CREATE INDEX episodes_by_rank ON episodes (outcome, project, rank) WHERE rank IS NOT NULL;
CREATE TABLE lookups (key, project, episode, PRIMARY KEY (key, project, episode)) WITHOUT ROWID;
CREATE TABLE stale (id INTEGER PRIMARY KEY, episode);
CREATE TABLE facts (project, kind, value, sessions, session, at, PRIMARY KEY (project, kind, value)) WITHOUT ROWID;
CREATE TABLE advice (id INTEGER PRIMARY KEY AUTOINCREMENT, project, session, episode, kind, at, chars, result);
CREATE TABLE marks (key INTEGER PRIMARY KEY, value, expires);
CREATE TABLE audit (id INTEGER PRIMARY KEY, session, body);
