//! The basic functions that idiomatic Lua uses as if they were operators.

use perigord_runtime::{Arguments, ClassCache, ElementRead, ElementWrite, FieldRead, Frame, Intrinsic, Node, Nodes};
use perigord_runtime::{Fields, Gc, Object, Part, Paths, Tag, Thread, Thrown, Value, Values, partial};

use crate::event::Event;
use crate::library::builtin::Leaf;
use crate::semantics::work::needs_counting;
use crate::semantics::{metatable, raw_equals};
use crate::state::{Type, lua};

const USUAL: u16 = 1;
const OTHER: u16 = 2;
const HAS_METATABLE: u16 = 4;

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

/// Each type has a path of its own, on which its name is a constant that folds with the comparison that follows.
#[derive(Default, Node)]
pub struct TypeOf {
    paths: Paths,
}

#[partial]
impl TypeOf {
    #[inline(always)]
    fn name(&self, thread: &Thread, of: Type) -> Values {
        self.paths.enter(1u16 << (of as u16));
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
                self.paths.enter(1u16 << (Type::Userdata as u16));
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
    paths: Paths,
    general: Leaf,
}

impl Default for Select {
    fn default() -> Self {
        Select { paths: Paths::default(), general: Leaf::new(super::select, false) }
    }
}

#[partial]
impl Intrinsic for Select {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let selector = arguments.get(frame, 0);
        if let Some(position) = selector.as_int()
            && position > 0
        {
            self.paths.enter(USUAL);
            return Ok(arguments.take_from(frame, 1).skip(frame.thread(), position as usize - 1));
        }
        if asks_for_count(selector) {
            return Ok(Values::one(Value::int(arguments.len() as i64 - 1)));
        }
        self.paths.enter(OTHER);
        Ok(self.general.run(frame, arguments))
    }
}

#[derive(Node)]
pub struct ToNumber {
    paths: Paths,
    general: Leaf,
}

impl Default for ToNumber {
    fn default() -> Self {
        ToNumber { paths: Paths::default(), general: Leaf::new(super::tonumber, false) }
    }
}

#[partial]
impl Intrinsic for ToNumber {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let value = arguments.get(frame, 0);
        if arguments.len() == 1 && (value.tag() == Tag::Int || value.tag() == Tag::Float) {
            self.paths.enter(USUAL);
            return Ok(Values::one(value));
        }
        self.paths.enter(OTHER);
        Ok(self.general.run(frame, arguments))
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
    paths: Paths,
    field: FieldRead,
}

#[partial]
impl Handler {
    #[native]
    fn new(nodes: Nodes, event: Event) -> Self {
        Handler { paths: Paths::default(), field: FieldRead::new(event.key_string(nodes.thread())) }
    }

    #[inline(always)]
    fn of(&self, thread: &Thread, table: Gc<Object>) -> Value {
        let Some(metatable) = table.class() else { return Value::NIL };
        self.paths.enter(HAS_METATABLE);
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
    paths: Paths,
    shown: FieldRead,
}

impl GetMetatable {
    pub fn make(nodes: Nodes) -> &'static dyn Intrinsic {
        let shown = FieldRead::new(Event::Metatable.key_string(nodes.thread()));
        nodes.add(GetMetatable { paths: Paths::default(), shown })
    }
}

#[partial]
impl Intrinsic for GetMetatable {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let (thread, value) = (frame.thread(), arguments.get(frame, 0));
        if value.tag() != Tag::Object {
            self.paths.enter(OTHER);
            if arguments.is_empty() {
                return Ok(Values::DECLINED);
            }
        }
        let Some(found) = metatable(thread, value) else {
            self.paths.enter(USUAL);
            return Ok(Values::one(Value::NIL));
        };
        self.paths.enter(HAS_METATABLE);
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
            (Some(table), Some(class)) if self.protection.of(thread, table).is_nil() => {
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
