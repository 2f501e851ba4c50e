//! The settled inputs of all trials, as a tree. A route may have millions of legs, so each takes eight bytes.

use super::Witness;
use afsmc_runtime::json::Line;
use afsmc_runtime::{EventId, Table};
use foldhash::HashSet;
use std::sync::Arc;

/// No machine has an event of this name, so the line is invalid and brings `error`.
pub(super) const UNREADABLE_LINE: &str = r#"{"event":"(anything unreadable)"}"#;
/// How many of the latest entries a new one is compared with, to be stored once.
const MOST_COMPARED: usize = 16;

#[derive(Clone, PartialEq)]
pub(super) enum Entry {
    /// A line, and whether it is sent before the one ahead of it, so as to be deferred.
    Line(Line, bool),
    /// The end of a part.
    Cut,
}

#[derive(Default)]
pub(super) struct Scripts {
    entries: Vec<Entry>,
    /// Each link's predecessor, or else itself, and its entry.
    links: Vec<(u32, u32)>,
}

impl Scripts {
    /// The script that is another with one more entry.
    pub(super) fn add(&mut self, script: Option<u32>, entry: Entry) -> u32 {
        let latest = self.entries.iter().rev().take(MOST_COMPARED).position(|other| *other == entry);
        self.entries.extend(latest.is_none().then_some(entry));
        let link = self.links.len() as u32;
        self.links.push((script.unwrap_or(link), (self.entries.len() - 1 - latest.unwrap_or(0)) as u32));
        link
    }

    /// A script's parts as JSON, with waits in a row made one.
    pub(super) fn parts(&self, table: &Table, script: Option<u32>) -> Vec<Witness> {
        let links =
            std::iter::successors(script, |&link| Some(self.links[link as usize].0).filter(|&before| before != link));
        let backwards: Vec<u32> = links.map(|link| self.links[link as usize].1).collect();
        let (mut texts, mut known) = (HashSet::<Arc<str>>::default(), vec![None; self.entries.len()]);
        let mut text_of = |line: &Line| {
            let text =
                if let Line::Event(EventId::ERROR, _) = line { UNREADABLE_LINE.into() } else { line.to_json(table) };
            let text: Arc<str> = texts.get(text.as_str()).cloned().unwrap_or_else(|| text.into());
            texts.insert(text.clone());
            text
        };
        let (mut parts, mut lines, mut waited) = (Vec::new(), Witness::with_capacity(backwards.len()), 0_i64);
        for entry in backwards.into_iter().rev().map(Some).chain([None]) {
            let own = entry.map_or(&Entry::Cut, |entry| &self.entries[entry as usize]);
            if let Entry::Line(Line::Wait(micros), _) = own {
                waited = waited.saturating_add(*micros);
                continue;
            }
            lines.extend(
                Some(std::mem::take(&mut waited))
                    .filter(|&micros| micros > 0)
                    .map(|micros| text_of(&Line::Wait(micros))),
            );
            match (own, entry) {
                (Entry::Line(line, is_early), Some(entry)) => {
                    let text = known[entry as usize].get_or_insert_with(|| text_of(line)).clone();
                    lines.insert(lines.len().saturating_sub(usize::from(*is_early)), text);
                }
                _ => parts.push(std::mem::take(&mut lines)),
            }
        }
        parts
    }
}
