//! The guest value: a tag and a payload, two words that travel in registers.

use perigord_macros::{Flat, partial};
use perigord_method::{Reflect, raw};

use crate::core::function::closure::Closure;
use crate::core::function::variable::Variable;
use crate::heap::header::{HeapType, is_instance};
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};

/// What a [`Value`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Flat)]
#[repr(u64)]
#[non_exhaustive]
pub enum Tag {
    /// No value: what a missing field, element or argument reads as.
    Nil = 0,
    /// A value that means nothing, for a language that tells an empty field from a missing one.
    Null = 1,
    Bool = 2,
    Int = 3,
    Float = 4,
    /// A machine word that the runtime only compares and hashes, such as a pointer of the host's. It keeps nothing alive.
    Word = 5,
    Str = 8,
    Object = 9,
    Function = 10,
    /// A heap object of a type that the language declared with [`heap_type!`](crate::heap_type).
    Host = 11,
    /// A captured variable, in the frame slot of its declaration.
    Variable = 12,
    #[doc(hidden)]
    Tuple = 13,
    #[doc(hidden)]
    NoValues = 14,
    #[doc(hidden)]
    TailCall = 15,
    #[doc(hidden)]
    Thrown = 16,
    #[doc(hidden)]
    Declined = 17,
}

#[partial]
impl Tag {
    /// # Safety
    /// `word` is the discriminant of a tag.
    #[inline(always)]
    pub(crate) unsafe fn from_word(word: u64) -> Tag {
        // SAFETY: the caller's promise.
        unsafe { raw::reinterpret::<u64, Tag>(word) }
    }
}

/// Any value of any guest language.
///
/// A value that refers to the heap does not keep its object alive. One that must survive a call or a poll belongs in
/// the [`Frame`](crate::Frame), in another live object, or in a [`Root`](crate::Root).
#[derive(Clone, Copy, Debug, Flat)]
#[repr(C)]
pub struct Value {
    tag: Tag,
    /// Zero for nil, null and false, so that truth and identity need no case for them.
    #[flat(unsafe(payload))]
    payload: u64,
}

pub(crate) const VALUE_SIZE: usize = size_of::<Value>();

impl Value {
    /// See [`Tag::Nil`].
    pub const NIL: Value = Value { tag: Tag::Nil, payload: 0 };
    /// See [`Tag::Null`].
    pub const NULL: Value = Value { tag: Tag::Null, payload: 0 };
    /// The boolean.
    pub const FALSE: Value = Value { tag: Tag::Bool, payload: 0 };
    /// The boolean.
    pub const TRUE: Value = Value { tag: Tag::Bool, payload: 1 };

    /// A wider copy would wait for the narrow stores that made the values.
    ///
    /// # Safety
    /// `to` has room for them.
    #[inline(always)]
    pub(crate) unsafe fn write_by_words<const N: usize>(values: [Value; N], to: *mut Value) {
        for (index, value) in values.into_iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe {
                (&raw mut (*to.add(index)).tag).write_volatile(value.tag);
                (&raw mut (*to.add(index)).payload).write_volatile(value.payload);
            }
        }
    }

    pub(crate) const fn marker(tag: Tag) -> Value {
        Value { tag, payload: 0 }
    }
}

impl Default for Value {
    fn default() -> Self {
        Value::NIL
    }
}

#[partial]
impl Value {
    /// # Safety
    /// `payload` is what `tag` says.
    #[inline(always)]
    pub(crate) unsafe fn from_parts(tag: Tag, payload: u64) -> Value {
        Value { tag, payload }
    }

    /// The value of a boolean.
    #[inline(always)]
    pub fn bool(value: bool) -> Value {
        Value { tag: Tag::Bool, payload: u64::from(value) }
    }

    /// The value of an integer.
    #[inline(always)]
    pub fn int(value: i64) -> Value {
        Value { tag: Tag::Int, payload: value as u64 }
    }

    /// The value of a float.
    #[inline(always)]
    pub fn float(value: f64) -> Value {
        Value { tag: Tag::Float, payload: value.to_bits() }
    }

    /// The value of an opaque word.
    #[inline(always)]
    pub fn word(value: u64) -> Value {
        Value { tag: Tag::Word, payload: value }
    }

    /// The value of a function.
    #[inline(always)]
    pub fn function(value: Gc<Closure>) -> Value {
        Value { tag: Tag::Function, payload: value.address() as u64 }
    }

    /// The value of a captured variable, for a frame's slot.
    #[inline(always)]
    pub fn variable(value: Gc<Variable>) -> Value {
        Value { tag: Tag::Variable, payload: value.address() as u64 }
    }

    /// The value of an object of one of the language's own types.
    #[inline(always)]
    pub fn host<T: HeapType>(value: Gc<T>) -> Value {
        Value { tag: Tag::Host, payload: value.address() as u64 }
    }

    /// What it holds.
    #[inline(always)]
    pub fn tag(self) -> Tag {
        self.tag
    }

    /// The bits of a number, a boolean or a word, or the address of an object.
    #[inline(always)]
    pub fn payload(self) -> u64 {
        self.payload
    }

    /// Whether it is [`Value::NIL`].
    #[inline(always)]
    pub fn is_nil(self) -> bool {
        self.tag == Tag::Nil
    }

    /// False for nil, null and false.
    #[inline(always)]
    pub fn is_truthy(self) -> bool {
        (self.tag > Tag::Bool) | (self.payload != 0)
    }

    /// Whether it refers to the heap.
    #[inline(always)]
    pub fn is_reference(self) -> bool {
        self.tag >= Tag::Str
    }

    /// Whether the tags and the bits are the same: one object, or one number with 0.0 and -0.0 told apart.
    #[inline(always)]
    pub fn is_identical(self, other: Value) -> bool {
        self.tag == other.tag && self.payload == other.payload
    }

    /// The boolean, if it is one.
    #[inline(always)]
    pub fn as_bool(self) -> Option<bool> {
        if self.tag == Tag::Bool { Some(self.payload != 0) } else { None }
    }

    /// The integer, if it is one.
    #[inline(always)]
    pub fn as_int(self) -> Option<i64> {
        if self.tag == Tag::Int { Some(self.payload as i64) } else { None }
    }

    /// The float, if it is one.
    #[inline(always)]
    pub fn as_float(self) -> Option<f64> {
        if self.tag == Tag::Float { Some(f64::from_bits(self.payload)) } else { None }
    }

    /// The opaque word, if it is one.
    #[inline(always)]
    pub fn as_word(self) -> Option<u64> {
        if self.tag == Tag::Word { Some(self.payload) } else { None }
    }

    #[inline(always)]
    pub(crate) fn as_reference<T: 'static + Reflect>(self, tag: Tag) -> Option<Gc<T>> {
        // SAFETY: each caller passes the tag that goes with `T`.
        if self.tag == tag { Some(unsafe { Gc::<T>::from_address(self.payload as usize) }) } else { None }
    }

    /// The function, if it is one.
    #[inline(always)]
    pub fn as_function(self) -> Option<Gc<Closure>> {
        self.as_reference::<Closure>(Tag::Function)
    }

    /// The captured variable, if it is one.
    #[inline(always)]
    pub fn as_variable(self) -> Option<Gc<Variable>> {
        self.as_reference::<Variable>(Tag::Variable)
    }

    /// The `T`, if it is one.
    #[inline(always)]
    pub fn as_host<T: HeapType>(self) -> Option<Gc<T>> {
        // SAFETY: a host value's payload is the address of an object.
        if self.tag == Tag::Host && unsafe { is_instance::<T>(self.payload as usize) } {
            self.as_reference::<T>(Tag::Host)
        } else {
            None
        }
    }
}

impl Trace for Value {
    #[inline(always)]
    fn trace(&self, tracer: &mut Tracer) {
        if self.is_reference() && self.payload != 0 {
            tracer.mark_soon(self.payload as usize);
        }
    }
}

impl Tracer {
    /// Whether a weak entry that holds this value must go. Strings count as values, so this marks them.
    pub(crate) fn is_dead(&mut self, value: Value) -> bool {
        if value.tag() == Tag::Str {
            self.mark(value.payload() as usize);
        }
        value.is_reference() && !self.is_marked(value.payload() as usize)
    }
}

impl Trace for Tag {
    fn trace(&self, _: &mut Tracer) {}
}
