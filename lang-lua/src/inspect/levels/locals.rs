//! The locals, temporaries and extra arguments of a level, by the numbers that `debug.getlocal` takes.

use perigord_runtime::{Activation, Coroutine, Gc, Tag, Thread, Value, Values};

use super::Level;
use crate::inspect::{Layout, Prototype};
use crate::state::Context;

/// A local, a temporary or an extra argument of a level.
enum Place {
    Slot { slot: usize, is_captured: bool },
    Vararg { slot: usize, index: usize },
}

impl<'a> Level<'a> {
    pub(crate) fn name_of_slot(&self, slot: usize) -> Option<Vec<u8>> {
        let prototype = self.prototype()?;
        let layout = Layout::of(prototype.syntax());
        let mut locals = prototype.locals_at(self.site);
        Some(prototype.text(locals.find(|local| layout.slot(local.position.into()) == slot)?.name?).to_vec())
    }

    /// How many locals and temporaries there are.
    fn local_count(&self) -> usize {
        let slots = self.activation().map_or(0, Activation::slot_count);
        (0..).take_while(|&position| slot_of(self.prototype(), position) < slots).count()
    }

    fn temporary_name(&self) -> &'static [u8] {
        if self.prototype().is_some() { b"(temporary)" } else { b"(C temporary)" }
    }

    #[inline(always)]
    fn find(&self, number: i64) -> Option<(&[u8], Place)> {
        let activation = self.activation()?;
        if number < 0 {
            let layout = Some(Layout::of(self.prototype()?.syntax())).filter(|layout| layout.is_vararg)?;
            let (slot, index) = (layout.vararg_slot(), usize::try_from(-(number + 1)).ok()?);
            let exists = slot < activation.slot_count() && index < Values::from_slot(activation.slot(slot)?).len();
            return exists.then_some((b"(vararg)", Place::Vararg { slot, index }));
        }
        let position = usize::try_from(i32::try_from(number - 1).ok()?).ok()?;
        let prototype = self.prototype();
        let slot = Some(slot_of(prototype, position)).filter(|&slot| slot < activation.slot_count())?;
        let local = prototype.and_then(|prototype| {
            let local = prototype.locals_at(self.site).find(|local| usize::from(local.position) == position)?;
            Some((local.name.map(|name| prototype.text(name)), local.captured))
        });
        let (name, is_captured) = local.unwrap_or_default();
        Some((name.unwrap_or_else(|| self.temporary_name()), Place::Slot { slot, is_captured }))
    }

    /// The number of the first value that a call or a return in a hook's event passes, and how many there are. Results
    /// count as temporaries after those of the frame. The level is one of `coroutine`.
    pub fn transfer(&self, coroutine: Gc<Coroutine>) -> (usize, usize) {
        let state = &Context::of(coroutine).hook;
        match state.results.get() {
            _ if !self.is_hooked => (0, 0),
            Some(results) => (self.local_count() + 1, results.len()),
            None if !state.is_in_call_event.get() => (0, 0),
            None if self.target.is_native() => (1, self.local_count()),
            None => (1, self.target.parameters()),
        }
    }

    /// The name and the value that `debug.getlocal` gives for this number.
    #[inline]
    pub fn local(&self, coroutine: Gc<Coroutine>, number: i64) -> Option<(&[u8], Value)> {
        self.local_in_frame(number).or_else(|| {
            let results = Context::of(coroutine).hook.results.get().filter(|_| self.is_hooked)?;
            let index = usize::try_from(number).ok()?.checked_sub(self.local_count() + 1)?;
            (index < results.len()).then(|| (self.temporary_name(), results.get(index)))
        })
    }

    #[inline(always)]
    fn local_in_frame(&self, number: i64) -> Option<(&[u8], Value)> {
        let ((name, place), activation) = (self.find(number)?, self.activation()?);
        let value = match place {
            Place::Vararg { slot, index } => Values::from_slot(activation.slot(slot)?).get(index),
            Place::Slot { slot, is_captured } => match activation.slot(slot)? {
                value if is_captured && value.tag() == Tag::Variable => value.as_variable()?.get(),
                value if is_internal(value) => Value::NIL,
                value => value,
            },
        };
        Some((name, value))
    }

    pub fn set_local(&self, thread: &Thread, number: i64, value: Value) -> Option<&[u8]> {
        let ((name, place), activation) = (self.find(number)?, self.activation()?);
        match place {
            Place::Vararg { slot, index } => {
                let old = Values::from_slot(activation.slot(slot)?);
                let new = Values::from_fn(thread, old.len(), |at| if at == index { value } else { old.get(at) });
                activation.set_slot(slot, new.to_slot());
            }
            Place::Slot { slot, is_captured } => {
                let old = activation.slot(slot)?;
                match old.as_variable() {
                    Some(variable) if is_captured => variable.assign(thread, value),
                    // Nodes rely on what they keep in temporaries: a list, or a variable that is not in scope yet.
                    Some(_) if name == self.temporary_name() => {}
                    _ if is_internal(old) => {}
                    _ => activation.set_slot(slot, value),
                }
            }
        }
        Some(name)
    }
}

fn slot_of(prototype: Option<&Prototype>, position: usize) -> usize {
    prototype.map_or(position + 1, |prototype| Layout::of(prototype.syntax()).slot(position))
}

/// Whether a slot holds something that is no Lua value.
fn is_internal(value: Value) -> bool {
    value.tag() == Tag::Null || !Values::from_slot(value).is_single()
}
