//! A table as a file: the line `afsmc-table VERSION CRC32`, then its [`Parts`] as JSON.
//!
//! Every later release must open every released version. A change to the parts that alters their
//! JSON needs a new version and a migration here, with a fixture of the old one under `tests/`.

use super::{Parts, Table, TableError};
use alloc::format;
use alloc::string::{String, ToString};

const LABEL: &str = "afsmc-table ";
/// Version 3 only adds to version 2: new kinds of thing, and fields that have defaults.
pub(super) const VERSION: u32 = 3;

impl Table {
    /// Whether these bytes claim to be a built table.
    pub fn is_built(bytes: &[u8]) -> bool {
        bytes.starts_with(LABEL.as_bytes())
    }

    /// The contents of a built table's file.
    pub fn to_built(&self) -> Result<String, TableError> {
        let body = serde_json::to_string(&self.parts).map_err(|error| TableError::Damaged(error.to_string()))?;
        Ok(format!("{LABEL}{VERSION} {:08x}\n{body}\n", crc32fast::hash(body.as_bytes())))
    }

    /// Reads and validates a built table.
    pub fn from_built(bytes: &[u8]) -> Result<Self, TableError> {
        let damaged = |flaw: &str| TableError::Damaged(flaw.into());
        let rest = bytes.strip_prefix(LABEL.as_bytes()).ok_or(TableError::NotATable)?;
        let rest = str::from_utf8(rest).map_err(|_| damaged("it is not UTF-8"))?;
        let (header, body) = rest.split_once('\n').unwrap_or((rest, ""));
        let mut header = header.split_ascii_whitespace();
        match header.next().and_then(|version| version.parse().ok()) {
            Some(2..=VERSION) => {}
            Some(version) if version > VERSION => return Err(TableError::Newer(version)),
            _ => return Err(damaged("no release has written its format version")),
        }
        // Git and editors may change the line ends around the body.
        let body = body.trim_ascii();
        if header.next().and_then(|sum| u32::from_str_radix(sum, 16).ok()) != Some(crc32fast::hash(body.as_bytes())) {
            return Err(damaged("its checksum is wrong, so it was cut short or edited"));
        }
        let parts: Parts = serde_json::from_str(body).map_err(|error| TableError::Damaged(error.to_string()))?;
        Self::new(parts)
    }
}
