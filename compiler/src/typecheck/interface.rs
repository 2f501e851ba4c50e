//! What the type checker needs to know of a finished table, to check lines against it.

use crate::typed::{Annotation, Event, Field, Machine, Message, Probe, Reads, Signature, Value};
use afsmc_grammar::ast::{Name, ValueKind};
use afsmc_runtime::table::{self, Expr, Parts};
use afsmc_runtime::{Arena, ExprId, Type};

/// Its declarations, without their definitions.
pub(super) fn of_table(parts: &Parts) -> Machine<'static> {
    // One field is enough to tell that a `let` cannot be read outside a handler.
    let mut reads = Arena::<ExprId, (Reads, Option<(Message, u32)>)>::default();
    for typed in parts.exprs.iter() {
        let field = match typed.expr {
            Expr::Field(event, field) => Some((Message::Event(event), field)),
            Expr::OpField(op, field) => Some((Message::Op(op), field)),
            _ => None,
        };
        let operands = typed.expr.operands().map(|operand| reads[operand]);
        let (all, field) = operands.fold((Reads::by(&typed.expr), field), |all, own| (all.0 | own.0, all.1.or(own.1)));
        reads.push((all, field.filter(|_| !matches!(typed.expr, Expr::ForEachOp(..) | Expr::ForSomeOp(..)))));
    }
    let value = |text: &str, kind, ty: &Type, (reads, field): (Reads, Option<_>)| {
        let (name, ty, fields) = (name(text), ty.widened(), field.into_iter().collect());
        Some(Value { name, kind, is_public: false, ty, annotation: None, value: None, signature: None, reads, fields })
    };
    let vars = parts.vars.iter().map(|var| value(&var.name, ValueKind::Var, &var.ty, (Reads::CONTEXT, None)));
    let named = parts.named.iter().map(|named| {
        let kind = if named.is_param { ValueKind::Param } else { ValueKind::Let };
        value(&named.name, kind, &parts.exprs[named.expr].ty, reads[named.expr])
    });
    let functions = parts.functions.iter().map(|function| {
        let own =
            value(&function.signature.name, ValueKind::Function, &parts.exprs[function.body].ty, reads[function.body]);
        Some(Value { signature: Some(signature(&function.signature)), ..own? })
    });
    Machine {
        enums: parts.enums.clone(),
        records: parts.records.map(signature),
        events: parts.events.map(|event| Event { signature: signature(&event.signature), is_internal: event.internal }),
        ops: parts.ops.map(signature),
        probes: parts.probes.map(|probe| Probe {
            signature: signature(&probe.signature),
            choices: probe.choices.iter().map(|choice| name(&choice.name)).collect(),
            generates: probe.max_tokens.is_some(),
            body: None,
        }),
        values: vars.chain(named).chain(functions).collect(),
        ..Machine::default()
    }
}

fn name(text: &str) -> Name {
    Name { text: text.into(), ..Name::default() }
}

fn signature(signature: &table::Signature) -> Signature {
    let field =
        |field: &table::Field| Field::outline(name(&field.name), Some(field.ty.widened()), field.default.is_some());
    let result = signature.result.as_ref().map(|ty| Some(Annotation { ty: ty.widened(), range: None }.into()));
    Signature { result, ..Signature::new(name(&signature.name), signature.fields.iter().map(field)) }
}
