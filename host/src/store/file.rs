//! A store as a file: who may open it, and under which name.

use super::schema::{APPLICATION_ID, VERSION};
use crate::error::StoreError;
use crate::files::identity_of;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};
use serde::{Deserialize, Serialize};
use std::fs::{self, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// SQLite's smallest page. It would take a file of one byte for an empty database.
const SMALLEST_DATABASE: u64 = 512;
const OWNER_ONLY: u32 = 0o600;
/// A run that is killed as it starts a command leaves its lock with that process for a moment.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

/// The name of the part that holds the [`Home`].
pub(super) const HOME: &str = "home";

/// Where a store was last written. SQLite keeps the latest steps beside that name, where no other name finds them.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Home {
    path: String,
    identity: String,
}

/// An open file that is a store, or still empty.
pub(super) struct Database {
    pub(super) connection: Connection,
    /// As it was given, for messages.
    pub(super) path: PathBuf,
    pub(super) real_path: PathBuf,
    /// Its format; 0 while it is empty.
    pub(super) version: i32,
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
            connection.set_prepared_statement_cache_capacity(64);
            let marks = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                FROM pragma_application_id, pragma_user_version";
            let marks: (i32, i32, i32) = connection.query_one(marks, [], |row| row.try_into())?;
            Ok((connection, marks))
        };
        let (connection, marks) = look().map_err(|failure| failure_of(path, failure))?;
        match marks {
            (0, 0, 0) | (APPLICATION_ID, 1..=VERSION, _) => {
                let database = Self { connection, path: path.into(), real_path, version: marks.1, lock: None };
                database.check_name(false).map(|()| database)
            }
            (APPLICATION_ID, version, _) if version > VERSION => {
                Err(StoreError::Newer { path: path.into(), version, known: VERSION })
            }
            _ => Err(StoreError::NotAStore(path.into())),
        }
    }

    /// Opens a store as its only writer, and makes the file if there is none.
    pub(super) fn claim(path: &Path) -> Result<Self, StoreError> {
        let cannot_open = |source| StoreError::Open { path: path.into(), source };
        create(path).map_err(cannot_open)?;
        let mut database = Self::open(path)?;
        database.check_name(true)?;
        if database.version == 0 {
            fs::set_permissions(path, Permissions::from_mode(OWNER_ONLY)).map_err(cannot_open)?;
        }
        database.attempt(|connection| {
            connection.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                 PRAGMA journal_size_limit = 16777216; PRAGMA temp_store = MEMORY; SELECT 1 FROM sqlite_schema LIMIT 0;",
            )
        })?;
        // SQLite's own locks last for one transaction. It takes none on its log, which stays while a connection is open.
        // On NFS only a file that is open for writing can be locked.
        let log = OpenOptions::new().read(true).write(true).open(log_of(&database.real_path)).map_err(cannot_open)?;
        let started = Instant::now();
        while let Err(refusal) = log.try_lock() {
            match refusal {
                TryLockError::WouldBlock if started.elapsed() < LOCK_PATIENCE => {
                    std::thread::sleep(LOCK_PATIENCE / 100)
                }
                TryLockError::WouldBlock => return Err(StoreError::InUse(path.into())),
                TryLockError::Error(cause) => {
                    return Err(cannot_open(io::Error::other(format!("its file system cannot lock it: {cause}"))));
                }
            }
        }
        database.lock = Some(log);
        // A run that came and went since the first look has filled it.
        database.version =
            database.attempt(|connection| connection.query_one("PRAGMA user_version", [], |row| row.get(0)))?;
        Ok(database)
    }

    /// The home that it has now, and the one that it has stored.
    pub(super) fn homes(&self) -> Result<(Home, Option<Home>), StoreError> {
        let identity = self.real_path.metadata().map(|metadata| identity_of(&metadata)).unwrap_or_default();
        let select = "SELECT json FROM parts WHERE run = 0 AND name = ?";
        let json: Option<String> = match self.version {
            ..VERSION => None,
            _ => self.attempt(|connection| connection.query_one(select, [HOME], |row| row.get(0)).optional())?,
        };
        let own = Home { path: self.real_path.to_string_lossy().into(), identity };
        Ok((own, json.and_then(|json| serde_json::from_str(&json).ok())))
    }

    /// Refuses a hard link, and a file that has been moved away from its log.
    fn check_name(&self, is_writer: bool) -> Result<(), StoreError> {
        let (own, stored) = self.homes()?;
        if stored.as_ref().is_some_and(|stored| stored.path == own.path) {
            return Ok(());
        }
        let is_linked = is_writer && self.real_path.metadata().is_ok_and(|metadata| metadata.nlink() > 1);
        let other = stored.filter(|stored| stored.identity == own.identity && !own.identity.is_empty());
        let other = other.map(|other| PathBuf::from(other.path));
        let has_log = |path: &Path| log_of(path).metadata().is_ok_and(|log| log.len() > 0);
        // A folder that is mounted twice has one log under both names. A new store may have taken the old name.
        let is_elsewhere = |other: &PathBuf| {
            let is_same = |metadata: fs::Metadata| identity_of(&metadata) == own.identity;
            has_log(other) && !has_log(&self.real_path) && other.metadata().map_or(true, is_same)
        };
        if is_linked || other.as_ref().is_some_and(is_elsewhere) {
            return Err(StoreError::OtherName { path: self.path.clone(), other });
        }
        Ok(())
    }

    /// Makes several queries of the same commit.
    pub(super) fn read<T>(&self, action: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        self.attempt(|connection| connection.unchecked_transaction().and_then(|transaction| action(&transaction)))
    }

    pub(super) fn attempt<T>(&self, action: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        action(&self.connection).map_err(|failure| failure_of(&self.path, failure))
    }
}

pub(super) fn failure_of(path: &Path, failure: rusqlite::Error) -> StoreError {
    let path = path.into();
    match failure.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => StoreError::NotAStore(path),
        Some(ErrorCode::DatabaseBusy) => StoreError::InUse(path),
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            StoreError::Full { path, source: failure.to_string().into() }
        }
        _ => StoreError::Unusable { path, source: failure.to_string().into() },
    }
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
