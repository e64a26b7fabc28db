//! Tables, instances and sets of globals.

use perigord_runtime::host::{Globals, READ_ONLY};
use perigord_runtime::{Cursor, Thread, Value as Raw, Values};
use rustc_hash::FxHashSet;

use super::convert::depth::from_entry;
use super::handle::Handle;
use super::{Engine, Error, FromValue, IntoValue, Result, Value};

/// Growing is cheap beyond it, and a host's guess may come from a script.
const MAX_RESERVED: usize = 65_536;

/// A handle to a Lua table, a Lox instance, another language's object, or a set of globals. A sequence starts at the key 1.
///
/// The methods named `raw_` see only the table's own entries. The others do what the language would, and so may run its
/// metamethods.
///
/// `{:#?}` prints its own entries.
#[derive(Clone, PartialEq)]
pub struct Table(pub(super) Handle);

impl Engine {
    /// An empty table.
    pub fn create_table(&self) -> Result<Table> {
        let thread = self.state().open_to_allocate()?;
        Ok(Table(Handle::new(self, &thread, thread.embedded().new_table(&thread))))
    }

    /// An empty table with room for a sequence of this length, or of 65,536 if that is less.
    pub fn create_table_with_capacity(&self, length: usize) -> Result<Table> {
        let (table, thread) = (self.create_table()?, self.state().open()?);
        table.0.raw(&thread)?.as_object().inspect(|it| it.reserve_elements(&thread, length.min(MAX_RESERVED)));
        Ok(table)
    }

    /// A table with these keys and values.
    pub fn create_table_from(
        &self,
        entries: impl IntoIterator<Item = (impl IntoValue, impl IntoValue)>,
    ) -> Result<Table> {
        let table = self.create_table()?;
        entries.into_iter().try_for_each(|(key, value)| table.raw_set(key, value))?;
        Ok(table)
    }

    /// A table with these values at the keys from 1 up.
    pub fn create_sequence_from(&self, values: impl IntoIterator<Item = impl IntoValue>) -> Result<Table> {
        self.create_table_from((1_i64..).zip(values))
    }
}

impl Table {
    fn engine(&self) -> &Engine {
        &self.0.engine
    }

    /// `table[key]`, which is nil if there is none.
    pub fn get<V: FromValue>(&self, key: impl IntoValue) -> Result<V> {
        let key = key.into_value(self.engine())?;
        self.convert(&key, self.read(&key, false)?)
    }

    /// The table's own value for a key.
    pub fn raw_get<V: FromValue>(&self, key: impl IntoValue) -> Result<V> {
        let key = key.into_value(self.engine())?;
        self.convert(&key, self.read(&key, true)?)
    }

    /// Whether [`Table::get`] gives anything but nil.
    pub fn contains_key(&self, key: impl IntoValue) -> Result<bool> {
        Ok(!self.get::<Value>(key)?.is_nil())
    }

    fn convert<V: FromValue>(&self, key: &Value, value: Value) -> Result<V> {
        from_entry(value, self.engine()).map_err(|error| error.within(describe_key(key)))
    }

    pub(super) fn read(&self, key: &Value, is_raw: bool) -> Result<Value> {
        let (engine, thread) = (self.engine(), self.engine().state().open()?);
        let (language, table, key) = (thread.embedded(), self.0.raw(&thread)?, engine.raw(&thread, key)?);
        let mut value = language.raw_get(table, key);
        if value.is_nil() && !is_raw && may_run_code(table) {
            value = engine.run(&thread, || language.get(&thread, table, key).map(Values::one))?.first();
        }
        Ok(engine.wrap(&thread, value))
    }

    /// `table[key] = value`. In Lua, nil removes the key.
    pub fn set(&self, key: impl IntoValue, value: impl IntoValue) -> Result<()> {
        self.write(&key.into_value(self.engine())?, Some(&value.into_value(self.engine())?), false)
    }

    /// Sets the table's own value for a key.
    pub fn raw_set(&self, key: impl IntoValue, value: impl IntoValue) -> Result<()> {
        self.write(&key.into_value(self.engine())?, Some(&value.into_value(self.engine())?), true)
    }

    /// With no value it removes the key, even where an entry can hold nil.
    pub(super) fn write(&self, key: &Value, value: Option<&Value>, is_raw: bool) -> Result<()> {
        if key.is_nil() || matches!(key, Value::Number(number) if number.is_nan()) {
            return Err(Error::conversion("a table's key cannot be nil or NaN"));
        }
        let (engine, thread) = (self.engine(), self.engine().state().open_to_allocate()?);
        let (language, table) = (thread.embedded(), self.0.raw(&thread)?);
        let (key, value) = (engine.raw(&thread, key)?, value.map_or(Ok(Raw::NIL), |value| engine.raw(&thread, value))?);
        if is_raw || !may_run_code(table) {
            let refusal = |reason| if reason == READ_ONLY { Error::runtime(reason) } else { Error::conversion(reason) };
            return language.raw_set(&thread, table, key, value).map_err(refusal);
        }
        engine.run(&thread, || language.set(&thread, table, key, value).map(|()| Values::NONE)).map(drop)
    }

    /// The length of the sequence.
    pub fn len(&self) -> Result<usize> {
        let (engine, thread) = (self.engine(), self.engine().state().open()?);
        let table = self.0.raw(&thread)?;
        if !may_run_code(table) {
            return self.raw_len();
        }
        engine.unpack(&thread, engine.run(&thread, || thread.embedded().length(&thread, table).map(Values::one))?)
    }

    /// The length of the table's own sequence.
    pub fn raw_len(&self) -> Result<usize> {
        let thread = self.engine().state().open()?;
        Ok(thread.embedded().raw_length(self.0.raw(&thread)?))
    }

    /// Whether it has no entry of its own.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.entry_from(Cursor::START, &Value::Nil)?.is_none())
    }

    /// `last` is the key that the cursor is after.
    fn entry_from(&self, cursor: Cursor, last: &Value) -> Result<Option<(Value, Value, Cursor)>> {
        let (engine, thread) = (self.engine(), self.engine().state().open()?);
        let (table, key) = (self.0.raw(&thread)?, engine.raw(&thread, last)?);
        if !last.is_nil() && table.as_object().is_some_and(|table| table.cursor_after(key).is_none()) {
            return Err(Error::runtime("invalid key: it was removed, and others added, during the traversal"));
        }
        let entry = thread.embedded().entry_from(table, cursor);
        Ok(entry.map(|entry| (engine.wrap(&thread, entry.key), engine.wrap(&thread, entry.value), entry.next)))
    }

    /// Its own keys and values. If a key is added meanwhile, others may be skipped or repeated, and if the current
    /// one has been removed too, that may be an error.
    pub fn pairs<K: FromValue, V: FromValue>(&self) -> impl Iterator<Item = Result<(K, V)>> {
        let mut place = Some((Cursor::START, Value::Nil));
        std::iter::from_fn(move || {
            let entry = place.take().and_then(|(cursor, last)| self.entry_from(cursor, &last).transpose())?;
            Some(entry.and_then(|(key, value, next)| {
                place = Some((next, key.clone()));
                let value = self.convert(&key, value)?;
                Ok((from_entry(key, self.engine()).map_err(|error| error.within("a key"))?, value))
            }))
        })
    }

    /// Its own values from the key 1 up to the first that is nil.
    pub fn sequence_values<V: FromValue>(&self) -> impl Iterator<Item = Result<V>> {
        let mut index = Some(1);
        std::iter::from_fn(move || {
            let current = index.take()?;
            let value = self.read(&Value::Integer(current), true).map(|value| Some(value).filter(|it| !it.is_nil()));
            Some(value.transpose()?.and_then(|value| {
                index = Some(current + 1);
                self.convert(&Value::Integer(current), value)
            }))
        })
    }

    /// Calls `visit` with each of [`Table::pairs`].
    pub fn for_each<K: FromValue, V: FromValue>(&self, mut visit: impl FnMut(K, V) -> Result<()>) -> Result<()> {
        self.pairs().try_for_each(|pair| pair.and_then(|(key, value)| visit(key, value)))
    }

    /// Removes all its own entries. Its metatable stays.
    pub fn clear(&self) -> Result<()> {
        self.for_each(|key: Value, _: Value| self.write(&key, None, true))
    }

    /// Its metatable, whatever `__metatable` says. A Lox instance has none.
    pub fn metatable(&self) -> Result<Option<Table>> {
        let thread = self.engine().state().open()?;
        let class = self.0.raw(&thread)?.as_object().and_then(|table| table.class());
        let class = class.filter(|_| thread.embedded().has_open_classes());
        Ok(class.map(|class| Table(Handle::new(self.engine(), &thread, Raw::object(class)))))
    }

    /// Sets or removes its metatable. It fails in Lox.
    pub fn set_metatable(&self, metatable: Option<&Table>) -> Result<()> {
        let thread = self.engine().state().open_to_allocate()?;
        let table = self.object(self.engine(), &thread)?;
        if table.is_read_only(&thread) {
            return Err(Error::runtime(READ_ONLY));
        }
        table.set_class(&thread, metatable.map(|metatable| metatable.object(self.engine(), &thread)).transpose()?);
        Ok(())
    }

    fn object(&self, engine: &Engine, thread: &Thread) -> Result<perigord_runtime::Gc<perigord_runtime::Object>> {
        let object = self.0.raw_in(engine, thread)?.as_object().filter(|_| thread.embedded().has_open_classes());
        object.ok_or_else(no_metatables)
    }

    /// While a table is read-only, a write to it is an error, even a raw one or the host's, and so is setting its metatable.
    /// What it refers to is not affected: see [`Table::freeze`]. It fails in Lox.
    pub fn set_readonly(&self, is_read_only: bool) -> Result<()> {
        let thread = self.engine().state().open()?;
        let table = self.0.raw(&thread)?.as_object().filter(|_| thread.embedded().has_read_only_tables());
        let table = table.ok_or_else(|| Error::runtime("this language has no read-only tables"))?;
        table.set_read_only(&thread, is_read_only);
        Ok(())
    }

    /// See [`Table::set_readonly`].
    pub fn is_readonly(&self) -> Result<bool> {
        let thread = self.engine().state().open()?;
        Ok(self.0.raw(&thread)?.as_object().is_some_and(|table| table.is_read_only(&thread)))
    }

    /// Makes it read-only, with every table that it leads to through keys, values and metatables. The variables that its
    /// functions capture can still change.
    pub fn freeze(&self) -> Result<()> {
        let thread = self.engine().state().open()?;
        self.set_readonly(true)?;
        let (mut pending, mut seen) = (vec![self.0.raw(&thread)?], FxHashSet::default());
        while let Some(value) = pending.pop() {
            if let Some(table) = value.as_object().filter(|table| seen.insert(table.address())) {
                table.set_read_only(&thread, true);
                let referents =
                    table.entries().flat_map(|(key, value)| [key, value]).chain(table.class().map(Raw::object));
                pending.extend(referents.filter(|value| value.as_object().is_some()));
            }
        }
        Ok(())
    }
}

pub(super) fn no_metatables() -> Error {
    Error::runtime("this language has no metatables")
}

/// Whether the language may do more with it than reach its own entries.
fn may_run_code(table: Raw) -> bool {
    table.as_object().map_or_else(|| table.as_host::<Globals>().is_none(), |table| table.class().is_some())
}

pub(super) fn describe_key(key: &Value) -> String {
    match key {
        Value::String(name) => name.to_string_lossy(),
        Value::Integer(index) => format!("[{index}]"),
        other => format!("[a {}]", other.type_name()),
    }
}
