//! A machine with the outputs that C has not taken yet.

use crate::status::{Outcome, Status, misuse};
use crate::value::{Given, Lent, Raw};
use afsmc_runtime::table::{Probe, Signature};
use afsmc_runtime::{
    CallReply, Callee, Content, Id as _, Listener, Machine, OpId, OpNumber, ProbeId, Record, Request, RequestId, Table,
    ToValue, Value,
};
use serde_json::Value as Json;
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::ffi::{CString, c_char};
use std::sync::Arc;

/// `afsmc_table`: a table, with its names as C wants them.
#[derive(Clone)]
pub(crate) struct Loaded {
    table: Arc<Table>,
    names: Arc<Names>,
}

/// A signature's are its own name, and then those of its fields.
struct Names {
    states: Vec<CString>,
    ops: Vec<Vec<CString>>,
    probes: Vec<Vec<CString>>,
}

impl Loaded {
    pub(crate) fn new(built: &[u8]) -> Outcome<Self> {
        let table = Table::from_built(built).map_err(|flaw| (Status::Invalid, flaw.to_string().into()))?;
        let name = |name: &String| CString::new(name.as_str()).unwrap_or_default();
        let all = |own: &Signature| {
            [&own.name].into_iter().chain(own.fields.iter().map(|field| &field.name)).map(name).collect()
        };
        let names = Names {
            states: table.states.iter().map(|state| name(&state.name)).collect(),
            ops: table.ops.iter().map(all).collect(),
            probes: table.probes.iter().map(|probe| all(&probe.signature)).collect(),
        };
        Ok(Self { table: Arc::new(table), names: Arc::new(names) })
    }
}

/// `afsmc_machine`.
pub(crate) struct Run {
    loaded: Loaded,
    pub(crate) machine: Machine,
    heard: Heard,
    /// How many inputs it has had.
    inputs: u64,
    /// A panic has left it in some state that no step would.
    pub(crate) is_broken: bool,
    /// What the last output, and the last value that was read, point at.
    output: (Vec<Lent>, Vec<Raw>, Vec<*const c_char>),
    value: Option<Lent>,
}

/// `afsmc_id`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Id {
    step: u64,
    position: u32,
}

/// `afsmc_output`.
#[repr(C)]
pub(crate) struct Output {
    kind: i32,
    id: Id,
    attempt: u32,
    name: *const c_char,
    count: usize,
    field_names: *const *const c_char,
    fields: *const Raw,
}

const OP: i32 = 0;
const QUESTION: i32 = 1;
const CALL: i32 = 2;
const CANCEL: i32 = 3;

enum Waiting {
    /// With the number of the try, for a call.
    Op(OpNumber, OpId, Vec<Value>, Option<u32>),
    Cancel(OpNumber),
    Question(Request),
}

/// Keeps the outputs, and works out a call's status.
struct Heard {
    outputs: VecDeque<Waiting>,
    /// The next record is that of the call's own input.
    awaits_own: bool,
    outcome: Outcome,
}

impl Listener for Heard {
    fn record(&mut self, record: &Record<'_>) {
        use afsmc_runtime::Outcome::{Deferred, Fault, Invalid, Refused};
        self.outputs.extend(record.calls.cancelled.iter().copied().map(Waiting::Cancel));
        self.outputs.extend(record.ops().map(|sent| Waiting::Op(sent.id, sent.op, sent.args.into(), sent.attempt)));
        self.outputs.extend(record.requests().map(Waiting::Question));
        let status = match (record.outcome, std::mem::take(&mut self.awaits_own)) {
            _ if matches!(self.outcome, Err((Status::Invalid | Status::Fault, _))) => return,
            (Invalid(reason), _) => return self.outcome = Err((Status::Invalid, reason.clone().into())),
            (Fault(_), _) => Status::Fault,
            (Deferred, true) => Status::Deferred,
            (Refused(_), true) => Status::Refused,
            _ => return,
        };
        self.outcome = Err((status, record.reason().unwrap_or_default().into()));
    }
}

impl Run {
    pub(crate) fn start(loaded: &Loaded) -> (Self, Outcome) {
        let mut heard = Heard { outputs: VecDeque::new(), awaits_own: true, outcome: Ok(()) };
        let machine = Machine::start(loaded.table.clone(), &mut heard);
        let (outcome, output) = (std::mem::replace(&mut heard.outcome, Ok(())), Default::default());
        (Self { loaded: loaded.clone(), machine, heard, inputs: 0, is_broken: false, output, value: None }, outcome)
    }

    fn take(&mut self, input: impl FnOnce(&mut Machine, u64, &mut Heard)) -> Outcome {
        (self.inputs, self.heard.awaits_own) = (self.inputs + 1, true);
        input(&mut self.machine, self.inputs, &mut self.heard);
        std::mem::replace(&mut self.heard.outcome, Ok(()))
    }

    pub(crate) fn send<'a>(&mut self, event: &str, fields: impl Iterator<Item = Outcome<Given<'a>>>) -> Outcome {
        // An event with few fields allocates nothing.
        let given = fields.collect::<Outcome<SmallVec<[_; 8]>>>()?;
        let fields: SmallVec<[&dyn ToValue; 8]> = given.iter().map(|field| field as _).collect();
        self.take(|machine, line, heard| machine.send_named(line, event, &fields, heard))
    }

    pub(crate) fn feed(&mut self, json: &str) -> Outcome {
        self.take(|machine, line, heard| machine.feed(line, json, heard))
    }

    pub(crate) fn send_error(&mut self, reason: &str) -> Outcome {
        self.take(|machine, line, heard| machine.send_error(line, reason, heard))
    }

    pub(crate) fn advance(&mut self, now: i64) -> Outcome {
        self.take(|machine, line, heard| {
            // A timer whose guard fails is no refusal of the time.
            heard.awaits_own = false;
            machine.advance(line, now, heard);
        })
    }

    pub(crate) fn answer(&mut self, id: Id, content: impl FnOnce(&Probe, &Table) -> Outcome<Content>) -> Outcome {
        let (table, id) = (&self.loaded.table, RequestId(id.step));
        let asker = self.machine.state().requests.iter().find(|open| open.id == id);
        let Some(probe) = asker.and_then(|open| table.probe_of(open.state)) else {
            return Err((Status::Refused, "no such question is open, so the answer is stale or unasked".into()));
        };
        let answer = content(&table.probes[probe], table)?.into();
        self.take(|machine, line, heard| machine.answer(&Request { id, probe, args: Vec::new(), line }, &answer, heard))
    }

    pub(crate) fn reply(
        &mut self,
        Id { step, position }: Id,
        attempt: Option<u32>,
        result: Result<Json, String>,
    ) -> Outcome {
        let reply = CallReply { to: Callee::Id(OpNumber { step, position }), attempt, result };
        self.take(|machine, line, heard| machine.reply(line, &reply, heard))
    }

    pub(crate) fn next(&mut self) -> Outcome<Output> {
        let Loaded { table, names } = &self.loaded;
        let of_probe = |probe: ProbeId| Some((&table.probes[probe].signature, &names.probes[probe.index()]));
        let (kind, OpNumber { step, position }, attempt, named, args) = match self.heard.outputs.pop_front() {
            Some(Waiting::Op(id, op, args, attempt)) => (
                if attempt.is_some() { CALL } else { OP },
                id,
                attempt,
                Some((&table.ops[op], &names.ops[op.index()])),
                args,
            ),
            Some(Waiting::Question(request)) => {
                (QUESTION, OpNumber { step: request.id.0, position: 0 }, None, of_probe(request.probe), request.args)
            }
            Some(Waiting::Cancel(id)) => (CANCEL, id, None, None, Vec::new()),
            None => return Err((Status::Refused, "there is no output".into())),
        };
        let (lent, fields, field_names) = &mut self.output;
        let declared = named.iter().flat_map(|(signature, _)| &signature.fields);
        *lent = declared.zip(&args).map(|(field, arg)| Lent::new(table.show(arg, &field.ty))).collect();
        *fields = lent.iter().map(|value| value.raw).collect();
        let mut names = named.iter().flat_map(|&(_, names)| names).map(|name| name.as_ptr());
        let name = names.next().unwrap_or(c"".as_ptr());
        *field_names = names.collect();
        let (id, attempt) = (Id { step, position }, attempt.unwrap_or(0));
        Ok(Output {
            kind,
            id,
            attempt,
            name,
            count: fields.len(),
            field_names: field_names.as_ptr(),
            fields: fields.as_ptr(),
        })
    }

    pub(crate) fn get(&mut self, name: &str) -> Outcome<Raw> {
        let value = self.machine.get::<Lent>(name).or_else(|flaw| misuse(flaw.to_string()))?;
        Ok(self.value.insert(value).raw)
    }

    pub(crate) fn leaf(&self, position: usize) -> Option<*const c_char> {
        let leaf = self.machine.state().leaves(&self.loaded.table).nth(position)?;
        Some(self.loaded.names.states[leaf.index()].as_ptr())
    }
}
