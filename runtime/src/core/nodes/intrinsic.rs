//! Built-in functions as nodes. Each site that calls one gets a node of its own, which specializes apart from the
//! others, runs in the caller's frame, and is inlined with the caller.

use perigord_macros::{Flat, partial};

use crate::core::directives::{explode, in_interpreter, is_constant};
use crate::core::frame::Frame;
use crate::core::function::closure::Closure;
use crate::core::nodes::Node;
use crate::core::nodes::unit::Nodes;
use crate::core::value::Value;
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::Gc;

/// Makes the node for one call site. See [`CallTarget::set_intrinsic`](crate::CallTarget::set_intrinsic).
pub type IntrinsicFactory = fn(Nodes<'_>) -> &'static dyn Intrinsic;

/// The common cases of a [`Native`](crate::Native) function.
#[partial]
pub trait Intrinsic: Node {
    /// Returns [`Values::DECLINED`], having had no effect and with the frame as it was, for a case that it leaves to
    /// the native function. Errors are best left so, since only the native function shows in a stack trace. Otherwise it
    /// may do as it likes with the slots from the function's up.
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown>;
}

/// The arguments of an [`Intrinsic`]: some slots of the caller's frame, then a list.
#[derive(Clone, Copy, Flat)]
pub struct Arguments {
    pub(crate) window: u32,
    pub(crate) count: u32,
    pub(crate) site: u32,
    pub(crate) wants_one: bool,
    pub(crate) rest: Values,
}

#[partial]
impl Arguments {
    /// How many there are.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.count as usize + self.rest.len()
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The argument at `index`, from 0, or nil if there is none.
    #[inline(always)]
    pub fn get(self, frame: &Frame, index: usize) -> Value {
        let (first, count) = (self.window as usize + 1, self.count as usize);
        if index >= count {
            return self.rest.get(index - count);
        }
        if !in_interpreter() && !is_constant(index) {
            for slot in explode(1..count) {
                if slot == index {
                    return frame.get(first + slot);
                }
            }
            return frame.get(first);
        }
        frame.get(first + index)
    }

    /// Takes the arguments from the constant `index` on, as a list. They are no longer on the frame afterwards.
    #[inline(always)]
    pub fn take_from(self, frame: &Frame, index: usize) -> Values {
        let count = self.count as usize;
        if index >= count {
            self.rest.skip(frame.thread(), index - count)
        } else {
            Values::pop_with(frame, self.window as usize + 1 + index, self.rest)
        }
    }

    /// The function that was called, for its captures.
    #[inline(always)]
    pub fn function(self, frame: &Frame) -> Gc<Closure> {
        frame.get(self.window as usize).as_function().expect("the function's slot has been overwritten")
    }

    /// The slot of that function. The arguments that are not in [`Arguments::rest`] lie between it and the top.
    #[inline(always)]
    pub fn window(self) -> usize {
        self.window as usize
    }

    /// The last arguments, which are not on the frame and so are not held across a safepoint.
    #[inline(always)]
    pub fn rest(self) -> Values {
        self.rest
    }

    /// Whether the caller drops all results but the first, so that they need not be made.
    #[inline(always)]
    pub fn wants_one(self) -> bool {
        self.wants_one
    }

    /// The site of the call.
    #[inline(always)]
    pub fn site(self) -> u32 {
        self.site
    }
}
