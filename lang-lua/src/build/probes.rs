//! Wrapping a function's nodes in those that report to hooks.

use std::any::Any;
use std::ops::Range;

use perigord_runtime::{CallTarget, Child, Expression, Gc, Node, Nodes, Statement, Thread, Visitor};
use rustc_hash::FxHashMap;

use crate::inspect::Prototype;
use crate::inspect::marks::{Mark, Probe};
use crate::nodes::instruments::{ProbedBuiltin, ProbedExpression, ProbedFunction, ProbedStatement};

pub(crate) fn instrument(thread: &Thread, target: Gc<CallTarget>) {
    let (nodes, body) = (Nodes::of(thread, target.unit()), target.body());
    let Some(sites) = Prototype::of(&target).and_then(|prototype| prototype.sites.get()) else {
        body.replace(thread, &target, nodes.add(ProbedBuiltin { inner: Child::new(body.target()) }));
        return;
    };
    let mut wrapper = Wrapper { nodes, target, marks: &sites.marks, probes: FxHashMap::default() };
    let copied = Prototype::of(&target).map(|prototype| prototype.copied_probes.borrow().clone()).unwrap_or_default();
    for (address, probe) in if target.original().is_some() { &copied[..] } else { &sites.probes } {
        wrapper.probes.entry(*address).or_default().push(probe);
    }
    thread.on_large_stack(|| wrapper.child("body", body.as_node(), body));
    body.replace(thread, &target, nodes.add(ProbedFunction { inner: Child::new(body.target()) }));
}

struct Wrapper<'a> {
    nodes: Nodes<'a>,
    target: Gc<CallTarget>,
    marks: &'a [Mark],
    /// By the address of the node, innermost first.
    probes: FxHashMap<usize, Vec<&'a Probe>>,
}

impl Visitor for Wrapper<'_> {
    fn child(&mut self, _name: &'static str, node: &dyn Node, slot: &dyn Any) {
        node.visit(self);
        let (nodes, thread) = (self.nodes, self.nodes.thread());
        let marks = |range: &Range<u32>| nodes.slice(range.clone().map(|index| self.marks[index as usize]));
        for probe in self.probes.remove(&std::ptr::from_ref(node).addr()).unwrap_or_default() {
            let (&Probe { site, ticks, role, .. }, before, after) = (probe, marks(&probe.before), marks(&probe.after));
            if let Some(slot) = slot.downcast_ref::<Child<dyn Statement>>() {
                let probed = ProbedStatement { inner: Child::new(slot.target()), site, ticks, before, after, role };
                slot.replace(thread, &self.target, nodes.add(probed));
            } else if let Some(slot) = slot.downcast_ref::<Child<dyn Expression>>() {
                let probed = ProbedExpression { inner: Child::new(slot.target()), before, after };
                slot.replace(thread, &self.target, nodes.add(probed));
            }
        }
    }
}
