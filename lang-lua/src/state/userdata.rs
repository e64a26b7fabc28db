//! Full userdata.

use std::any::Any;
use std::cell::OnceCell;

use perigord_runtime::{Fields, Gc, HeapCell, Object, RawBytes, Thread, Trace, Value, heap_type};

/// A block of memory for C, or a Rust value that refers to no guest object, or both.
#[derive(Fields, Trace)]
pub struct Userdata {
    pub(crate) metatable: HeapCell<Option<Gc<Object>>>,
    block: Option<Gc<RawBytes>>,
    user_values: usize,
    /// Most have exactly one.
    first_value: HeapCell<Value>,
    later_values: Box<[HeapCell<Value>]>,
    #[untraced]
    data: OnceCell<Box<dyn Any>>,
}
heap_type!(Userdata);

impl Userdata {
    pub fn new(thread: &Thread, block: Option<Gc<RawBytes>>, user_values: usize) -> Gc<Userdata> {
        let later_values = (1..user_values).map(|_| HeapCell::default()).collect();
        let (metatable, first_value, data) = Default::default();
        thread.alloc_boxed(Userdata { metatable, block, user_values, first_value, later_values, data })
    }

    #[inline]
    pub fn block(&self) -> Option<Gc<RawBytes>> {
        self.block
    }

    #[inline]
    pub fn metatable(&self) -> Option<Gc<Object>> {
        self.metatable.get()
    }

    pub fn data<T: Any>(&self) -> Option<&T> {
        self.data.get()?.downcast_ref()
    }

    /// Only the first call has an effect.
    pub fn attach(&self, data: impl Any) {
        self.data.get_or_init(|| Box::new(data));
    }

    fn place(&self, number: i64) -> Option<&HeapCell<Value>> {
        match usize::try_from(number).ok().filter(|number| (1..=self.user_values).contains(number))? {
            1 => Some(&self.first_value),
            later => self.later_values.get(later - 2),
        }
    }
}

/// None unless the value is a userdata that has a user value of this number.
pub fn user_value(value: Value, number: i64) -> Option<Value> {
    value.as_host::<Userdata>()?.place(number).map(HeapCell::get)
}

/// Returns whether there is such a user value.
pub fn set_user_value(thread: &Thread, value: Value, number: i64, new: Value) -> bool {
    let set = |userdata: Gc<Userdata>| userdata.place(number).map(|place| place.set(thread, userdata, new));
    value.as_host().and_then(set).is_some()
}

/// An object's identity, as `%p` shows it. That of a block of memory is the address by which C knows it.
pub fn address(value: Value) -> u64 {
    let block = value.as_host::<Userdata>().and_then(|userdata| userdata.block);
    block.map_or(value.payload(), |block| block.start().addr() as u64)
}
