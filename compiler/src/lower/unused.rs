//! Warns of declarations that nothing uses.

use super::Lowering;
use super::mentions::Sought;
use crate::{Code, Severity};
use afsmc_grammar::ast::{Allow, File, Name, ValueKind};

impl Lowering<'_> {
    pub(super) fn report_unused(&mut self, file: &File) {
        let names = &self.names;
        let mut unused: Vec<(&Name, &str, &str, &str)> = Vec::new();
        for value in file.values.iter().filter(|value| !names.values.is_used(&value.name.text)) {
            unused.push(match value.kind {
                ValueKind::Param => (&value.name, "param", "read", "use it"),
                ValueKind::Var => (&value.name, "var", "read", "report it with `pub var`"),
                ValueKind::Let => (&value.name, "let", "read", "report it with `pub let`"),
            });
        }
        let events =
            file.events.iter().map(|event| &event.signature.name).filter(|name| !names.events.is_used(&name.text));
        unused.extend(events.map(|name| (name, "event", "handled", "handle it with `on`")));
        let ops = file.ops.iter().map(|op| &op.name).filter(|name| !names.ops.is_used(&name.text));
        unused.extend(ops.map(|name| (name, "op", "called", "call it with `do`")));
        let probes =
            file.probes.iter().map(|probe| &probe.signature.name).filter(|name| !names.probes.is_used(&name.text));
        unused.extend(probes.map(|name| (name, "probe", "asked", "ask it with `decide`")));
        let enums = file.enums.iter().map(|declared| &declared.name).filter(|name| !names.enums.is_used(&name.text));
        unused.extend(enums.map(|name| (name, "enum", "used", "use it")));
        // A used file serves several machines, and none need use all of it.
        unused.retain(|(name, ..)| self.sources.index_of(name.span) == 0);
        for (name, kind, verb, way) in unused {
            self.report(
                Code::Unused,
                name.span,
                format!("the {kind} `{}` is never {verb}", name.text),
                format!("remove it, or {way}"),
            );
        }
    }

    pub(super) fn check_allows(&mut self, allows: &[Allow]) {
        for Allow { code: name, .. } in allows {
            self.mention(name, Sought::Warning);
            match Code::named(&name.text).map(Code::severity) {
                Some(Severity::Warning) => {}
                Some(Severity::Error) => {
                    self.report(
                        Code::Unused,
                        name.span,
                        format!("`{}` is an error, so this `allow` does nothing", name.text),
                        "remove it: only warnings can be silenced",
                    );
                }
                None => {
                    let warnings = Code::ALL.iter().filter(|code| code.severity() == Severity::Warning);
                    self.unknown_member::<()>(
                        "allow",
                        "warning",
                        name,
                        &warnings.map(|code| code.name().into()).collect::<Vec<_>>(),
                    );
                }
            }
        }
    }
}
