//! The guest value: a tag and a payload, two words that travel in registers.

use std::marker::PhantomData;

use perigord_macros::{Flat, boundary, partial};
use perigord_method::{Reflect, raw};

use crate::core::directives::in_interpreter;
use crate::core::function::closure::Closure;
use crate::core::function::variable::Variable;
use crate::core::value_kinds::MAX_VALUE_KINDS;
use crate::heap::header::{HeapType, is_instance};
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};

/// Saves rustc a test of the `Option` that is made of the address.
#[boundary(pure)]
#[inline(always)]
unsafe fn assume_not_null(address: u64) {
    // SAFETY: the caller's promise.
    unsafe { std::hint::assert_unchecked(address != 0) }
}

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
    /// The first of the tags for the kinds that a language declares with [`value_kinds!`](crate::value_kinds).
    Own0 = 6,
    #[doc(hidden)]
    Own1 = 7,
    #[doc(hidden)]
    Own2 = 8,
    #[doc(hidden)]
    Own3 = 9,
    #[doc(hidden)]
    Own4 = 10,
    #[doc(hidden)]
    Own5 = 11,
    #[doc(hidden)]
    Own6 = 12,
    #[doc(hidden)]
    Own7 = 13,
    #[doc(hidden)]
    Own8 = 14,
    #[doc(hidden)]
    Own9 = 15,

    Str = 16,
    Object = 17,
    Function = 18,
    /// A heap object of a type that the language declared with [`heap_type!`](crate::heap_type).
    Host = 19,
    /// A captured variable, in the frame slot of its declaration.
    Variable = 20,
    #[doc(hidden)]
    Tuple = 21,
    #[doc(hidden)]
    NoValues = 22,
    #[doc(hidden)]
    TailCall = 23,
    #[doc(hidden)]
    Thrown = 24,
    #[doc(hidden)]
    Declined = 25,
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
/// A value that refers to the heap keeps its object alive only where the collector can see it: see
/// [`Language`](crate::Language).
#[derive(Clone, Copy, Flat)]
#[repr(C)]
pub struct Value {
    tag: Tag,
    /// Zero for nil, null and false, so that truth and identity need no case for them.
    #[flat(unsafe(payload))]
    payload: u64,
    /// Keeps it from being `Send`, and so from leaving [`Engine::run`](crate::Engine::run).
    local: PhantomData<*const ()>,
}

pub(crate) const VALUE_SIZE: usize = size_of::<Value>();

const LOCAL: PhantomData<*const ()> = PhantomData;

impl Value {
    /// See [`Tag::Nil`].
    pub const NIL: Value = Value { tag: Tag::Nil, payload: 0, local: LOCAL };
    /// See [`Tag::Null`].
    pub const NULL: Value = Value { tag: Tag::Null, payload: 0, local: LOCAL };
    /// The boolean.
    pub const FALSE: Value = Value { tag: Tag::Bool, payload: 0, local: LOCAL };
    /// The boolean.
    pub const TRUE: Value = Value { tag: Tag::Bool, payload: 1, local: LOCAL };

    /// A wider copy would wait for the narrow stores that made the values.
    ///
    /// # Safety
    /// `to` has room for them.
    #[inline(always)]
    pub(crate) unsafe fn write_by_words<const N: usize>(values: [Value; N], to: *mut Value) {
        for (index, value) in values.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe {
                (&raw mut (*to.add(index)).tag).write_volatile(value.tag);
                (&raw mut (*to.add(index)).payload).write_volatile(value.payload);
            }
        }
    }

    /// Writes it a word at a time. A wider copy would wait for the narrow stores that made it.
    #[doc(hidden)]
    #[inline(always)]
    pub fn store(self, place: &mut Value) {
        // SAFETY: the place has room for one.
        unsafe { Value::write_by_words([self], place) }
    }

    /// The same for reading it.
    #[inline(always)]
    pub(crate) fn load(&self) -> Value {
        // SAFETY: both are fields behind a reference.
        unsafe {
            Value {
                tag: (&raw const self.tag).read_volatile(),
                payload: (&raw const self.payload).read_volatile(),
                ..*self
            }
        }
    }

    pub(crate) const fn marker(tag: Tag) -> Value {
        Value { tag, payload: 0, local: LOCAL }
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Value").field("tag", &self.tag).field("payload", &self.payload).finish()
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
        Value { tag, payload, local: LOCAL }
    }

    /// The value of a boolean.
    #[inline(always)]
    pub fn bool(value: bool) -> Value {
        Value { tag: Tag::Bool, payload: u64::from(value), local: LOCAL }
    }

    /// The value of an integer.
    #[inline(always)]
    pub fn int(value: i64) -> Value {
        Value { tag: Tag::Int, payload: value as u64, local: LOCAL }
    }

    /// The value of a float.
    #[inline(always)]
    pub fn float(value: f64) -> Value {
        Value { tag: Tag::Float, payload: value.to_bits(), local: LOCAL }
    }

    /// The value of an opaque word.
    #[inline(always)]
    pub fn word(value: u64) -> Value {
        Value { tag: Tag::Word, payload: value, local: LOCAL }
    }

    /// The value of a function.
    #[inline(always)]
    pub fn function(value: Gc<Closure>) -> Value {
        Value { tag: Tag::Function, payload: value.address() as u64, local: LOCAL }
    }

    /// The value of a captured variable, for a frame's slot.
    #[inline(always)]
    pub fn variable(value: Gc<Variable>) -> Value {
        Value { tag: Tag::Variable, payload: value.address() as u64, local: LOCAL }
    }

    /// The value of an object of one of the language's own types.
    #[inline(always)]
    pub fn host<T: HeapType>(value: Gc<T>) -> Value {
        Value { tag: Tag::Host, payload: value.address() as u64, local: LOCAL }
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

    /// False for nil, null and false. A language with another rule uses [`Thread::is_true`](crate::Thread::is_true).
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

    /// The integer that a float is equal to, if there is one, or else the value itself.
    #[inline(always)]
    pub fn integer_if_exact(self) -> Value {
        match self.as_float() {
            Some(float) if float as i64 as f64 == float && float < i64::MAX as f64 => Value::int(float as i64),
            _ => self,
        }
    }

    #[inline(always)]
    pub(crate) fn as_reference<T: 'static + Reflect>(self, tag: Tag) -> Option<Gc<T>> {
        if self.tag != tag {
            return None;
        }
        // SAFETY: each caller passes the tag that goes with `T`, so the payload is an object's address.
        unsafe {
            if in_interpreter() {
                assume_not_null(self.payload);
            }
            Some(Gc::<T>::from_address(self.payload as usize))
        }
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

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Trace for Value {
    #[inline(always)]
    fn trace(&self, tracer: &mut Tracer) {
        if self.is_reference() && self.payload != 0 {
            tracer.mark_soon(self.payload as usize);
        }
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Trace for Tag {
    fn trace(&self, _: &mut Tracer) {}
}

#[partial]
impl Value {
    #[doc(hidden)]
    #[inline(always)]
    pub fn of_kind<const KIND: usize>(bits: u64) -> Value {
        let tag = const {
            assert!(KIND < MAX_VALUE_KINDS, "a language has more than MAX_VALUE_KINDS kinds of value");
            Tag::Own0 as u64 + KIND as u64
        };
        // SAFETY: the tag is one of those that take any payload.
        unsafe { Value::from_parts(Tag::from_word(tag), bits) }
    }
}
