//! A table used as a stack, or as a short list of arguments, needs no call in compiled code.

use perigord_runtime::{Arguments, ElementRead, ElementWrite, Frame, Gc, Intrinsic, Node, Nodes, Object};
use perigord_runtime::{ObjectSite, Paths, Str, Thread, Thrown, Value, Values, explode, partial};

use super::list::has_own_length;
use crate::library::builtin::Leaf;

const AT_END: u16 = 1;
const HAS_CLASS: u16 = 2;
const GENERAL: u16 = 4;
/// The first of the paths for lists of one, two and three values.
const ONE_VALUE: u16 = 8;

/// The table, if its length is its own and nothing intercepts writes.
#[partial]
#[inline(always)]
fn stack(thread: &Thread, paths: &Paths, value: Value) -> Option<Gc<Object>> {
    let table = value.as_object()?;
    if table.class().is_some() {
        paths.enter(HAS_CLASS);
        if table.may_intercept() || !has_own_length(thread, table) {
            return None;
        }
    }
    Some(table)
}

#[derive(Node)]
pub struct Insert {
    paths: Paths,
    write: ElementWrite,
    general: Leaf,
}

impl Default for Insert {
    fn default() -> Self {
        Insert { paths: Paths::default(), write: ElementWrite::default(), general: Leaf::new(super::insert, true) }
    }
}

#[partial]
impl Intrinsic for Insert {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let thread = frame.thread();
        if arguments.len() == 2
            && let Some(table) = stack(thread, &self.paths, arguments.get(frame, 0))
        {
            self.paths.enter(AT_END);
            self.write.set(thread, table, Value::int(table.length() as i64 + 1), arguments.get(frame, 1));
            return Ok(Values::NONE);
        }
        self.paths.enter(GENERAL);
        Ok(self.general.run(frame, arguments))
    }
}

#[derive(Node)]
pub struct Remove {
    paths: Paths,
    read: ElementRead,
    write: ElementWrite,
    general: Leaf,
}

impl Default for Remove {
    fn default() -> Self {
        let (paths, read, write) = Default::default();
        Remove { paths, read, write, general: Leaf::new(super::remove, true) }
    }
}

#[partial]
impl Intrinsic for Remove {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let thread = frame.thread();
        if arguments.len() == 1
            && let Some(table) = stack(thread, &self.paths, arguments.get(frame, 0))
            && table.length() != 0
        {
            self.paths.enter(AT_END);
            let last = table.length() as i64;
            let removed = self.read.get_int(table, last);
            self.write.set(thread, table, Value::int(last), Value::NIL);
            return Ok(Values::one(removed));
        }
        self.paths.enter(GENERAL);
        Ok(self.general.run(frame, arguments))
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

#[derive(Node)]
pub struct Unpack {
    paths: Paths,
    read: ElementRead,
    general: Leaf,
}

impl Default for Unpack {
    fn default() -> Self {
        Unpack { paths: Paths::default(), read: ElementRead::default(), general: Leaf::new(super::unpack, false) }
    }
}

#[partial]
impl Intrinsic for Unpack {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        // A site that has seen long lists gains nothing from telling the short ones apart.
        if !self.paths.has(GENERAL)
            && arguments.len() == 1
            && let Some(table) = arguments.get(frame, 0).as_object()
            && table.class().is_none()
        {
            let (thread, length) = (frame.thread(), table.length());
            if length == 1 {
                self.paths.enter(ONE_VALUE);
                return Ok(Values::one(self.read.get_int(table, 1)));
            } else if length == 2 {
                self.paths.enter(ONE_VALUE << 1);
                return Ok(Values::two(thread, self.read.get_int(table, 1), self.read.get_int(table, 2)));
            } else if length == 3 {
                self.paths.enter(ONE_VALUE << 2);
                let (first, second) = (self.read.get_int(table, 1), self.read.get_int(table, 2));
                return Ok(Values::three(thread, first, second, self.read.get_int(table, 3)));
            }
        }
        self.paths.enter(GENERAL);
        Ok(self.general.run(frame, arguments))
    }
}
