//! What is known of a function without building its graph.

use std::ptr::NonNull;

use perigord_graph::Effects;

use crate::builder::Builtin;
use crate::reflect::TypeFn;
use crate::{Shadow, Words};

/// Reads a function's arguments from the buffer, calls it, and writes its results over them. It may unwind, since the
/// partial evaluator calls pure functions, and survives their panics.
pub type Shim = perigord_graph::host_function!(unwinding fn(*mut u64));

/// A function that partial code can call.
pub struct MethodInfo {
    /// `Type::method`, or a free function's name.
    pub name: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub shim: Shim,
    pub body: Body,
    #[doc(hidden)]
    pub parameters: &'static [TypeFn],
    #[doc(hidden)]
    pub result: TypeFn,
}

impl std::fmt::Debug for MethodInfo {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} ({}:{})", self.name, self.file, self.line)
    }
}

#[derive(Clone, Copy)]
pub enum Body {
    /// Running the shadow records the graph.
    Partial(fn(&Shadow)),
    Boundary(Effects),
    /// A boundary that has a graph too, which is inlined only on request.
    Crossable(Effects, fn(&Shadow)),
    Intrinsic(Intrinsic),
    /// A trait's method on a receiver that may be a trait object, with the effects of calling it unresolved.
    Virtual(Resolver, Effects),
    /// Expanded by the builder, so no graph calls it.
    #[doc(hidden)]
    Builtin(Builtin),
}

/// Finds the implementation for a receiver. That takes only the first of the receiver's words.
#[derive(Clone, Copy)]
pub struct Resolver {
    #[doc(hidden)]
    pub find: fn(&mut Words) -> &'static MethodInfo,
    pub receiver_words: usize,
}

impl Resolver {
    /// # Safety
    /// `receiver` must be the words of a live receiver of the method.
    pub unsafe fn resolve(self, receiver: &[u64]) -> &'static MethodInfo {
        assert!(receiver.len() >= self.receiver_words);
        // SAFETY: the caller vouches for the words, and `find` only reads them.
        (self.find)(&mut unsafe { Words::new(receiver.as_ptr().cast_mut()) })
    }
}

/// A function to which the evaluator gives a meaning of its own. Everything else calls its shim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    /// `() -> bool`
    InInterpreter,
    /// `()`: deoptimizes, to just before the call.
    Transfer,
    /// `(T) -> bool`
    IsConstant,
    /// `(T)`: fails the compilation unless every word is constant.
    AssertConstant,
    /// `(condition: bool, probability: f64) -> bool`: the probability goes to the next branch on the condition.
    Probability,
    /// `(address: usize)`: if it is constant, the code depends on it.
    Depend,
    /// `() -> u32`
    Tier,
    /// `(&Thread, size: usize) -> usize`
    Alloc,
    /// `(&Thread, object: usize, tag: u64)`
    Barrier,
    /// `(&Frame) -> &Thread`
    FrameThread,
    /// `(&Frame, slot: usize) -> Value`
    FrameGet,
    /// `(&Frame, slot: usize, Value)`
    FrameSet,
    /// `(&Frame, Value)`: the only way to write slot 0.
    FrameSetFunction,
    /// `(&Frame, Value)`
    FramePush,
    /// `(&Frame) -> usize`
    FrameTop,
    /// `(&Frame, top: usize)`
    FrameTruncate,
    /// `(&Frame, site: u32)`, of which the top bit is ignored.
    FrameAt,
    /// `(&Frame, site: u32)`
    FrameSite,
    /// `(&Frame)`: marks the place to which `Repeat` leads.
    BeginRepeats,
    /// `(&Frame)`: if there is such a place, goes back to it with the slots from 2 up as the parameters.
    Repeat,
    /// `(&Frame, entry: bool) -> Result<(), Thrown>`
    Poll,
    /// `(&Frame, window: usize, entry: usize, target: usize, bonus: f64) -> Pair`: calls the function in slot `window`
    /// with the slots above it, and drops them all.
    Call,
    /// `(address: usize) -> T`: reads mutable memory, at compile time if the address is constant.
    StableRead,
}

/// The shim that runs a closure which captures nothing.
#[doc(hidden)]
pub const fn shim<F: Fn(&mut Words) + Copy>(_: F) -> Shim {
    perigord_graph::host_function! {
        unwinding fn run<F: Fn(&mut Words)>(buffer: *mut u64) {
            // SAFETY: `F` has no size and a value of it existed. The shim's caller vouches for the buffer.
            unsafe { NonNull::<F>::dangling().as_ref()(&mut Words::new(buffer)) }
        }
    }
    const { assert!(size_of::<F>() == 0) };
    run::<F>
}

/// The hash by which a type names one of its methods.
#[doc(hidden)]
pub const fn name_hash(name: &str) -> u64 {
    let (mut hash, mut index) = (0xcbf2_9ce4_8422_2325_u64, 0);
    while index < name.len() {
        hash = (hash ^ name.as_bytes()[index] as u64).wrapping_mul(0x100_0000_01b3);
        index += 1;
    }
    hash
}

/// The [`MethodInfo`] of a free function, `info_of!(run)`, or of an inherent method, `info_of!(Root, run)`.
#[macro_export]
macro_rules! info_of {
    ($function:ty) => {
        <$function as $crate::twin::Has<0, ()>>::info()
    };
    ($owner:ty, $method:ident) => {
        <$owner as $crate::twin::Has<{ $crate::name_hash(stringify!($method)) }, ()>>::info()
    };
}
