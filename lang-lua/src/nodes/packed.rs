//! A constructor that is data. Its holes are evaluated first, and then all its tables are made in one call, which no
//! program can tell from making them on the way.

use std::cell::RefCell;
use std::rc::Rc;

use perigord_runtime::{
    Expression, Fields, Frame, Gc, Node, Object, ObjectSite, Part, Slice, Str, Thread, Thrown, Trace, Value, Values,
    boundary, explode, heap_type, partial,
};
use smallvec::SmallVec;

use super::operands::Pair;
use crate::inspect::Loaded;
use crate::semantics::raw_set;
use crate::semantics::work::count_key;
use crate::syntax::packed::{Item, Items, MAX_PLAIN_FIELDS};
use crate::syntax::tree::{Constant, StringId};

/// How many positional items PUC Lua stores at a time, which shows when a keyed item has the same key.
pub(crate) const BATCH: usize = 50;

#[derive(Fields, Part)]
pub(crate) struct Hole {
    pub(crate) is_keyed: bool,
    /// Whether it ends its table, and gives all its values.
    pub(crate) is_open: bool,
    /// The key, if there is one, and the value.
    pub(crate) entry: Pair,
    pub(crate) site: u32,
}

#[derive(Node)]
pub(crate) struct PackedTable {
    /// It has every string that the items name.
    #[untraced]
    pub(crate) loaded: Rc<Loaded>,
    pub(crate) start: u32,
    pub(crate) holes: Slice<Hole>,
    /// About what the tables take.
    pub(crate) bytes: usize,
    pub(crate) site: u32,
}

/// The key and the value of each hole so far. An open one has its list for a value.
#[derive(Default, Fields, Trace)]
struct Filled {
    entries: RefCell<Vec<(Value, Value)>>,
}
heap_type!(Filled);

#[boundary(writes)]
fn start_filling(thread: &Thread) -> Value {
    Value::host(thread.alloc_boxed(Filled::default()))
}

#[boundary(writes)]
fn fill(thread: &Thread, filled: Value, key: Value, value: Value) {
    // Only `debug.setlocal` can have put anything else in the slot.
    if let Some(filled) = filled.as_host::<Filled>() {
        filled.entries.borrow_mut().push((key, value));
        thread.wrote(filled);
    }
}

/// Raises the error for a key that no table takes, before any later hole is evaluated.
#[boundary]
fn check_key(thread: &Thread, key: Value) -> Result<(), Thrown> {
    if key.is_nil() || key.as_float().is_some_and(f64::is_nan) {
        raw_set(thread, Object::new(thread), key, key)?;
    }
    Ok(())
}

#[partial]
impl Expression for PackedTable {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let (thread, slot) = (frame.thread(), frame.top());
        frame.push(if self.holes.is_empty() { Value::NIL } else { start_filling(thread) });
        for hole in explode(&self.holes) {
            let (key, value) = if hole.is_open {
                (Value::NIL, hole.entry.right.evaluate_all(frame)?.to_slot())
            } else {
                hole.entry.evaluate(frame)?
            };
            if hole.is_keyed {
                count_key(frame, hole.site, key)?;
                frame.at(hole.site);
                check_key(thread, key)?;
            }
            fill(thread, frame.get(slot), key, value);
        }
        frame.at(self.site);
        self.make(thread, frame.pop())
    }
}

#[partial]
impl PackedTable {
    #[boundary]
    fn make(&self, thread: &Thread, filled: Value) -> Result<Value, Thrown> {
        let entries = filled.as_host::<Filled>().map(|filled| filled.entries.take()).unwrap_or_default();
        let lists = self.holes.iter().zip(&entries).filter(|(hole, _)| hole.is_open);
        let bytes =
            self.bytes + lists.map(|(_, entry)| Values::from_slot(entry.1).len()).sum::<usize>() * size_of::<Value>();
        if !thread.allows(bytes / size_of::<Value>()) {
            return Err(thread.stopped());
        } else if !thread.has_room(bytes) {
            return Err(thread.out_of_memory());
        }
        let (items, holes) = (self.loaded.chunk.items(self.start), self.holes.iter().zip(&entries));
        let mut maker = Maker { thread, loaded: &self.loaded, items, holes, waiting: Vec::new() };
        Ok(thread.on_large_stack(|| maker.field().1.first()))
    }
}

/// Nothing here is a safepoint, so values need no root.
struct Maker<'a> {
    thread: &'a Thread,
    loaded: &'a Loaded,
    items: Items<'a>,
    holes: std::iter::Zip<std::slice::Iter<'a, Hole>, std::slice::Iter<'a, (Value, Value)>>,
    /// The fields of the open tables that have not been stored yet, with nil for no key.
    waiting: Vec<(Value, Value)>,
}

impl Maker<'_> {
    #[inline(always)]
    fn constant(&self, constant: Constant) -> Value {
        constant_value(constant, |id| self.loaded.strings[id.0 as usize].get().expect("the builder made it"))
    }

    /// The next field's key, or nil if it has none, and its values.
    #[inline(always)]
    fn field(&mut self) -> (Value, Values) {
        let mut key = Value::NIL;
        loop {
            let value = match self.items.read() {
                Item::Key(constant) => {
                    key = self.constant(constant);
                    continue;
                }
                Item::Value(constant) => self.constant(constant),
                Item::Open { fields, keyed } => Value::object(self.table(fields, keyed)),
                Item::Hole => match self.holes.next() {
                    Some((hole, &(_, list))) if hole.is_open => return (key, Values::from_slot(list)),
                    // A slot that a debugger has changed may hold the entries of another constructor, and so a list.
                    Some((_, &(key, value))) => return (key, Values::one(Values::from_slot(value).first())),
                    None => return (key, Values::NONE),
                },
                Item::Close => unreachable!("a table has as many fields as it says"),
            };
            return (key, Values::one(value));
        }
    }

    fn table(&mut self, fields: usize, keyed: usize) -> Gc<Object> {
        let table = if keyed == 0 { self.list(fields) } else { self.mixed(fields, keyed) };
        self.items.read();
        table
    }

    fn list(&mut self, length: usize) -> Gc<Object> {
        let (thread, table) = (self.thread, ObjectSite::new(self.thread, &[]).allocate(self.thread));
        if length > 0 {
            table.begin_elements(thread, length);
            for _ in 0..length {
                match self.field().1 {
                    values if values.is_single() => table.push_element(thread, values.first()),
                    values => table.push_elements(thread, values),
                }
            }
            table.end_elements();
        }
        table
    }

    /// Positional items are stored in batches, as by [`BuildTable`](super::tables::BuildTable).
    fn mixed(&mut self, fields: usize, keyed: usize) -> Gc<Object> {
        let (thread, first) = (self.thread, self.waiting.len());
        let read_ahead = if fields <= MAX_PLAIN_FIELDS { fields } else { 0 };
        (0..read_ahead).for_each(|_| self.wait_for_field());
        if let Some(table) = (read_ahead > 0).then(|| record(thread, &self.waiting[first..])).flatten() {
            self.waiting.truncate(first);
            return table;
        }
        let table = ObjectSite::new(thread, &[]).allocate(thread);
        table.reserve_elements(thread, fields - keyed);
        let (mut batch, mut keys) = (Vec::new(), 1..);
        let mut flush = |batch: &mut Vec<Value>| {
            batch.drain(..).zip(&mut keys).for_each(|(item, key)| table.set_int(thread, key, item))
        };
        for index in read_ahead..=fields {
            for (key, value) in self.waiting.drain(first..) {
                if key.is_nil() {
                    batch.push(value)
                } else {
                    table.set(thread, key, value)
                }
                if batch.len() == BATCH {
                    flush(&mut batch);
                }
            }
            if index < fields {
                self.wait_for_field();
            }
        }
        flush(&mut batch);
        table
    }

    fn wait_for_field(&mut self) {
        match self.field() {
            (key, values) if values.is_single() => self.waiting.push((key, values.first())),
            (key, values) => self.waiting.extend(values.iter().map(|value| (key, value))),
        }
    }
}

/// The table with its final shape, if its keys are distinct names.
fn record(thread: &Thread, fields: &[(Value, Value)]) -> Option<Gc<Object>> {
    let keyed = || fields.iter().filter(|(key, _)| !key.is_nil());
    let names: SmallVec<[Gc<Str>; 8]> = keyed().map(|(key, _)| key.as_str()).collect::<Option<_>>()?;
    let site = Some(ObjectSite::new(thread, &names)).filter(|site| site.fields() == names.len())?;
    let table = site.allocate(thread);
    keyed().enumerate().for_each(|(index, &(_, value))| site.initialize(thread, table, index, value));
    if fields.len() > names.len() {
        table.begin_elements(thread, fields.len() - names.len());
        fields.iter().filter(|(key, _)| key.is_nil()).for_each(|&(_, value)| table.push_element(thread, value));
        table.end_elements();
    }
    Some(table)
}

#[inline(always)]
pub(crate) fn constant_value(constant: Constant, string: impl FnOnce(StringId) -> Gc<Str>) -> Value {
    match constant {
        Constant::Nil => Value::NIL,
        Constant::Bool(truth) => Value::bool(truth),
        Constant::Int(int) => Value::int(int),
        Constant::Float(float) => Value::float(float),
        Constant::String(id) => Value::str(string(id)),
    }
}
