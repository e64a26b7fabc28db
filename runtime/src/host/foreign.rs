//! The host's objects and their classes, in a form that any language can read.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use perigord_macros::{Fields, Flat, partial};

use crate::core::function::closure::Closure;
use crate::core::limits::outside::OutsideBytes;
use crate::core::value::Value;
use crate::core::values::Thrown;
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::heap_type;
use crate::host::function::call_host;
use crate::host::lease::{Lease, PlainField};
use crate::objects::object::Object;
use crate::objects::string::Str;
use crate::system::panics::{Quiet, completes};
use crate::thread::Thread;

/// An operation that a host's type can define. A language may have no way to ask for some.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operator {
    /// `a + b`
    Add,
    /// `a - b`
    Sub,
    /// `a * b`
    Mul,
    /// `a / b`
    Div,
    /// `a // b`
    FloorDiv,
    /// `a % b`
    Rem,
    /// `a ^ b`
    Pow,
    /// `-a`
    Neg,
    /// `a & b`
    BitAnd,
    /// `a | b`
    BitOr,
    /// `a ~ b`
    BitXor,
    /// `~a`
    BitNot,
    /// `a << b`
    Shl,
    /// `a >> b`
    Shr,
    /// `a .. b`
    Concat,
    /// `#a`
    Len,
    /// `a == b`
    Eq,
    /// `a < b`
    Lt,
    /// `a <= b`
    Le,
    /// `a[key]`, for a key that is no field or method.
    Index,
    /// `a[key] = value`, for a key that is no field.
    SetIndex,
    /// `a(…)`
    Call,
    /// The text that is printed.
    Display,
    /// `pairs(a)`
    Pairs,
    /// The end of a `<close>` variable's scope.
    Close,
}

/// What never changes once an object of it exists. Each table maps names to host functions.
#[derive(Fields)]
pub struct ForeignClass {
    pub name: Gc<Str>,
    pub methods: Gc<Object>,
    pub getters: Gc<Object>,
    pub setters: Gc<Object>,
    pub operators: Vec<(Operator, Gc<Closure>)>,
    /// By the address of a getter or a setter.
    #[doc(hidden)]
    pub plain_fields: Vec<(usize, PlainField)>,
    /// What the language keeps with it, such as a class in its own form. A store needs [`Thread::wrote`].
    pub companion: Cell<Option<Gc<Object>>>,
}
heap_type!(ForeignClass);

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Trace for ForeignClass {
    fn trace(&self, tracer: &mut Tracer) {
        self.name.trace(tracer);
        [self.methods, self.getters, self.setters].trace(tracer);
        self.operators.iter().for_each(|(_, function)| function.trace(tracer));
        self.companion.trace(tracer);
    }
}

impl ForeignClass {
    pub fn operator(&self, wanted: Operator) -> Option<Gc<Closure>> {
        self.operators.iter().find(|(operator, _)| *operator == wanted).map(|&(_, function)| function)
    }
}

/// The Rust value of a [`Foreign`] object. Its methods and its destructor run inside a collection.
///
/// # Safety
/// Its lease tells the truth, for as long as it lives.
pub unsafe trait ForeignData: Any {
    fn lease(&self) -> &Lease;

    /// Adds the [handles](crate::Thread::handles) of this engine that it owns.
    fn list_handles(&self, _handles: &mut Vec<u32>) {}
}

#[derive(Fields)]
pub struct Foreign {
    class: Gc<ForeignClass>,
    data: Quiet<Rc<dyn ForeignData>>,
    /// It lies in the data.
    lease: &'static Lease,
    /// As of the end of the last marking.
    handles: RefCell<Vec<u32>>,
    pub outside: OutsideBytes,
}
heap_type!(Foreign);

/// What a name means to an object.
#[derive(Clone, Copy, Flat)]
#[flat(control)]
pub enum Member {
    Field(Value),
    Method(Gc<Closure>),
    Missing,
}

#[partial]
impl Foreign {
    #[inline(always)]
    pub fn class(&self) -> Gc<ForeignClass> {
        self.class
    }

    #[inline(always)]
    pub(super) fn lease(&self) -> &Lease {
        self.lease
    }

    #[boundary]
    pub fn member(&self, thread: &Thread, key: Value) -> Result<Member, Thrown> {
        let this = Value::host(Gc::of(self));
        if let Some(method) = self.class.methods.get(key).as_function() {
            return Ok(Member::Method(method));
        }
        let values = match (self.class.getters.get(key).as_function(), self.class.operator(Operator::Index)) {
            (Some(getter), _) => call_host(thread, getter, &[this], true)?,
            (_, Some(index)) => thread.call(index, &[this, key])?,
            _ => return Ok(Member::Missing),
        };
        Ok(Member::Field(values.first()))
    }

    #[boundary]
    pub fn set_member(&self, thread: &Thread, key: Value, value: Value) -> Result<(), Thrown> {
        let (this, class) = (Value::host(Gc::of(self)), self.class);
        match (class.setters.get(key).as_function(), class.operator(Operator::SetIndex)) {
            (Some(setter), _) => call_host(thread, setter, &[this, value], true).map(drop),
            (_, Some(set_index)) => thread.call(set_index, &[this, key, value]).map(drop),
            _ => {
                let message = match key.as_str() {
                    Some(key) if class.getters.get_str(key).is_nil() => {
                        format!("{} has no field '{}'", *class.name, *key)
                    }
                    Some(key) => format!("field '{}' of {} is read-only", *key, *class.name),
                    None => format!("{} has only named fields", *class.name),
                };
                Err(thread.holding_memory(|| thread.embedded().raise_message(thread, &message)))
            }
        }
    }
}

impl Foreign {
    #[doc(hidden)]
    pub fn new(thread: &Thread, class: Gc<ForeignClass>, data: Rc<dyn ForeignData>) -> Gc<Foreign> {
        thread.charge(size_of_val(&*data));
        // SAFETY: the object keeps the data, and lends this for no longer than itself.
        let lease = unsafe { &*std::ptr::from_ref(data.lease()) };
        let (data, handles, outside) = (Quiet::new(data), RefCell::default(), OutsideBytes::default());
        let foreign = thread.alloc_boxed(Foreign { class, data, lease, handles, outside });
        thread.handles().add_owner(foreign);
        foreign
    }

    #[inline]
    pub fn data<T: ForeignData>(&self) -> Option<&T> {
        (&**self.data as &dyn Any).downcast_ref()
    }

    /// The count must change only under the engine's lock.
    #[doc(hidden)]
    pub fn share<T: ForeignData>(&self) -> Option<Rc<T>> {
        (Rc::clone(&self.data) as Rc<dyn Any>).downcast().ok()
    }

    /// A panic only leaves the handles as roots. It has been reported, and a collection cannot be unwound.
    pub(crate) fn list_handles(&self) {
        let mut handles = self.handles.borrow_mut();
        handles.clear();
        if !completes(|| self.data.list_handles(&mut handles)) {
            handles.clear();
        }
    }

    pub(crate) fn for_each_handle(&self, visit: impl FnMut(u32)) {
        self.handles.borrow().iter().copied().for_each(visit);
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Trace for Foreign {
    fn trace(&self, tracer: &mut Tracer) {
        self.class.trace(tracer);
        self.outside.trace(tracer);
        tracer.count(size_of_val(&**self.data));
        if tracer.is_full() {
            // SAFETY: a full collection's thread outlives it.
            let handles = unsafe { &*tracer.thread }.handles();
            self.for_each_handle(|handle| handles.get(handle).trace(tracer));
        }
    }
}
