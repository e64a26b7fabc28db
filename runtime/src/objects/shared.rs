//! What all the strings and objects of one engine share.

use std::cell::{Cell, OnceCell};

use perigord_macros::{Fields, partial};
use perigord_method::raw::stable;

use crate::core::assumption::Final;
use crate::core::hooks::Texts;
use crate::core::value::Value;
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::objects::object::class::ClassKeys;
use crate::objects::object::elements::Elements;
use crate::objects::object::property::PropertyCache;
use crate::objects::object::rules::ObjectRules;
use crate::objects::object::shape::Shape;
use crate::objects::string::Str;
use crate::objects::string::intern::Interner;
use crate::thread::Thread;

type ByteString = Cell<Option<Gc<Str>>>;

#[derive(Fields)]
pub(crate) struct Objects {
    /// The address of `bytes`.
    pub(crate) byte_strings: Cell<usize>,
    empty_shape: Cell<Option<Gc<Shape>>>,
    no_elements: Cell<Elements>,
    /// The strings of one byte. An engine that is hardly used has only the first few, in the order of their making.
    bytes: OnceCell<Box<[ByteString; 256]>>,
    first_bytes: [ByteString; 8],
    pub(crate) interner: Interner,
    pub(crate) properties: PropertyCache,
    pub(crate) class_keys: Cell<Option<ClassKeys>>,
    pub(crate) rules: Cell<ObjectRules>,
    pub(crate) prototypes: Cell<usize>,
    /// Until then compiled code does not ask an object whether it is read-only.
    pub(crate) has_read_only: Final<bool>,
}

impl Objects {
    pub(crate) fn new() -> Objects {
        Objects {
            byte_strings: Cell::new(0),
            empty_shape: Cell::new(None),
            no_elements: Cell::new(Elements::UNSET),
            bytes: OnceCell::new(),
            first_bytes: Default::default(),
            interner: Interner::default(),
            properties: PropertyCache::default(),
            class_keys: Cell::new(None),
            rules: Cell::default(),
            prototypes: Cell::new(0),
            has_read_only: Final::new(false),
        }
    }

    /// Makes the first objects. It must not move afterwards.
    pub(crate) fn start(&self, thread: &Thread) {
        self.no_elements.set(Elements::new(thread, 0));
        self.empty_shape.set(Some(Shape::empty(thread)));
    }

    #[inline(never)]
    fn find_byte_string(&self, thread: &Thread, byte: u8) -> Gc<Str> {
        let fits = |slot: &&ByteString| slot.get().is_none_or(|string| string.bytes() == [byte]);
        let slot = self.first_bytes.iter().find(fits).unwrap_or_else(|| &self.all_bytes()[usize::from(byte)]);
        let string = slot.get().unwrap_or_else(|| Str::make_byte(thread, byte));
        slot.set(Some(string));
        string
    }

    fn all_bytes(&self) -> &[ByteString; 256] {
        self.bytes.get_or_init(|| {
            let bytes = Box::new([const { Cell::new(None) }; 256]);
            let first = self.first_bytes.iter().filter_map(Cell::get);
            first.for_each(|string| bytes[usize::from(string.bytes()[0])].set(Some(string)));
            self.byte_strings.set(bytes.as_ptr() as usize);
            bytes
        })
    }

    pub(crate) fn trace_roots(&self, tracer: &mut Tracer) {
        self.empty_shape.trace(tracer);
        tracer.mark_leaf(self.no_elements.get().address());
        self.first_bytes.trace(tracer);
        self.bytes.get().inspect(|bytes| bytes.trace(tracer));
        self.class_keys.trace(tracer);
    }

    pub(crate) fn forget_dead(&self, tracer: &Tracer) {
        self.interner.forget_dead(tracer);
        if tracer.is_full() {
            self.properties.clear();
        }
    }
}

#[partial]
impl Thread {
    /// Each is made at first need, or as the compiler starts.
    #[boundary(allocates)]
    #[inline(always)]
    pub(crate) fn byte_string(&self, byte: u8) -> Gc<Str> {
        let known = self.objects.bytes.get().and_then(|bytes| bytes[usize::from(byte)].get());
        known.unwrap_or_else(|| self.objects.find_byte_string(self, byte))
    }

    #[inline(always)]
    pub(crate) fn empty_shape(&self) -> Gc<Shape> {
        stable(&self.objects.empty_shape).expect("it is set as the thread is made")
    }

    #[inline(always)]
    pub(crate) fn no_elements(&self) -> Elements {
        stable(&self.objects.no_elements)
    }
}

impl Texts for Thread {
    fn text(&self, text: &str) -> Value {
        Value::str(Str::new(self, text))
    }
}
