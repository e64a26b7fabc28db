//! Any number of values in two words: the results of a call, or its extra arguments.
//!
//! None and one cost nothing. More are an immutable tuple on the heap, which is one bump of a pointer in the
//! interpreter, and which escape analysis removes once both ends are in one graph.

use perigord_macros::{Flat, partial};
use perigord_method::{Ceiling, Effects, raw};

use crate::core::directives::{explode, in_interpreter};
use crate::core::frame::Frame;
use crate::core::kind::Kind;
use crate::core::value::{Tag, VALUE_SIZE, Value};
use crate::heap::trace::{Trace, Tracer};
use crate::thread::Thread;

/// The most values that a call can take or return.
pub const MAX_VALUES: usize = 1_000_000;

const LENGTH: usize = 8;
const FIRST: usize = 16;

/// The sign that an error is in flight. The error itself waits in the [`Thread`].
#[derive(Clone, Copy, Debug, Flat)]
#[flat(eq)]
pub struct Thrown(pub(crate) ());

/// A list of values.
#[derive(Clone, Copy, Debug, Flat)]
#[repr(transparent)]
pub struct Values(pub(crate) Value);

impl Values {
    /// The empty list.
    pub const NONE: Values = Values(Value::marker(Tag::NoValues));
    /// What an [`Intrinsic`](crate::Intrinsic) returns, before any effect, to leave a call to the general function.
    pub const DECLINED: Values = Values(Value::marker(Tag::Declined));
    pub(crate) const THROWN: Values = Values(Value::marker(Tag::Thrown));

    /// Panics if `element` runs guest code.
    pub fn from_fn(thread: &Thread, length: usize, mut element: impl FnMut(usize) -> Value) -> Values {
        match length {
            0 => Values::NONE,
            1 => Values::one(element(0)),
            _ => {
                assert!(length <= u32::MAX as usize, "a list is far longer than MAX_VALUES");
                let (tuple, _ceiling) = (Values::tuple(thread, length), Ceiling::lower(Effects::Invalidates));
                (0..length).for_each(|index| tuple.initialize(index, element(index)));
                tuple
            }
        }
    }

    /// A list of these.
    pub fn from_slice(thread: &Thread, values: &[Value]) -> Values {
        Values::from_fn(thread, values.len(), |index| values[index])
    }

    /// Each value, in order.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator {
        (0..self.len()).map(move |index| self.get(index))
    }

    /// # Safety
    /// `address` is that of a tuple.
    pub(crate) unsafe fn trace_tuple(address: usize, tracer: &mut Tracer) {
        // SAFETY: the caller's promise.
        Values(unsafe { Value::from_parts(Tag::Tuple, address as u64) }).iter().for_each(|value| value.trace(tracer));
    }
}

#[partial]
impl Values {
    /// A list of one, which costs nothing.
    #[inline(always)]
    pub fn one(value: Value) -> Values {
        Values(value)
    }

    /// A list of two.
    #[inline]
    pub fn two(thread: &Thread, first: Value, second: Value) -> Values {
        let tuple = Values::tuple(thread, 2);
        tuple.initialize(0, first);
        tuple.initialize(1, second);
        tuple
    }

    /// A list of three.
    #[inline]
    pub fn three(thread: &Thread, first: Value, second: Value, third: Value) -> Values {
        let tuple = Values::tuple(thread, 3);
        tuple.initialize(0, first);
        tuple.initialize(1, second);
        tuple.initialize(2, third);
        tuple
    }

    /// Pops the slots from `start` up. In compiled code `start` must be constant.
    #[inline]
    pub fn pop(frame: &Frame, start: usize) -> Values {
        let length = frame.top() - start;
        let values = if length == 0 {
            Values::NONE
        } else if length == 1 {
            Values::one(frame.get(start))
        } else {
            let tuple = Values::tuple(frame.thread(), length);
            for index in explode(0..length) {
                tuple.initialize(index, frame.get(start + index));
            }
            tuple
        };
        frame.truncate(start);
        values
    }

    /// Pops the slots from `start` up, and puts `rest` after them.
    #[inline]
    pub fn pop_with(frame: &Frame, start: usize, rest: Values) -> Values {
        let (own, more) = (frame.top() - start, rest.len());
        if own == 0 {
            return rest;
        }
        if more == 0 {
            return Values::pop(frame, start);
        }
        let tuple = Values::tuple(frame.thread(), own + more);
        for index in explode(0..own) {
            tuple.initialize(index, frame.get(start + index));
        }
        for index in explode(0..more) {
            tuple.initialize(own + index, rest.get(index));
        }
        frame.truncate(start);
        tuple
    }

    /// All but the first `count`.
    #[inline]
    pub fn skip(self, thread: &Thread, count: usize) -> Values {
        let length = self.len();
        if count == 0 {
            self
        } else if count >= length {
            Values::NONE
        } else if count + 1 == length {
            Values::one(self.get(count))
        } else {
            let tuple = Values::tuple(thread, length - count);
            for index in explode(0..length - count) {
                tuple.initialize(index, self.get(count + index));
            }
            tuple
        }
    }

    /// A tuple whose elements the caller initializes before the next safepoint.
    #[inline(always)]
    pub(crate) fn tuple(thread: &Thread, length: usize) -> Values {
        let address = thread.allocate(Kind::Tuple, FIRST + length * VALUE_SIZE, 0);
        // SAFETY: the object was just allocated with room for its length.
        unsafe {
            raw::store_immutable::<usize>(address + LENGTH, length);
            Values(Value::from_parts(Tag::Tuple, address as u64))
        }
    }

    #[inline(always)]
    pub(crate) fn initialize(self, index: usize, value: Value) {
        // SAFETY: `self` is a new tuple, and callers stay below the length that they gave it.
        unsafe { raw::store_immutable::<Value>(self.0.payload() as usize + FIRST + index * VALUE_SIZE, value) }
    }

    /// Whether there is exactly one.
    #[inline(always)]
    pub fn is_single(self) -> bool {
        self.0.tag() < Tag::Tuple
    }

    /// Whether it is [`Values::DECLINED`].
    #[inline(always)]
    pub fn is_declined(self) -> bool {
        self.0.tag() == Tag::Declined
    }

    /// Whether there is none.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0.tag() == Tag::NoValues
    }

    /// How many there are.
    #[inline(always)]
    pub fn len(self) -> usize {
        if self.is_single() {
            1
        } else if self.0.tag() == Tag::Tuple {
            // SAFETY: the tag says that this is a tuple.
            unsafe { raw::load_immutable::<usize>(self.0.payload() as usize + LENGTH) }
        } else {
            0
        }
    }

    /// The value at `index`, or nil beyond the end.
    #[inline(always)]
    pub fn get(self, index: usize) -> Value {
        if self.is_single() {
            if index == 0 { self.0 } else { Value::NIL }
        } else if self.0.tag() == Tag::Tuple && (index < 2 || index < self.len()) {
            // SAFETY: a tuple has at least two elements, and any other index was checked.
            unsafe { raw::load_immutable::<Value>(self.0.payload() as usize + FIRST + index * VALUE_SIZE) }
        } else {
            if in_interpreter() {
                self.check_finished();
            }
            Value::NIL
        }
    }

    #[boundary(reads)]
    #[inline(always)]
    fn check_finished(self) {
        debug_assert!(
            self.0.tag() != Tag::TailCall,
            "the result of `tail_call` is read: return it as it is, or use `call`"
        );
    }

    /// The first value, or nil.
    #[inline(always)]
    pub fn first(self) -> Value {
        self.get(0)
    }

    /// The form in which a frame slot holds a list. It is no guest value: only [`Values::from_slot`] may read it.
    #[inline(always)]
    pub fn to_slot(self) -> Value {
        self.0
    }

    /// The list that [`Values::to_slot`] stored.
    #[inline(always)]
    pub fn from_slot(slot: Value) -> Values {
        Values(slot)
    }

    /// The call of a tuple's first element, for the nearest caller to make.
    #[inline(always)]
    pub(crate) fn into_tail_call(self) -> Values {
        assert!(self.0.tag() == Tag::Tuple);
        // SAFETY: a tail call is a tuple under another tag.
        Values(unsafe { Value::from_parts(Tag::TailCall, self.0.payload()) })
    }

    /// A number that passes where a call's results do, and is taken for none of them. It must not reach a slot.
    #[inline(always)]
    pub(crate) fn signal(number: u64) -> Values {
        // SAFETY: nothing traces it, or reads it as an address.
        Values(unsafe { Value::from_parts(Tag::Declined, number) })
    }

    /// The two words in which a call returns.
    #[inline(always)]
    pub(crate) fn pack(result: Result<Values, Thrown>) -> Values {
        match result {
            Ok(values) => values,
            Err(_) => Values::THROWN,
        }
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Trace for Values {
    fn trace(&self, tracer: &mut Tracer) {
        self.0.trace(tracer);
    }
}

impl Values {
    /// Reads it a word at a time: see [`Value::store`].
    #[doc(hidden)]
    #[inline(always)]
    pub fn load(&self) -> Values {
        Values(self.0.load())
    }
}
