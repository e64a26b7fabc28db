//! Strings take part in arithmetic through their metatable, so a program can change or remove that.

use perigord_runtime::Tag;

use crate::event::Event;
use crate::library::builtin::{Builtin, builtin};
use crate::library::call::{Call, Fault, Outcome, number_value, one};
use crate::semantics;
use crate::state::Type;

pub const METAMETHODS: &[Builtin] = &[
    builtin!("__add", |call| operate(call, Event::Add)),
    builtin!("__sub", |call| operate(call, Event::Subtract)),
    builtin!("__mul", |call| operate(call, Event::Multiply)),
    builtin!("__mod", |call| operate(call, Event::Modulo)),
    builtin!("__pow", |call| operate(call, Event::Power)),
    builtin!("__div", |call| operate(call, Event::Divide)),
    builtin!("__idiv", |call| operate(call, Event::FloorDivide)),
    builtin!("__unm", |call| operate(call, Event::Negate)),
];

fn operate(call: &Call, event: Event) -> Outcome {
    let left = call.get(1);
    let right = if event == Event::Negate { left } else { call.get(2) };
    if let (Some(left), Some(right)) = (call.to_number(left)?, call.to_number(right)?) {
        return one(semantics::arithmetic(call.thread, event, number_value(left), number_value(right))?);
    }
    let handler = semantics::metamethod(call.thread, right, event);
    if right.tag() == Tag::Str || handler.is_nil() {
        let (verb, left, right) = (&event.key()[2..], Type::of(left).name(), Type::of(right).name());
        return Err(Fault::new(format_args!("attempt to {verb} a '{left}' with a '{right}'")));
    }
    one(semantics::call(call.thread, handler, &[left, right])?.first())
}
