//! What the code that `#[specialize]` generates stands on. Nothing else should name it.

use std::cell::Cell;
use std::fmt;

use perigord_macros::{Fields, partial};
use perigord_method::Reflect;
use perigord_method::raw::stable;

use crate::core::directives::{CAUTIOUS, tier};
use crate::core::function::closure::Closure;
use crate::core::nodes::Node;
use crate::core::nodes::part::{Part, Visitor};
use crate::core::nodes::unit::Nodes;
use crate::core::profiles::reading::{Case, Reading};
use crate::heap::pointer::Gc;
use crate::thread::Thread;

/// True in code that must go on where a guess fails.
#[partial]
#[inline(always)]
pub fn is_cautious() -> bool {
    tier() & CAUTIOUS != 0
}

/// A node that a case makes when it is activated, so that sites which never need it stay small.
#[derive(Fields)]
pub struct CachedChild<T: Node + Reflect> {
    node: Cell<Option<&'static T>>,
}

impl<T: Node + Reflect> Default for CachedChild<T> {
    fn default() -> Self {
        CachedChild { node: Cell::new(None) }
    }
}

#[partial]
impl<T: Node + Reflect> CachedChild<T> {
    /// Code that was compiled while this was empty still finds it so.
    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        stable(&self.node)
    }

    /// Keeps the node that is there, if any. `owner` is the function that holds this part.
    #[native]
    pub fn fill(&self, thread: &Thread, owner: Gc<Closure>, make: impl FnOnce() -> T) {
        if self.node.get().is_none() {
            self.node.set(Some(Nodes::of(thread, owner.target().unit()).add(make())));
        }
    }
}

// SAFETY: it shows the one node that it holds.
unsafe impl<T: Node + Reflect> Part for CachedChild<T> {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        if let Some(node) = self.node.get() {
            Part::visit(&node, name, visitor);
        }
    }
}

#[diagnostic::on_unimplemented(
    message = "`holds` takes only small integers and `bool`: make `{Self}` a field of the node"
)]
pub trait Plain {}

impl Plain for bool {}
impl Plain for u8 {}
impl Plain for u16 {}
impl Plain for u32 {}

pub const fn plain<T: Plain>() {}

/// A case's name and, if it has cached values, how many sets it has made.
type Description = (&'static str, Option<u8>);

fn active(set: u32, cases: &[Description]) -> impl Iterator<Item = Description> {
    cases.iter().enumerate().filter(move |(index, _)| set >> index & 1 != 0).map(|(_, &case)| case)
}

pub fn read(set: u32, cases: &[Description]) -> Reading {
    Reading::Cases(
        active(set, cases).map(|(name, entries)| Case { name, entries: entries.unwrap_or(0).into() }).collect(),
    )
}

pub fn show(set: u32, cases: &[Description], formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut separator = "";
    for (name, entries) in active(set, cases) {
        write!(formatter, "{}{name}", std::mem::replace(&mut separator, ", "))?;
        entries.map_or(Ok(()), |entries| write!(formatter, " ({entries} cached)"))?;
    }
    if separator.is_empty() { formatter.write_str("uninitialized") } else { Ok(()) }
}
