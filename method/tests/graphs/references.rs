//! Matching through references, the standard containers as fields, and references to locals.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::ops::Deref;
use std::rc::Rc;

use perigord_macros::{Fields, Flat, boundary, partial};
use perigord_method::{Instruction, MethodCache, info_of};

use crate::agree;
use crate::scalars::INTEGERS;

#[derive(Fields)]
struct Leaf {
    weight: f32,
    visits: Cell<i64>,
}

#[derive(Fields)]
enum Tree {
    Empty,
    Leaf(Leaf),
    Pair { left: Box<Tree>, right: Option<Box<Tree>>, _unseen: std::time::Duration },
}

#[derive(Fields)]
struct Second(Leaf, Leaf);

impl Deref for Second {
    type Target = Leaf;

    fn deref(&self) -> &Leaf {
        &self.1
    }
}

#[derive(Fields)]
struct Holder {
    tree: Tree,
    leaf: Option<Leaf>,
    number: Option<i16>,
    list: Vec<Leaf>,
    boxed: Box<[u16]>,
    name: String,
    shared: Rc<Leaf>,
    second: Second,
}

#[partial]
impl Tree {
    fn weigh(&self) -> f32 {
        match self {
            Tree::Empty | Tree::Leaf(Leaf { weight: 0.0, .. }) => -1.0,
            Tree::Leaf(leaf) => leaf.weight,
            Tree::Pair { left, right: Some(right), .. } => left.weigh() + right.weigh(),
            Tree::Pair { left, .. } => left.weigh() * 2.0,
        }
    }
}

#[partial]
fn matched(holder: &Holder) -> (f32, i64, Option<&i16>, bool, Option<&Leaf>) {
    let mut visits = 0;
    if let Some(Leaf { visits: counter, .. }) = &holder.leaf {
        counter.set(41);
        visits = holder.leaf.as_ref().unwrap().visits.replace(0);
    }
    let number = match holder.number {
        Some(ref number) if *number > 0 => Some(number),
        _ => None,
    };
    (holder.tree.weigh(), visits, number, holder.leaf.is_none(), holder.list.last())
}

#[partial]
fn contained(holder: &Holder, index: usize) -> (f32, Option<&u16>, Option<&u8>, usize, bool) {
    let Holder { shared, name, .. } = holder;
    let mut sum = shared.weight + holder.second.weight;
    for leaf in &holder.list {
        sum += leaf.weight * holder.list[0].weight;
    }
    (sum, holder.boxed.get(index), name.as_bytes().first(), name.len(), matches!(name.as_str(), "oak" | "ash"))
}

#[test]
fn fields_are_matched_and_read_where_they_are() {
    let leaf = |weight| Leaf { weight, visits: Cell::new(0) };
    let pair = |right| Tree::Pair { left: Box::new(Tree::Leaf(leaf(0.1))), right, _unseen: Default::default() };
    let trees = [Tree::Empty, Tree::Leaf(leaf(0.0)), pair(None), pair(Some(Box::new(pair(None))))];
    for (index, tree) in trees.into_iter().enumerate() {
        let holder: &Holder = Box::leak(Box::new(Holder {
            tree,
            leaf: (index % 2 == 0).then(|| leaf(1.5)),
            number: (index > 0).then_some(index as i16 - 1),
            list: (0..index).map(|weight| leaf(weight as f32 + 0.3)).collect(),
            boxed: Box::new([7, 8]),
            name: ["", "oak", "elm", "ash"][index].into(),
            shared: Rc::new(leaf(2.0)),
            second: Second(leaf(3.0), leaf(4.0)),
        }));
        agree!(matched(holder));
        agree!(contained(holder, index));
    }
}

#[derive(Clone, Copy, Flat)]
enum Shape {
    Square(i64),
    Oblong(i64, u8),
}

#[derive(Flat)]
struct Counter(Cell<i64>);

#[partial]
impl Shape {
    fn side(&self) -> &i64 {
        match self {
            Shape::Square(side) => side,
            Shape::Oblong(side, _) => side,
        }
    }

    fn area(&self) -> i64 {
        let Shape::Oblong(_, other) = self else { return self.side().wrapping_pow(2) };
        self.side().wrapping_mul((*other).into())
    }

    fn stacked(&self, count: u8) -> i64 {
        if count == 0 { 0 } else { self.stacked(count - 1).wrapping_add(self.area()) }
    }
}

#[partial]
impl Counter {
    fn add(&self, n: i64) {
        self.0.set(self.0.get().wrapping_add(n));
    }
}

#[boundary(pure)]
fn digest(shape: &Shape, salt: i64, items: &[i64]) -> i64 {
    items.iter().fold(shape.area() ^ salt, |sum, item| sum.wrapping_mul(31) ^ item)
}

#[partial]
fn inlined(n: i64) -> (i64, i64) {
    let shape = if n % 2 == 0 { Shape::Square(n) } else { Shape::Oblong(n, 3) };
    let counter = Counter(Cell::new(1));
    for _ in 0..3 {
        counter.add(shape.area());
    }
    (*shape.side(), counter.0.get())
}

#[partial]
fn lent(n: i64) -> (i64, i64) {
    let shape = Shape::Oblong(n, n as u8);
    (shape.stacked(3), digest(&shape, 5, &[n, 2, n]))
}

#[partial]
trait Measured {
    fn measure(&self) -> i64;
}

perigord_method::opaque!(dyn Measured);

#[partial]
impl Measured for Leaf {
    fn measure(&self) -> i64 {
        self.weight as i64
    }
}

#[partial]
fn coerced(leaf: &Leaf) -> i64 {
    let measured: &dyn Measured = leaf;
    measured.measure()
}

#[test]
fn a_local_can_be_borrowed() {
    for n in INTEGERS {
        agree!(inlined(n));
        agree!(lent(n));
    }
    let graph = MethodCache::default().graph(info_of!(inlined)).unwrap();
    assert!(graph.code.iter().all(|it| !matches!(it, Instruction::Call { method, .. } if method.name != "pow")));
}

#[test]
fn an_annotation_makes_a_trait_object() {
    let leaf: &Leaf = Box::leak(Box::new(Leaf { weight: 9.5, visits: Cell::new(0) }));
    agree!(coerced(leaf));
}
