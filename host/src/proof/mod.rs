//! Proves an edited machine from where its runs stand. What `check` proves covers only runs that it has started itself.

#[cfg(feature = "prove")]
mod judge;

use afsmc_runtime::{Machine, Table, counted};
use std::collections::BTreeMap;
use std::sync::Arc;

#[cfg_attr(not(feature = "prove"), expect(dead_code, reason = "there is nothing to prove with"))]
pub(crate) struct Reproof {
    table: Arc<Table>,
    /// It is not known that the machine has been edited, so a flaw that it has from the start is none of the edit's.
    is_lenient: bool,
    /// What the user is to be told, and of how many runs.
    doubts: BTreeMap<String, usize>,
    runs: usize,
    #[cfg(feature = "prove")]
    judge: judge::Judge,
}

impl Reproof {
    pub(crate) fn new(table: Arc<Table>, is_lenient: bool) -> Self {
        Self {
            table,
            is_lenient,
            doubts: BTreeMap::new(),
            runs: 0,
            #[cfg(feature = "prove")]
            judge: judge::Judge::default(),
        }
    }

    /// Refuses a run with what is refuted from where it stands.
    pub(crate) fn check(&mut self, machine: &Machine) -> Result<(), Vec<String>> {
        self.runs += 1;
        if machine.is_over() {
            return Ok(());
        }
        #[cfg(feature = "prove")]
        let (refuted, doubts) = self.judge.judge(&self.table, machine, self.is_lenient);
        #[cfg(not(feature = "prove"))]
        let (refuted, doubts) = (Vec::<String>::new(), ["nothing is proved, without the feature `prove`".to_owned()]);
        doubts.into_iter().for_each(|doubt| *self.doubts.entry(doubt).or_default() += 1);
        if refuted.is_empty() {
            Ok(())
        } else {
            Err(refuted.iter().map(|flaw| format!("from where it stands, {flaw}")).collect())
        }
    }

    pub(crate) fn notices(&self) -> impl Iterator<Item = String> {
        self.doubts.iter().map(|(doubt, &runs)| match self.runs {
            1 => format!("unproved: from where the run stands, {doubt}"),
            _ => format!("unproved for {}: from there, {doubt}", counted(runs, "run")),
        })
    }
}
