//! `renamed OLD -> NEW`, which only stores read.

use super::Lowerer;
use crate::diagnostic::{Code, Diagnostic, Report};
use afsmc_grammar::ast::Name;

/// How often one name is followed to a newer one.
const MOST_RENAMINGS: usize = 64;

/// What follows in a name that is this one, or lies in the instance of this name.
fn rest<'n>(name: &'n str, outer: &str) -> Option<&'n str> {
    name.strip_prefix(outer).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

impl Lowerer<'_> {
    pub(super) fn renames(&mut self, renames: &[(Name, Name)]) {
        // After a mistake, a declaration may be missing.
        if renames.is_empty() || self.diagnostics.iter().any(Diagnostic::is_error) {
            return;
        }
        let parts = &self.parts;
        let kinds: [Vec<&str>; 4] = [
            parts.states.iter().map(|state| state.name.as_str()).collect(),
            parts.vars.iter().map(|var| var.name.as_str()).collect(),
            parts.events.iter().map(|event| event.signature.name.as_str()).collect(),
            parts.ops.iter().map(|op| op.name.as_str()).collect(),
        ];
        let has = |kind: &[&str], name: &str| kind.iter().any(|own| rest(own, name).is_some());
        let next = |name: &String| {
            renames.iter().find_map(|(old, new)| Some(format!("{}{}", new.text, rest(name, &old.text)?)))
        };
        for (old, new) in renames {
            let mut later = std::iter::successors(Some(new.text.clone()), next).take(renames.len().min(MOST_RENAMINGS));
            match later.find(|name| kinds.iter().any(|kind| has(kind, name))) {
                None => {
                    let near = afsmc_grammar::closest(&new.text, kinds.iter().flatten().copied());
                    let help = near.map_or(
                        "the old name comes first, and the one that it has now after the arrow".into(),
                        |near| format!("did you mean `{near}`?"),
                    );
                    self.diagnostics.report(
                        Code::UnknownName,
                        new.span,
                        format!("there is no state, var, event or op `{}`", new.text),
                        help,
                    );
                }
                Some(name) if kinds.iter().all(|kind| !has(kind, &name) || has(kind, &old.text)) => {
                    let help = "a stored run could mean either; give the one that is declared another name, or remove this line";
                    self.diagnostics.report(
                        Code::DuplicateName,
                        old.span,
                        format!("`{}` is renamed, but still declared", old.text),
                        help,
                    );
                }
                Some(_) => {}
            }
        }
        self.parts.renames = renames.iter().map(|(old, new)| (old.text.clone(), new.text.clone())).collect();
    }
}
