//! Putting the probes that report to hooks around a function's nodes.

use std::ops::Range;

use perigord_runtime::instrument::{attach_to_body, places};
use perigord_runtime::{CallTarget, Gc, Nodes, Thread};
use rustc_hash::FxHashMap;

use crate::inspect::Prototype;
use crate::inspect::marks::Probe;
use crate::nodes::instruments::{BuiltinHooks, ExpressionHooks, FunctionHooks, StatementHooks};

pub(crate) fn instrument(thread: &Thread, target: Gc<CallTarget>) {
    // The loops of `table.sort` are no function of their own to a hook.
    if !target.is_native() && Prototype::of(&target).is_none() {
        return;
    }
    let Some(sites) = Prototype::of(&target).and_then(|prototype| prototype.sites.get()) else {
        return attach_to_body(thread, target, BuiltinHooks {});
    };
    // By the address of the node, innermost first.
    let mut probes = FxHashMap::<usize, Vec<&Probe>>::default();
    let copied = Prototype::of(&target).map(|prototype| prototype.copied_probes.borrow().clone()).unwrap_or_default();
    for (address, probe) in if target.original().is_some() { &copied[..] } else { &sites.probes } {
        probes.entry(*address).or_default().push(probe);
    }
    let nodes = Nodes::of(thread, target.unit());
    let marks = |range: &Range<u32>| nodes.slice(range.clone().map(|index| sites.marks[index as usize]));
    places(thread, target, |place| {
        for probe in probes.remove(&std::ptr::from_ref(place.node()).addr()).unwrap_or_default() {
            let (&Probe { site, ticks, role, .. }, before, after) = (probe, marks(&probe.before), marks(&probe.after));
            match place.is_statement() {
                true => place.attach(StatementHooks { site, ticks, before, after, role }),
                false => place.attach(ExpressionHooks { before, after }),
            }
        }
    });
    attach_to_body(thread, target, FunctionHooks {});
}
