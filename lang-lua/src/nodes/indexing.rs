//! Reading and writing fields and elements. Globals are fields of `_ENV`.
//!
//! The runtime's caches find a table's own values and those that it inherits from plain `__index` tables. What they
//! leave open goes to a node that is made on first need, with caches of its own for the metamethod.

use perigord_runtime::{
    BranchProfile, Closure, ElementRead, ElementWrite, Expression, FieldRead, FieldWrite, Fields, Flow, Frame, Gc,
    Node, Object, Operand, Part, Paths, Reflect, Statement, Tag, Thread, Thrown, Value, Values, partial, unexpected,
};

use super::metamethod::Metamethod;
use super::operands::Pair;
use crate::event::Event;
use crate::semantics::work::count_key;
use crate::semantics::{MAX_CACHED_DELEGATIONS, index_after, set_index};
use crate::state::Lazy;

const TO_TABLE: u16 = 1;
const TO_NOTHING: u16 = 2;

#[partial]
pub(crate) trait ReadCache: Part + Reflect + Sized + 'static {
    /// The value, or none if the metatable must be asked.
    fn read(&self, thread: &Thread, table: Gc<Object>, key: Value) -> Option<Value>;

    /// A cache for the same key that has seen nothing.
    #[native]
    fn fresh(&self) -> Self;
}

#[partial]
impl ReadCache for FieldRead {
    #[inline(always)]
    fn read(&self, thread: &Thread, table: Gc<Object>, _key: Value) -> Option<Value> {
        self.get(thread, table)
    }

    #[native]
    fn fresh(&self) -> Self {
        FieldRead::new(self.key())
    }
}

#[partial]
impl ReadCache for ElementRead {
    #[inline(always)]
    fn read(&self, _thread: &Thread, table: Gc<Object>, key: Value) -> Option<Value> {
        let value = self.get(table, key);
        if !value.is_nil() || table.class().is_none() { Some(value) } else { None }
    }

    #[native]
    fn fresh(&self) -> Self {
        ElementRead::default()
    }
}

/// `object[key]`, for any object.
#[derive(Fields, Part)]
#[repr(C)]
pub(crate) struct Lookup<C: ReadCache> {
    pub(super) cache: C,
    site: u32,
    depth: u8,
    general: BranchProfile,
    delegation: Lazy<Delegation<C>>,
}

#[derive(Node)]
struct Delegation<C: ReadCache> {
    paths: Paths,
    metamethod: Metamethod,
    next: Lookup<C>,
}

#[partial]
impl<C: ReadCache> Lookup<C> {
    #[native]
    pub(crate) fn new(cache: C, site: u32) -> Self {
        Lookup { cache, site, depth: 0, general: BranchProfile::default(), delegation: Lazy::default() }
    }

    #[inline(always)]
    pub(super) fn get(&self, frame: &Frame, object: Value, key: Value) -> Result<Value, Thrown> {
        if let Some(table) = object.as_object()
            && let Some(value) = C::read(&self.cache, frame.thread(), table, key)
        {
            return Ok(value);
        }
        self.delegate(frame, object, key)
    }

    #[inline(never)]
    fn delegate(&self, frame: &Frame, object: Value, key: Value) -> Result<Value, Thrown> {
        if let Some(delegation) = self.delegation.get() {
            let handler = delegation.metamethod.of(frame.thread(), object);
            if let Some(table) = handler.as_object() {
                delegation.paths.enter(TO_TABLE);
                return delegation.next.get(frame, Value::object(table), key);
            }
            if let Some(handler) = handler.as_function() {
                return delegation.metamethod.apply(frame, handler, object, key);
            }
            if handler.is_nil() && object.tag() == Tag::Object {
                delegation.paths.enter(TO_NOTHING);
                return Ok(Value::NIL);
            }
            self.general.enter();
        } else if self.depth < MAX_CACHED_DELEGATIONS {
            unexpected();
            self.prepare(frame.thread(), frame.function());
        } else {
            self.general.enter();
        }
        frame.at(self.site);
        index_after(frame.thread(), usize::from(self.depth), object, key)
    }

    #[boundary(allocates)]
    #[cold]
    fn prepare(&self, thread: &Thread, owner: Gc<Closure>) {
        self.delegation.fill(thread, owner, || Delegation {
            paths: Paths::default(),
            metamethod: Metamethod::new(thread, Event::Index, self.site),
            next: Lookup { depth: self.depth + 1, ..Lookup::new(self.cache.fresh(), self.site) },
        });
    }
}

#[partial]
impl Lookup<FieldRead> {
    #[inline(always)]
    pub(super) fn get_field(&self, frame: &Frame, object: Value) -> Result<Value, Thrown> {
        self.get(frame, object, Value::str(self.cache.key()))
    }
}

#[derive(Node)]
#[repr(C)]
pub(crate) struct GetField {
    pub(crate) object: Operand,
    pub(crate) lookup: Lookup<FieldRead>,
}

#[partial]
impl Expression for GetField {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let object = self.object.evaluate(frame)?;
        self.lookup.get_field(frame, object)
    }
}

/// A field of an upvalue, which is what a global usually is.
#[derive(Node)]
#[repr(C)]
pub(crate) struct GetUpvalueField {
    pub(crate) upvalue: usize,
    pub(crate) lookup: Lookup<FieldRead>,
}

#[partial]
impl Expression for GetUpvalueField {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        self.lookup.get_field(frame, frame.function().capture(self.upvalue).get())
    }
}

#[derive(Node)]
#[repr(C)]
pub(crate) struct GetElement {
    pub(crate) place: Pair,
    pub(crate) lookup: Lookup<ElementRead>,
}

#[partial]
impl Expression for GetElement {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let (object, key) = self.place.evaluate(frame)?;
        count_key(frame, self.lookup.site, key)?;
        self.lookup.get(frame, object, key)
    }
}

/// What a store does when its cache declines.
#[derive(Fields, Part)]
pub(crate) struct Interception {
    site: u32,
    general: BranchProfile,
    metamethod: Lazy<Metamethod>,
}

#[partial]
impl Interception {
    #[native]
    pub(crate) fn new(site: u32) -> Self {
        Interception { site, general: BranchProfile::default(), metamethod: Lazy::default() }
    }

    /// The table, if its metatable is found to have no `__newindex`.
    #[inline(always)]
    fn unguarded(&self, thread: &Thread, object: Value) -> Option<Gc<Object>> {
        if self.metamethod.get()?.of(thread, object).is_nil() { object.as_object() } else { None }
    }

    fn store(&self, frame: &Frame, object: Value, key: Value, value: Value) -> Result<Flow, Thrown> {
        if let Some(metamethod) = self.metamethod.get() {
            if let Some(handler) = metamethod.of(frame.thread(), object).as_function() {
                let window = frame.top();
                frame.push(Value::function(handler));
                frame.push(object);
                frame.push(key);
                frame.push(value);
                metamethod.call.call_all(frame, window, handler, Values::NONE)?;
                return Ok(Flow::Normal);
            }
            self.general.enter();
        } else {
            unexpected();
            self.prepare(frame.thread(), frame.function());
        }
        frame.at(self.site);
        set_index(frame.thread(), object, key, value)?;
        Ok(Flow::Normal)
    }

    #[boundary(allocates)]
    #[cold]
    fn prepare(&self, thread: &Thread, owner: Gc<Closure>) {
        self.metamethod.fill(thread, owner, || Metamethod::new(thread, Event::NewIndex, self.site));
    }
}

#[derive(Node)]
#[repr(C)]
pub(crate) struct SetField {
    /// The object and the value.
    pub(crate) operands: Pair,
    pub(crate) write: FieldWrite,
    pub(crate) interception: Interception,
}

#[partial]
impl Statement for SetField {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let (object, value) = self.operands.evaluate(frame)?;
        if let Some(table) = object.as_object()
            && self.write.try_set(frame.thread(), table, value)
        {
            return Ok(Flow::Normal);
        }
        self.intercept(frame, object, value)
    }
}

#[partial]
impl SetField {
    #[inline(never)]
    fn intercept(&self, frame: &Frame, object: Value, value: Value) -> Result<Flow, Thrown> {
        if let Some(table) = self.interception.unguarded(frame.thread(), object) {
            self.write.set(frame.thread(), table, value);
            return Ok(Flow::Normal);
        }
        self.interception.store(frame, object, Value::str(self.write.key()), value)
    }
}

#[derive(Node)]
pub(crate) struct SetElement {
    /// Whether the object, and the key, are a local or a constant, which is read after the value.
    pub(crate) object_waits: bool,
    pub(crate) key_waits: bool,
    pub(crate) place: Pair,
    pub(crate) value: Operand,
    pub(crate) write: ElementWrite,
    pub(crate) interception: Interception,
}

#[partial]
impl Statement for SetElement {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let (object, key, value) = if self.key_waits {
            let (object, value) = self.place.evaluate_with(frame, &self.value)?;
            (object, self.place.right.evaluate(frame)?, value)
        } else if self.object_waits {
            let key = self.place.right.evaluate(frame)?;
            let (key, value) = self.value.evaluate_after(frame, key)?;
            (self.place.left.evaluate(frame)?, key, value)
        } else {
            let (object, key) = self.place.evaluate(frame)?;
            frame.push(object);
            let (key, value) = self.value.evaluate_after(frame, key)?;
            (frame.pop(), key, value)
        };
        count_key(frame, self.interception.site, key)?;
        if let Some(table) = object.as_object()
            && self.write.try_set(frame.thread(), table, key, value)
        {
            return Ok(Flow::Normal);
        }
        self.intercept(frame, object, key, value)
    }
}

#[partial]
impl SetElement {
    #[inline(never)]
    fn intercept(&self, frame: &Frame, object: Value, key: Value, value: Value) -> Result<Flow, Thrown> {
        if let Some(table) = self.interception.unguarded(frame.thread(), object)
            && self.write.set(frame.thread(), table, key, value)
        {
            return Ok(Flow::Normal);
        }
        self.interception.store(frame, object, key, value)
    }
}
