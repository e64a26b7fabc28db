//! What a table cannot say for itself: that an entry is nothing, and whether it is a sequence or a map.
//!
//! A table's *mark* is a boolean under a key that no script can make: true for a sequence, false for a map. In Lua it is
//! in the metatable, and in Lox, whose scripts see only named keys, in the table itself. A struct's metatable also lists
//! its fields that were nil, so that scripts find them missing and serde does not.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::SerializeOptions;
use crate::embed::handle::Handle;
use crate::embed::{Engine, Result, Table, Value};

pub(super) const MARK: Value = Value::LightUserData(usize::MAX);
pub(super) const NULL: Value = Value::NULL;
/// The most `Some`s around nothing that have a mark.
pub(super) const MAX_SOMES: usize = 1024;
/// What the options have made nil wherever it stands. It reaches no script.
pub(super) const ABSENT: Value = Value::LightUserData(usize::MAX - MAX_SOMES - 1);

/// The light userdata that stands for `None` or `()` within this many `Some`s, or nil for none.
pub(super) fn nothing_within(somes: usize) -> Value {
    if somes == 0 { Value::Nil } else { Value::LightUserData(usize::MAX - somes) }
}

/// The reverse.
pub(super) fn somes_around_nothing(value: &Value) -> Option<usize> {
    match *value {
        Value::Nil => Some(0),
        Value::LightUserData(word) => Some(usize::MAX - word).filter(|somes| (1..=MAX_SOMES).contains(somes)),
        _ => None,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Sequence,
    Map,
}

impl Engine {
    /// The value that stands for `None` or `()` where nil would leave no entry. In Lua it is the light userdata 0, which
    /// scripts can only compare, so give it to them under a name. In Lox it is nil.
    pub fn null(&self) -> Value {
        if self.keeps_nil() { Value::Nil } else { NULL }
    }

    /// The metatable that makes a Lua table a sequence for [`Engine::from_value`], even when it is empty.
    /// [`Engine::to_value`] sets it on every sequence. Scripts can neither read nor replace it.
    pub fn array_metatable(&self) -> Result<Table> {
        let thread = self.state().open()?;
        if let Some(number) = self.state().array_metatable.get() {
            return Ok(Table(Handle::new(self, &thread, thread.handles().get(number))));
        }
        let metatable = self.create_table_from([("__metatable", false)])?;
        metatable.raw_set(MARK, true)?;
        self.state().array_metatable.set(Some(thread.handles().add(metatable.0.raw(&thread)?)));
        Ok(metatable)
    }

    /// Whether a named entry can hold nil, as in Lox.
    pub(super) fn keeps_nil(&self) -> bool {
        let _locked = self.state().lock();
        !self.state().nil.get().is_nil()
    }
}

/// Marks the tables of one conversion.
pub(super) struct Marker<'a> {
    pub(super) engine: &'a Engine,
    pub(super) keeps_nil: bool,
    pub(super) options: SerializeOptions,
    /// By the names of the nil fields. Scripts can change these, so no two conversions share one.
    metatables: RefCell<FxHashMap<Vec<&'static str>, Table>>,
}

impl<'a> Marker<'a> {
    pub(super) fn new(engine: &'a Engine, options: SerializeOptions) -> Self {
        Marker { engine, options, keeps_nil: engine.keeps_nil(), metatables: RefCell::default() }
    }

    pub(super) fn mark_sequence(&self, table: &Table) -> Result<()> {
        match self.keeps_nil {
            _ if !self.options.set_array_metatable => Ok(()),
            true if table.is_empty()? => table.raw_set(MARK, true),
            true => Ok(()),
            false => table.set_metatable(Some(&self.engine.array_metatable()?)),
        }
    }

    /// Most maps need no mark.
    pub(super) fn mark_map(&self, table: &Table, nil_fields: Vec<&'static str>) -> Result<()> {
        if nil_fields.is_empty() && table.raw_len()? == 0 {
            return Ok(());
        } else if self.keeps_nil {
            return table.raw_set(MARK, false);
        }
        let mut metatables = self.metatables.borrow_mut();
        if let Some(metatable) = metatables.get(&nil_fields) {
            return table.set_metatable(Some(metatable));
        }
        let metatable = self.engine.create_sequence_from(nil_fields.iter().copied())?;
        metatable.raw_set(MARK, false)?;
        table.set_metatable(Some(metatables.entry(nil_fields).or_insert(metatable)))
    }
}

pub(super) fn shape_of(table: &Table) -> Result<Option<Shape>> {
    Ok(match table.metatable()?.as_ref().unwrap_or(table).raw_get(MARK)? {
        Value::Boolean(true) => Some(Shape::Sequence),
        Value::Boolean(false) => Some(Shape::Map),
        _ => None,
    })
}

/// A table's own entries, without its mark.
pub(super) fn entries(table: &Table) -> impl Iterator<Item = Result<(Value, Value)>> {
    table.pairs().filter(|pair| !matches!(pair, Ok((key, _)) if *key == MARK))
}

/// The fields that were nil when the table was made, and still are.
pub(super) fn nil_fields(table: &Table) -> Result<Vec<Value>> {
    let is_marked = shape_of(table)? == Some(Shape::Map);
    let Some(metatable) = table.metatable()?.filter(|_| is_marked) else { return Ok(Vec::new()) };
    let still_nil = |name: Value| Ok(table.raw_get::<Value>(&name)?.is_nil().then_some(name));
    metatable.sequence_values().filter_map(|name| name.and_then(still_nil).transpose()).collect()
}
