//! What all the strings and objects of one engine share.

use std::cell::Cell;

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

#[derive(Fields)]
pub(crate) struct Objects {
    /// The address of `bytes`.
    pub(crate) byte_strings: Cell<usize>,
    empty_shape: Cell<Option<Gc<Shape>>>,
    no_elements: Cell<Elements>,
    bytes: [Cell<Option<Gc<Str>>>; 256],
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
            bytes: [const { Cell::new(None) }; 256],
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
        self.byte_strings.set(self.bytes.as_ptr() as usize);
        self.no_elements.set(Elements::new(thread, 0));
        self.empty_shape.set(Some(Shape::empty(thread)));
    }

    pub(crate) fn trace_roots(&self, tracer: &mut Tracer) {
        self.empty_shape.trace(tracer);
        tracer.mark_leaf(self.no_elements.get().address());
        self.bytes.trace(tracer);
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
        let slot = &self.objects.bytes[usize::from(byte)];
        slot.get().unwrap_or_else(|| {
            let string = Str::make_byte(self, byte);
            slot.set(Some(string));
            string
        })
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
