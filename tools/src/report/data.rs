//! A recorded run as the JSON that the page reads. Times are in milliseconds.

use std::sync::Arc;

use indexmap::IndexSet;
use perigord_runtime::Thread;
use perigord_runtime::inspect::{self, Function, NodeTree};
use perigord_runtime::observe::{Position, Tier};
use perigord_runtime::source::Source;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::{Code, History, Moment, Run};
use crate::coverage::Coverage;
use crate::samples::{Time, milliseconds};
use crate::{blocks, disassembly};

/// The page holds about this many lines of graphs and machine code, for the hottest functions and their newest code.
const MAX_LISTED_LINES: usize = 400_000;
/// A larger file is not taken for a source.
const MAX_SOURCE_BYTES: u64 = 16 << 20;

/// Numbers the names of sources, in order of first mention.
#[derive(Default)]
struct Sources {
    names: IndexSet<Arc<str>>,
}

impl Sources {
    fn number(&mut self, position: &Position) -> usize {
        self.names.insert_full(position.source.clone()).0
    }

    fn place(&mut self, position: &Position) -> Value {
        json!({"source": self.number(position), "line": position.line, "function": *position.function})
    }
}

pub(super) fn of(thread: &Thread, run: &Run) -> Value {
    let (duration, samples, mut sources) = (run.started.elapsed(), &run.samples, Sources::default());
    let times = samples.by(|frame| Some(frame.function)).into_iter();
    let times: FxHashMap<_, _> = times.map(|(function, time)| (&samples.functions[function], time)).collect();
    let (mut files, mut listed) = (FxHashMap::default(), FxHashSet::default());
    let timed = inspect::functions(thread).into_iter().map(|function| {
        let start = Position::new(&function.target(), 0);
        if let (source, Some(file)) = (sources.number(&start), function.target().unit().file()) {
            files.entry(source).or_insert_with(|| file.to_owned());
        }
        listed.insert(start.clone());
        (function, times.get(&start).copied().unwrap_or_default())
    });
    let mut functions: Vec<_> = timed.collect();
    functions.sort_by_key(|(function, time)| std::cmp::Reverse((time.own, time.total, function.counts().compilations)));
    let (mut lines_left, no_history) = (MAX_LISTED_LINES, History::default());
    let functions = functions.into_iter().map(|(it, time)| {
        let history = run.histories.get(&it.target().address()).unwrap_or(&no_history);
        function(it, time, history, &mut sources, &mut lines_left)
    });
    let functions: Vec<_> = functions.collect();

    let source_of = |function: usize| sources.names.get_index_of(&samples.functions[function].source);
    let mut line_times = vec![serde_json::Map::new(); sources.names.len()];
    for ((source, line), time) in
        samples.by(|frame| source_of(frame.function).zip(Some(frame.line).filter(|&it| it != 0)))
    {
        line_times[source].insert(line.to_string(), json!([milliseconds(time.own), milliseconds(time.total)]));
    }
    let sources = sources.names.iter().zip(line_times).enumerate().map(|(source, (name, times))| {
        let never_ran = thread.observer::<Coverage>().zip(files.get(&source)).map(|(it, file)| it.never_ran(file));
        json!({"name": **name, "text": text(name, run), "times": times, "neverRan": never_ran.unwrap_or_default()})
    });
    let others = samples.by(|frame| Some(frame.function)).into_iter().filter_map(|(function, time)| {
        let start = Some(&samples.functions[function])
            .filter(|start| start.line == 0 && !listed.contains(*start) && !time.own.is_zero())?;
        Some(json!({"name": *start.function, "source": *start.source, "own": milliseconds(time.own)}))
    });
    let statistics = thread.statistics();
    json!({
        "duration": milliseconds(duration),
        "sampled": milliseconds(samples.total()),
        "compilations": statistics.compilations,
        "compileTime": milliseconds(statistics.compile_time),
        "deoptimizations": statistics.deoptimizations,
        "collections": statistics.gc_collections,
        "collectionTime": milliseconds(statistics.gc_time),
        "sources": sources.collect::<Vec<_>>(),
        "functions": functions,
        "others": others.collect::<Vec<_>>(),
    })
}

/// A language may shorten a long name to `...` and its end.
fn text(name: &str, run: &Run) -> Option<String> {
    let is_named = |script: &&Source| {
        script.name() == name || name.strip_prefix("...").is_some_and(|end| script.name().ends_with(end))
    };
    let read = || {
        std::fs::metadata(name).ok().filter(|file| file.is_file() && file.len() <= MAX_SOURCE_BYTES)?;
        Source::read(name).ok()
    };
    let source = run.script.as_ref().filter(is_named).cloned().or_else(read)?;
    Some(String::from_utf8_lossy(source.text()).into_owned())
}

fn function(it: Function<'_>, time: Time, history: &History, sources: &mut Sources, lines_left: &mut usize) -> Value {
    let (counts, mut nodes) = (it.counts(), Vec::new());
    flatten(&it.tree(), &mut nodes);
    let events: Vec<_> = history.events.iter().map(|event| moment(event, sources)).collect();
    let codes: Vec<_> = history.codes.iter().rev().map(|it| code(it, sources, lines_left)).collect();
    json!({
        "start": sources.place(&Position::new(&it.target(), 0)),
        "tier": it.tier().map_or(0, tier),
        "counts": [counts.interpreted, counts.first_tier],
        "own": milliseconds(time.own),
        "total": milliseconds(time.total),
        "nodes": nodes,
        "events": events,
        "omittedEvents": history.omitted_events,
        "codes": codes,
    })
}

fn tier(tier: Tier) -> u8 {
    if tier == Tier::First { 1 } else { 2 }
}

/// Parents come first, and each node has its depth, so that a deep tree does not make deep JSON.
fn flatten(root: &NodeTree, nodes: &mut Vec<Value>) {
    let mut waiting = vec![(root, 0)];
    while let Some((node, depth)) = waiting.pop() {
        let states: Vec<_> = node.states.iter().map(|state| json!([state.field, state.text])).collect();
        nodes
            .push(json!({"name": node.name, "field": node.field, "line": node.line, "depth": depth, "states": states}));
        waiting.extend(node.children.iter().rev().map(|child| (child, depth + 1)));
    }
}

fn moment(moment: &Moment, sources: &mut Sources) -> Value {
    json!({
        "time": milliseconds(moment.time),
        "kind": moment.kind,
        "id": moment.compilation.id,
        "tier": tier(moment.compilation.tier),
        "loop": moment.compilation.is_loop.then_some(moment.compilation.position.line),
        "text": moment.text,
        "place": sources.place(&moment.position),
        "node": moment.node,
    })
}

fn code(code: &Code, sources: &mut Sources, lines_left: &mut usize) -> Value {
    let calls = code.calls.iter().map(|call| {
        let frequency = format!("{:.2}", call.frequency);
        json!([call.callee, call.depth, call.is_inlined, frequency, call.size, call.reason])
    });
    // An instruction takes about four bytes.
    let lines = code.bytes.len() / 4 + code.graphs.iter().map(|(_, graph)| graph.node_count()).sum::<usize>();
    let is_listed = lines_left.checked_sub(lines).map(|left| *lines_left = left).is_some();
    let graphs = code.graphs.iter().filter(|_| is_listed).map(|(stage, graph)| {
        let blocks = blocks::of(graph).into_iter().map(|mut block| {
            block.lines.retain(|line| !blocks::is_state(line));
            json!({"lines": block.lines, "to": block.successors, "depth": block.loop_depth})
        });
        json!({"stage": stage, "size": graph.node_count(), "blocks": blocks.collect::<Vec<_>>()})
    });
    let instructions = disassembly::of(if is_listed { &code.bytes } else { &[] }, &code.sites).into_iter().map(|it| {
        let place = it.site.map(|site| [sources.number(&site.position), site.position.line as usize]);
        json!([it.offset, it.text, place, it.guess().map(ToString::to_string)])
    });
    json!({
        "id": code.compilation.id,
        "tier": tier(code.compilation.tier),
        "loop": code.compilation.is_loop.then_some(code.compilation.position.line),
        "calls": calls.collect::<Vec<_>>(),
        "graphs": graphs.collect::<Vec<_>>(),
        "instructions": instructions.collect::<Vec<_>>(),
    })
}
