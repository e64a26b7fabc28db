//! The probes at which the guest can stop. None is in a function until a breakpoint or a step needs it there.

use std::rc::Rc;

use perigord_runtime::instrument::{self, Probe, Role, Tagged};
use perigord_runtime::{CallTarget, Fields, Final, Frame, Gc, Part, Thread, Thrown, boundary, partial};
use rustc_hash::FxHashSet;

use super::session::Session;

#[derive(Fields, Part)]
struct Halt {
    is_armed: Final<bool>,
    site: u32,
    line: u32,
}

#[partial]
impl Probe for Halt {
    #[inline(always)]
    fn enter(&self, frame: &Frame) -> Result<u64, Thrown> {
        if self.is_armed.get() {
            frame.at(self.site);
            arrive(frame.thread(), self.line)?;
        }
        Ok(0)
    }
}

#[boundary]
fn arrive(thread: &Thread, line: u32) -> Result<(), Thrown> {
    thread.observer::<Session>().map_or(Ok(()), |session| session.arrive(thread, line))
}

/// Where a function can stop, in order: the first statement on each line, and the first in a loop that starts there.
pub fn statements(thread: &Thread, function: Gc<CallTarget>) -> Vec<Rc<Tagged>> {
    let mut all = Vec::new();
    instrument::places(thread, function, |place| {
        all.extend(place.tags().into_iter().filter(|it| it.role != Role::Function))
    });
    let end = |tag: &Tagged| (tag.span.end_line, tag.span.end_column);
    all.sort_by_key(|tag| (tag.span.line, tag.span.column, std::cmp::Reverse(end(tag))));
    all.dedup_by(|next, last| next.span.line == last.span.line && end(next) >= end(last));
    all
}

/// Has a function stop on the lines that are wanted, and on no other.
pub fn arm(thread: &Thread, function: Gc<CallTarget>, is_wanted: impl Fn(u32) -> bool) {
    let stops: FxHashSet<_> = statements(thread, function).iter().map(Rc::as_ptr).collect();
    instrument::places(thread, function, |place| match place.probe::<Halt>() {
        Some(halt) if halt.is_armed.get() != is_wanted(halt.line) => halt.is_armed.set(thread, is_wanted(halt.line)),
        Some(_) => {}
        None => {
            if let Some(tag) =
                place.tags().into_iter().find(|tag| stops.contains(&Rc::as_ptr(tag)) && is_wanted(tag.span.line))
            {
                place.attach(Halt { is_armed: Final::new(true), site: tag.site, line: tag.span.line });
            }
        }
    });
}
