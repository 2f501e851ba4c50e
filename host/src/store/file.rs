//! A store as a file: its format, and who may open it.
//!
//! Every later release must open every released version. A change to the tables, or to the JSON in them, needs
//! a new version and a migration here, with a sample of the old one under `tests/stores`.

use super::StoreError;
use crate::ops::notes;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use std::fs::{self, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub(super) const VERSION: i32 = 1;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"afsm");
/// SQLite's smallest page. It would take a file of one byte for an empty database.
const SMALLEST_DATABASE: u64 = 512;
const OWNER_ONLY: u32 = 0o600;
/// A run that is killed as it starts a command leaves its lock with that process for a moment.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

const SCHEMA: &str = "
    CREATE TABLE steps (step INTEGER PRIMARY KEY, micros INTEGER NOT NULL, prompt INTEGER NOT NULL, record TEXT NOT NULL);
    CREATE TABLE run (part TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE vars (name TEXT PRIMARY KEY, kind TEXT NOT NULL, json TEXT NOT NULL);
    CREATE TABLE deferred (event TEXT, step INTEGER, json TEXT NOT NULL, PRIMARY KEY (event, step)) WITHOUT ROWID;
    CREATE TABLE ops (step INTEGER, position INTEGER, op TEXT NOT NULL, json TEXT NOT NULL, PRIMARY KEY (step, position))
        WITHOUT ROWID;
    CREATE TABLE replies (hash INTEGER NOT NULL);
    CREATE TABLE inputs (stream INTEGER, name TEXT, identity TEXT, json TEXT NOT NULL, UNIQUE (stream, name, identity));
    CREATE TABLE conversation (is_checkpoint INTEGER NOT NULL, bytes BLOB NOT NULL);";

/// An open file that is a store, or still empty.
pub(super) struct Database {
    pub(super) connection: Connection,
    /// As it was given, for messages.
    pub(super) path: PathBuf,
    pub(super) real_path: PathBuf,
    pub(super) is_empty: bool,
    /// Keeps other writers out. It comes after the connection, so that it is dropped after it.
    lock: Option<File>,
}

impl Database {
    /// Opens a store that exists, and changes nothing in it.
    pub(super) fn open(path: &Path) -> Result<Self, StoreError> {
        let cannot_open = |source| StoreError::Open { path: path.into(), source };
        let real_path = path.canonicalize().map_err(cannot_open)?;
        let metadata = real_path.metadata().map_err(cannot_open)?;
        if !metadata.is_file() || (1..SMALLEST_DATABASE).contains(&metadata.len()) {
            return Err(StoreError::NotAStore(path.into()));
        }
        let has_log = log_of(&real_path).metadata().is_ok_and(|log| log.len() > 0);
        let look = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = Connection::open_with_flags(&real_path, flags)?;
            connection.busy_timeout(Duration::from_secs(2))?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
            connection.set_prepared_statement_cache_capacity(32);
            let marks = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                FROM pragma_application_id, pragma_user_version";
            let marks: (i32, i32, i32) = connection.query_one(marks, [], |row| row.try_into())?;
            Ok((connection, marks))
        };
        let (connection, marks) = look().map_err(|failure| StoreError::of(path, failure))?;
        match marks {
            (0, 0, 0) | (APPLICATION_ID, VERSION, _) => {
                Ok(Self { connection, path: path.into(), real_path, is_empty: marks.0 == 0, lock: None })
            }
            (APPLICATION_ID, version, _) if version > VERSION => Err(StoreError::Newer { path: path.into(), version }),
            _ => Err(StoreError::NotAStore(path.into())),
        }
    }

    /// Opens a store as its only writer, and makes the file if there is none.
    pub(super) fn claim(path: &Path) -> Result<Self, StoreError> {
        let cannot_open = |source| StoreError::Open { path: path.into(), source };
        create(path).map_err(cannot_open)?;
        let mut database = Self::open(path)?;
        if database.is_empty {
            fs::set_permissions(path, Permissions::from_mode(OWNER_ONLY)).map_err(cannot_open)?;
        }
        database.attempt(|connection| {
            connection.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                 PRAGMA journal_size_limit = 16777216; PRAGMA temp_store = MEMORY; SELECT 1 FROM sqlite_schema LIMIT 0;",
            )
        })?;
        // SQLite's own locks last for one transaction. It takes none on its log, which stays while a connection is open.
        let log = File::open(log_of(&database.real_path)).map_err(cannot_open)?;
        let started = Instant::now();
        while let Err(refusal) = log.try_lock() {
            match refusal {
                TryLockError::WouldBlock if started.elapsed() < LOCK_PATIENCE => {
                    std::thread::sleep(LOCK_PATIENCE / 100)
                }
                TryLockError::WouldBlock => return Err(StoreError::InUse(path.into())),
                TryLockError::Error(source) => return Err(cannot_open(source)),
            }
        }
        database.lock = Some(log);
        // A run that came and went since the first look has filled it.
        let version: i32 =
            database.attempt(|connection| connection.query_one("PRAGMA user_version", [], |row| row.get(0)))?;
        database.is_empty = version == 0;
        Ok(database)
    }

    pub(super) fn attempt<T>(&self, action: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        action(&self.connection).map_err(|failure| StoreError::of(&self.path, failure))
    }
}

/// Readies a claimed file for a run, within the transaction of its first step.
pub(super) fn furnish(connection: &Connection, is_empty: bool) -> rusqlite::Result<()> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    if !is_empty {
        return notes::upgrade(connection);
    }
    let marks = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};");
    [&marks, SCHEMA, notes::SCHEMA].into_iter().try_for_each(|statements| connection.execute_batch(statements))
}

fn create(path: &Path) -> io::Result<()> {
    match OpenOptions::new().write(true).create_new(true).mode(OWNER_ONLY).open(path) {
        Err(failure) if failure.kind() != ErrorKind::AlreadyExists => Err(failure),
        _ => Ok(()),
    }
}

fn log_of(path: &Path) -> PathBuf {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    log.into()
}
