//! Reading and writing fields and elements. Globals are fields of `_ENV`.
//!
//! The runtime's caches find a table's own values and those that it inherits from plain `__index` tables. What they
//! leave open goes to a node that is made on first need, with caches of its own for the metamethod.

use perigord_runtime::{
    BranchProfile, ElementRead, ElementWrite, Expression, FieldRead, FieldWrite, Fields, Flat, Flow, Frame, Gc,
    MAX_SHORT_STRING, Node, Object, Operand, Part, Reflect, Statement, Thread, Thrown, Value, Values, in_interpreter,
    partial, specialize,
};

use super::metamethod::Metamethod;
use super::operands::{Operands, Pair};
use crate::event::Event;
use crate::semantics::work::{count_key, text_length};
use crate::semantics::{Delegate, MAX_CACHED_DELEGATIONS, index_after, raw_set, set_index};

#[partial]
pub(crate) trait ReadCache: Part + Reflect + Sized + 'static {
    /// The value, if the interpreter finds it with no call.
    fn at_hand(&self, table: Gc<Object>, key: Value) -> Option<Value>;

    /// The value, or none if the metatable must be asked.
    fn read(&self, thread: &Thread, table: Gc<Object>, key: Value) -> Option<Value>;

    /// A cache for the same key that has seen nothing.
    #[native]
    fn fresh(&self) -> Self;
}

#[partial]
impl ReadCache for FieldRead {
    #[inline(always)]
    fn at_hand(&self, table: Gc<Object>, _key: Value) -> Option<Value> {
        self.peek(table)
    }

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
    fn at_hand(&self, table: Gc<Object>, key: Value) -> Option<Value> {
        self.peek(table, key)
    }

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
    cases: LookupCases<C>,
}

#[derive(Node)]
struct Delegation<C: ReadCache> {
    to_table: BranchProfile,
    to_nothing: BranchProfile,
    metamethod: Metamethod,
    next: Lookup<C>,
}

/// The cases are for what the cache leaves open. `depth` is how many `__index` tables lie before this lookup.
#[specialize(cases = LookupCases, holds(site: u32, depth: u8))]
impl<C: ReadCache> Lookup<C> {
    #[native]
    pub(crate) fn new(cache: C, site: u32) -> Self {
        Lookup { cache, cases: LookupCases::new(site, 0) }
    }

    #[inline(always)]
    pub(super) fn get(&self, frame: &Frame, object: Value, key: Value) -> Result<Value, Thrown> {
        if in_interpreter()
            && let Some(table) = object.as_object()
            && let Some(value) = C::at_hand(&self.cache, table, key)
        {
            return Ok(value);
        }
        self.search(frame, object, key)
    }

    #[inline(never)]
    fn search(&self, frame: &Frame, object: Value, key: Value) -> Result<Value, Thrown> {
        if let Some(table) = object.as_object()
            && let Some(value) = C::read(&self.cache, frame.thread(), table, key)
        {
            return Ok(value);
        }
        self.execute(frame, object, key)
    }

    #[case(guard = self.cases.depth < MAX_CACHED_DELEGATIONS, child(index: Delegation<C> = self.delegation(thread)))]
    fn metamethod(frame: &Frame, object: Value, key: Value, index: &Delegation<C>) -> Result<Option<Value>, Thrown> {
        Ok(Some(match Delegate::of(object, index.metamethod.of(frame.thread(), object)) {
            Delegate::Table(table) => {
                index.to_table.enter();
                index.next.search(frame, Value::object(table), key)?
            }
            Delegate::Function(handler) => index.metamethod.apply(frame, handler, object, key)?,
            Delegate::Raw(_) => {
                index.to_nothing.enter();
                Value::NIL
            }
            Delegate::Other => return Ok(None),
        }))
    }

    #[fallback]
    fn others(&self, thread: &Thread, object: Value, key: Value) -> Result<Value, Thrown> {
        index_after(thread, usize::from(self.cases.depth), object, key)
    }

    #[native]
    fn delegation(&self, thread: &Thread) -> Delegation<C> {
        let ([to_table, to_nothing], site) = (Default::default(), self.cases.site);
        let next = Lookup { cache: self.cache.fresh(), cases: LookupCases::new(site, self.cases.depth + 1) };
        Delegation { to_table, to_nothing, metamethod: Metamethod::new(thread, Event::Index, site), next }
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
        if in_interpreter()
            && let Some(object) = self.object.peek(frame)
        {
            return self.lookup.get_field(frame, object);
        }
        self.nested(frame)
    }
}

#[partial]
impl GetField {
    #[inline(never)]
    fn nested(&self, frame: &Frame) -> Result<Value, Thrown> {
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
        // Only a long string counts as work.
        if in_interpreter()
            && let Some((object, key)) = self.place.at_hand(frame)
            && text_length(key) <= MAX_SHORT_STRING
        {
            return self.lookup.get(frame, object, key);
        }
        self.nested(frame)
    }
}

#[partial]
impl GetElement {
    #[inline(never)]
    fn nested(&self, frame: &Frame) -> Result<Value, Thrown> {
        let (object, key) = self.place.evaluate(frame)?;
        count_key(frame, self.lookup.cases.site, key)?;
        self.lookup.get(frame, object, key)
    }
}

/// What a store does when its cache declines.
#[derive(Fields, Part)]
pub(crate) struct Interception {
    cases: InterceptionCases,
}

#[derive(Clone, Copy, Flat)]
#[flat(control)]
pub(crate) enum Store {
    Done,
    /// The table has no `__newindex`, so the node should store the value itself.
    Raw(Gc<Object>),
}

#[specialize(cases = InterceptionCases, holds(site: u32), result = Store)]
impl Interception {
    #[native]
    pub(crate) fn new(site: u32) -> Self {
        Interception { cases: InterceptionCases::new(site) }
    }

    #[case(child(guard: Metamethod = Metamethod::new(thread, Event::NewIndex, self.cases.site)))]
    fn metamethod(
        frame: &Frame,
        object: Value,
        key: Value,
        value: Value,
        guard: &Metamethod,
    ) -> Result<Option<Store>, Thrown> {
        if let Some(table) = object.as_object()
            && table.is_read_only(frame.thread())
        {
            return Ok(None);
        }
        match Delegate::of(object, guard.of(frame.thread(), object)) {
            Delegate::Raw(table) => Ok(Some(Store::Raw(table))),
            Delegate::Function(handler) => {
                let window = frame.top();
                frame.push(Value::function(handler));
                frame.push(object);
                frame.push(key);
                frame.push(value);
                guard.call.call_all(frame, window, handler, Values::NONE)?;
                Ok(Some(Store::Done))
            }
            _ => Ok(None),
        }
    }

    #[fallback]
    fn others(thread: &Thread, object: Value, key: Value, value: Value) -> Result<Store, Thrown> {
        set_index(thread, object, key, value)?;
        Ok(Store::Done)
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
            && !table.is_read_only(frame.thread())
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
        if let Store::Raw(table) = self.interception.execute(frame, object, Value::str(self.write.key()), value)? {
            self.write.set(frame.thread(), table, value);
        }
        Ok(Flow::Normal)
    }
}

#[derive(Node)]
pub(crate) struct SetElement {
    /// Whether the object, and the key, are a local or a constant, which is read after the value.
    pub(crate) object_waits: bool,
    pub(crate) key_waits: bool,
    pub(crate) refused: BranchProfile,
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
        count_key(frame, self.interception.cases.site, key)?;
        if let Some(table) = object.as_object()
            && !table.is_read_only(frame.thread())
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
        if let Store::Raw(table) = self.interception.execute(frame, object, key, value)?
            && !self.write.set(frame.thread(), table, key, value)
        {
            self.refused.enter();
            frame.at(self.interception.cases.site);
            raw_set(frame.thread(), table, key, value)?;
        }
        Ok(Flow::Normal)
    }
}
