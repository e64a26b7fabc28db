//! Objects whose class makes their keys or values weak. Each entry is judged by what its object is when it is looked at.

use crate::core::value::{Tag, Value};
use crate::heap::backlog::{Place, Portion, Run};
use crate::heap::trace::{Trace, Tracer};
use crate::objects::object::{Object, WEAK_KEYS, WEAK_VALUES};
use crate::thread::Thread;

/// An entry that is present. The key of a field or an element is nil.
struct Entry {
    key: Value,
    value: Value,
    /// The addresses of those that are held weakly. Strings count as values, so they never are.
    weak_key: Option<usize>,
    weak_value: Option<usize>,
}

impl Object {
    fn weakness(&self) -> u8 {
        self.class().map_or(0, |class| class.flags() & (WEAK_KEYS | WEAK_VALUES))
    }

    #[inline(always)]
    fn weak_entry(&self, place: Place) -> Option<Entry> {
        let (index, hash, weakness) = (place.index as usize, self.hash.get(), self.weakness());
        let (key, value) = match place.portion {
            Portion::Fields if index < self.shape.get().len() => (Value::NIL, self.value_at(index)),
            Portion::Elements if index < self.element_count() => (Value::NIL, self.elements.get().get(index)),
            Portion::Entries if index < hash.used() => (hash.key(index), hash.value(index)),
            _ => return None,
        };
        let weak = |flag: u8, value: Value| {
            (weakness & flag != 0 && value.is_reference() && value.tag() != Tag::Str).then(|| value.payload() as usize)
        };
        let (weak_key, weak_value) = (weak(WEAK_KEYS, key), weak(WEAK_VALUES, value));
        (!value.is_nil()).then_some(Entry { key, value, weak_key, weak_value })
    }

    /// Has its entries looked at later. False if they must be traced as if they were strong.
    #[cold]
    pub(super) fn trace_weakly(&self, tracer: &mut Tracer) -> bool {
        if tracer.takes_all() {
            tracer.has_cleared = true;
            return false;
        }
        tracer.count_weak_room(self.elements.get().bytes() + self.hash.get().bytes());
        // A cell's value is this object's business.
        let cells = (0..self.shape.get().len()).filter_map(|index| self.field(index).as_variable());
        cells.for_each(|cell| tracer.mark_leaf(cell.address()));
        let sizes = [self.shape.get().len(), self.element_count(), self.hash.get().used()];
        for (portion, size) in [Portion::Fields, Portion::Elements, Portion::Entries].into_iter().zip(sizes) {
            if size != 0 {
                tracer.defer(Place::start(self.address(), portion));
            }
        }
        true
    }

    pub(crate) fn trace_from(&self, place: Place, tracer: &mut Tracer) {
        let visit = |tracer: &mut Tracer, index| self.trace_weak_entry(place.at(index), tracer);
        let run = match place.portion {
            Portion::Fields => return (0..self.shape.get().len()).for_each(|index| visit(tracer, index)),
            Portion::Elements if self.weakness() == 0 => return self.elements.get().trace_from(place, tracer),
            Portion::Entries if self.weakness() == 0 => return self.hash.get().trace_from(place, tracer),
            Portion::Elements => Some(self.elements.get().run(true)),
            Portion::Entries => self.hash.get().run(true),
        };
        // The mark of each entry is read at once, with no prefetch.
        run.into_iter().for_each(|run| tracer.scan_run(place, Run { entry_work: 64, ..run }, visit));
    }

    #[inline]
    pub(crate) fn trace_weak_entry(&self, place: Place, tracer: &mut Tracer) {
        let Some(Entry { key, value, weak_key, weak_value }) = self.weak_entry(place) else { return };
        let [key_waits, value_waits] = [weak_key, weak_value].map(|it| it.is_some_and(|it| !tracer.is_marked(it)));
        let [key_is_white, value_is_white] =
            [weak_key, weak_value].map(|it| it.is_some_and(|it| tracer.is_left_to_cycle(it)));
        // A string key lives as long as its entry. Only a collection that the guest asked for need free both at once.
        if weak_key.is_none() && !(tracer.is_explicit && value_waits && self.weakness() & WEAK_KEYS != 0) {
            key.trace(tracer);
        }
        if weak_value.is_none() && !key_waits && value.is_reference() {
            let address = value.payload() as usize;
            if !(key_is_white && tracer.is_left_to_cycle(address)) {
                tracer.mark_soon(address);
            }
        }
        if key_waits || value_waits {
            tracer.suspect(place);
        } else if key_is_white || value_is_white {
            tracer.suspect_for_cycle(place);
        }
    }

    pub(crate) fn ephemeron(&self, place: Place) -> Option<(usize, usize)> {
        let entry = self.weak_entry(place).filter(|entry| entry.weak_value.is_none() && entry.value.is_reference())?;
        Some((entry.weak_key?, entry.value.payload() as usize))
    }

    pub(crate) fn clear_if_dead(&self, thread: &Thread, place: Place, keys: bool, tracer: &mut Tracer) {
        let Some(entry) = self.weak_entry(place) else { return };
        if [entry.weak_key.filter(|_| keys), entry.weak_value].into_iter().flatten().all(|it| tracer.is_marked(it)) {
            return self.trace_weak_entry(place, tracer);
        }
        let index = place.index as usize;
        match place.portion {
            Portion::Fields => match self.field(index).as_variable() {
                Some(cell) => cell.assign(thread, Value::NIL),
                None => self.put_field(index, Value::NIL),
            },
            Portion::Elements => self.elements.get().replace(index, Value::NIL),
            Portion::Entries => self.hash.get().put_value(index, Value::NIL),
        }
        tracer.has_cleared = true;
    }
}
