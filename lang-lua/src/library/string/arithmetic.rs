//! Strings take part in arithmetic through their metatable, so a program can change or remove that.

use perigord_runtime::Tag;

use crate::event::Event;
use crate::library::builtin::{Builtin, builtin};
use crate::library::call::{Call, Fault, Outcome, number_value, one};
use crate::nodes::arithmetic::Arithmetic;
use crate::nodes::operands::Pair;
use crate::numeric::{self, Operator};
use crate::semantics;
use crate::state::Type;

pub const METAMETHODS: &[Builtin] = &[
    builtin!("__add", operate::<numeric::Add>),
    builtin!("__sub", operate::<numeric::Subtract>),
    builtin!("__mul", operate::<numeric::Multiply>),
    builtin!("__mod", operate::<numeric::Modulo>),
    builtin!("__pow", operate::<numeric::Power>),
    builtin!("__div", operate::<numeric::Divide>),
    builtin!("__idiv", operate::<numeric::FloorDivide>),
    builtin!("__unm", operate::<numeric::Negate>),
];

fn operate<O: Operator>(call: &Call) -> Outcome {
    let (event, left) = (O::EVENT, call.get(1));
    let right = if event == Event::Negate { left } else { call.get(2) };
    if let (Some(left), Some(right)) = (call.to_number(left)?, call.to_number(right)?) {
        return one(Arithmetic::<O, Pair>::compute(call.thread, number_value(left), number_value(right))?);
    }
    let handler = semantics::metamethod(call.thread, right, event);
    if right.tag() == Tag::Str || handler.is_nil() {
        let (verb, left, right) = (&event.key()[2..], Type::of(left).name(), Type::of(right).name());
        return Err(Fault::new(format_args!("attempt to {verb} a '{left}' with a '{right}'")));
    }
    one(semantics::call(call.thread, handler, &[left, right])?.first())
}
