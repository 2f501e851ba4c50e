//! Any bytes as the body of a built table, under a checksum that fits. One that loads is listed, drawn and run.

use afsmc_compiler::{listing, needs};
use afsmc_diagram::{Diagram, Trail};
use afsmc_runtime::json::Line;
use afsmc_runtime::{Content, Listener, Machine, Record, Table, Type, Value};
use fastrand::Rng;
use serde_json::Value as Json;
use std::sync::Arc;

const INPUTS: usize = 24;
/// Timers may rightly fire for minutes in one `wait`.
const MOST_RECORDS: usize = 100;

/// Counts the records, and writes each as JSON.
struct Records(usize);

impl Listener for Records {
    fn record(&mut self, record: &Record<'_>) {
        serde_json::to_vec(record).unwrap();
        self.0 += 1;
    }

    fn is_listening(&self) -> bool {
        self.0 < MOST_RECORDS
    }
}

/// Says whether it loaded.
pub(crate) fn check(body: &[u8]) -> bool {
    let header = format!("afsmc-table 2 {:08x}\n", crc32fast::hash(body.trim_ascii()));
    drop(Table::from_built(&[b"afsmc-table ", body].concat()));
    let Ok(table) = Table::from_built(&[header.as_bytes(), body].concat()).map(Arc::new) else { return false };
    listing::table_text(&table);
    needs(&table);
    let diagram = Diagram::new(&table, &Trail::new(&table));
    drop((diagram.dot(), diagram.mermaid(), diagram.svg()));
    let (mut records, mut random) = (Records(0), Rng::with_seed(body.len() as u64));
    let mut machine = Machine::start(table.clone(), &mut records);
    for number in 1..=INPUTS as u64 {
        machine.apply(number, &input(&table, &mut random), &mut records);
    }
    true
}

fn input(table: &Table, random: &mut Rng) -> Line {
    let (event, probe) =
        (random.choice(Vec::from_iter(table.events.entries())), random.choice(Vec::from_iter(table.probes.entries())));
    match (random.u8(..5), event, probe) {
        (0..=2, Some((id, event)), _) => {
            Line::Event(id, event.signature.fields.iter().map(|field| value(&field.ty, table, random)).collect())
        }
        (3, _, Some((id, probe))) => {
            let content = match random.choice(&probe.choices) {
                Some(choice) => Content::choice(probe, &choice.name, random.f64()),
                None => Content::Text("café".into()),
            };
            Line::Answer { probe: id, state: None, answer: content.into() }
        }
        _ => Line::Wait(random.i64(0..3_000_000)),
    }
}

fn value(ty: &Type, table: &Table, random: &mut Rng) -> Value {
    match (ty, ty.bounds(table)) {
        (_, Some((min, max))) => Value::Whole([min, max, 2.max(min).min(max)][random.usize(..3)]),
        (Type::Float, _) => Value::Float([0.5, -f64::MAX][random.usize(..2)]),
        (Type::List(item), _) => (0..random.u8(..3)).map(|_| value(item, table, random)).collect(),
        (&Type::Record(id), _) => {
            table.records[id].fields.iter().map(|field| value(&field.ty, table, random)).collect()
        }
        _ => ["", "#é"][random.usize(..2)].into(),
    }
}

/// Changes a number or a list's length, or copies over a node another that has the same key.
pub(crate) fn changed(mut tree: Json, random: &mut Rng) -> Json {
    let mut places = Vec::new();
    collect_places(&tree, String::new(), &mut places);
    let key = |place: &str| place.trim_end_matches(char::is_numeric).rsplit('/').next().map(String::from);
    let place = &places[random.usize(..places.len())];
    let alike = Vec::from_iter(places.iter().filter(|other| key(other) == key(place)));
    let donor = tree.pointer(alike[random.usize(..alike.len())]).unwrap().clone();
    match (tree.pointer_mut(place).unwrap(), random.u8(..4)) {
        (Json::Array(items), 0) if !items.is_empty() => drop(items.remove(random.usize(..items.len()))),
        (Json::Array(items), 1) => items.push(random.choice(&*items).cloned().unwrap_or(random.u8(..12).into())),
        (Json::Bool(truth), _) => *truth = !*truth,
        (node @ Json::Number(_), 0) => *node = [-1, i64::MIN, i64::MAX, u32::MAX.into()][random.usize(..4)].into(),
        (node @ (Json::Number(_) | Json::Null), 1 | 2) => {
            *node = random.i64(0..=node.as_i64().unwrap_or(10).clamp(0, 1_000) + 2).into();
        }
        (node, _) => *node = donor,
    }
    tree
}

/// The JSON pointer of every node.
fn collect_places(node: &Json, place: String, places: &mut Vec<String>) {
    match node {
        Json::Array(items) => {
            (0..).zip(items).for_each(|(index, item)| collect_places(item, format!("{place}/{index}"), places));
        }
        Json::Object(fields) => {
            let plain = fields.iter().filter(|(key, _)| !key.contains(['/', '~']));
            plain.for_each(|(key, field)| collect_places(field, format!("{place}/{key}"), places));
        }
        _ => {}
    }
    places.push(place);
}
