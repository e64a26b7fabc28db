//! A library's functions, which are described once for the process. A program calls few of them, so in each engine they
//! share one placeholder for their code, and a function gets a call target of its own when it is first called.

use perigord_macros::{Fields, Trace, partial};

use crate::core::frame::Frame;
use crate::core::function::closure::{CAPTURES, Closure};
use crate::core::function::target::{CallTarget, Native};
use crate::core::kind::Kind;
use crate::core::nodes::intrinsic::IntrinsicFactory;
use crate::core::nodes::unit::Nodes;
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::Gc;
use crate::thread::Thread;

/// A native function, as every engine has it.
pub struct LibraryFunction {
    /// For the engine's traces.
    pub name: &'static str,
    /// What a call runs.
    pub native: Native,
    /// See [`CallTarget::set_intrinsic`].
    pub intrinsic: Option<IntrinsicFactory>,
}

/// Makes an engine's closures of [`LibraryFunction`]s, at a twentieth of the memory of [`Nodes::native`].
///
/// ```
/// # use perigord_runtime::*;
/// static ANSWER: LibraryFunction =
///     LibraryFunction { name: "answer", native: |_| Ok(Values::one(Value::int(42))), intrinsic: None };
/// inspect::with_bare_engine(|thread| {
///     let answer = Library::new(Nodes::new(thread, "library"), |_, _| {}).closure(thread, &ANSWER);
///     assert_eq!(thread.call(answer, &[]).unwrap().first().as_int(), Some(42));
///     assert_eq!(answer.target().name(), "answer");
/// });
/// ```
#[derive(Clone, Copy, Fields, Trace)]
pub struct Library {
    placeholder: Gc<CallTarget>,
}

struct OnTarget(fn(&Thread, Gc<CallTarget>));

impl Library {
    /// `on_target` is told of each target that the library makes from now on. It must not run guest code.
    pub fn new(nodes: Nodes<'_>, on_target: fn(&Thread, Gc<CallTarget>)) -> Library {
        let placeholder = nodes.native_target("library function", 0, call_first_time);
        placeholder.is_placeholder.set(true);
        placeholder.set_data(OnTarget(on_target));
        Library { placeholder }
    }

    /// The target of every closure that has not been called.
    pub fn placeholder(self) -> Gc<CallTarget> {
        self.placeholder
    }

    /// A closure with no captures. Its [target](Closure::target) changes at its first call, so know it by its own identity.
    #[inline]
    pub fn closure(self, thread: &Thread, function: &'static LibraryFunction) -> Gc<Closure> {
        let address = thread.allocate(Kind::Closure, CAPTURES + 8, 0);
        // SAFETY: the memory is a closure's, and all of it is set. Neither of its targets has captures, so nothing else reads
        // the word that follows.
        unsafe {
            ((address + 8) as *mut Gc<CallTarget>).write(self.placeholder);
            ((address + CAPTURES) as *mut &LibraryFunction).write(function);
            Gc::from_address(address)
        }
    }

    /// A target of its own at once, for closures that have `captures` variables.
    pub fn target(self, thread: &Thread, function: &LibraryFunction, captures: usize) -> Gc<CallTarget> {
        let target = Nodes::of(thread, self.placeholder.unit()).native_target(function.name, captures, function.native);
        target.intrinsic.set(function.intrinsic);
        self.placeholder.data::<OnTarget>().expect("it was set with the placeholder").0(thread, target);
        target
    }
}

/// Compiled code may have read the placeholder before the closure got its own target, and then comes here again.
fn call_first_time(frame: &Frame) -> Result<Values, Thrown> {
    let closure = frame.function();
    closure.get_own_target(frame.thread());
    (closure.description().native)(frame)
}

#[partial]
impl Closure {
    /// Only for a closure that has, or had, the placeholder.
    #[native]
    fn description(&self) -> &'static LibraryFunction {
        let this = Gc::of(self);
        assert!(this.header().size() > CAPTURES, "only `Library::closure` may make a closure of the placeholder");
        // SAFETY: it has or had the placeholder, which has no captures, so only `Library::closure` gives it this word.
        unsafe { *((this.address() + CAPTURES) as *const &LibraryFunction) }
    }

    /// Replaces the placeholder, if it has that.
    #[boundary(invalidates)]
    pub(crate) fn get_own_target(&self, thread: &Thread) {
        if self.target().is_placeholder.get() {
            let target = Library { placeholder: self.target() }.target(thread, self.description(), 0);
            // SAFETY: the word is its target, and the two have the same layout and behaviour.
            unsafe { ((Gc::of(self).address() + 8) as *mut Gc<CallTarget>).write(target) };
            thread.wrote(Gc::of(self));
        }
    }
}
