//! Objects whose class makes their keys or values weak.

use crate::core::value::Value;
use crate::heap::mutator::WeakTable;
use crate::heap::trace::{Trace, Tracer};
use crate::objects::object::shape::Layout;
use crate::objects::object::{Object, WEAK_KEYS, WEAK_VALUES};
use crate::thread::Thread;

impl Object {
    fn weakness(&self) -> u8 {
        self.class().map_or(0, |class| class.flags() & (WEAK_KEYS | WEAK_VALUES))
    }

    /// Marks what is held strongly whatever else lives, and lists the object for later.
    #[cold]
    pub(super) fn trace_weakly(&self, tracer: &mut Tracer) {
        tracer.defer(self);
        let (weakness, hash) = (self.weakness(), self.hash.get());
        tracer.extra_work += 24 * hash.used() + 8 * self.length();
        for field in (0..self.shape.get().len()).map(|index| self.field(index)) {
            match field.as_variable() {
                _ if weakness & WEAK_VALUES == 0 => field.trace(tracer),
                Some(cell) => tracer.mark_leaf(cell.address()),
                None => {}
            }
        }
        if weakness & WEAK_VALUES == 0 {
            self.elements.get().trace(tracer);
        }
        // A string key lives as long as its entry. Only a collection that the guest asked for need free both at once.
        let keeps_strings = !tracer.is_explicit;
        let is_strong = |key: &Value| weakness & WEAK_KEYS == 0 || keeps_strings && key.as_str().is_some();
        hash.present().map(|index| hash.key(index)).filter(is_strong).for_each(|key| key.trace(tracer));
    }
}

impl WeakTable for Object {
    fn trace_ephemerons(&self, tracer: &mut Tracer, waits: &mut dyn FnMut(usize, usize)) {
        let hash = self.hash.get();
        for index in hash.present().take_while(|_| self.weakness() == WEAK_KEYS) {
            let (key, value) = (hash.key(index), hash.value(index));
            if !tracer.is_dead(key) {
                value.trace(tracer);
            } else if value.is_reference() {
                waits(key.payload() as usize, value.payload() as usize);
            }
        }
    }

    fn clear_dead_entries(&self, thread: &Thread, tracer: &mut Tracer, keys: bool) -> bool {
        let (weakness, elements, hash) = (self.weakness(), self.elements.get(), self.hash.get());
        let (keys, values) = (keys && weakness & WEAK_KEYS != 0, weakness & WEAK_VALUES != 0);
        let mut cleared = false;
        for index in hash.present() {
            if values && tracer.is_dead(hash.value(index)) || keys && tracer.is_dead(hash.key(index)) {
                hash.put_value(index, Value::NIL);
                cleared = true;
            }
        }
        if values {
            for index in (0..self.shape.get().len()).filter(|&index| tracer.is_dead(self.value_at(index))) {
                match self.field(index).as_variable() {
                    Some(cell) => cell.assign(thread, Value::NIL),
                    None => self.put_field(index, Value::NIL),
                }
                cleared = true;
            }
            for index in (0..elements.len()).filter(|&index| tracer.is_dead(elements.get(index))) {
                elements.replace(index, Value::NIL);
                cleared = true;
            }
        }
        cleared
    }

    fn trace_entries(&self, tracer: &mut Tracer) {
        // A cell has a barrier of its own, and is walked as an object.
        let has_cells = self.shape.get().layout == Layout::Cells;
        let is_direct = |key: Value| !(has_cells && key.as_str().is_some_and(|name| name.is_short()));
        self.entries().filter(|&(key, _)| is_direct(key)).for_each(|entry| entry.trace(tracer));
    }
}
