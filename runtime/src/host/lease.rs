//! Who may reach the Rust value of a host object, and the fields of it that compiled code reaches by itself.

use std::cell::Cell;

use perigord_macros::{Fields, Flat, partial};
use perigord_method::{Flat, raw};

use crate::core::value::Value;

/// The alias class of every field of a host's value.
struct HostField;

/// It is touched only by the thread that has the engine.
#[derive(Fields)]
pub struct Lease {
    /// Values of different types have different numbers. None has 0.
    pub kind: u64,
    /// Where the value is, or 0 once it has gone.
    pub address: Cell<usize>,
    /// How many are reading it, or -1 while one changes it.
    pub borrows: Cell<isize>,
    pub is_mutable: bool,
}

#[partial]
impl Lease {
    /// The address, if the value is of this kind and can be borrowed now. Otherwise 0.
    #[inline(always)]
    pub fn address_for(&self, kind: u64, writes: bool) -> usize {
        let is_free = if writes { self.is_mutable && self.borrows.get() == 0 } else { self.borrows.get() >= 0 };
        if self.kind == kind && is_free { self.address.get() } else { 0 }
    }
}

/// A field of type `T`, by its distance from the start of a host's value.
#[derive(Clone, Copy, Flat)]
pub struct Place<T: Flat + Copy> {
    offset: usize,
    /// It only gives the type.
    _sample: Option<T>,
}

impl<T: Flat + Copy> Place<T> {
    pub const fn of<Owner>(offset: usize, _field: fn(&Owner) -> &T) -> Self {
        Place { offset, _sample: None }
    }
}

#[partial]
impl<T: Flat + Copy> Place<T> {
    /// # Safety
    /// `owner` is the address of a value that has this field, and may be read.
    #[inline(always)]
    pub unsafe fn get(self, owner: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { raw::load::<HostField, T>(owner + self.offset) }
    }

    /// # Safety
    /// The same, and it may be changed.
    #[inline(always)]
    pub unsafe fn set(self, owner: usize, value: T) {
        // SAFETY: the caller's promise.
        unsafe { raw::store::<HostField, T>(owner + self.offset, value) }
    }
}

/// The type of a [`PlainField`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Flat)]
#[repr(u8)]
pub enum Plain {
    #[default]
    Bool,
    F32,
    F64,
    I32,
    U32,
    I64,
}

/// A field whose getter and setter do nothing but convert it.
#[derive(Clone, Copy, Default, Flat)]
pub struct PlainField {
    kind: u64,
    offset: usize,
    plain: Plain,
}

impl PlainField {
    /// # Safety
    /// Each value of this kind has a field of this type at this offset.
    pub unsafe fn new(kind: u64, offset: usize, plain: Plain) -> PlainField {
        PlainField { kind, offset, plain }
    }
}

#[partial]
impl PlainField {
    #[inline(always)]
    pub(super) fn exists(self) -> bool {
        self.kind != 0
    }

    /// None if the getter must say why not.
    #[inline(always)]
    pub(super) fn read(self, lease: &Lease) -> Option<Value> {
        let owner = lease.address_for(self.kind, false);
        if owner == 0 {
            return None;
        }
        let address = owner + self.offset;
        // SAFETY: the value is of the field's kind, and nobody is changing it.
        Some(unsafe {
            match self.plain {
                Plain::Bool => Value::bool(raw::load::<HostField, bool>(address)),
                Plain::F32 => Value::float(raw::load::<HostField, f32>(address) as f64),
                Plain::F64 => Value::float(raw::load::<HostField, f64>(address)),
                Plain::I32 => Value::int(raw::load::<HostField, i32>(address) as i64),
                Plain::U32 => Value::int(raw::load::<HostField, u32>(address) as i64),
                Plain::I64 => Value::int(raw::load::<HostField, i64>(address)),
            }
        })
    }

    /// False if that is left to the setter.
    #[inline(always)]
    pub(super) fn write(self, lease: &Lease, value: Value) -> bool {
        let owner = lease.address_for(self.kind, true);
        if owner == 0 {
            return false;
        }
        let address = owner + self.offset;
        // SAFETY: the value is of the field's kind, and nobody is borrowing it.
        unsafe {
            match (self.plain, value.as_int(), value.as_float(), value.as_bool()) {
                (Plain::Bool, _, _, Some(truth)) => raw::store::<HostField, bool>(address, truth),
                (Plain::F32, _, Some(float), _) => raw::store::<HostField, f32>(address, float as f32),
                (Plain::F64, _, Some(float), _) => raw::store::<HostField, f64>(address, float),
                (Plain::F64, Some(int), _, _) => raw::store::<HostField, f64>(address, int as f64),
                (Plain::I32, Some(int), _, _) if int as i32 as i64 == int => {
                    raw::store::<HostField, i32>(address, int as i32);
                }
                (Plain::U32, Some(int), _, _) if int as u32 as i64 == int => {
                    raw::store::<HostField, u32>(address, int as u32);
                }
                (Plain::I64, Some(int), _, _) => raw::store::<HostField, i64>(address, int),
                _ => return false,
            }
        }
        true
    }
}
