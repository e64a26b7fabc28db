//! One page that explains a run, and needs no other file.
//!
//! The run is recorded here, and turned into JSON by `data`. The page's script builds everything from that with text
//! nodes, so nothing that the guest wrote is ever parsed as markup.

mod data;

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use perigord_graph::Graph;
use perigord_runtime::Thread;
use perigord_runtime::observe::{CodeSite, Compilation, Event, InlinedCall, Observer, Position, Reason};
use perigord_runtime::source::Source;
use rustc_hash::FxHashMap;

use crate::samples::{INTERVAL, Samples};

/// A function's timeline holds its first this many events.
const MAX_EVENTS: usize = 500;
/// Graphs are kept until they have this many nodes in all.
const MAX_KEPT_NODES: usize = 2_000_000;

pub struct Report {
    path: PathBuf,
    run: RefCell<Run>,
}

struct Run {
    started: Instant,
    script: Option<Source>,
    samples: Samples,
    /// By the address of the function.
    histories: FxHashMap<usize, History>,
    kept_nodes: usize,
}

#[derive(Default)]
struct History {
    events: Vec<Moment>,
    omitted_events: usize,
    codes: Vec<Code>,
}

struct Moment {
    time: Duration,
    /// What the page's script knows it by.
    kind: &'static str,
    compilation: Compilation,
    text: String,
    position: Position,
    /// The name of the node that is to blame.
    node: Option<&'static str>,
}

struct Code {
    compilation: Compilation,
    bytes: Vec<u8>,
    sites: Vec<CodeSite>,
    graphs: Vec<(&'static str, Graph)>,
    calls: Vec<InlinedCall>,
}

impl Report {
    pub fn new(path: PathBuf, script: Option<Source>) -> Report {
        let (started, samples) = (Instant::now(), Samples::new());
        Report {
            path,
            run: RefCell::new(Run { started, script, samples, histories: Default::default(), kept_nodes: 0 }),
        }
    }
}

impl Observer for Report {
    fn observe(&self, thread: &Thread, event: &Event<'_>) {
        let run = &mut *self.run.borrow_mut();
        match event {
            Event::Sample => run.samples.take(thread),
            Event::Finished => _ = crate::save(&self.path, &page(&data::of(thread, run).to_string())),
            _ => {
                let start = Instant::now();
                run.record(event);
                run.samples.forgive(start.elapsed());
            }
        }
    }

    fn sampling_interval(&self) -> Option<Duration> {
        Some(INTERVAL)
    }

    fn wants_activities(&self) -> bool {
        true
    }

    fn wants_graphs(&self) -> bool {
        self.run.borrow().kept_nodes < MAX_KEPT_NODES
    }
}

impl Run {
    fn record(&mut self, event: &Event<'_>) {
        let (kind, compilation, text) = match *event {
            Event::Compiling(compilation) => ("compiling", compilation, String::new()),
            Event::Installed(compilation, code) => ("installed", compilation, format!("{} bytes", code.bytes.len())),
            Event::Refused(compilation, reason) => ("refused", compilation, reason.to_owned()),
            Event::Discarded(compilation, reason) => ("discarded", compilation, reason.to_owned()),
            Event::Deoptimized(compilation, why) => ("deoptimized", compilation, format!("{:#}", why.reason)),
            _ => return,
        };
        let history = self.histories.entry(compilation.target).or_default();
        if history.events.len() == MAX_EVENTS {
            history.omitted_events += 1;
            return;
        }
        let (position, compilation) = (compilation.position.clone(), compilation.clone());
        let mut moment = Moment { time: self.started.elapsed(), kind, compilation, text, position, node: None };
        if let Event::Deoptimized(_, deoptimization) = event {
            moment.position = deoptimization.position.clone();
            if let Reason::Guess { node, .. } = deoptimization.reason {
                moment.node = Some(node);
            }
        } else if let Event::Installed(_, code) = event {
            self.kept_nodes += code.graphs.iter().map(|(_, graph)| graph.node_count()).sum::<usize>();
            history.codes.push(Code {
                compilation: moment.compilation.clone(),
                bytes: code.bytes.to_vec(),
                sites: code.sites.clone(),
                graphs: code.graphs.clone(),
                calls: code.calls.clone(),
            });
        }
        history.events.push(moment);
    }
}

fn page(json: &str) -> String {
    // With no `<` in it, the data cannot end its element.
    let data = json.replace('<', "\\u003c");
    let script = [include_str!("dom.js"), include_str!("graph.js"), include_str!("page.js")].concat();
    format!(include_str!("page.html"), style = include_str!("page.css"), data = data, script = script)
}
