//! A small tree interpreter, with the kinds of pointer that a runtime defines.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;

use perigord_macros::{Fields, Flat, partial};
use perigord_method::{Instruction, MethodCache, MethodPoint, PointWord, Reflect};
use perigord_method::{info_of, opaque, raw, resume};

use crate::{agree, check};

struct Gc<T>(NonNull<(u64, T)>);

// SAFETY: it is the address of an object whose `T` follows one word.
unsafe impl<T: Reflect> Reflect for Gc<T> {
    perigord_method::pointer_words!();

    fn describe() -> perigord_method::Type {
        perigord_method::Type::heap_pointer::<Self, T>(8)
    }
}

// SAFETY: it is one word.
unsafe impl<T: Reflect> perigord_method::Flat for Gc<T> {}

impl<T> Clone for Gc<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Gc<T> {}

impl<T> Deref for Gc<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: `allocate` leaked the object.
        unsafe { &*self.0.cast::<u8>().add(8).cast().as_ptr() }
    }
}

fn allocate<T: 'static>(value: T) -> Gc<T> {
    #[repr(C)]
    struct Object<T>(u64, T);
    Gc(NonNull::from(leak(Object(0, value))).cast())
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

#[derive(Fields)]
#[fields(deref = target)]
struct Child<T: ?Sized + Reflect>(Cell<&'static T>);

#[partial]
impl<T: ?Sized + Reflect> Child<T> {
    fn target(&self) -> &T {
        raw::stable(&self.0)
    }

    #[native]
    fn new(target: &'static T) -> Self {
        Child(Cell::new(target))
    }
}

impl<T: ?Sized + Reflect> Deref for Child<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.target()
    }
}

#[derive(Flat)]
struct Link {
    weight: i16,
    visits: Cell<u32>,
    last: Cell<Option<i64>>,
    next: Cell<Option<Gc<Link>>>,
}

#[partial]
trait Expression {
    fn evaluate(&self, input: i64) -> Option<i64>;

    fn is_positive(&self, input: i64) -> bool {
        self.evaluate(input).unwrap_or(0) > 0
    }
}

opaque!(dyn Expression);

#[partial]
trait Operator {
    const UNIT: i64;

    fn apply(a: i64, b: i64) -> Option<i64>;
}

struct Times;

#[partial]
impl Operator for Times {
    const UNIT: i64 = 1;

    fn apply(a: i64, b: i64) -> Option<i64> {
        a.checked_mul(b)
    }
}

#[derive(Fields)]
struct Fold<O> {
    operands: Box<[Child<dyn Expression>]>,
    operator: PhantomData<O>,
}

#[partial]
impl<O: Operator> Expression for Fold<O> {
    fn evaluate(&self, input: i64) -> Option<i64> {
        let mut result = O::UNIT;
        for operand in &self.operands {
            result = O::apply(result, operand.evaluate(input)?)?;
        }
        if self.operands.is_empty() || self.operands[0].is_positive(input) { Some(result) } else { None }
    }
}

#[derive(Fields)]
struct Walk {
    start: Gc<Link>,
    _never_seen: std::time::Duration,
}

#[partial]
impl Walk {
    fn scale<const BY: i64, T: perigord_method::Flat>(&self, n: i64, _: T) -> i64 {
        n * BY
    }
}

#[partial]
impl Expression for Walk {
    fn evaluate(&self, input: i64) -> Option<i64> {
        let (mut link, mut sum) = (self.start, input);
        loop {
            link.visits.set(link.visits.get() + 1);
            sum += self.scale::<3, _>(i64::from(link.weight), ());
            link.last.set(Some(sum));
            let Some(next) = link.next.get() else { return link.last.replace(None) };
            link = next;
        }
    }
}

#[partial]
fn run(root: &Fold<Times>, input: i64) -> (Option<i64>, bool) {
    let erased = root as &dyn Expression;
    (Expression::evaluate(erased, input), root.is_positive(input) && (*erased).is_positive(input))
}

fn link(weight: i16, next: Option<Gc<Link>>) -> Link {
    Link { weight, visits: Cell::new(0), last: Cell::new(None), next: Cell::new(next) }
}

#[test]
fn a_tree_agrees() {
    let start = allocate(link(-4, Some(allocate(link(9, None)))));
    let walk = leak(Walk { start, _never_seen: Default::default() });
    let root =
        leak(Fold::<Times> { operands: [Child::new(walk as _), Child::new(walk as _)].into(), operator: PhantomData });
    for input in [-100, 0, 5, 1 << 40] {
        let before = start.visits.get();
        let expected = run(root, input);
        let between = start.visits.get();
        check(info_of!(run), (root, input), expected);
        assert_eq!(start.visits.get() - between, between - before);
    }
}

struct Scratch;

#[partial]
fn poke(address: usize, next: Option<Gc<Link>>) -> (i16, u32, usize, u64) {
    // SAFETY: the test passes room for a `Link` and two more words.
    unsafe {
        raw::initialize(
            address,
            Link { weight: -3, visits: Cell::new(8), last: Cell::new(Some(2)), next: Cell::new(next) },
        );
        let link = raw::reference::<Link>(address);
        raw::store::<Scratch, (f64, u8)>(raw::address_of(link) + size_of::<Link>(), (0.5, 7));
        let (half, _) = raw::load::<Scratch, (f64, u8)>(address + size_of::<Link>());
        (link.weight, link.visits.get(), raw::reinterpret(link.next.get()), raw::reinterpret::<f64, u64>(half))
    }
}

#[test]
fn raw_memory_agrees() {
    for next in [None, Some(allocate(link(1, None)))] {
        let (mut first, mut second) = ([0u64; 8], [0u64; 8]);
        check(info_of!(poke), (first.as_mut_ptr() as usize, next), poke(second.as_mut_ptr() as usize, next));
    }
}

#[partial]
fn inner(n: i64) -> i64 {
    n + 1
}

#[partial]
fn outer(n: i64) -> i64 {
    n * inner(n)
}

#[test]
fn methods_resume_in_flight() {
    agree!(outer(6));
    let mut cache = MethodCache::default();
    let (graph, callee) = (cache.graph(info_of!(outer)).unwrap(), cache.graph(info_of!(inner)).unwrap());
    let pc = graph.code.iter().position(|i| matches!(i, Instruction::Call { .. })).unwrap() as u32;
    assert_eq!(graph.live_across(pc).collect::<Vec<_>>(), [0]);
    let waiting = MethodPoint { graph: &graph, pc, registers: &[(0, PointWord::Constant(6))] };
    let called = MethodPoint { graph: &callee, pc: 0, registers: &[(0, PointWord::Open(0))] };
    // SAFETY: the methods touch no memory.
    unsafe {
        assert_eq!(resume([waiting].into_iter(), &[], 0, Some(&[10]))[..], [60]);
        assert_eq!(resume([called, waiting].into_iter(), &[99], 0, None)[..], [600]);
    }
}
