//! The basic functions that idiomatic Lua uses as if they were operators.

use perigord_runtime::{Arguments, ClassCache, ElementRead, ElementWrite, FieldRead, Frame, Intrinsic, Node, Nodes};
use perigord_runtime::{
    BranchProfile, Fields, Gc, Object, Part, Str, Tag, Thread, Thrown, Value, Values, partial, specialize,
};

use crate::event::Event;
use crate::library::builtin::Leaf;
use crate::semantics::work::needs_counting;
use crate::semantics::{is_number, metatable, raw_equals};
use crate::state::{Type, lua};

#[derive(Default, Node)]
pub struct Assert {}

#[partial]
impl Intrinsic for Assert {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        if !arguments.get(frame, 0).is_truthy() {
            return Ok(Values::DECLINED);
        }
        Ok(arguments.take_from(frame, 0))
    }
}

/// Each type has a path of its own, on which its name is a constant that folds with the comparison that follows. The
/// interpreter finds that path faster by one jump than it would by trying a case for each.
#[derive(Default, Node)]
pub struct TypeOf {
    seen: [BranchProfile; Type::LightUserdata as usize + 1],
}

#[partial]
impl TypeOf {
    #[inline(always)]
    fn name(&self, thread: &Thread, of: Type) -> Values {
        self.seen[of as usize].enter();
        Values::one(Value::str(of.name_string(thread)))
    }
}

#[partial]
impl Intrinsic for TypeOf {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let (thread, value) = (frame.thread(), arguments.get(frame, 0));
        Ok(match value.tag() {
            Tag::Object => self.name(thread, Type::Table),
            Tag::Str => self.name(thread, Type::String),
            Tag::Int | Tag::Float => self.name(thread, Type::Number),
            Tag::Function => self.name(thread, Type::Function),
            Tag::Bool => self.name(thread, Type::Boolean),
            Tag::Nil if arguments.is_empty() => Values::DECLINED,
            Tag::Nil => self.name(thread, Type::Nil),
            _ => {
                self.seen[Type::Userdata as usize].enter();
                Values::one(Value::str(Type::of(value).name_string(thread)))
            }
        })
    }
}

#[partial]
#[inline(always)]
pub fn asks_for_count(selector: Value) -> bool {
    match selector.as_str() {
        Some(text) => text.byte(0).unwrap_or(0) == b'#',
        None => false,
    }
}

#[derive(Node)]
pub struct Select {
    cases: SelectCases,
    general: Leaf,
}

impl Default for Select {
    fn default() -> Self {
        Select { cases: Default::default(), general: Leaf::new(super::select, false) }
    }
}

#[specialize(cases = SelectCases, intrinsic)]
impl Select {
    #[case(guard = position > 0)]
    fn from_position(frame: &Frame, arguments: Arguments, position: i64) -> Values {
        if arguments.wants_one() {
            return Values::one(arguments.get(frame, position as usize));
        }
        arguments.take_from(frame, 1).skip(frame.thread(), position as usize - 1)
    }

    #[case(guard = position < 0 && position > -(arguments.len() as i64))]
    fn from_end(frame: &Frame, arguments: Arguments, position: i64) -> Values {
        Self::from_position(frame, arguments, arguments.len() as i64 + position)
    }

    #[case(guard = asks_for_count(Value::str(_selector)))]
    fn count(arguments: Arguments, _selector: Gc<Str>) -> i64 {
        arguments.len() as i64 - 1
    }

    #[fallback(rare)]
    fn general(&self, frame: &Frame, arguments: Arguments) -> Values {
        self.general.run(frame, arguments)
    }
}

#[derive(Node)]
pub struct ToNumber {
    cases: ToNumberCases,
    general: Leaf,
}

impl Default for ToNumber {
    fn default() -> Self {
        ToNumber { cases: Default::default(), general: Leaf::new(super::tonumber, false) }
    }
}

#[specialize(cases = ToNumberCases, intrinsic)]
impl ToNumber {
    #[case(guard = arguments.len() == 1 && is_number(value))]
    fn number(value: Value) -> Value {
        value
    }

    #[fallback]
    fn general(&self, frame: &Frame, arguments: Arguments) -> Values {
        self.general.run(frame, arguments)
    }
}

#[partial]
#[inline(always)]
pub fn ipairs(thread: &Thread, value: Value) -> Values {
    Values::three(thread, Value::function(lua(thread).ipairs_step), value, Value::int(0))
}

#[derive(Default, Node)]
pub struct Ipairs {}

#[partial]
impl Intrinsic for Ipairs {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        Ok(if arguments.is_empty() { Values::DECLINED } else { ipairs(frame.thread(), arguments.get(frame, 0)) })
    }
}

#[partial]
#[inline(always)]
pub fn pairs(thread: &Thread, value: Value) -> Values {
    Values::three(thread, Value::function(lua(thread).next), value, Value::NIL)
}

/// Reads one field of the metatables that a site sees.
#[derive(Fields, Part)]
struct Handler {
    has_metatable: BranchProfile,
    field: FieldRead,
}

#[partial]
impl Handler {
    #[native]
    fn new(nodes: Nodes, event: Event) -> Self {
        Handler { has_metatable: BranchProfile::default(), field: FieldRead::new(event.key_string(nodes.thread())) }
    }

    #[inline(always)]
    fn of(&self, thread: &Thread, table: Gc<Object>) -> Value {
        let Some(metatable) = table.class() else { return Value::NIL };
        self.has_metatable.enter();
        self.field.get_own(thread, metatable)
    }
}

#[derive(Node)]
pub struct Pairs {
    handler: Handler,
}

impl Pairs {
    pub fn make(nodes: Nodes) -> &'static dyn Intrinsic {
        nodes.add(Pairs { handler: Handler::new(nodes, Event::Pairs) })
    }
}

#[partial]
impl Intrinsic for Pairs {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let (thread, value) = (frame.thread(), arguments.get(frame, 0));
        match value.as_object() {
            Some(table) if self.handler.of(thread, table).is_nil() => Ok(pairs(thread, value)),
            _ => Ok(Values::DECLINED),
        }
    }
}

#[derive(Node)]
pub struct GetMetatable {
    of_no_table: BranchProfile,
    has_none: BranchProfile,
    has_metatable: BranchProfile,
    shown: FieldRead,
}

impl GetMetatable {
    pub fn make(nodes: Nodes) -> &'static dyn Intrinsic {
        let shown = FieldRead::new(Event::Metatable.key_string(nodes.thread()));
        let [of_no_table, has_none, has_metatable] = Default::default();
        nodes.add(GetMetatable { of_no_table, has_none, has_metatable, shown })
    }
}

#[partial]
impl Intrinsic for GetMetatable {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let (thread, value) = (frame.thread(), arguments.get(frame, 0));
        if value.tag() != Tag::Object {
            self.of_no_table.enter();
            if arguments.is_empty() {
                return Ok(Values::DECLINED);
            }
        }
        let Some(found) = metatable(thread, value) else {
            self.has_none.enter();
            return Ok(Values::one(Value::NIL));
        };
        self.has_metatable.enter();
        let shown = self.shown.get_own(thread, found);
        Ok(Values::one(if shown.is_nil() { Value::object(found) } else { shown }))
    }
}

#[derive(Node)]
pub struct SetMetatable {
    protection: Handler,
    classes: ClassCache,
}

impl SetMetatable {
    pub fn make(nodes: Nodes) -> &'static dyn Intrinsic {
        nodes.add(SetMetatable { protection: Handler::new(nodes, Event::Metatable), classes: ClassCache::default() })
    }
}

#[partial]
impl Intrinsic for SetMetatable {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let thread = frame.thread();
        match (arguments.get(frame, 0).as_object(), arguments.get(frame, 1).as_object()) {
            (Some(table), Some(class)) if self.protection.of(thread, table).is_nil() && !table.is_read_only(thread) => {
                self.classes.set(thread, table, class);
                Ok(Values::one(Value::object(table)))
            }
            _ => Ok(Values::DECLINED),
        }
    }
}

#[derive(Default, Node)]
pub struct RawEqual {}

#[partial]
impl Intrinsic for RawEqual {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        if arguments.len() < 2 || needs_counting(frame.thread(), arguments.get(frame, 0)) {
            return Ok(Values::DECLINED);
        }
        Ok(Values::one(Value::bool(raw_equals(arguments.get(frame, 0), arguments.get(frame, 1)))))
    }
}

#[derive(Default, Node)]
pub struct RawGet {
    read: ElementRead,
}

#[partial]
impl Intrinsic for RawGet {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let key = arguments.get(frame, 1);
        match arguments.get(frame, 0).as_object() {
            Some(table) if arguments.len() >= 2 && !needs_counting(frame.thread(), key) => {
                Ok(Values::one(self.read.get(table, key)))
            }
            _ => Ok(Values::DECLINED),
        }
    }
}

#[derive(Default, Node)]
pub struct RawSet {
    write: ElementWrite,
}

#[partial]
impl Intrinsic for RawSet {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        if let Some(table) = arguments.get(frame, 0).as_object()
            && arguments.len() >= 3
            && !table.is_read_only(frame.thread())
            && !needs_counting(frame.thread(), arguments.get(frame, 1))
            && self.write.set(frame.thread(), table, arguments.get(frame, 1), arguments.get(frame, 2))
        {
            return Ok(Values::one(Value::object(table)));
        }
        Ok(Values::DECLINED)
    }
}

#[partial]
#[inline(always)]
pub fn raw_length(value: Value) -> Option<Value> {
    match value.as_object() {
        Some(table) => Some(Value::int(table.length() as i64)),
        None => Some(Value::int(value.as_str()?.len() as i64)),
    }
}

#[derive(Default, Node)]
pub struct RawLen {}

#[partial]
impl Intrinsic for RawLen {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let Some(length) = raw_length(arguments.get(frame, 0)) else { return Ok(Values::DECLINED) };
        Ok(Values::one(length))
    }
}
