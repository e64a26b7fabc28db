//! A value in a table with weak keys is reachable once its key is, and may itself be the key of another entry. Passes
//! over the tables would find only a few links of such a chain each, so entries wait under their keys instead.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::{Trace, Tracer, Value};

/// Marks to a fixed point.
pub(super) fn mark_through_ephemerons(tracer: &mut Tracer) {
    tracer.drain();
    let (mut waiting, mut visited) = (HashMap::<usize, SmallVec<[Value; 1]>>::default(), 0);
    while visited < tracer.weak_objects.len() {
        while let Some(&object) = tracer.weak_objects.get(visited) {
            object.for_each_ephemeron(|key, value| {
                if !tracer.is_dead(key) {
                    value.trace(tracer);
                } else if value.is_reference() {
                    waiting.entry(key.payload() as usize).or_default().push(value);
                }
            });
            visited += 1;
        }
        tracer.drain_with(|tracer, address| {
            waiting.remove(&address).iter().for_each(|values| values[..].trace(tracer));
        });
    }
}
