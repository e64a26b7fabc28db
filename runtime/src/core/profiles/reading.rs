//! What a profile, a cache or a set of cases has recorded, as plain data that a test can compare.

use std::fmt::{self, Display};

use crate::core::nodes::part::Visitor;
use crate::core::profiles::branch::WarmupProfile;
use crate::core::profiles::condition::{ConditionProfile, CountingConditionProfile, LoopConditionProfile};
use crate::core::profiles::constant::{IdentityProfile, PrimitiveProfile};
use crate::core::value::{Tag, Value};

/// A part of a node that learns from what passes through it. Its `Display` holds no address.
pub trait Recorded: Display {
    fn read(&self) -> Reading;

    /// Moves it to the state in which it has nothing left to learn. Its node has not run yet.
    fn generalize(&self);

    /// Replaces the set of its paths or cases, one bit each, if it has one. This is for `engine.StressProfiles`.
    #[doc(hidden)]
    fn change_paths(&self, _change: &mut dyn FnMut(u32) -> u32) {}
}

/// The state of one part of a node.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Reading {
    /// The active cases of a [`#[specialize]`](macro@crate::specialize) node, in the order in which they are tried.
    Cases(Vec<Case>),
    /// A call site, a field access or a [`ClassCache`](crate::ClassCache).
    Cache(Cache),
    /// A [`BranchProfile`](crate::BranchProfile) or a [`WarmupProfile`].
    Branch { entered: bool },
    /// The bits of a [`Paths`](crate::Paths) that were entered.
    Paths(u16),
    /// A [`ConditionProfile`].
    Condition { was_true: bool, was_false: bool },
    /// A [`CountingConditionProfile`] or a [`LoopConditionProfile`].
    Counts { trues: u32, falses: u32 },
    /// A [`ClassProfile`], with the name of its class.
    Class(Known<String>),
    /// A [`PrimitiveProfile`] or an [`IdentityProfile`].
    Value(Known<Constant>),
    /// A part that has only a text.
    Other,
}

/// An active case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case {
    /// That of its method.
    pub name: &'static str,
    /// How many sets of cached values it has made.
    pub entries: usize,
}

/// An inline cache.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    /// The name of each callee, or the keys of each shape, as in `{x, y}`.
    pub entries: Vec<String>,
    pub limit: usize,
    /// Whether it has stopped learning, and takes the general path for whatever it does not hold.
    pub is_generic: bool,
}

impl Display for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.entries.is_empty(), self.is_generic) {
            (true, false) => f.write_str("uninitialized"),
            (true, true) => f.write_str("generic"),
            (false, is_generic) => {
                let (count, rest) = (self.entries.len(), if is_generic { ", then generic" } else { "" });
                write!(f, "{} ({count} of {}){rest}", self.entries.join(", "), self.limit)
            }
        }
    }
}

/// The state of a profile that remembers one thing.
#[derive(Clone, Debug, PartialEq)]
pub enum Known<T> {
    Uninitialized,
    Exact(T),
    Generic,
}

impl<T> Known<T> {
    pub(crate) fn new(is_generic: bool, exact: Option<T>) -> Self {
        exact.map_or(if is_generic { Known::Generic } else { Known::Uninitialized }, Known::Exact)
    }
}

/// A remembered value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Bool(bool),
    Int(i64),
    Float(f64),
    /// Nil, or an object with this tag.
    Other(Tag),
    /// An object that has been collected since.
    Collected,
}

impl Constant {
    fn of(value: Value) -> Constant {
        let number = value.as_int().map(Constant::Int).or(value.as_float().map(Constant::Float));
        number.or(value.as_bool().map(Constant::Bool)).unwrap_or(Constant::Other(value.tag()))
    }
}

macro_rules! readings {
    ($($($profile:ty),+: |$it:ident| $reading:expr;)*) => {$($(
        impl Recorded for $profile {
            fn read(&self) -> Reading {
                let $it = self;
                $reading
            }

            fn generalize(&self) {
                self.disable();
            }
        }
    )+)*};
}

readings! {
    WarmupProfile: |it| Reading::Branch { entered: it.is_entered() };
    ConditionProfile: |it| Reading::Condition { was_true: it.was_true(), was_false: it.was_false() };
    CountingConditionProfile, LoopConditionProfile:
        |it| Reading::Counts { trues: it.true_count(), falses: it.false_count() };

    PrimitiveProfile, IdentityProfile: |it| {
        let is_exact = !it.is_uninitialized() && !it.is_generic();
        let exact = is_exact.then(|| it.cached_value().map_or(Constant::Collected, Constant::of));
        Reading::Value(Known::new(it.is_generic(), exact))
    };
}

/// Makes a new node generic, for `engine.Specialization=false`.
pub(crate) struct Generalize;

impl Visitor for Generalize {
    fn recorded(&mut self, _: &'static str, recorded: &dyn Recorded) {
        recorded.generalize();
    }
}
