//! The probes at which the guest can stop. None is in a function until a breakpoint or a step needs it there.

use std::rc::Rc;

use perigord_runtime::instrument::{self, Probe, Role, Tagged};
use perigord_runtime::{CallTarget, Fields, Final, Frame, Gc, Part, Thread, Thrown, boundary, partial};
use rustc_hash::FxHashMap;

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

/// The first statement on each line of a function.
pub fn statements(thread: &Thread, function: Gc<CallTarget>) -> FxHashMap<u32, Rc<Tagged>> {
    let mut first = FxHashMap::<u32, Rc<Tagged>>::default();
    instrument::places(thread, function, |place| {
        for tag in place.tags().into_iter().filter(|tag| tag.role != Role::Function) {
            if first.get(&tag.span.line).is_none_or(|other| tag.span.column <= other.span.column) {
                first.insert(tag.span.line, tag);
            }
        }
    });
    first
}

/// Has a function stop on the lines that are wanted, and on no other.
pub fn arm(thread: &Thread, function: Gc<CallTarget>, is_wanted: impl Fn(u32) -> bool) {
    let first = statements(thread, function);
    instrument::places(thread, function, |place| match place.probe::<Halt>() {
        Some(halt) if halt.is_armed.get() != is_wanted(halt.line) => halt.is_armed.set(thread, is_wanted(halt.line)),
        Some(_) => {}
        None => {
            let is_first = |tag: &Rc<Tagged>| first.get(&tag.span.line).is_some_and(|first| Rc::ptr_eq(first, tag));
            if let Some(tag) = place.tags().into_iter().find(|tag| is_first(tag) && is_wanted(tag.span.line)) {
                place.attach(Halt { is_armed: Final::new(true), site: tag.site, line: tag.span.line });
            }
        }
    });
}
