//! The contract between compiled code and the runtime: what a back end is told, and what it hands back.
//!
//! Compiled code belongs to one engine, so the address of that engine's thread is a constant, kept in a register.
//! Compiled code preserves no other register across a guest call. A call passes the function's word, the number of
//! arguments, and a tag and a payload for each; those that find no register go in the thread's argument buffer, at
//! their own index. A callee ignores arguments beyond its parameters, and reads the buffer before it does anything else.
//!
//! The stack is walked from the *exit*: the stack pointer of the newest compiled frame, which that frame, or a stub
//! that it called, stores in the thread's current interpreter frame before the runtime can look. A frame's return
//! address lies in the word just below its stack pointer and names a [`Site`]. Its caller's stack pointer is
//! [`MachineCode::frame_size`] bytes higher. The walk ends at a return address outside all compiled code.

use crate::{BinaryOp, Graph, Point, Reason, UnaryOp, Width};

/// The type or the definition of a function that compiled code calls, or is entered by. Its convention is C's, but on
/// Windows it is that of the other x86-64 systems, so that all run the same code. Rust keeps Windows' own rules around it.
#[cfg(not(windows))]
#[macro_export]
macro_rules! host_function {
    ($($tokens:tt)*) => { $crate::with_convention! { "C" "C-unwind" $($tokens)* } };
}

#[cfg(windows)]
#[macro_export]
macro_rules! host_function {
    ($($tokens:tt)*) => { $crate::with_convention! { "sysv64" "sysv64-unwind" $($tokens)* } };
}

#[macro_export]
macro_rules! with_convention {
    ($plain:tt $unwinding:tt fn $parameters:tt $(-> $result:ty)?) => { unsafe extern $plain fn $parameters $(-> $result)? };
    ($plain:tt $unwinding:tt unwinding fn $parameters:tt) => { unsafe extern $unwinding fn $parameters };
    ($plain:tt $unwinding:tt unwinding fn $($rest:tt)*) => { unsafe extern $unwinding fn $($rest)* };
    ($plain:tt $unwinding:tt $visibility:vis unsafe fn $($rest:tt)*) => { $visibility unsafe extern $plain fn $($rest)* };
    ($plain:tt $unwinding:tt $visibility:vis fn $($rest:tt)*) => { $visibility extern $plain fn $($rest)* };
}

/// A guest value whose tag is at least this holds the address of a heap object.
pub const FIRST_REFERENCE_TAG: u64 = 16;
/// The largest object, in bytes, that is allocated by bumping a pointer.
pub const MAX_SMALL_OBJECT: u32 = 2040;
/// The first byte of an object is this while a store into it must be reported to [`Hooks::remember`].
pub const UNREMEMBERED: u8 = 2;
/// The number of tag and payload pairs in the argument buffer.
pub const MAX_ARGUMENTS: usize = 264;
/// How many of them lie in the thread. Only an engine that compiles has room for the others.
pub const NEAR_ARGUMENTS: usize = 16;
/// The largest native frame, in bytes. A graph that needs more is a bailout.
pub const MAX_FRAME_SIZE: u32 = 32 * 1024;

/// A tag and a payload, returned in two registers.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    pub tag: u64,
    pub payload: u64,
}

/// Where compiled code finds the thread's fields, as byte offsets.
#[derive(Clone, Copy, Debug)]
pub struct ThreadLayout {
    pub address: usize,
    pub size: usize,
    /// The next free byte. An allocation fits if it ends at or below the limit.
    pub allocation_cursor: i32,
    pub allocation_limit: i32,
    /// A poll takes its slow path when the stack pointer is below this word, unsigned.
    pub poll_limit: i32,
    /// The address of the current interpreter frame.
    pub frame: i32,
    /// Within that frame, the exit.
    pub frame_exit: i32,
    /// The first [`NEAR_ARGUMENTS`] pairs of the argument buffer.
    pub arguments: i32,
    /// The address of the others. It is no offset.
    pub far_arguments: usize,
    /// With `stress`, a signed word that each guard and each return of a stateful call decrements. The activation
    /// deoptimizes there when it is then negative.
    pub stress_countdown: i32,
}

/// The runtime's functions that compiled code calls. Each takes the thread first.
#[derive(Clone, Copy, Debug)]
pub struct Hooks {
    /// Allocates `size` bytes that did not fit.
    pub allocate: host_function!(fn(thread: usize, size: usize) -> usize),
    /// Accounts for [`crate::Op::Charge`]. Compiled code lowers the allocation limit by the size instead, as long as
    /// that leaves it at or above the cursor.
    pub charge: host_function!(fn(thread: usize, size: usize)),
    pub remember: host_function!(fn(thread: usize, object: usize)),
    /// A poll's slow path, called with the exit stored. True asks for a deoptimization at the same site.
    pub poll: host_function!(fn(thread: usize, registers: *const u64) -> bool),
    /// Finishes in the interpreter the activation that the stored exit names. The compiled frame then returns the pair
    /// to its caller. The word below the exit holds the site's own return address, even when the site was patched.
    pub deoptimize: host_function!(fn(thread: usize, registers: *const u64) -> Pair),
    /// Runs a function that has no code, called with the exit stored and all `count` arguments in the buffer.
    pub interpret: host_function!(fn(thread: usize, function: usize, count: usize) -> Pair),
}

/// The code that a back end makes once for each engine.
#[derive(Clone, Copy, Debug)]
pub struct Stubs {
    /// Calls compiled code from Rust. Reads `register_arguments` pairs at `arguments`, however few `count` says count;
    /// any further ones are in the buffer already. Leaves the exit as the callee left it.
    pub enter:
        host_function!(fn(thread: usize, entry: usize, function: usize, arguments: *const Pair, count: usize) -> Pair),
    pub register_arguments: usize,
    /// An entry that leads to [`Hooks::interpret`].
    pub interpret: usize,
}

/// Where a word of a state is when its site is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// An index into [`MachineCode::constants`].
    Constant(u32),
    /// An index into the saved registers that a hook receives. The state of a call never has one; its results may.
    Register(u8),
    /// A byte offset from the frame's stack pointer.
    Stack(u32),
    /// An index into [`MachineCode::recipes`].
    Recipe(u32),
}

/// A word that is computed only when a state is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipe {
    Unary(UnaryOp, Source),
    Binary(BinaryOp, Source, Source),
    /// An address within the site's virtual object of this index.
    Virtual {
        index: u32,
        offset: i32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SiteKind {
    /// A guard, or a block that deoptimizes. With `stress`, a guard that held is told by the negative countdown.
    Guard(Reason),
    Poll,
    /// The return of a call, and where its results are.
    Call(Box<[Source]>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectRecipe {
    pub size: u32,
    pub fields: Box<[(u32, Width, Source)]>,
}

/// A place where the runtime can take over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The return address, as an offset into the code.
    pub offset: u32,
    pub kind: SiteKind,
    /// The activations, outermost first, each with the sources of its state's values.
    pub frames: Box<[(Point, Box<[Source]>)]>,
    pub objects: Box<[ObjectRecipe]>,
}

/// Position-independent code, entered at its first byte, and its side tables.
#[derive(Clone, Debug, Default)]
pub struct MachineCode {
    pub bytes: Vec<u8>,
    /// The distance from a frame's stack pointer to its caller's.
    pub frame_size: u32,
    /// Sorted by offset.
    pub sites: Vec<Site>,
    pub constants: Vec<u64>,
    pub recipes: Vec<Recipe>,
    /// Bytes to write at offsets so that every return into the code deoptimizes.
    pub invalidation: Vec<(u32, Box<[u8]>)>,
    /// Where the code cannot be written, its frames are made to return here instead, to a call that deoptimizes.
    pub landing: std::ops::Range<u32>,
    /// If the graph has places: how many low-level instructions each instruction, or each block's terminator, became.
    pub lowered: Vec<(crate::Block, Option<crate::Value>, u32)>,
}

/// How long a back end may take to make code faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    Quick,
    Thorough,
}

/// Turns graphs into bytes, on any thread.
pub trait Emitter: Send + Sync {
    /// An error is a bailout, and says which limit the graph passed.
    fn emit(&self, graph: &Graph, effort: Effort) -> Result<MachineCode, String>;
}

/// One engine's code memory. Only the guest's thread uses it.
pub trait CodeSpace {
    fn stubs(&self) -> Stubs;
    fn emitter(&self) -> std::sync::Arc<dyn Emitter>;
    /// Copies the bytes to executable memory, and returns their address.
    fn install(&mut self, bytes: &[u8]) -> std::io::Result<usize>;
    fn patch(&mut self, address: usize, patches: &[(u32, Box<[u8]>)]) -> std::io::Result<()>;
    /// Frees what `install` returned.
    fn release(&mut self, address: usize);
}

/// Makes the code space of an engine. With `stress`, its code obeys [`ThreadLayout::stress_countdown`].
pub type Backend = fn(layout: ThreadLayout, hooks: Hooks, stress: bool) -> std::io::Result<Box<dyn CodeSpace>>;
