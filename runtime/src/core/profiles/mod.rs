//! Profiles of branches, conditions and constants, and what all profiles share.

pub(crate) mod branch;
pub(crate) mod condition;
pub(crate) mod constant;
pub(crate) mod reading;

use std::fmt;

use perigord_macros::Flat;

/// The state of a profile that remembers one thing.
#[derive(Clone, Copy, Default, PartialEq, Eq, Flat)]
#[repr(u8)]
pub(crate) enum Knowledge {
    #[default]
    Uninitialized,
    Exact,
    Generic,
}

impl Knowledge {
    pub(crate) fn show(self, f: &mut fmt::Formatter<'_>, remembered: &dyn fmt::Display) -> fmt::Result {
        match self {
            Knowledge::Uninitialized => f.write_str("uninitialized"),
            Knowledge::Exact => write!(f, "exact {remembered}"),
            Knowledge::Generic => f.write_str("generic"),
        }
    }
}

/// The common queries of profiles that have a field `knowledge` and a method `forget`.
macro_rules! knowledge_queries {
    ($($profile:ty),*) => {$(
        impl $profile {
            /// Whether it has recorded nothing yet.
            pub fn is_uninitialized(&self) -> bool {
                self.knowledge.get() == Knowledge::Uninitialized
            }

            /// Whether it no longer tells the compiler anything.
            pub fn is_generic(&self) -> bool {
                self.knowledge.get() == Knowledge::Generic
            }

            /// Forgets what it has recorded.
            pub fn reset(&self) {
                self.forget();
                self.knowledge.set(Knowledge::Uninitialized);
            }

            /// Makes it generic.
            pub fn disable(&self) {
                self.forget();
                self.knowledge.set(Knowledge::Generic);
            }
        }
    )*};
}
pub(crate) use knowledge_queries;

/// Like [`shown_in_nodes`], for a profile that the collector must see too.
macro_rules! holds_objects {
    ($profile:ty) => {
        // SAFETY: it shows every reference and every child that it holds.
        unsafe impl $crate::Part for $profile {
            fn visit(&self, name: &'static str, visitor: &mut dyn $crate::Visitor) {
                visitor.references(self);
                visitor.recorded(name, self);
            }
        }
    };
}
pub(crate) use holds_objects;

/// Makes a profile a part of its node, shown by its `Display`.
macro_rules! shown_in_nodes {
    ($($profile:ty),*) => {$(
        // SAFETY: it shows every reference and every child that it holds.
        unsafe impl $crate::Part for $profile {
            fn visit(&self, name: &'static str, visitor: &mut dyn $crate::Visitor) {
                visitor.recorded(name, self);
            }
        }
    )*};
}
pub(crate) use shown_in_nodes;
