//! The requests that the page makes. Each is a `POST` of JSON to `/api/NAME`.

use crate::document::Document;
use crate::moment::{Moment, trial};
use crate::timeline::{MOST_STEPS, Timeline, parse};
use crate::{Reply, assets, checks, outline, refusal, stored, test_block};
use afsmc_compiler::Setting;
use afsmc_diagram::{Diagram, Part, Trail};
use afsmc_host::{HostError, Models, StoreReader};
use afsmc_runtime::json::Line;
use afsmc_runtime::{Id, StateId, Table};
use afsmc_server::{Failure, ListenError, Listener, Shutdown};
use axum::body::Bytes;
use axum::http::{StatusCode, header};
use axum::middleware::map_response;
use axum::routing::{MethodRouter, post};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// As much as a main thread has, which the limits on nesting are set for.
pub(crate) const STACK_BYTES: usize = 8 << 20;
/// The most steps that one move of the clock takes.
const MOST_TIMERS: u64 = 10_000;

/// Loads the models for a table's probes. It is first called when one is to answer.
pub type LoadModels = Box<dyn Fn(&Arc<Table>) -> Result<Models, HostError> + Send + Sync>;

/// What to show.
pub struct Options {
    /// A source file or a built table.
    pub file: PathBuf,
    /// New values for its params.
    pub settings: Vec<Setting>,
    /// A store whose runs can be looked at.
    pub store: Option<PathBuf>,
    /// Where a proof gives up.
    pub max_states: usize,
    /// Where models come from.
    pub load_models: LoadModels,
}

/// A file that is being shown, with the one run that all its pages share.
pub struct Viewer {
    options: Options,
    state: Mutex<State>,
    /// With the table that they were loaded for. The state is not locked while they work.
    models: Mutex<Option<(Arc<Table>, Models)>>,
}

struct State {
    document: Document,
    /// How often the file has been read.
    revision: u64,
    /// Of the last machine that had no errors.
    timeline: Option<Timeline>,
    /// The timeline from before the last request that dropped steps.
    dropped: Option<Timeline>,
}

#[derive(Deserialize)]
struct Place {
    at: u64,
    /// A run of the store, in place of the timeline.
    stored: Option<StoredRun>,
}

#[derive(Deserialize)]
struct StoredRun {
    key: Option<String>,
}

#[derive(Deserialize)]
struct Inputs {
    at: u64,
    lines: Vec<String>,
}

#[derive(Deserialize)]
struct Story {
    lines: Vec<String>,
    #[serde(rename = "loop")]
    repeated: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Question {
    at: u64,
    id: u64,
}

#[derive(Deserialize)]
struct Drawing {
    only: Vec<usize>,
    folded: Vec<usize>,
}

#[derive(Deserialize)]
struct Test {
    at: u64,
    name: String,
    /// Whether to add it to the file.
    append: bool,
}

impl Viewer {
    /// Reads the file. It may have mistakes, which the page then shows.
    pub fn open(options: Options) -> Result<Self, HostError> {
        options.store.as_ref().map(StoreReader::open).transpose()?;
        let document = Document::open(&options.file, &options.settings, options.max_states)?;
        let timeline = document.table.clone().map(|table| Timeline::of(table, []));
        Ok(Self {
            options,
            state: Mutex::new(State { document, revision: 0, timeline, dropped: None }),
            models: Mutex::default(),
        })
    }

    /// Blocks until the shutdown.
    pub fn serve(self, listener: Listener, shutdown: &Shutdown) -> Result<(), ListenError> {
        let viewer = Arc::new(self);
        let routes = [
            ("status", viewer.route(Self::status)),
            ("document", viewer.route(Self::document)),
            ("picture", viewer.route(Self::picture)),
            ("moment", viewer.route(Self::moment)),
            ("try", viewer.route(Self::attempt)),
            ("send", viewer.route(Self::send)),
            ("ask", viewer.route(Self::ask)),
            ("play", viewer.route(Self::play)),
            ("undo", viewer.route(Self::undo)),
            ("test", viewer.route(Self::test)),
            ("runs", viewer.route(Self::runs)),
            ("copy", viewer.route(Self::copy)),
        ];
        let routes =
            routes.into_iter().fold(assets::routes(), |all, (name, route)| all.route(&format!("/api/{name}"), route));
        listener.with_public(assets::is_public).serve(routes.layer(map_response(assets::with_headers)), shutdown, || ())
    }

    /// Each request has a thread, which the end of the process does not wait for, as it would for a model's download.
    fn route<In: DeserializeOwned + 'static, Out: Serialize + 'static>(
        self: &Arc<Self>,
        work: fn(&Self, In) -> Reply<Out>,
    ) -> MethodRouter {
        let viewer = self.clone();
        post(async move |body: Bytes| {
            let (reply, replied) = tokio::sync::oneshot::channel();
            let _ = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
                let input = serde_json::from_slice(&body)
                    .map_err(|flaw| Failure::new(StatusCode::BAD_REQUEST, flaw.to_string()));
                reply.send(
                    input
                        .and_then(|input| work(&viewer, input))
                        .map(|out| serde_json::to_string(&out).unwrap_or_default()),
                )
            });
            let json = replied
                .await
                .map_err(|_| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, "a bug in afsmc; please report it"))?;
            Reply::Ok(([(header::CONTENT_TYPE, "application/json")], json?))
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The page asks this a few times a second, which is when a saved file is read again.
    fn status(&self, _: IgnoredAny) -> Reply {
        let (mut state, Options { file, settings, max_states, .. }) = (self.state(), &self.options);
        if state.document.is_stale() {
            state.document = Document::open(file, settings, *max_states)
                .unwrap_or_else(|failure| Document::unreadable(file, &failure));
            state.revision += 1;
            if let Some(table) = state.document.table.clone() {
                state.timeline = Some(Timeline::of(table, state.timeline.iter().flat_map(Timeline::lines)));
            }
        }
        let progress = state.document.checks.as_ref().and_then(checks::Checks::progress);
        Ok(json!({"revision": format!("{}.{}", std::process::id(), state.revision), "proving": progress}))
    }

    fn document(&self, _: IgnoredAny) -> Reply {
        let state = self.state();
        let Document { table, sources, diagnostics, checks, failure, .. } = &state.document;
        let results = checks.as_ref().and_then(checks::Checks::results);
        let findings = diagnostics.iter().chain(results.into_iter().flat_map(|results| &results.diagnostics));
        let is_shown = |&(position, (name, ..)): &(usize, (&str, &str, u32))| {
            position == 0
                || name.ends_with(".afsm")
                || diagnostics.iter().any(|own| sources.locate(own.span).file == name)
        };
        let files = sources
            .texts()
            .enumerate()
            .filter(is_shown)
            .map(|(_, (name, text, _))| json!({"name": name, "text": text}));
        Ok(json!({
            "file": self.options.file.display().to_string(),
            "hasStore": self.options.store.is_some(),
            "machine": state.timeline.as_ref().map(|timeline| outline::outline(timeline.table())),
            "isBroken": table.is_none(),
            "failure": failure,
            "files": Vec::from_iter(files),
            "findings": Vec::from_iter(findings.map(|finding| checks::finding(finding, sources))),
            "faults": results.map_or(&[][..], |results| &results.faults),
            "isChecked": results.is_some(),
            "properties": checks.as_ref().zip(table.as_ref()).map_or(json!([]), |(checks, table)| checks.properties(table)),
            "tests": checks.as_ref().map_or(json!([]), checks::Checks::tests),
        }))
    }

    fn picture(&self, Drawing { only, folded }: Drawing) -> Reply<String> {
        let table = self.state().timeline()?.table().clone();
        let states = |wanted: &[usize]| -> Vec<StateId> {
            table.states.ids().filter(|id| wanted.contains(&id.index())).collect()
        };
        let part = Part { states: states(&only), depth: None, folded: states(&folded) };
        Diagram::new(&table, &Trail::new(&table)).part(&part).inline_svg().map_err(|flaw| refusal(flaw.to_string()))
    }

    fn store(&self, run: &StoredRun) -> Reply<StoreReader> {
        stored::open(self.store_path()?, run.key.as_deref())
    }

    fn store_path(&self) -> Reply<&PathBuf> {
        self.options.store.as_ref().ok_or_else(|| refusal("there is no `--store`"))
    }

    fn runs(&self, search: stored::Search) -> Reply {
        stored::runs(self.store_path()?, search)
    }

    fn moment(&self, Place { at, stored }: Place) -> Reply<Moment> {
        let state = self.state();
        match stored {
            Some(run) => stored::moment(&self.store(&run)?, state.timeline()?.table(), at),
            None => Ok(Moment::of(state.timeline()?, at)),
        }
    }

    fn attempt(&self, Inputs { at, lines }: Inputs) -> Reply {
        let timeline = self.state().timeline()?.until(at);
        Ok(lines.iter().map(|line| trial(timeline.end(), line)).collect())
    }

    /// Goes on from a step. The steps that came after it are dropped.
    fn send(&self, Inputs { at, lines }: Inputs) -> Reply<Moment> {
        let mut state = self.state();
        let mut timeline = state.timeline()?.until(at);
        let has_dropped = timeline.last_step() < state.timeline()?.last_step();
        lines.iter().try_for_each(|line| parse(timeline.table(), line).map(drop).map_err(refusal))?;
        let is_whole = lines.iter().all(|line| timeline.push(line, MOST_TIMERS));
        let mut moment = Moment::of(&timeline, u64::MAX);
        moment.notice = (!is_whole).then(|| match timeline.last_step() + 1 < MOST_STEPS {
            true => format!("The clock has stopped early, after {MOST_TIMERS} timers."),
            false => format!("The timeline is full, at {MOST_STEPS} steps."),
        });
        let before = state.timeline.replace(timeline);
        if has_dropped {
            state.dropped = before;
        }
        Ok(moment)
    }

    /// Gives the model's answer as a line, which the page then sends.
    fn ask(&self, Question { at, id }: Question) -> Reply<String> {
        let position = self.state().timeline()?.until(at).end().clone();
        let (table, gone) = (position.machine.table(), || refusal("the question is no longer open"));
        let request = position.questions.iter().find(|request| request.id.0 == id).ok_or_else(gone)?;
        let asker = position.machine.state().requests.iter().find(|open| open.id == request.id).ok_or_else(gone)?.state;
        let mut loaded = self.models.lock().unwrap_or_else(PoisonError::into_inner);
        let (_, models) = match loaded.take().filter(|(own, _)| Arc::ptr_eq(own, table)) {
            Some(known) => loaded.insert(known),
            None => loaded.insert((table.clone(), (self.options.load_models)(table)?)),
        };
        if !models.answers(request.probe) {
            return Err(refusal("no model answers this probe; give `afsmc view` a `--model`"));
        }
        match models.ask(table, request) {
            (_, Some(failure)) => Err(failure.into()),
            (answer, None) => Ok(Line::Answer { probe: request.probe, state: Some(asker), answer }.to_json(table)),
        }
    }

    /// Puts a run in the timeline's place, and gives the steps at which its loop begins and at which it goes wrong.
    fn play(&self, Story { lines, repeated }: Story) -> Reply {
        let mut state = self.state();
        let mut timeline = Timeline::of(state.timeline()?.table().clone(), lines.iter().map(String::as_str));
        let start = repeated.as_ref().filter(|lines| !lines.is_empty()).map(|_| timeline.last_step() + 1);
        repeated.iter().flatten().all(|line| timeline.push(line, MOST_STEPS));
        // A fault may be followed by the steps that deal with it.
        let (last, mut fault) = (timeline.last_step(), None);
        let first =
            timeline.lines().count().checked_sub(1).and_then(|input| timeline.first_step_of(input)).unwrap_or(0);
        timeline.replay(first, last, &mut |record, _| {
            fault = fault.or((record.step >= first && record.outcome.is_failure()).then_some(record.step));
        });
        state.replace(timeline);
        Ok(json!({"loop": start, "at": fault.unwrap_or(last)}))
    }

    /// Puts the inputs of a stored run, up to a step, in the timeline's place.
    fn copy(&self, Place { at, stored }: Place) -> Reply<Moment> {
        let store = self.store(&stored.ok_or_else(|| refusal("no stored run is named"))?)?;
        let mut state = self.state();
        let table = state.timeline()?.table().clone();
        let lines = store.inputs(&table, at.min(MOST_STEPS))?;
        let timeline = Timeline::of(table, lines.iter().map(String::as_str));
        let mut moment = Moment::of(&timeline, u64::MAX);
        let is_same = moment.active == stored::moment(&store, timeline.table(), at)?.active;
        moment.notice =
            (!is_same).then(|| "On the stored run's inputs, this machine ends in other states than it did.".into());
        state.replace(timeline);
        Ok(moment)
    }

    fn undo(&self, _: IgnoredAny) -> Reply<Moment> {
        let mut state = self.state();
        let dropped = state.dropped.as_ref().ok_or_else(|| refusal("there is no earlier run"))?;
        let timeline = Timeline::of(state.timeline()?.table().clone(), dropped.lines());
        state.replace(timeline);
        Ok(Moment::of(state.timeline()?, u64::MAX))
    }

    fn test(&self, Test { at, name, append }: Test) -> Reply<String> {
        let block = test_block::test_block(&self.state().timeline()?.until(at), &name, &self.options.settings)?;
        if append {
            test_block::append(&self.options.file, &block)?;
        }
        Ok(block)
    }
}

impl State {
    fn timeline(&self) -> Reply<&Timeline> {
        self.timeline.as_ref().ok_or_else(|| refusal("the file has errors"))
    }

    fn replace(&mut self, timeline: Timeline) {
        self.dropped = self.timeline.replace(timeline);
    }
}
