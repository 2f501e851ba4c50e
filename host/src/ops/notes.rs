//! The ops `note`, `edit_cell` and `recall`, on an FTS5 index.
//!
//! FTS5's own ranking visits every note that has one of the words, which for a common word is most of them. So
//! `recall` asks the index for a bounded number of candidates, and weighs those itself.

use super::terms::{indexed_terms, query_terms};
use rusqlite::{Connection, Result, params};
use std::collections::{BTreeMap, HashSet};

/// Part of the store's format. A cell is a note with a name. In the index a note has its id negated, because FTS5
/// reads forwards much faster than backwards; and few segments make a search cheap.
pub(crate) const SCHEMA: &str = "
    CREATE TABLE notes (id INTEGER PRIMARY KEY, cell TEXT UNIQUE, text TEXT NOT NULL);
    CREATE VIRTUAL TABLE words USING fts5 (
        text, content = '', columnsize = 0, tokenize = 'porter unicode61 remove_diacritics 2');
    INSERT INTO words (words, rank) VALUES ('automerge', 2);
    INSERT INTO words (rowid, text) VALUES (1, char(0xE000));";

/// How many of a query's distinct words count.
const MOST_WORDS: usize = 256;
/// How many notes are taken for a word, the newest first. A word that has more is common.
const SAMPLE: usize = 32;
/// How many common words are also looked for together.
const MOST_JOINED: usize = 5;
/// How much of a candidate is read for the common words that its samples missed.
const READ_BYTES: usize = 1_000;
const MOST_NOTES: usize = 10_000;
const MOST_BYTES: usize = 16 << 20;

/// Notes that last as long as the run.
pub(crate) fn in_memory() -> Result<Connection> {
    let notes = Connection::open_in_memory()?;
    notes.execute_batch(SCHEMA).map(|()| notes)
}

/// Fills the index anew, unless it has the row that marks today's terms. No note has its id, and no query its term.
pub(crate) fn upgrade(notes: &Connection) -> Result<()> {
    if notes.prepare("SELECT 1 FROM words WHERE words MATCH char(0xE000) AND rowid = 1")?.exists([])? {
        return Ok(());
    }
    notes.execute("INSERT INTO words (words) VALUES ('delete-all')", [])?;
    let mut all = notes.prepare("SELECT id, text FROM notes ORDER BY id DESC")?;
    for note in all.query_map([], |row| <(i64, String)>::try_from(row))? {
        note.and_then(|(id, text)| index(notes, id, &text))?;
    }
    notes.execute("INSERT INTO words (rowid, text) VALUES (1, char(0xE000))", []).map(drop)
}

fn index(notes: &Connection, id: i64, text: &str) -> Result<()> {
    let mut insert = notes.prepare_cached("INSERT INTO words (rowid, text) VALUES (?, ?)")?;
    insert.execute(params![-id, indexed_terms(text)]).map(drop)
}

/// The ids that a run's notes can have, after the first of these. So a search never meets another run's.
fn ids_of(run: i64) -> (i64, i64) {
    (run << 32, (run << 32) + i64::from(u32::MAX))
}

/// The id of a run's newest note.
fn last_id(notes: &Connection, run: i64) -> Result<i64> {
    let select = "SELECT ifnull(max(id), ?1) FROM notes WHERE id BETWEEN ?1 AND ?2";
    notes.prepare_cached(select)?.query_one(ids_of(run), |row| row.get(0))
}

pub(crate) fn add(notes: &Connection, run: i64, cell: Option<&str>, text: &str) -> Result<()> {
    let id = last_id(notes, run)? + 1;
    notes.prepare_cached("INSERT INTO notes VALUES (?, ?, ?)")?.execute(params![id, cell, text])?;
    index(notes, id, text)
}

pub(crate) fn edit_cell(notes: &Connection, run: i64, name: &str, value: &str) -> Result<()> {
    // The lone run is 0, and shares its store with no other.
    let cell = if run == 0 { name.into() } else { format!("{run} {name}") };
    remove(notes, "DELETE FROM notes WHERE cell = ? RETURNING id, text", [&cell])?;
    add(notes, run, Some(&cell), &format!("{name}: {value}"))
}

/// From now on, a note that goes takes its terms out of the index at once.
pub(crate) fn make_erasable(notes: &Connection) -> Result<()> {
    if notes.prepare("SELECT 1 FROM words_config WHERE k = 'secure-delete' AND v")?.exists([])? {
        return Ok(());
    }
    notes.execute("INSERT INTO words (words, rank) VALUES ('secure-delete', 1)", []).map(drop)
}

pub(crate) fn erase(notes: &Connection, run: i64) -> Result<()> {
    remove(notes, "DELETE FROM notes WHERE id BETWEEN ? AND ? RETURNING id, text", ids_of(run))
}

/// Writes the index anew. Until then the first letters of a term that is gone may still mark one of its pages.
pub(crate) fn purge(notes: &Connection) -> Result<()> {
    notes.execute("INSERT INTO words (words) VALUES ('optimize')", []).map(drop)
}

fn remove(notes: &Connection, delete: &str, values: impl rusqlite::Params) -> Result<()> {
    let removed: Vec<(i64, String)> =
        notes.prepare_cached(delete)?.query_map(values, |row| row.try_into())?.collect::<Result<_>>()?;
    let mut forget = notes.prepare_cached("INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)")?;
    removed.into_iter().try_for_each(|(id, text)| forget.execute(params![-id, indexed_terms(&text)]).map(drop))
}

/// A word of the query that some note has.
struct Word {
    text: String,
    /// The rarer, the more.
    weight: f64,
    is_common: bool,
}

/// The best matches, one a line: those with the most and the rarest of the words, then the shortest, then the newest.
pub(crate) fn recall(notes: &Connection, run: i64, query: &str, limit: i64) -> Result<String> {
    let limit = limit.clamp(0, MOST_NOTES as i64) as usize;
    let sample = SAMPLE.max(limit);
    let (words, candidates) = search(notes, run, query, sample)?;
    let weigh = |found: &[usize]| -> f64 { found.iter().map(|&word| words[word].weight).sum() };
    let mut best: Vec<_> = candidates.into_iter().map(|(id, found)| (weigh(&found), id, found)).collect();
    best.sort_by(|one, other| other.0.total_cmp(&one.0).then(other.1.cmp(&one.1)));

    let mut fetch = notes.prepare_cached("SELECT text FROM notes WHERE id = ?")?;
    let (mut ranked, mut bytes) = (Vec::new(), 0);
    for (_, id, mut found) in best.into_iter().take(sample) {
        let text: String = fetch.query_one([id], |row| row.get(0))?;
        bytes += text.len() + 1;
        if bytes > MOST_BYTES && !ranked.is_empty() {
            break;
        }
        let start = indexed_terms(&text[..text.floor_char_boundary(READ_BYTES)]);
        let mut length = 0;
        for own in start.split_ascii_whitespace() {
            found.extend(words.iter().position(|word| word.is_common && word.text == own));
            length += 1;
        }
        found.sort_unstable();
        found.dedup();
        ranked.push((weigh(&found), length, id, text));
    }
    ranked.sort_by(|one, other| other.0.total_cmp(&one.0).then(one.1.cmp(&other.1)).then(other.2.cmp(&one.2)));
    Ok(Vec::from_iter(ranked.into_iter().take(limit).map(|(.., text)| text)).join("\n"))
}

/// For each note, the positions of the words that it is known to have, ascending.
type Candidates = BTreeMap<i64, Vec<usize>>;

fn search(notes: &Connection, run: i64, query: &str, sample: usize) -> Result<(Vec<Word>, Candidates)> {
    // A limit that is bound would make SQLite prepare the statement again each time.
    let mut matching = notes
        .prepare_cached("SELECT -rowid FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ? ORDER BY rowid")?;
    let (base, last) = (ids_of(run).0, last_id(notes, run)?);
    let mut newest = |phrases: &str| -> Result<Vec<i64>> {
        matching.query_map(params![phrases, -last, -base - 1], |row| row.get(0))?.take(sample).collect()
    };
    let count = (last - base) as f64;
    let (query, mut seen) = (query_terms(query), HashSet::new());
    let (mut words, mut candidates) = (Vec::new(), Candidates::new());
    // A word is only letters and digits, so in quotes it cannot be taken for FTS5's syntax.
    for text in query.split_ascii_whitespace().filter(|&text| seen.insert(text)).take(MOST_WORDS) {
        let ids = newest(&format!("\"{text}\""))?;
        let Some(&oldest) = ids.last() else { continue };
        let is_common = ids.len() == sample;
        let share = ids.len() as f64 / if is_common { (last - oldest + 1) as f64 } else { count };
        ids.into_iter().for_each(|id| candidates.entry(id).or_default().push(words.len()));
        words.push(Word { text: text.into(), weight: (1.0 + 1.0 / share).ln(), is_common });
    }

    // An old note may have several common words, and be among the newest for none of them.
    let mut common: Vec<usize> = (0..words.len()).filter(|&word| words[word].is_common).collect();
    common.sort_by(|&one, &other| words[other].weight.total_cmp(&words[one].weight));
    let mut joined = Vec::from_iter(common.first().copied());
    for &word in common.iter().take(MOST_JOINED).skip(1) {
        joined.push(word);
        let phrases = Vec::from_iter(joined.iter().map(|&word| format!("\"{}\"", words[word].text)));
        let ids = newest(&phrases.join(" AND "))?;
        for &id in &ids {
            let found = candidates.entry(id).or_default();
            found.extend(&joined);
            found.sort_unstable();
            found.dedup();
        }
        match ids.len() {
            0 => drop(joined.pop()),
            found if found < sample => break,
            _ => {}
        }
    }
    Ok((words, candidates))
}
