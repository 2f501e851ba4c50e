//! The properties that are judged on the whole graph, once a search is complete.

mod fair_cycles;
mod game;
mod lasso;
mod recoverable;

pub(crate) use fair_cycles::leads_to;
pub(crate) use recoverable::recoverable;
