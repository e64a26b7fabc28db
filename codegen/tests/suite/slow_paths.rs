//! Polls, allocation, barriers and charges, on both their paths.

use perigord_codegen::Settings;
use perigord_graph::abi::{FIRST_REFERENCE_TAG, UNREMEMBERED};

use super::engine::{DEOPTIMIZED, Event, Thread, peek, variants};

const SUM: &str = "
    b0(v0, v1):
      jump b1(0, 0.0)
    b1(v2, v3: float):
      v4 = lt v2, v1
      branch v4 0.99 b2, b3
    b2:
      s0 = state p0 (v2, v3, v1)
      poll s0
      v5 = float_add v3, 0.5
      v6 = add v2, 1
      jump b1(v6, v5)
    b3:
      v7 = float_to_int v3
      return 0, v7
";

#[test]
fn a_poll_passes_goes_on_or_deoptimizes() {
    let thread = Thread::new(variants()[0]);
    let entry = thread.compile(SUM);
    assert_eq!((thread.call(entry, &[10]), thread.take_events()), ((0, 5), vec![]));
    thread.poll_limit.set(usize::MAX);
    assert_eq!(thread.call(entry, &[2]), (0, 1));
    assert_eq!(thread.take_events(), [Event::Poll(vec![0, 0, 2]), Event::Poll(vec![1, 0.5f64.to_bits(), 2])]);
    thread.poll_answer.set(true);
    assert_eq!(thread.call(entry, &[2]), (DEOPTIMIZED, 0));
    assert_eq!(thread.take_events(), [Event::Poll(vec![0, 0, 2]), Event::Resume(vec![0, 0, 2])]);
}

#[test]
fn neighbouring_objects_are_allocated_together() {
    let thread = Thread::new(variants()[0]);
    let entry = thread.compile(
        "b0(v0, v1):
           v2 = alloc 16
           store word v2+8 @0, v1
           v3 = alloc 32
           store word v3+24 @0, v2
           return v2, v3",
    );
    // The mock's refill leaves room for exactly two more pairs.
    let objects = [1, 2, 3, 4].map(|word| thread.call(entry, &[word]));
    assert_eq!(thread.take_events(), [Event::Allocate(48), Event::Allocate(48)]);
    assert_eq!(objects[2].0, objects[0].0 + 96);
    for (word, (first, second)) in (1..).zip(objects) {
        assert_eq!((second, peek(first as usize + 8), peek(second as usize + 24)), (first + 16, word, first));
    }
}

#[test]
fn a_barrier_reports_only_unremembered_objects() {
    let thread = Thread::new(variants()[0]);
    for (tag, header, reported) in
        [(FIRST_REFERENCE_TAG, UNREMEMBERED, true), (FIRST_REFERENCE_TAG, 0, false), (1, UNREMEMBERED, false)]
    {
        let entry = thread.compile(&format!("b0(v0, v1, v2):\nbarrier v1, {tag}\nreturn v2, v1"));
        let object = [header, 0xFF];
        let address = object.as_ptr() as usize;
        assert_eq!(thread.call(entry, &[address as u64, 5]), (5, address as u64));
        assert_eq!(thread.take_events(), Vec::from_iter(reported.then_some(Event::Remember(address))));
    }
}

#[test]
fn a_charge_lowers_the_limit_while_it_can() {
    let thread = Thread::new(variants()[0]);
    let entry = thread.compile("b0(v0):\ncharge 24\nreturn 0, 0");
    for (cursor, limit, after, events) in [(1000, 1024, 1000, 0), (1000, 1016, 1016, 1), (0, 0, 0, 1)] {
        thread.cursor.set(cursor);
        thread.limit.set(limit);
        thread.call(entry, &[]);
        assert_eq!((thread.limit.get(), thread.take_events()), (after, vec![Event::Charge(24); events]));
    }
}

#[test]
fn stress_counts_guards_and_returns() {
    let thread = Thread::new(Settings { stress: true, ..variants()[0] });
    let entry = thread.compile(
        "b0(v0, v1):
           v2 = add_overflows v1, 1
           s0 = state p0 (v1)
           guard v2 false s0 r1
           v3 = add v1, 1
           s1 = state p1 (v3)
           v4 = call_host walk guest (v0, v3) 1 s1
           v5 = result word v4 0
           return 0, v5",
    );
    let walk = Event::Walk(vec![vec![6]]);
    let runs = [vec![Event::Guard(1, vec![5])], vec![walk.clone(), Event::Resume(vec![6, 7])], vec![walk]];
    for (countdown, events) in (0..).zip(runs) {
        thread.countdown.set(countdown);
        assert_eq!(thread.call(entry, &[5]).0, if countdown < 2 { DEOPTIMIZED } else { 0 });
        assert_eq!(thread.take_events(), events);
    }
}
