//! A value in a table with weak keys is reachable once its key is, and may itself be the key of another entry. Passes
//! over the tables would find only a few links of such a chain each, so entries wait under their keys instead.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::heap::trace::Tracer;

/// Marks to a fixed point.
pub(super) fn mark_through_ephemerons(tracer: &mut Tracer) {
    tracer.drain();
    let (mut waiting, mut visited) = (HashMap::<usize, SmallVec<[usize; 1]>>::default(), 0);
    while visited < tracer.weak_objects.len() {
        while let Some(&object) = tracer.weak_objects.get(visited) {
            object.trace_ephemerons(tracer, &mut |key, value| waiting.entry(key).or_default().push(value));
            visited += 1;
        }
        tracer.drain_with(|tracer, address| {
            waiting.remove(&address).into_iter().flatten().for_each(|value| tracer.mark(value));
        });
    }
}
