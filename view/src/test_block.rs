//! A run as a `test` block, which expects what the run did.

use crate::timeline::{Position, Timeline, parse};
use crate::{Reply, refusal};
use afsmc_compiler::{Effects, Setting};
use afsmc_runtime::json::{Line, read_value};
use afsmc_runtime::listing::literal_text;
use afsmc_runtime::table::{Parts, Signature};
use afsmc_runtime::{Callee, Cause, Content, EventId, FromValue, Machine, OpId, Shown, Table, Type, Value};
use std::io::Write;
use std::path::Path;

/// A longer run makes no test that anyone would read.
const MOST_INPUTS: usize = 5_000;
/// How many of an input's ops are expected.
const MOST_OPS: usize = 8;

struct Literal(String);

impl FromValue for Literal {
    fn from_value(shown: Shown<'_>) -> Option<Self> {
        Some(Self(literal(shown.parts, shown.value, shown.ty)))
    }
}

/// As source reads it back, with the braces in its texts doubled however deep they lie.
fn literal(parts: &Parts, value: &Value, ty: &Type) -> String {
    match (ty, value) {
        (Type::List(item), Value::List(list)) => {
            format!("[{}]", Vec::from_iter(list.iter().map(|own| literal(parts, own, item))).join(", "))
        }
        (Type::Record(id), Value::List(fields)) => call(parts, &parts.records[*id], fields.iter()),
        _ => literal_text(parts, value, ty),
    }
}

fn call<'a>(parts: &Parts, signature: &Signature, args: impl IntoIterator<Item = &'a Value>) -> String {
    let fields = signature.fields.iter().zip(args);
    let fields =
        Vec::from_iter(fields.map(|(field, arg)| format!("{}: {}", field.name, literal(parts, arg, &field.ty))));
    if fields.is_empty() { signature.name.clone() } else { format!("{}({})", signature.name, fields.join(", ")) }
}

fn quoted(table: &Table, text: &str) -> String {
    literal(table, &Value::from(text), &Type::Text)
}

pub(crate) fn test_block(timeline: &Timeline, name: &str, settings: &[Setting]) -> Reply<String> {
    if timeline.lines().count() > MOST_INPUTS {
        return Err(refusal(format!("a run of more than {MOST_INPUTS} inputs is too long for a test")));
    }
    let (table, mut effects) = (timeline.table(), Effects::default());
    let mut position = Position::start(table.clone(), &mut |record, _| effects.add(record));
    let setting =
        |own: &Setting| Some(format!("set {} = {}", own.name, position.machine.get::<Literal>(&own.name).ok()?.0));
    let mut lines = Vec::from_iter(settings.iter().filter_map(setting));
    let mut known = facts(&position.machine);
    lines.extend(effects.failure.iter().map(|(outcome, _)| format!("expect {outcome}")));
    for json in timeline.lines() {
        let (mut error, mut called) = (None, None);
        effects.clear();
        position.take(0, json, u64::MAX, &mut |record, _| {
            if let Cause::Event(EventId::ERROR, args) = record.cause {
                error.get_or_insert(Line::Event(EventId::ERROR, args.into()));
            }
            if let Cause::Reply(_, Some((_, op))) = record.cause {
                called = Some(op);
            }
            if !matches!(record.cause, Cause::Unreadable(_)) {
                effects.add(record);
            }
        });
        // A test cannot hold a line that is invalid, only the `error` that came of it.
        let Some(input) = parse(table, json).ok().or(error) else { continue };
        let Some(line) = input_line(table, &input, called) else { continue };
        lines.push(line);
        let own = effects.outcomes.first().filter(|&&outcome| outcome != "handled" && !matches!(input, Line::Wait(_)));
        lines.extend(
            effects.failure.as_ref().map(|(outcome, _)| outcome).or(own).map(|outcome| format!("expect {outcome}")),
        );
        let ops = effects.ops.iter().take(MOST_OPS);
        lines.extend(ops.map(|(op, args)| format!("expect do {}", call(table, &table.ops[*op], args))));
        let now = facts(&position.machine);
        lines.extend(
            now.iter()
                .zip(&known)
                .filter(|(now, known)| now != known && !now.is_empty())
                .map(|(now, _)| format!("expect {now}")),
        );
        known = now;
    }
    let block = format!(
        "test {} {{\n{}}}\n",
        quoted(table, name).replace("{{", "{").replace("}}", "}"),
        String::from_iter(lines.iter().map(|line| format!("  {line}\n")))
    );
    Ok(afsmc_compiler::format(Path::new("test"), block.as_bytes()).unwrap_or(block))
}

/// Where it is, and then each `pub` value, as conditions.
fn facts(machine: &Machine) -> Vec<String> {
    let states = Vec::from_iter(machine.states().take(MOST_OPS).map(|state| format!("in {state}"))).join(" and ");
    let value = |(name, _): &(String, _)| {
        machine.get(name).map(|Literal(value)| format!("{name} == {value}")).unwrap_or_default()
    };
    std::iter::once(states).chain(machine.table().public.iter().map(value)).collect()
}

/// `called` is the op of the open call that a reply is for. A test cannot name any other by its id.
fn input_line(table: &Table, input: &Line, called: Option<OpId>) -> Option<String> {
    Some(match input {
        Line::Event(event, args) => {
            format!("send {}", call(table, &table.events[*event].signature, args))
        }
        Line::Wait(micros) => format!("wait {}", afsmc_runtime::duration::Readable(*micros)),
        Line::Answer { probe, answer, .. } => {
            let content = match &answer.content {
                Content::Choice { name, confidence, unlike: false, .. } => format!("{name} {confidence:?}"),
                Content::Text(text) => quoted(table, text),
                Content::Value { value: Some(value), confidence }
                    if let Some(ty) = &table.probes[*probe].signature.result
                        && ty.admits(value, table) =>
                {
                    format!("{} {confidence:?}", literal(table, value, ty))
                }
                // These take `else`, as a failure does.
                _ => "error".into(),
            };
            format!("answer {} {content}", table.probes[*probe].signature.name)
        }
        Line::Reply(reply) => {
            let op = &table.ops[match reply.to {
                Callee::Op(op, _) => op,
                Callee::Id(_) => called?,
            }];
            let value = match (&reply.result, &op.result) {
                (Ok(_), None) => String::new(),
                (Ok(json), Some(ty)) => {
                    read_value(json, ty, table).map_or(" error".into(), |own| format!(" {}", literal(table, &own, ty)))
                }
                (Err(reason), _) => format!(" error {}", quoted(table, reason)),
            };
            format!("reply {}{value}", op.name)
        }
    })
}

/// Adds a block to the end of a source file, with the line ends that the file has.
pub(crate) fn append(path: &Path, block: &str) -> Reply<()> {
    let cannot = |cause: std::io::Error| refusal(format!("cannot write to `{}`: {cause}", path.display()));
    let source = String::from_utf8(afsmc_host::read_file(path)?).ok().filter(|text| !Table::is_built(text.as_bytes()));
    let source = source.ok_or_else(|| refusal("the file is not source in UTF-8; copy the test instead"))?;
    if block.lines().next().is_some_and(|heading| source.contains(heading.trim_end_matches(['{', '}', ' ']))) {
        return Err(refusal("the file already has a test of this name"));
    }
    let addition = format!("{}\n{block}", if source.ends_with('\n') { "" } else { "\n" });
    let addition = if source.contains("\r\n") { addition.replace('\n', "\r\n") } else { addition };
    let mut file = std::fs::OpenOptions::new().append(true).open(path).map_err(cannot)?;
    file.write_all(addition.as_bytes()).map_err(cannot)
}
