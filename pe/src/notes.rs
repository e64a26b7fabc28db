//! What observers are told about the inlining and the guards of a compilation.

use perigord_opt::inline::{CallState, Decision};
use perigord_runtime::Thread;
use perigord_runtime::observe::InlinedCall;
use perigord_runtime::tiers::{Callee, Job};

use crate::evaluator::Unit;

pub(crate) fn write(thread: &Thread, job: &Job, unit: &Unit, decisions: &[Decision]) {
    let Some(notes) = thread.notes(job) else { return };
    notes.calls(decisions.iter().filter(|decision| decision.is_in_graph).map(|decision| InlinedCall {
        callee: decision.name.clone(),
        depth: decision.depth,
        is_inlined: decision.state == CallState::Inlined,
        frequency: decision.frequency,
        size: decision.size,
        reason: decision.reason,
    }));
    let words = unit.targets.iter().filter(|&&word| word != 0);
    // SAFETY: any word but a loop's is the root's own, or a trusted constant of a call in this compilation.
    let callees = words.map(|&word| unsafe { Callee::from_word(word) }.target);
    notes.causes(thread, callees.chain([job.target]), unit.reasons.iter().map(|origin| origin.node));
}
