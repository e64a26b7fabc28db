//! Classes, and the links by which a shape knows what its objects inherit.
//!
//! A shape records not the class but the *prototype* that the class delegates to. Objects that each have a class of
//! their own, all delegating to one prototype, thus share a shape. Writing a class key of a class that is in use
//! breaks the link.

use perigord_macros::{Trace, partial};

use crate::core::value::Value;
use crate::heap::pointer::Gc;
use crate::objects::object::rules::Weakness;
use crate::objects::object::shape::{Classing, Layout, Link};
use crate::objects::object::{Object, USED_AS_CLASS, WEAK_KEYS, WEAK_VALUES};
use crate::objects::string::{CLASS_KEY, NAME, Str};
use crate::thread::Thread;

/// After this many prototypes, an object must be delegated to often before it becomes one, since its shapes and
/// properties cost as much as a hundred lookups without them.
const EAGER_PROTOTYPES: usize = 2048;
/// Two flag bits count those times, of which they are shown one in so many.
const DELEGATIONS_PER_COUNT: u64 = 16;
const DELEGATIONS: u8 = 0x30;
const ONE_DELEGATION: u8 = 0x10;

/// Once so many links to a prototype have been broken it gets no more, since each brings new shapes.
const MAX_LINKS: u8 = 32;

/// The fields of a class that mean something to the runtime. In a language that declares none, an object inherits the
/// fields of its class itself.
#[derive(Clone, Copy, Trace)]
pub struct ClassKeys {
    /// If its value is an object, that is the prototype.
    pub delegate: Gc<Str>,
    /// If present, the language handles writes of missing keys.
    pub intercept: Gc<Str>,
    /// If present when the class is set, the object is registered for finalization.
    pub finalizer: Gc<Str>,
    /// Its value says what the objects hold weakly: see [`ObjectRules::weakness`](crate::ObjectRules::weakness).
    pub weakness: Gc<Str>,
}

impl Thread {
    /// Call this before any node is made or any object has a class.
    pub fn set_class_keys(&self, keys: ClassKeys) {
        for key in [keys.delegate, keys.intercept, keys.finalizer, keys.weakness] {
            key.add_flags(CLASS_KEY | NAME);
        }
        self.objects.class_keys.set(Some(keys));
    }
}

#[partial]
impl Object {
    /// Sets or removes the class. [`ClassCache`](crate::ClassCache) does so faster.
    #[boundary(invalidates)]
    pub fn set_class(&self, thread: &Thread, class: Option<Gc<Object>>) {
        let classing = class.map_or(Classing::None, |class| class.prepare_as_class(thread));
        self.class.set(class);
        self.replace_shape(thread, self.shape.get().with_class(thread, classing));
        if let (Some(class), Some(keys)) = (class, thread.objects.class_keys.get())
            && !class.get_str(keys.finalizer).is_nil()
        {
            thread.collector().register_finalizer(Value::object(Gc::of(self)));
        }
    }
}

impl Object {
    fn prepare_as_class(&self, thread: &Thread) -> Classing {
        let prototype = match thread.objects.class_keys.get() {
            None => Some(Gc::of(self)),
            Some(keys) => {
                if self.flags() & USED_AS_CLASS == 0 {
                    self.set_flags(self.flags() | USED_AS_CLASS);
                    self.set_weakness(thread, self.get_str(keys.weakness));
                }
                self.get_str(keys.delegate).as_object().filter(|_| self.get_str(keys.intercept).is_nil())
            }
        };
        prototype.and_then(|prototype| prototype.inbound_link(thread)).map_or(Classing::Unlinked, Classing::Linked)
    }

    /// The link that leads to this object, which becomes a prototype if that is worth while.
    fn inbound_link(&self, thread: &Thread) -> Option<Gc<Link>> {
        if self.shape.get().layout != Layout::Cells {
            let earlier = thread.objects.prototypes.replace(thread.objects.prototypes.get() + 1);
            if earlier >= EAGER_PROTOTYPES && self.flags() & DELEGATIONS != DELEGATIONS {
                // Steps of the golden ratio keep time with no loop of the program's.
                if (earlier as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) < u64::MAX / DELEGATIONS_PER_COUNT {
                    self.set_flags(self.flags() + ONE_DELEGATION);
                }
                return None;
            }
            self.expect_constant_fields(thread);
        }
        let shape = Some(self.shape.get()).filter(|shape| shape.layout == Layout::Cells)?;
        if shape.inbound.get().is_none_or(|link| !link.valid.get()) {
            if shape.links.get() == MAX_LINKS {
                return None;
            }
            shape.links.update(|links| links + 1);
            shape.inbound.set(Some(Link::new(thread, Gc::of(self))));
            thread.wrote(shape);
        }
        shape.inbound.get()
    }

    fn set_weakness(&self, thread: &Thread, mode: Value) {
        let Weakness { keys, values } = (thread.objects.rules.get().weakness)(mode);
        let weakness = if keys { WEAK_KEYS } else { 0 } | if values { WEAK_VALUES } else { 0 };
        self.set_flags(self.flags() & !(WEAK_KEYS | WEAK_VALUES) | weakness);
        if weakness != 0 {
            thread.garbage_is_unobserved.invalidate(thread);
        }
    }

    pub(super) fn before_class_change(&self, thread: &Thread, key: Gc<Str>, value: Value) {
        let Some(keys) = thread.objects.class_keys.get().filter(|_| !self.get_str(key).is_identical(value)) else {
            return;
        };
        if key == keys.weakness {
            return self.set_weakness(thread, value);
        }
        let prototype = self.get_str(keys.delegate).as_object().filter(|_| self.get_str(keys.intercept).is_nil());
        if let Some(link) = prototype.and_then(|prototype| prototype.shape.get().inbound.get()) {
            link.valid.change(thread, false, "a class that is in use changed");
        }
    }
}
