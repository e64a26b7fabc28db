//! Calls that pass records as their fields, under `ValueTypePassFieldsAsArgs`.
//!
//! A function that is called with records gets an *adapter*: a second function that takes the first and the leaves, makes
//! the records again, and runs the same nodes. Compiled, it keeps those records virtual. Interpreted, it allocates them,
//! so its caller need not know which it is. A compiled direct call goes to the adapter when the layouts are its own.

use std::any::Any;
use std::cell::Cell;

use perigord_macros::{Fields, Node, Part, partial};

use crate::core::directives::{explode, in_interpreter, is_constant, transfer_to_interpreter};
use crate::core::frame::Frame;
use crate::core::function::closure::Closure;
use crate::core::function::target::{CallTarget, MAX_PARAMETERS, Signature};
use crate::core::nodes::child::{Child, Slice};
use crate::core::nodes::unit::Nodes;
use crate::core::nodes::{Flow, Statement};
use crate::core::value::{Tag, Value};
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::{Gc, Weak};
use crate::objects::record::Record;
use crate::objects::record::layout::Layout;
use crate::thread::Thread;

/// The most adapters that one function gets. Calls with still other layouts pass references.
const MAX_ADAPTERS: usize = 4;

#[derive(Node)]
pub(crate) struct Adapter {
    original: Gc<CallTarget>,
    /// For each of its parameters, the layout in which that is split, if it is.
    layouts: Slice<Option<Gc<Layout>>>,
    /// The function of which this is the body. The unit keeps it.
    function: Weak<Closure>,
}

impl Adapter {
    /// The adapter for a call that is about to be made with the slots above `window`, if it passes any records.
    pub(crate) fn for_call(frame: &Frame, window: usize, original: Gc<CallTarget>) -> Option<&'static Adapter> {
        let (thread, parameters) = (frame.thread(), original.parameters());
        let layout =
            |slot| frame.argument(slot)?.as_host::<Record>().map(|record| record.layout).filter(|it| it.is_small());
        let layouts = (window + 1..=window + parameters).map(layout);
        let is_wanted =
            thread.options.compiler.value_type_pass_fields_as_args && layouts.clone().any(|it| it.is_some());
        if !is_wanted || original.is_native() || original.is_variadic() {
            return None;
        }
        let mut adapters = original.adapters.borrow_mut();
        let mut known = adapters.iter().filter_map(|&node| (node as &dyn Any).downcast_ref::<Adapter>());
        if let Some(known) = known.find(|adapter| adapter.layouts.iter().copied().eq(layouts.clone())) {
            return Some(known);
        }
        let taken = 1 + layouts.clone().map(|layout| layout.map_or(1, |layout| layout.leaves.len())).sum::<usize>();
        if adapters.len() == MAX_ADAPTERS || taken > MAX_PARAMETERS {
            return None;
        }
        let nodes = Nodes::of(thread, original.unit());
        let adapter = nodes.add(Adapter { original, layouts: nodes.slice(layouts), function: Weak::default() });
        let (name, line, inlining) = (original.name().into(), original.line(), original.inlining.get());
        let signature =
            Signature { name, line, parameters: taken, slots: original.room, inlining, ..Signature::default() };
        let function = Closure::new(thread, nodes.target(signature, Child::new(adapter)));
        nodes.keep(Value::function(function));
        adapter.function.set(thread, Some(function));
        adapters.push(adapter);
        Some(adapter)
    }
}

#[partial]
impl Adapter {
    /// Calls the function in the slot `window`, whose arguments fit it, unless their layouts are not this adapter's.
    pub(crate) fn call(&self, frame: &Frame, window: usize, bonus: f64) -> Option<Values> {
        let function = self.function.get()?;
        for (index, layout) in explode(self.layouts.iter().enumerate()) {
            if let Some(layout) = *layout {
                layout.record(frame.get(window + 1 + index))?;
            }
        }
        let above = frame.top();
        frame.push(Value::function(function));
        frame.push(frame.get(window));
        for (index, layout) in explode(self.layouts.iter().enumerate()) {
            let argument = frame.get(window + 1 + index);
            match *layout {
                None => frame.push(argument),
                Some(layout) => {
                    // SAFETY: it was checked above.
                    let record = unsafe { Gc::<Record>::from_address(argument.payload() as usize) };
                    for leaf in explode(0..layout.leaves.len()) {
                        frame.push(record.leaf(layout, leaf));
                    }
                }
            }
        }
        move_down(frame, above, window);
        Some(frame.call_entry(window, function.target().tiers.entry(), function.address(), bonus))
    }

    /// The function that was called, as a constant if it is its target's only one.
    fn callee(&self, passed: Value) -> Value {
        if !in_interpreter()
            && !is_constant(passed.payload())
            && self.original.closures.get() == 1
            && let Some(only) = self.original.only_closure.get()
        {
            return Value::function(only);
        }
        // SAFETY: `call` passes a function.
        unsafe { Value::from_parts(Tag::Function, passed.payload()) }
    }
}

/// Drops the slots from `to` up to `from`.
#[partial]
fn move_down(frame: &Frame, from: usize, to: usize) {
    let count = frame.top() - from;
    for index in explode(0..count) {
        frame.set(to + index, frame.get(from + index));
    }
    frame.truncate(to + count);
}

#[partial]
impl Statement for Adapter {
    /// Turns the frame into the one that the original would have had, slot 0 included.
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let (above, mut next) = (frame.top(), 2);
        frame.push(self.callee(frame.get(1)));
        for layout in explode(&self.layouts) {
            let Some(layout) = *layout else {
                frame.push(frame.get(next));
                next += 1;
                continue;
            };
            let record = Record::allocate(frame.thread(), layout);
            for leaf in explode(0..layout.leaves.len()) {
                record.set_leaf(layout, leaf, frame.get(next + leaf));
            }
            frame.push(Value::host::<Record>(record));
            next += layout.leaves.len();
        }
        frame.set_function(frame.get(above));
        move_down(frame, above + 1, 1);
        self.original.run_body(frame)
    }
}

/// Splits the record that a call returns, so that it can merge with one that was never allocated.
#[derive(Default, Fields, Part)]
pub(crate) struct ResultProfile {
    /// The layout of every result since the first record, or none.
    layout: Weak<Layout>,
    is_mixed: Cell<bool>,
}

#[partial]
impl ResultProfile {
    #[inline(always)]
    pub(crate) fn profile(&self, thread: &Thread, value: Value) -> Value {
        if in_interpreter() {
            if value.tag() == Tag::Host {
                self.observe(thread, value);
            }
        } else if let Some(layout) = self.layout.get() {
            if let Some(record) = layout.record(value) {
                return record.copy(thread, layout, 0, layout);
            }
            transfer_to_interpreter();
            self.give_up();
        }
        value
    }

    #[boundary(writes)]
    #[inline(never)]
    fn observe(&self, thread: &Thread, value: Value) {
        let Some(record) = value.as_host::<Record>().filter(|_| !self.is_mixed.get()) else { return };
        match self.layout.get() {
            Some(layout) if layout == record.layout => {}
            None if thread.options.compiler.value_type_pass_fields_as_args && record.layout.is_small() => {
                self.layout.set(thread, Some(record.layout));
            }
            _ => self.give_up(),
        }
    }

    #[boundary(writes)]
    fn give_up(&self) {
        self.layout.clear();
        self.is_mixed.set(true);
    }
}
