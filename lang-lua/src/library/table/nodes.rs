//! A table used as a stack, or as a short list of arguments, needs no call in compiled code.

use perigord_runtime::{Arguments, ElementRead, ElementWrite, Frame, Gc, Intrinsic, Node, Nodes, Object};
use perigord_runtime::{BranchProfile, ObjectSite, Str, Thread, Thrown, Value, Values, explode, partial, specialize};

use super::list::has_own_length;
use crate::library::builtin::Leaf;

/// Whether the table's length is its own, and nothing intercepts writes.
#[partial]
#[inline(always)]
fn is_stack(thread: &Thread, has_metatable: &BranchProfile, table: Gc<Object>) -> bool {
    if table.is_read_only(thread) || table.is_sparse() {
        return false;
    } else if table.class().is_none() {
        return true;
    }
    has_metatable.enter();
    !table.may_intercept() && has_own_length(thread, table)
}

#[derive(Node)]
pub struct Insert {
    cases: InsertCases,
    has_metatable: BranchProfile,
    write: ElementWrite,
    general: Leaf,
}

impl Default for Insert {
    fn default() -> Self {
        Insert {
            cases: Default::default(),
            has_metatable: Default::default(),
            write: Default::default(),
            general: Leaf::new(super::insert, true),
        }
    }
}

#[specialize(cases = InsertCases, intrinsic)]
impl Insert {
    #[case(guard = arguments.len() == 2 && is_stack(thread, &self.has_metatable, table))]
    fn push(&self, thread: &Thread, table: Gc<Object>, value: Value) {
        self.write.set(thread, table, Value::int(table.length() as i64 + 1), value);
    }

    #[fallback(rare)]
    fn general(&self, frame: &Frame, arguments: Arguments) -> Values {
        self.general.run(frame, arguments)
    }
}

#[derive(Node)]
pub struct Remove {
    cases: RemoveCases,
    has_metatable: BranchProfile,
    read: ElementRead,
    write: ElementWrite,
    general: Leaf,
}

impl Default for Remove {
    fn default() -> Self {
        Remove {
            cases: Default::default(),
            has_metatable: Default::default(),
            read: Default::default(),
            write: Default::default(),
            general: Leaf::new(super::remove, true),
        }
    }
}

#[specialize(cases = RemoveCases, intrinsic)]
impl Remove {
    #[case(guard = arguments.len() == 1 && is_stack(thread, &self.has_metatable, table))]
    fn pop(&self, thread: &Thread, table: Gc<Object>) -> Option<Value> {
        let last = table.length() as i64;
        if last == 0 {
            return None;
        }
        let removed = self.read.get_int(table, last);
        self.write.set(thread, table, Value::int(last), Value::NIL);
        Some(removed)
    }

    #[fallback(rare)]
    fn general(&self, frame: &Frame, arguments: Arguments) -> Values {
        self.general.run(frame, arguments)
    }
}

#[derive(Node)]
pub struct Pack {
    site: ObjectSite,
}

impl Pack {
    pub fn make(nodes: Nodes) -> &'static dyn Intrinsic {
        nodes.add(Pack { site: ObjectSite::new(nodes.thread(), &[Str::new(nodes.thread(), "n")]) })
    }
}

#[partial]
impl Intrinsic for Pack {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let (thread, rest) = (frame.thread(), arguments.rest());
        let table = self.site.allocate(thread);
        self.site.initialize(thread, table, 0, Value::int(arguments.len() as i64));
        table.begin_elements(thread, arguments.len());
        for slot in explode(arguments.window() + 1..frame.top()) {
            table.push_element(thread, frame.get(slot));
        }
        for index in explode(0..rest.len()) {
            table.push_element(thread, rest.get(index));
        }
        table.end_elements();
        Ok(Values::one(Value::object(table)))
    }
}

#[partial]
#[inline(always)]
fn is_list_of(length: usize, arguments: Arguments, table: Gc<Object>) -> bool {
    arguments.len() == 1 && table.class().is_none() && !table.is_sparse() && table.length() == length
}

#[derive(Node)]
pub struct Unpack {
    cases: UnpackCases,
    read: ElementRead,
    general: Leaf,
}

impl Default for Unpack {
    fn default() -> Self {
        Unpack { cases: Default::default(), read: Default::default(), general: Leaf::new(super::unpack, false) }
    }
}

#[specialize(cases = UnpackCases, intrinsic)]
impl Unpack {
    #[case(guard = is_list_of(1, arguments, table))]
    fn one(&self, table: Gc<Object>) -> Value {
        self.read.get_int(table, 1)
    }

    #[case(guard = is_list_of(2, arguments, table))]
    fn two(&self, thread: &Thread, table: Gc<Object>) -> Values {
        Values::two(thread, self.read.get_int(table, 1), self.read.get_int(table, 2))
    }

    #[case(guard = is_list_of(3, arguments, table))]
    fn three(&self, thread: &Thread, table: Gc<Object>) -> Values {
        Values::three(thread, self.read.get_int(table, 1), self.read.get_int(table, 2), self.read.get_int(table, 3))
    }

    /// A site that has seen long lists gains nothing from telling the short ones apart.
    #[case(replaces(one, two, three))]
    fn general(&self, frame: &Frame, arguments: Arguments) -> Values {
        self.general.run(frame, arguments)
    }
}
