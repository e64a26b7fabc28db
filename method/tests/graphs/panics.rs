//! A graph panics with the payload of its native function.

use std::panic::{AssertUnwindSafe, catch_unwind};

use perigord_macros::{Flat, partial};
use perigord_method::{MethodCache, MethodInfo, info_of, interpret};

#[derive(Clone, Copy, Debug, Flat)]
struct Span {
    low: i64,
    high: i64,
}

#[partial]
impl Span {
    fn width(self) -> i64 {
        assert!(self.low <= self.high, "from {} to {high}", self.low, high = self.high);
        self.high - self.low
    }
}

#[partial]
fn fails(case: i64) -> i64 {
    let (mut count, span, width) = (case, Span { low: case, high: 3 }, 6usize);
    count *= 2;
    match case {
        0 => panic!("a literal"),
        1 => panic!("{count:0width$} in {span:?}, {{case}} {:?}", 0..count),
        2 => assert!(case > 2 && span.low != 2),
        3 => assert!(case != 3, "bad {}", format!("{case}").len() as i64 + count),
        4 => assert_eq!(
            {
                count += 1;
                count
            },
            span.high
        ),
        5 => assert_ne!(case, 5, "not {case}"),
        6 => unreachable!(),
        7 => todo!("case {case}"),
        _ => count = span.width(),
    }
    count
}

/// Whether it is a `&str`, and its text.
fn payload<R>(body: impl FnOnce() -> R) -> (bool, String) {
    let payload = catch_unwind(AssertUnwindSafe(body)).err().expect("it panics");
    match payload.downcast::<&str>() {
        Ok(text) => (true, text.to_string()),
        Err(other) => (false, *other.downcast().unwrap()),
    }
}

fn payload_of_graph(info: &'static MethodInfo, argument: i64) -> (bool, String) {
    // SAFETY: each function takes one integer.
    payload(|| unsafe { interpret(&mut MethodCache::default(), info, &[argument as u64]) })
}

#[test]
fn macros_give_their_own_payloads() {
    for case in 0..=8 {
        assert_eq!(payload_of_graph(info_of!(fails), case), payload(|| fails(case)));
    }
}

#[test]
fn expect_gives_its_reason() {
    #[partial]
    fn half(number: i64) -> i64 {
        (number % 2 == 0).then_some(number / 2).expect("it is even")
    }
    let (_, text) = payload_of_graph(info_of!(half), 3);
    assert!(text.starts_with("it is even: unwrapped a `None`, in half at "), "{text}");
}

#[test]
fn a_message_that_needs_the_address_of_a_local_is_given_as_it_is_written() {
    #[partial]
    fn borrows(number: i64) -> i64 {
        let reference = &number;
        panic!("{reference}")
    }
    let (_, text) = payload_of_graph(info_of!(borrows), 3);
    assert!(text.starts_with(r#"panic!("{reference}"), in borrows at "#), "{text}");
}
