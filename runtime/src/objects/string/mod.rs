//! Immutable byte strings.
//!
//! Short strings are interned, so they are equal only when identical. A long string that is built by repeated
//! appending shares a buffer with its prefixes, which makes such a loop linear and keeps every string flat. Any other
//! string has a zero after its bytes.

pub(crate) mod intern;

use std::cell::Cell;
use std::fmt;
use std::hash::{BuildHasher, Hasher};

use perigord_macros::{Fields, partial};
use perigord_method::raw::{self, stable};

use crate::core::convert::convert;
use crate::core::directives::{in_interpreter, is_constant, with_probability};
use crate::core::kind::Kind;
use crate::core::value::{Tag, Value};
use crate::heap::pointer::Gc;
use crate::heap::trace::Tracer;
use crate::system::process::HASH_KEY;
use crate::thread::Thread;

/// The longest string, in bytes. A language checks this before it makes one.
pub const MAX_STRING_LENGTH: usize = i32::MAX as usize;
/// The longest string that is interned.
pub const MAX_SHORT_STRING: usize = 40;
/// Shorter strings are cheaper to copy than to share.
const MIN_SHARED: usize = 256;

/// The bytes are in a buffer of their own.
const SHARED: u8 = 1;
/// The string came from a concatenation, so appending to it suggests a loop.
const JOINED: u8 = 2;
/// The string is one of the [`ClassKeys`](crate::ClassKeys).
pub(crate) const CLASS_KEY: u8 = 4;
/// Some node names a field with this string.
pub(crate) const NAME: u8 = 8;

const INLINE_BYTES: usize = 8 + size_of::<Str>();
const BUFFER_BYTES: usize = 8 + size_of::<SharedBuffer>();

/// An immutable string of bytes.
#[derive(Fields)]
#[repr(C)]
pub struct Str {
    length: u32,
    /// For a long string, 0 until it is needed.
    hash: Cell<u32>,
    data: usize,
}

#[repr(C)]
struct SharedBuffer {
    used: usize,
    capacity: usize,
}

#[inline]
pub(super) fn hash_bytes(bytes: &[u8]) -> u32 {
    let mut hasher = HASH_KEY.build_hasher();
    hasher.write(bytes);
    hasher.finish() as u32
}

#[partial]
impl Str {
    /// In bytes.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length as usize
    }

    /// Whether it has no byte.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Whether it is interned: see [`MAX_SHORT_STRING`].
    #[inline(always)]
    pub fn is_short(&self) -> bool {
        self.len() <= MAX_SHORT_STRING
    }

    /// All its bytes.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: `data` points at `length` bytes that live as long as the string and never change.
        unsafe { raw::slice::<u8>((self.data, self.len())) }
    }

    /// The byte at an offset from 0.
    #[inline(always)]
    pub fn byte(&self, index: usize) -> Option<u8> {
        // SAFETY: the index is within the string.
        if index < self.len() { Some(unsafe { raw::load_immutable::<u8>(self.data + index) }) } else { None }
    }

    /// The string of one byte.
    #[inline(always)]
    pub fn of_byte(thread: &Thread, byte: u8) -> Gc<Str> {
        if in_interpreter() {
            return thread.byte_string(byte);
        }
        // SAFETY: once it compiles, the thread keeps a string for each byte.
        unsafe { raw::load_immutable::<Gc<Str>>(stable(&thread.objects.byte_strings) + usize::from(byte) * 8) }
    }

    /// Whether the bytes are the same. Against a short constant, this is one comparison in compiled code.
    #[inline]
    pub fn equals(&self, other: Gc<Str>) -> bool {
        let this = Gc::of(self);
        if is_constant(other) && other.is_short() || is_constant(this) && self.is_short() {
            return this == other;
        }
        this == other || with_probability(!other.is_short(), 0.02) && self.has_same_bytes(other)
    }

    #[boundary(pure)]
    fn has_same_bytes(&self, other: Gc<Str>) -> bool {
        self.bytes() == other.bytes()
    }

    /// Negative, zero or positive, as this string's bytes sort before, with or after the other's.
    #[boundary(pure)]
    pub fn compare(&self, other: Gc<Str>) -> i64 {
        self.bytes().cmp(other.bytes()) as i64
    }

    /// The bytes from `start` to just before `end`, both clamped to the string.
    #[boundary(allocates)]
    pub fn slice(&self, thread: &Thread, start: usize, end: usize) -> Gc<Str> {
        match self.bytes().get(start..end.min(self.len())).unwrap_or_default() {
            bytes if bytes.len() == self.len() => Gc::of(self),
            bytes => Str::new(thread, bytes),
        }
    }

    /// The two strings joined, or none if that would pass [`MAX_STRING_LENGTH`], [there is no room](Thread::has_room), or a
    /// limit does not [allow](Thread::allows) the copying.
    #[boundary(allocates)]
    pub fn concat(&self, thread: &Thread, other: Gc<Str>) -> Option<Gc<Str>> {
        self.append(thread, other.bytes())
    }
}

impl Str {
    /// Panics if there are more than [`MAX_STRING_LENGTH`] bytes.
    #[inline]
    pub fn new(thread: &Thread, bytes: impl AsRef<[u8]>) -> Gc<Str> {
        Str::from_bytes(thread, bytes.as_ref())
    }

    #[cold]
    pub(crate) fn make_byte(thread: &Thread, byte: u8) -> Gc<Str> {
        /// Each byte, with the zero after it.
        static TEXTS: [[u8; 2]; 256] = {
            let (mut texts, mut byte) = ([[0; 2]; 256], 0);
            while byte < texts.len() {
                texts[byte][0] = byte as u8;
                byte += 1;
            }
            texts
        };
        let (address, data) = (thread.allocate(Kind::Str, INLINE_BYTES, 0), TEXTS[usize::from(byte)].as_ptr() as usize);
        // SAFETY: the object has room for its fields.
        unsafe {
            ((address + 8) as *mut Str).write(Str { length: 1, hash: Cell::new(0), data });
            Gc::from_address(address)
        }
    }

    fn from_bytes(thread: &Thread, bytes: &[u8]) -> Gc<Str> {
        match bytes.len() {
            1 => Str::of_byte(thread, bytes[0]),
            0..=MAX_SHORT_STRING => thread.objects.interner.intern(thread, bytes),
            _ => Str::inline(thread, bytes, &[], 0, 0),
        }
    }

    /// This string followed by `tail`, or none as from [`Str::concat`].
    pub fn append(&self, thread: &Thread, tail: &[u8]) -> Option<Gc<Str>> {
        let (this, length) = (Gc::of(self), self.len() + tail.len());
        let flags = this.header().flags.get();
        if tail.is_empty() {
            return Some(this);
        } else if length > MAX_STRING_LENGTH {
            return None;
        } else if length <= MAX_SHORT_STRING {
            let mut joined = [0; MAX_SHORT_STRING];
            joined[..self.len()].copy_from_slice(self.bytes());
            joined[self.len()..length].copy_from_slice(tail);
            return Some(Str::from_bytes(thread, &joined[..length]));
        } else if length < MIN_SHARED || flags & JOINED == 0 || tail.len() >= self.len() {
            let may_copy = thread.has_room(length) && thread.allows(length);
            return may_copy.then(|| Str::inline(thread, self.bytes(), tail, 0, JOINED));
        } else if !thread.allows(tail.len()) {
            return None;
        }
        // SAFETY: a shared string's bytes follow their buffer's fields. Bytes are written only beyond `used`, where no
        // string reads, and below `capacity`.
        unsafe {
            let buffer = |data: usize| &mut *(data as *mut SharedBuffer).sub(1);
            let mut data = self.data;
            if flags & SHARED == 0 || buffer(data).used != self.len() || buffer(data).capacity < length {
                // A string that is extended a second time is a shared prefix, and its copies may never grow.
                let is_branch = flags & SHARED != 0 && buffer(data).used != self.len();
                let capacity = (length + if is_branch { 0 } else { length / 2 }).next_multiple_of(8);
                if !thread.has_room(length) || !thread.allows(self.len()) {
                    return None;
                }
                data = thread.allocate(Kind::Buffer, BUFFER_BYTES + capacity, 0) + BUFFER_BYTES;
                buffer(data).capacity = capacity;
                (data as *mut u8).copy_from_nonoverlapping(self.data as *const u8, self.len());
            }
            (data as *mut u8).add(self.len()).copy_from_nonoverlapping(tail.as_ptr(), tail.len());
            buffer(data).used = length;
            let address = thread.allocate(Kind::Str, INLINE_BYTES + 8, u64::from(SHARED | JOINED));
            ((address + INLINE_BYTES) as *mut Option<Gc<Str>>).write(None);
            ((address + 8) as *mut Str).write(Str { length: length as u32, hash: Cell::new(0), data });
            Some(Gc::from_address(address))
        }
    }

    #[inline]
    fn inline(thread: &Thread, head: &[u8], tail: &[u8], hash: u32, flags: u8) -> Gc<Str> {
        let length = head.len() + tail.len();
        assert!(length <= MAX_STRING_LENGTH, "a string is longer than MAX_STRING_LENGTH");
        let address = thread.allocate(Kind::Str, INLINE_BYTES + (length + 1).next_multiple_of(8), u64::from(flags));
        let data = address + INLINE_BYTES;
        // SAFETY: the object has room for its fields and bytes.
        unsafe {
            ((address + 8) as *mut Str).write(Str { length: length as u32, hash: Cell::new(hash), data });
            (data as *mut u8).copy_from_nonoverlapping(head.as_ptr(), head.len());
            (data as *mut u8).add(head.len()).copy_from_nonoverlapping(tail.as_ptr(), tail.len());
            (data as *mut u8).add(length).write(0);
            Gc::from_address(address)
        }
    }

    /// Its bytes and then a zero, as C wants them. They stay where they are for as long as the string lives.
    #[inline]
    pub fn terminated(&self, thread: &Thread) -> &[u8] {
        let data = self.own_copy().map_or(self.data, |copy| self.unshare(thread, copy).data);
        // SAFETY: a string that is not shared has the zero, and a copy lives as long as its original.
        unsafe { std::slice::from_raw_parts(data as *const u8, self.len() + 1) }
    }

    /// For a shared string, the place for a copy that is not.
    #[inline(always)]
    fn own_copy(&self) -> Option<&Cell<Option<Gc<Str>>>> {
        let this = Gc::of(self);
        // SAFETY: a shared string has that word where another has its bytes.
        (this.header().flags.get() & SHARED != 0).then(|| unsafe { &*((this.address() + INLINE_BYTES) as *const _) })
    }

    #[cold]
    fn unshare(&self, thread: &Thread, place: &Cell<Option<Gc<Str>>>) -> Gc<Str> {
        let copy = place.get().unwrap_or_else(|| Str::inline(thread, self.bytes(), &[], 0, 0));
        place.set(Some(copy));
        thread.wrote(Gc::of(self));
        copy
    }

    pub(crate) fn add_flags(&self, flags: u8) {
        let this = Gc::of(self);
        this.header().flags.set(this.header().flags.get() | flags);
    }

    pub(crate) fn content_hash(&self) -> u32 {
        if self.hash.get() == 0 {
            self.hash.set(hash_bytes(self.bytes()));
        }
        self.hash.get()
    }

    #[inline(always)]
    pub(crate) fn trace_contents(&self, is_promoted: bool, tracer: &mut Tracer) {
        if let Some(copy) = self.own_copy() {
            tracer.mark_leaf(self.data - BUFFER_BYTES);
            copy.get().inspect(|copy| tracer.mark(copy.address()));
        } else if !self.is_short() {
            tracer.count_text(self.len());
        } else if is_promoted {
            // SAFETY: a tracer that marks belongs to a pause, whose thread outlives it.
            tracer.extra_work += unsafe { &*tracer.thread }.objects.interner.promote(self.hash.get(), Gc::of(self));
        }
    }
}

impl fmt::Display for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(self.bytes()))
    }
}

#[partial]
impl Value {
    /// The value of a string.
    #[inline(always)]
    pub fn str(value: Gc<Str>) -> Value {
        // SAFETY: the tag goes with the type.
        unsafe { Value::from_parts(Tag::Str, value.address() as u64) }
    }

    /// The string, if it is one.
    #[inline(always)]
    pub fn as_str(self) -> Option<Gc<Str>> {
        self.as_reference::<Str>(Tag::Str)
    }
}

convert!(Gc<Str>: str, as_str;);
