//! The texts that a probe was asked about, with its answers. Records hold no question's arguments, so a replay finds them.

use super::reader::StoreReader;
use crate::definition::Definition;
use crate::error::HostError;
use crate::model::plain_args;
use afsmc_runtime::json::Fields;
use afsmc_runtime::{Cause, Content, Record, Request, StateId};
use serde::Serialize;
use serde_json::Value as Json;
use std::collections::{BTreeSet, HashMap};

/// A line of an examples file, as a probe has labelled it.
#[derive(Debug, Serialize)]
pub struct Labelled {
    /// The probe's arguments.
    #[serde(flatten)]
    pub args: Fields,
    /// Its answer; null for a text that was unlike the examples.
    pub label: Json,
    /// How sure it was of that answer. 0 if it had none.
    pub confidence: f64,
}

impl StoreReader {
    /// What the probe of this name was asked, the least sure first. Each text comes once, with its latest answer,
    /// and none that was an example by then. A store of version 1 holds no machine, and needs a `definition`.
    pub fn examples(&self, name: &str, definition: Option<&Definition>) -> Result<Vec<Labelled>, HostError> {
        let (mut names, mut open) = (BTreeSet::new(), HashMap::<StateId, Request>::new());
        let (mut found, mut known) = (HashMap::new(), HashMap::new());
        let replay = self.replay_watched(definition, &mut |record: &Record<'_>| {
            let table = record.table;
            let examples = known.entry(std::ptr::from_ref(table)).or_insert_with(|| {
                let with_labels = table.probes.iter().filter(|probe| probe.max_tokens.is_none());
                names.extend(with_labels.map(|probe| probe.signature.name.clone()));
                let own = table.probes.iter().filter(|probe| probe.signature.name == name);
                BTreeSet::from_iter(own.flat_map(|probe| &probe.examples).map(|example| example.args.clone()))
            });
            if let Cause::Answer(id, Some(state), answer) = record.cause
                && let Some(request) =
                    open.remove(&state).filter(|request| request.probe == id && table.probes[id].signature.name == name)
            {
                let (label, confidence) = match answer.content {
                    Content::Choice { ref name, confidence, unlike: false, .. }
                        if table.probes[id].choice_named(name).is_some() =>
                    {
                        (name.as_str().into(), confidence)
                    }
                    Content::Value { value: Some(ref value), confidence }
                        if let Some(ty) = &table.probes[id].signature.result =>
                    {
                        (serde_json::to_value(table.show(value, ty)).unwrap_or_default(), confidence)
                    }
                    Content::Value { value: None, confidence } => (Json::Null, confidence),
                    _ => (Json::Null, 0.0),
                };
                let (args, text) =
                    (Fields::of(table, &table.probes[id].signature, &request.args), plain_args(table, &request));
                let is_new = !examples.contains(&text);
                found.insert(text, is_new.then_some(Labelled { args, label, confidence }));
            }
            for request in record.requests() {
                let asker = record.state.requests.iter().find(|open| open.id == request.id);
                open.extend(asker.map(|open| (open.state, request)));
            }
        })?;
        let refuse = |flaw: String, advice: String| Err(HostError::Evaluation { flaw, advice });
        if replay.difference.is_some() || replay.same_steps == 0 && self.count() > 0 {
            let flaw = format!("step {} cannot be replayed, so its texts cannot be found", replay.same_steps);
            return refuse(
                flaw,
                "give the machine that ran with `--machine FILE`; `afsmc replay` shows what differs".into(),
            );
        }
        if !names.contains(name) && self.count() > 0 {
            let advice = format!("the probes that take examples are: {}", Vec::from_iter(names).join(", "));
            return refuse(format!("the stored machine has no probe `{name}` that takes examples"), advice);
        }
        let mut found = Vec::from_iter(found.into_iter().filter_map(|(text, labelled)| Some((text, labelled?))));
        found.sort_by(|a, b| a.1.confidence.total_cmp(&b.1.confidence).then_with(|| a.0.cmp(&b.0)));
        Ok(found.into_iter().map(|(_, labelled)| labelled).collect())
    }
}
