//! The array part: the values of the keys from 1 to its length, whose last is never nil.
//!
//! Payloads lie unboxed in one array, and their tags in an array of bytes behind it, which the cards follow. The buffer's *kind* is its
//! strategy: the one tag that all elements have, or [`MIXED`]. Under one tag, compiled code checks the kind once and
//! touches no tag, and the collector skips numbers. Since the tags are always right, a change of strategy is free.

use perigord_macros::{Flat, partial};
use perigord_method::raw;

use crate::core::directives::{in_interpreter, is_constant, with_probability};
use crate::core::kind::Kind;
use crate::core::value::{Tag, Value};
use crate::core::values::Values;
use crate::heap::backlog::{CARD, Place, Run};
use crate::heap::header::Header;
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::objects::cards::{card_bytes, dirty_card};
use crate::objects::object::Object;
use crate::objects::object::hash::HashPart;
use crate::thread::Thread;

pub(crate) const MIXED: u8 = 0xff;
/// The most elements of an array or an object. An object's larger keys are in its hash part.
pub const MAX_ELEMENTS: usize = 1 << 31;

/// In the byte that otherwise holds the declared number of elements.
const SPARSE: u8 = 0xfe;

const LENGTH: usize = 8;
const CAPACITY: usize = 12;
const PAYLOADS: usize = 16;

struct ElementCount;
struct ElementKind;
struct ElementsAreSparse;
struct ElementPayload;
/// The payloads again, for reading where the strategy is objects. Storing a number then leaves the rows of a matrix known.
struct ObjectPayload;
struct ElementTag;

#[derive(Clone, Copy, Flat)]
#[flat(eq)]
#[repr(transparent)]
pub(crate) struct Elements(usize);

// Each index below is under the buffer's capacity, and under its length if it is read: callers check.
#[partial]
impl Elements {
    #[inline(always)]
    fn size(capacity: usize) -> usize {
        PAYLOADS + ((capacity * 9 + card_bytes(capacity) + 7) & !7)
    }

    #[inline(always)]
    pub(crate) fn new(thread: &Thread, capacity: usize) -> Elements {
        let address = thread.allocate(Kind::Buffer, Elements::size(capacity), 0);
        // SAFETY: the buffer was just allocated.
        unsafe { raw::store_immutable::<u32>(address + CAPACITY, capacity as u32) };
        Elements(address).set_len(0);
        Elements(address).set_kind(Tag::Nil as u8);
        Elements(address)
    }

    #[inline(always)]
    pub(crate) fn address(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        // SAFETY: part of every buffer.
        unsafe { raw::load::<ElementCount, u32>(self.0 + LENGTH) as usize }
    }

    #[inline(always)]
    pub(crate) fn set_len(self, length: usize) {
        // SAFETY: part of every buffer.
        unsafe { raw::store::<ElementCount, u32>(self.0 + LENGTH, length as u32) }
    }

    #[inline(always)]
    pub(crate) fn capacity(self) -> usize {
        // SAFETY: part of every buffer.
        unsafe { raw::load_immutable::<u32>(self.0 + CAPACITY) as usize }
    }

    #[inline(always)]
    pub(crate) fn kind(self) -> u8 {
        // SAFETY: part of every buffer.
        unsafe { raw::load::<ElementKind, u8>(self.0 + Header::FLAGS) }
    }

    #[inline(always)]
    pub(crate) fn set_kind(self, kind: u8) {
        // SAFETY: part of every buffer.
        unsafe { raw::store::<ElementKind, u8>(self.0 + Header::FLAGS, kind) }
    }

    pub(super) fn bytes(self) -> usize {
        Elements::size(self.capacity())
    }

    #[inline(always)]
    pub(super) fn is_sparse(self) -> bool {
        // SAFETY: part of every buffer.
        unsafe { raw::load::<ElementsAreSparse, u8>(self.0 + Header::CAPACITY) == SPARSE }
    }

    #[inline(always)]
    fn tags(self) -> usize {
        self.0 + self.capacity() * 8
    }

    #[inline(always)]
    fn cards(self) -> usize {
        self.tags() + self.capacity() + PAYLOADS
    }

    #[inline(always)]
    pub(crate) fn tag(self, index: usize) -> u8 {
        // SAFETY: see above.
        unsafe { raw::load::<ElementTag, u8>(self.tags() + index + PAYLOADS) }
    }

    /// The element, whose tag the caller knows.
    #[inline(always)]
    pub(crate) fn get_as(self, index: usize, tag: u8) -> Value {
        // SAFETY: see above.
        unsafe {
            let payload = raw::load::<ElementPayload, u64>(self.0 + index * 8 + PAYLOADS);
            Value::from_parts(Tag::from_word(u64::from(tag)), payload)
        }
    }

    #[inline(always)]
    pub(crate) fn get(self, index: usize) -> Value {
        self.get_as(index, self.tag(index))
    }

    /// The element, where the strategy is objects. Only storing an object can have changed it since that last held.
    #[inline(always)]
    pub(crate) fn get_among_objects(self, index: usize) -> Value {
        // SAFETY: see above.
        unsafe { Value::from_parts(Tag::Object, raw::load::<ObjectPayload, u64>(self.0 + index * 8 + PAYLOADS)) }
    }

    /// Overwrites an element that has the same tag.
    #[inline(always)]
    pub(crate) fn put_payload(self, index: usize, value: Value) {
        // SAFETY: see above.
        unsafe {
            raw::store::<ElementPayload, u64>(self.0 + index * 8 + PAYLOADS, value.payload());
            // The optimizer merges the two stores at its end.
            if !in_interpreter() && (!is_constant(value.tag()) || value.tag() == Tag::Object) {
                raw::store::<ObjectPayload, u64>(self.0 + index * 8 + PAYLOADS, value.payload());
            }
            if value.is_reference() {
                dirty_card(self.cards(), index);
            }
        }
    }

    /// The caller keeps the kind right.
    #[inline(always)]
    pub(crate) fn put(self, index: usize, value: Value) {
        self.put_payload(index, value);
        // SAFETY: see above.
        unsafe { raw::store::<ElementTag, u8>(self.tags() + index + PAYLOADS, value.tag() as u8) }
    }

    /// Adds an element at `length`, for which there is room.
    #[inline(always)]
    pub(crate) fn push(self, length: usize, value: Value) {
        let tag = value.tag() as u8;
        if self.kind() != tag {
            self.set_kind(if length == 0 { tag } else { MIXED });
        }
        self.put(length, value);
        self.set_len(length + 1);
    }
}

impl Elements {
    pub(crate) const UNSET: Elements = Elements(0);

    /// A larger buffer with the same elements. This one must not be used again.
    pub(crate) fn grown(self, thread: &Thread, capacity: usize) -> Elements {
        let (capacity, length) = (capacity.min(MAX_ELEMENTS), self.len());
        if let Some(address) = thread.extend_buffer(self.0, Elements::size(capacity)) {
            return Elements(address).spread_over(capacity);
        }
        let new = Elements::new(thread, capacity);
        let copy = |to: usize, from: usize, bytes| {
            // SAFETY: both buffers hold `length` payloads and tags, and their cards.
            unsafe { ((to + PAYLOADS) as *mut u8).copy_from_nonoverlapping((from + PAYLOADS) as *const u8, bytes) }
        };
        copy(new.0, self.0, length * 8);
        copy(new.tags(), self.tags(), length);
        copy(new.cards() - PAYLOADS, self.cards() - PAYLOADS, card_bytes(length));
        new.set_len(length);
        new.set_kind(self.kind());
        new.set_declared(self.declared());
        if self.is_sparse() {
            new.set_sparse(true);
        }
        thread.discard_buffer(self.0);
        new
    }

    /// Moves the tags and the cards of a buffer that has been extended.
    fn spread_over(self, capacity: usize) -> Elements {
        let (tags, cards, declared) = (self.tags() + PAYLOADS, self.cards(), self.declared());
        // SAFETY: it has room for this capacity. The cards go first, since the tags may take their place.
        unsafe {
            *((self.0 + CAPACITY) as *mut u32) = capacity as u32;
            (self.cards() as *mut u8).copy_from(cards as *const u8, card_bytes(self.len()));
            ((self.tags() + PAYLOADS) as *mut u8).copy_from(tags as *const u8, self.len());
        }
        if !self.is_sparse() {
            self.set_declared(declared);
        }
        self
    }

    /// How many items a constructor listed, if some were still to be set; else 0. Only native code looks.
    pub(super) fn declared(self) -> usize {
        // SAFETY: every buffer has a header, whose byte for the room for fields it does not need.
        match unsafe { Header::at(self.0) }.capacity.get() {
            u8::MAX => self.capacity(),
            SPARSE => 0,
            count => count.into(),
        }
    }

    /// It forgets what was declared.
    pub(super) fn set_sparse(self, is_sparse: bool) {
        // SAFETY: as above.
        unsafe { Header::at(self.0) }.capacity.set(if is_sparse { SPARSE } else { 0 });
    }

    /// A count too large for the byte is kept only if it is the capacity.
    fn set_declared(self, count: usize) {
        let byte = if count < SPARSE.into() {
            count
        } else if count == self.capacity() {
            u8::MAX.into()
        } else {
            0
        };
        // SAFETY: as above.
        unsafe { Header::at(self.0) }.capacity.set(byte as u8);
    }

    /// Drops the nils at the end.
    fn trim(self) {
        let present = (0..self.len()).rfind(|&index| self.tag(index) != Tag::Nil as u8);
        self.set_len(present.map_or(0, |index| index + 1));
    }

    pub(super) fn replace(self, index: usize, value: Value) {
        if value.is_nil() && index + 1 == self.len() {
            self.set_len(index);
            return self.trim();
        }
        if self.kind() != value.tag() as u8 {
            self.set_kind(MIXED);
        }
        self.put(index, value);
    }

    /// The first element at or after `from` that is not nil. A queue leaves long runs of nils, so it skips by strides.
    #[inline]
    pub(super) fn next_present(self, from: usize) -> Option<usize> {
        const STRIDE: usize = 64;
        // SAFETY: the tags below the length are set.
        let tags = unsafe { std::slice::from_raw_parts((self.tags() + PAYLOADS) as *const u8, self.len()) };
        let (strides, _) = tags.get(from..)?.as_chunks::<STRIDE>();
        let is_empty = |stride: &&[u8; STRIDE]| stride.iter().fold(0, |all, tag| all | tag) == Tag::Nil as u8;
        (from + STRIDE * strides.iter().take_while(is_empty).count()..tags.len())
            .find(|&index| tags[index] != Tag::Nil as u8)
    }

    /// Of the indices in a range, which is within the length.
    fn has_nil(self, range: std::ops::Range<usize>) -> bool {
        // SAFETY: the tags below the length are set.
        let tags = unsafe { std::slice::from_raw_parts((self.tags() + PAYLOADS) as *const u8, self.len()) };
        self.kind() == MIXED && tags[range].contains(&(Tag::Nil as u8))
    }

    pub(super) fn count_present(self) -> usize {
        match self.kind() {
            MIXED => (0..self.len()).filter(|&index| self.tag(index) != Tag::Nil as u8).count(),
            _ => self.len(),
        }
    }

    #[inline(always)]
    pub(super) fn run(self, is_weak: bool) -> Run {
        Run { length: self.len(), cards: self.cards(), entry_work: 8, is_weak }
    }

    #[inline(always)]
    pub(crate) fn trace_from(self, place: Place, tracer: &mut Tracer) {
        if self.kind() >= Tag::Str as u8 {
            tracer.scan_run(place, self.run(false), |tracer, index| self.get(index).trace(tracer));
        }
    }
}

/// Filling the elements of a new object in order, as a constructor does. Nil may be among them.
#[partial]
impl Object {
    /// Gives an object with no integer keys room for `count` elements.
    #[inline]
    pub fn begin_elements(&self, thread: &Thread, count: usize) {
        assert!(count <= MAX_ELEMENTS, "an object has more than MAX_ELEMENTS elements");
        self.elements.set(Elements::new(thread, count));
        thread.wrote(Gc::of(self));
    }

    /// Adds the next element. Those beyond the count that [`Object::begin_elements`] took are refused with a panic.
    #[inline]
    pub fn push_element(&self, thread: &Thread, value: Value) {
        let elements = self.elements.get();
        let length = elements.len();
        assert!(length < elements.capacity());
        elements.push(length, value);
        thread.wrote_value(self.address(), value);
    }

    /// Adds any number of elements.
    #[boundary(writes)]
    pub fn push_elements(&self, thread: &Thread, values: Values) {
        self.reserve_elements(thread, self.element_count() + values.len());
        values.iter().for_each(|value| self.push_element(thread, value));
    }

    /// Must follow the last element, before the object is used.
    #[inline]
    pub fn end_elements(&self) {
        let elements = self.elements.get();
        let length = elements.len();
        if length != 0 && with_probability(elements.tag(length - 1) == Tag::Nil as u8, 0.01) {
            self.trim_elements();
        }
    }

    #[boundary(writes)]
    fn trim_elements(&self) {
        self.elements.get().set_declared(self.element_count());
        self.elements.get().trim();
    }

    /// [`Object::set`] for an integer key.
    #[boundary(writes)]
    #[inline]
    pub fn set_int(&self, thread: &Thread, key: i64, value: Value) {
        Gc::of(self).header().require_write();
        let (elements, index) = (self.elements.get(), (key as usize).wrapping_sub(1));
        if index < elements.len() {
            elements.replace(index, value);
            thread.wrote_value(self.address(), value);
        } else if index == elements.len() && !value.is_nil() && index < MAX_ELEMENTS {
            self.append(thread, value);
        } else if value.is_nil() || !elements.is_sparse() || !self.extend_sparse(thread, index, value) {
            let (hash, used) = (self.hash.get(), self.hash.get().used());
            self.set_hashed(thread, Value::int(key), value);
            // Only a new key may move others, since a traversal may assign to any old one.
            if (self.hash.get() != hash || hash.used() != used) && !self.is_sparse() {
                (thread.objects.rules.get().added_sparse_key)(thread, self, key as usize);
            }
        }
    }
}

impl Object {
    /// Makes room for elements up to the key `capacity`, which changes nothing that a program can see.
    pub fn reserve_elements(&self, thread: &Thread, capacity: usize) {
        let old = self.elements.get();
        if capacity.min(MAX_ELEMENTS) <= old.capacity() {
            return;
        }
        self.elements.set(old.grown(thread, capacity));
        thread.wrote(Gc::of(self));
    }

    /// [`Object::reserve_elements`] for the items of a constructor that are set one by one. If the last is not nil, the
    /// length will be `count` whatever the others are.
    pub fn declare_elements(&self, thread: &Thread, count: usize) {
        self.reserve_elements(thread, count);
        if count != 0 {
            self.elements.get().set_declared(count);
        }
    }

    /// Copies `count` elements of `source`, which may be this object, from the key `from` on to the key `to` on, as if
    /// through a temporary. Returns false, having done nothing, unless the first range is within the elements, and the
    /// second is within them or continues them. Nil is copied too, but not beyond the end or onto the last element, and
    /// only if neither object has a class.
    pub fn move_elements(&self, thread: &Thread, source: &Object, from: usize, to: usize, count: usize) -> bool {
        Gc::of(self).header().require_write();
        let (from, to, length) = (from.wrapping_sub(1), to.wrapping_sub(1), self.element_count());
        if from > source.element_count()
            || count > source.element_count() - from
            || to > length
            || to + count > MAX_ELEMENTS
        {
            return false;
        }
        let (end, has_class) = (to + count, self.class().is_some() || source.class().is_some());
        let copies_nil = |start: usize| source.elements.get().has_nil(from + start.min(count)..from + count);
        if end > length && (self.class().is_some() || self.hash.get().may_have_keys_beyond(length))
            || copies_nil(if has_class { 0 } else { length.saturating_sub(to + 1) })
            || self.class().is_some() && self.elements.get().has_nil(to..end)
        {
            return false;
        }
        if end > self.elements.get().capacity() {
            self.reserve_elements(thread, end.max(2 * length));
        }
        let (old, new) = (source.elements.get(), self.elements.get());
        if count == 0 {
            return true;
        }
        // SAFETY: the first range is within the length, and the second within the capacity, with no gap before it.
        unsafe {
            if old.kind() != new.kind() || old.kind() == MIXED || end > length {
                let tags = |elements: Elements| (elements.tags() + PAYLOADS) as *mut u8;
                tags(new).add(to).copy_from(tags(old).add(from), count);
                new.set_kind(if length == 0 || old.kind() == new.kind() { old.kind() } else { MIXED });
                new.set_len(end.max(length));
            }
            let payloads = |elements: Elements| (elements.0 + PAYLOADS) as *mut u64;
            payloads(new).add(to).copy_from(payloads(old).add(from), count);
            if old.kind() >= Tag::Str as u8 {
                let first = to / CARD;
                ((new.cards() + first) as *mut u8).write_bytes(1, card_bytes(end) - first);
                thread.wrote(Gc::of(self));
            }
        }
        true
    }

    /// Makes room for an index near the end. False if the elements were so few that they were set afresh instead.
    #[inline]
    pub(super) fn make_room(&self, thread: &Thread, index: usize) -> bool {
        let elements = self.elements.get();
        let length = elements.len();
        if index >= elements.capacity() {
            // A queue leaves a trail of nils, which must not grow for ever.
            if length >= 64 && elements.count_present() < length / 8 {
                self.elements.set(thread.no_elements());
                (0..length).for_each(|index| self.set_int(thread, index as i64 + 1, elements.get(index)));
                return false;
            }
            self.reserve_elements(thread, (2 * index).max(4));
        }
        true
    }

    #[inline]
    fn append(&self, thread: &Thread, value: Value) {
        let length = self.element_count();
        if !self.make_room(thread, length) {
            return self.set_int(thread, length as i64 + 1, value);
        }
        self.elements.get().push(length, value);
        thread.wrote_value(self.address(), value);
        if self.hash.get().may_have_keys_beyond(length + 1) {
            self.absorb_successors(thread);
        }
    }

    /// Moves to the elements the keys of the hash part that now follow them.
    pub(super) fn absorb_successors(&self, thread: &Thread) {
        let hash: HashPart = self.hash.get();
        while self.element_count() < MAX_ELEMENTS {
            let length = self.element_count();
            let value = hash.take(Value::int(length as i64 + 1));
            if value.is_nil() {
                return;
            }
            if length == self.elements.get().capacity() {
                self.reserve_elements(thread, (2 * length).max(4));
            }
            self.elements.get().push(length, value);
            thread.wrote_value(self.address(), value);
        }
    }
}
