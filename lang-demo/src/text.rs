//! How values print.

use std::io::{self, Write};

use perigord_runtime::host::{Foreign, Operator};
use perigord_runtime::{Gc, Str, Thread, Thrown, Value};

use crate::objects::{BoundMethod, Class, instance};

/// Up to here, a double holds every whole number.
const LARGEST_EXACT: f64 = (1u64 << 53) as f64;

/// Below this, the zeros after the point are too many to count by eye.
const SMALLEST_PLAIN: f64 = 1e-6;

/// What is printed in a value's place: itself, unless it is a host's object that has a text.
pub fn shown(thread: &Thread, value: Value) -> Result<Value, Thrown> {
    match value.as_host::<Foreign>().and_then(|foreign| foreign.class().operator(Operator::Display)) {
        Some(display) => Ok(thread.call(display, &[value])?.first()),
        None => Ok(value),
    }
}

pub fn string(thread: &Thread, value: Value) -> Gc<Str> {
    let mut text = Vec::new();
    write(&mut text, thread, value).expect("a vector takes any bytes");
    Str::new(thread, text)
}

pub fn write(output: &mut dyn Write, thread: &Thread, value: Value) -> io::Result<()> {
    let method = value.as_host::<BoundMethod>().map(|bound| bound.method);
    if let Some(string) = value.as_str() {
        output.write_all(string.bytes())
    } else if let Some(number) = value.as_float() {
        output.write_all(format(number).as_bytes())
    } else if let Some(truth) = value.as_bool() {
        write!(output, "{truth}")
    } else if let Some(function) = value.as_function().or(method) {
        let target = function.target();
        if target.is_native() { write!(output, "<native fn>") } else { write!(output, "<fn {}>", target.name()) }
    } else if let Some(class) = value.as_host::<Class>() {
        output.write_all(class.name.bytes())
    } else if let Some(object) = instance(value) {
        write!(output, "{} instance", *Class::of(thread, object).name)
    } else if let Some(foreign) = value.as_host::<Foreign>() {
        write!(output, "{} instance", *foreign.class().name)
    } else {
        write!(output, "nil")
    }
}

/// A whole number up to 2^53 has all its digits and no point. Any other has the fewest digits that read back.
fn format(number: f64) -> String {
    if number.is_nan() {
        return "nan".to_owned();
    }
    let plain = number.to_string();
    if number == 0.0 || (SMALLEST_PLAIN..=LARGEST_EXACT).contains(&number.abs()) {
        return plain;
    }
    std::cmp::min_by_key(plain, format!("{number:e}"), String::len)
}

#[test]
fn numbers_print_in_the_shortest_form() {
    for text in ["0", "-0", "1000000000000000", "9007199254740992", "0.30000000000000004", "-0.001", "1e21", "1.5e-9"] {
        assert_eq!(format(text.parse().unwrap()), text);
    }
    assert_eq!([f64::NAN, f64::INFINITY, f64::NEG_INFINITY].map(format), ["nan", "inf", "-inf"]);
}
