//! A store's tables, and the way up from each released version of them.
//!
//! Every later release must open every released version. A change to the tables, or to the JSON in them, needs
//! a new version and a migration here, with a sample of the old one under `tests/stores`.

use crate::ops::notes;
use rusqlite::{Connection, Result};

pub(super) const VERSION: i32 = 2;
pub(super) const APPLICATION_ID: i32 = i32::from_be_bytes(*b"afsm");

/// Every run's records in the order of writing. Among many runs, each points to its run's record before it, which costs
/// less than an index. A lone run's `seq` is its step.
const STEPS: &str = "CREATE TABLE steps (
    seq INTEGER PRIMARY KEY, micros INTEGER NOT NULL, prompt INTEGER NOT NULL, record TEXT NOT NULL, previous INTEGER);";

/// Times are the scheduler's. All runs are of the latest version. `spills` says which of `vars` (for large values),
/// `deferred` and `ops` may have rows of a run. `has_work` is 1 for a run with open questions, and 2 for one that a new
/// process must take up in any case.
const TABLES: &str = "
    CREATE TABLE versions (id INTEGER PRIMARY KEY, first_seq INTEGER NOT NULL, micros INTEGER NOT NULL,
        built TEXT, outline TEXT, settings TEXT NOT NULL, forgets TEXT NOT NULL);
    CREATE TABLE runs (id INTEGER PRIMARY KEY, key TEXT UNIQUE, born INTEGER NOT NULL, moved INTEGER NOT NULL,
        deadline INTEGER, has_work INTEGER NOT NULL, last_seq INTEGER, spills INTEGER NOT NULL, standing TEXT NOT NULL);
    CREATE INDEX deadlines ON runs (deadline) WHERE deadline IS NOT NULL;
    CREATE INDEX workers ON runs (has_work) WHERE has_work;
    CREATE TABLE vars (run INTEGER, name TEXT, json TEXT NOT NULL, PRIMARY KEY (run, name));
    CREATE TABLE deferred (run INTEGER, event TEXT, step INTEGER, json TEXT NOT NULL, PRIMARY KEY (run, event, step))
        WITHOUT ROWID;
    CREATE TABLE ops (run INTEGER, step INTEGER, position INTEGER, op TEXT NOT NULL, is_owed INTEGER NOT NULL,
        json TEXT NOT NULL, PRIMARY KEY (run, step, position)) WITHOUT ROWID;
    CREATE TABLE parts (run INTEGER, name TEXT, json TEXT NOT NULL, UNIQUE (run, name));
    CREATE TABLE conversation (run INTEGER NOT NULL, is_checkpoint INTEGER NOT NULL, bytes BLOB NOT NULL);
    CREATE INDEX speakers ON conversation (run);";

const LEAVE_1: &str = "
    ALTER TABLE steps RENAME COLUMN step TO seq;
    ALTER TABLE steps ADD COLUMN previous INTEGER;
    ALTER TABLE vars RENAME TO vars_1;
    ALTER TABLE deferred RENAME TO deferred_1;
    ALTER TABLE ops RENAME TO ops_1;
    ALTER TABLE conversation RENAME TO conversation_1;";

/// Version 1 held a lone run. It kept only an outline of the machine, and did not say which ops were bound to commands.
const FROM_1: &str = "
    INSERT INTO versions SELECT 1, 0, 0, NULL, json_object(
            'states', json((SELECT json_group_object(value ->> 'name', json(value)) FROM json_each(run.json, '$.active'))),
            'vars', json((SELECT json_group_object(name, kind) FROM vars_1))),
        '[]', '[]' FROM run WHERE part = 'standing';
    INSERT INTO runs SELECT 0, NULL, 0, json ->> 'micros', NULL, 1, json ->> 'steps' - 1, 7,
        json_set(json, '$.active', json((SELECT json_group_array(value ->> 'name') FROM json_each(run.json, '$.active'))))
        FROM run WHERE part = 'standing';
    INSERT INTO vars SELECT 0, name, json FROM vars_1;
    INSERT INTO deferred SELECT 0, event, step, json FROM deferred_1;
    INSERT INTO ops SELECT 0, step, position, op, op NOT IN ('emit', 'ask_user'), json FROM ops_1;
    INSERT INTO conversation SELECT 0, is_checkpoint, bytes FROM conversation_1 ORDER BY rowid;
    INSERT INTO parts SELECT 0, 'clock', json_object('now', json ->> 'micros',
        'epoch', (SELECT json ->> 'epoch' FROM run WHERE part = 'place')) FROM run WHERE part = 'standing';
    INSERT INTO parts SELECT 0, 'cursor', json FROM run WHERE part = 'place';
    INSERT INTO parts SELECT 0, 'command/' || (json ->> '$.command[0]') || '/remainder', json -> '$.command[1]'
        FROM run WHERE part = 'place' AND json ->> 'command' IS NOT NULL;
    INSERT INTO parts SELECT 0, 'command/' || (json ->> '$.command[0]') || '/line/' || (row_number() OVER () - 1), hash
        FROM replies, run WHERE part = 'place' AND json ->> 'command' IS NOT NULL;
    INSERT INTO parts SELECT 0, 'input/' || stream || '/' || identity || '/' || name,
        json_set(json, '$.name', name, '$.identity', identity) FROM inputs ORDER BY rowid;
    DROP TABLE run; DROP TABLE vars_1; DROP TABLE deferred_1; DROP TABLE ops_1; DROP TABLE conversation_1;
    DROP TABLE replies; DROP TABLE inputs;";

/// Brings a claimed file to this version, within the open transaction.
pub(super) fn upgrade(connection: &Connection, version: i32) -> Result<()> {
    let statements: &[&str] = match version {
        0 => &[STEPS, TABLES, notes::SCHEMA],
        1 => &[LEAVE_1, TABLES, FROM_1],
        _ => return Ok(()),
    };
    statements.iter().try_for_each(|statements| connection.execute_batch(statements))?;
    notes::upgrade(connection)?;
    connection.execute_batch(&format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};"))
}

/// All that version 1 knew of the table that last ran it.
pub(super) fn table_hash_of_1(connection: &Connection) -> Result<String> {
    connection.query_one("SELECT json ->> 'machine' FROM run WHERE part = 'standing'", [], |row| row.get(0))
}
