//! How built-ins are declared, and the node that lets a call site run one without a frame.

use perigord_runtime::options::Grants;
use perigord_runtime::{Arguments, CallTarget, Closure, Frame, Gc, Intrinsic, LibraryFunction, Node};
use perigord_runtime::{BranchProfile, Object, Part, Thread, Thrown, Value, Values, Variable, explode, partial};
use smallvec::SmallVec;

use super::call::{Call, Function};
use crate::state::lua;

pub struct Builtin(pub LibraryFunction);

/// Declares a built-in, and how a call site may run it:
///
/// | | |
/// |---|---|
/// | nothing | always with a frame |
/// | `allocates` | without one first; it changes nothing that a program can see |
/// | `writes` | without one first; it may write elements, files and the library's own state |
/// | `allocates, after = f` | the same, once `f(thread)` has made what cannot be made without a frame |
/// | `node = Type` | through a node of its own, which compiled code sees into |
macro_rules! builtin {
    ($name:literal, $function:expr) => {
        builtin!(@with $name, $function, None)
    };
    ($name:literal, $function:expr, allocates) => {
        builtin!(@with $name, $function, Some(|nodes| nodes.add($crate::library::builtin::Leaf::new($function, false))))
    };
    ($name:literal, $function:expr, allocates, after = $prepare:expr) => {
        builtin!(@with $name, $function, Some(|nodes| {
            $prepare(nodes.thread());
            nodes.add($crate::library::builtin::Leaf::new($function, false))
        }))
    };
    ($name:literal, $function:expr, writes) => {
        builtin!(@with $name, $function, Some(|nodes| nodes.add($crate::library::builtin::Leaf::new($function, true))))
    };
    ($name:literal, $function:expr, node = $node:ty) => {
        builtin!(@with $name, $function, Some(|nodes| nodes.add(<$node>::default())))
    };
    ($name:literal, $function:expr, make = $factory:expr) => {
        builtin!(@with $name, $function, Some($factory))
    };
    (@with $name:literal, $function:expr, $node:expr) => {
        $crate::library::builtin::Builtin(perigord_runtime::LibraryFunction {
            name: $name,
            native: |frame| $crate::library::call::Call::with_frame(frame, $function),
            intrinsic: $node,
        })
    };
}
pub(crate) use builtin;

impl Builtin {
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    pub fn target(&self, thread: &Thread, captures: usize) -> Gc<CallTarget> {
        lua(thread).builtins.target(thread, &self.0, captures)
    }

    pub fn value(&'static self, thread: &Thread) -> Value {
        Value::function(lua(thread).builtins.closure(thread, &self.0))
    }
}

/// A closure of a built-in whose target has one capture.
pub fn closure_over(thread: &Thread, target: Gc<CallTarget>, captured: Value) -> Value {
    let closure = Closure::new(thread, target);
    closure.initialize(0, Variable::constant(thread, captured));
    Value::function(closure)
}

pub fn define_all(thread: &Thread, table: Gc<Object>, builtins: &'static [Builtin]) {
    for builtin in builtins {
        table.define(thread, builtin.name(), builtin.value(thread));
    }
}

/// Defines built-ins that reach outside the engine, if the options grant them.
pub fn define_if_granted(thread: &Thread, table: Gc<Object>, needs: Grants, builtins: &'static [Builtin]) {
    if thread.options().grants.contains(needs) {
        define_all(thread, table, builtins);
    }
}

/// A table of functions, each a constant in compiled code until a program replaces it.
pub fn table_of(thread: &Thread, builtins: &'static [Builtin]) -> Gc<Object> {
    table_with_room(thread, builtins, 0)
}

/// The same, with room for this many other fields.
pub fn table_with_room(thread: &Thread, builtins: &'static [Builtin], others: usize) -> Gc<Object> {
    let table = Object::for_constant_fields(thread, builtins.len() + others);
    define_all(thread, table, builtins);
    table
}

/// Calls a built-in that runs no guest code, as one boundary with weak effects.
#[derive(Node, Part)]
pub struct Leaf {
    #[untraced]
    function: Function,
    writes: bool,
    few: BranchProfile,
    many: BranchProfile,
}

impl Leaf {
    pub fn new(function: Function, writes: bool) -> Leaf {
        Leaf { function, writes, few: BranchProfile::default(), many: BranchProfile::default() }
    }

    fn run_many(&self, thread: &Thread, list: Values) -> Values {
        Call::without_frame(thread, &list.iter().collect::<SmallVec<[Value; 16]>>(), self.function)
    }
}

#[partial]
impl Leaf {
    #[boundary(allocates)]
    #[inline(always)]
    fn few_allocating(&self, thread: &Thread, count: usize, a: Value, b: Value, c: Value, d: Value) -> Values {
        Call::without_frame(thread, &[a, b, c, d][..count], self.function)
    }

    #[boundary(writes)]
    #[inline(always)]
    fn few_writing(&self, thread: &Thread, count: usize, a: Value, b: Value, c: Value, d: Value) -> Values {
        Call::without_frame(thread, &[a, b, c, d][..count], self.function)
    }

    #[boundary(allocates)]
    fn many_allocating(&self, thread: &Thread, list: Values) -> Values {
        self.run_many(thread, list)
    }

    #[boundary(writes)]
    fn many_writing(&self, thread: &Thread, list: Values) -> Values {
        self.run_many(thread, list)
    }

    #[inline]
    pub fn run(&self, frame: &Frame, arguments: Arguments) -> Values {
        let (thread, count) = (frame.thread(), arguments.len());
        if count <= 4 {
            self.few.enter();
            let (a, b) = (arguments.get(frame, 0), arguments.get(frame, 1));
            let (c, d) = (arguments.get(frame, 2), arguments.get(frame, 3));
            if self.writes {
                return self.few_writing(thread, count, a, b, c, d);
            }
            return self.few_allocating(thread, count, a, b, c, d);
        }
        self.many.enter();
        // The arguments must stay where they are, in case the built-in declines.
        let top = frame.top();
        for slot in explode(arguments.window() + 1..top) {
            frame.push(frame.get(slot));
        }
        let list = Values::pop_with(frame, top, arguments.rest());
        if self.writes { self.many_writing(thread, list) } else { self.many_allocating(thread, list) }
    }
}

#[partial]
impl Intrinsic for Leaf {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        Ok(self.run(frame, arguments))
    }
}
