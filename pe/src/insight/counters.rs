//! Counts the branches and the boundary calls of compiled code.
//!
//! The counters go into the graph after the optimizer, so they count the code that would have run without them. A guard
//! counts as a branch.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering};

use perigord_graph::{Access, Alias, BinaryOp, Block, Cfg, Graph, Kind, Op, Place, Terminator, Value, Width};
use perigord_runtime::options::CompilerOptions;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::positions::Table;

/// How many of the host methods around a site are shown with it.
const SHOWN_CALLERS: usize = 2;

/// What is counted together.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Site {
    is_branch: bool,
    label: String,
    /// Tells apart the inlined copies that have one label.
    copy: String,
}

#[derive(Default)]
pub(super) struct Counters {
    /// How often each site ran, and how often its condition was true. Compiled code has their addresses.
    counts: FxHashMap<Site, Box<[AtomicU64; 2]>>,
    uncounted: FxHashSet<Site>,
}

impl Counters {
    pub(super) fn instrument(&mut self, options: &CompilerOptions, table: &Table, graph: &mut Graph) {
        for block in Cfg::new(graph).order {
            let last = graph.branch_place(block);
            for value in std::mem::take(&mut graph.blocks[block].body) {
                let (callee, condition) = match graph.ops[value] {
                    Op::Guard { condition, .. } => (None, Some(condition)),
                    Op::CallHost(ref call) => (Some(call.name), None),
                    _ => (None, None),
                };
                if callee.is_some() || condition.is_some() {
                    let site = graph.place(value).and_then(|place| site(options, table, graph, place, callee));
                    self.count(options, graph, block, site, condition);
                }
                graph.blocks[block].body.push(value);
            }
            if let Terminator::Branch { condition, .. } = graph.blocks[block].terminator {
                let site = last.and_then(|place| site(options, table, graph, place, None));
                self.count(options, graph, block, site, Some(condition));
            }
        }
    }

    fn count(
        &mut self,
        options: &CompilerOptions,
        graph: &mut Graph,
        block: Block,
        site: Option<Site>,
        condition: Option<Value>,
    ) {
        let Some(site) = site else { return };
        if !self.counts.contains_key(&site) && self.counts.len() >= options.instrumentation_table_size as usize {
            self.uncounted.insert(site);
            return;
        }
        let one = graph.constant(Kind::Word, 1);
        for (counter, amount) in self.counts.entry(site).or_default().iter().zip([one].into_iter().chain(condition)) {
            let base = graph.constant(Kind::Word, counter.as_ptr() as u64);
            let access = Access { base, offset: 0, width: Width::Word, alias: Alias::ANY };
            let old = graph.append(block, Op::Load(access));
            let new = graph.append(block, Op::Binary(BinaryOp::Add, old, amount));
            graph.append(block, Op::Store(access, new));
        }
    }

    pub(super) fn report(&self, options: &CompilerOptions) -> String {
        let read = |counts: &[AtomicU64; 2]| [0, 1].map(|index| counts[index].load(Ordering::Relaxed));
        let rows = self.counts.iter().map(|(site, counts)| (read(counts), site));
        let rows: BinaryHeap<_> = rows.map(|(counts, site)| (Reverse(counts[0]), site, counts)).collect();
        let rows: Vec<_> = rows.into_sorted_vec().into_iter().map(|(_, site, counts)| (counts, site)).collect();
        let mut text = String::new();
        if options.instrument_branches {
            text += "Branches in compiled code, hottest first\n        true        false  taken       where\n";
            for &([runs, yes], site) in rows.iter().filter(|row| row.1.is_branch) {
                let taken = match (yes, runs - yes) {
                    (0, 0) => "never",
                    (_, 0) => "only true",
                    (0, _) => "only false",
                    _ => "both",
                };
                let _ = writeln!(text, "{yes:>12} {:>12}  {taken:<10}  {}", runs - yes, site.label);
            }
        }
        if options.instrument_boundaries {
            text += "Boundary calls from compiled code, hottest first\n       calls  where\n";
            for ([runs, _], site) in rows.iter().filter(|row| !row.1.is_branch) {
                let _ = writeln!(text, "{runs:>12}  {}", site.label);
            }
        }
        if !self.uncounted.is_empty() {
            let (missed, size) = (self.uncounted.len(), options.instrumentation_table_size);
            let _ =
                writeln!(text, "{missed} sites had no counter: raise compiler.InstrumentationTableSize from {size}");
        }
        text
    }
}

/// The site of a branch, or of a call of `callee`, if the options have it counted.
fn site(options: &CompilerOptions, table: &Table, graph: &Graph, place: Place, callee: Option<&str>) -> Option<Site> {
    let (is_wanted, per_copy) = match callee {
        None => (options.instrument_branches, options.instrument_branches_per_inline_site),
        Some(_) => (options.instrument_boundaries, options.instrument_boundaries_per_inline_site),
    };
    let (host, callee_from) = (table.host(place), callee.map(|callee| format!("{callee} from ")).unwrap_or_default());
    if !is_wanted || !options.instrument_filter.admits(&format!("{callee_from}{}", host.method)) {
        return None;
    }
    let (mut label, mut copy) = (format!("{callee_from}{host}"), String::new());
    if per_copy {
        label.extend(table.callers(place).take(SHOWN_CALLERS).map(|caller| format!(" < {}", caller.method)));
        for (index, place) in std::iter::successors(Some(place), |&place| graph.inlined_at(place)).enumerate() {
            label += &format!("{} {}", if index == 0 { " in" } else { ", inlined in" }, table.guest(place));
            copy.extend(table.callers(place).map(|caller| format!("{} ", caller.line)));
            copy += &format!("{:x};", table.node(place).map_or(0, |node| node.address));
        }
    }
    Some(Site { is_branch: callee.is_none(), label, copy })
}
