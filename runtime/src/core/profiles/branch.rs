//! Profiles that keep a path out of compiled code until it has been taken.

use std::cell::Cell;
use std::fmt;

use perigord_macros::{Fields, Trace, partial};
use perigord_method::raw::stable;

use crate::core::directives::unexpected;
use crate::core::profiles::reading::{Reading, Recorded};
use crate::core::profiles::shown_in_nodes;

shown_in_nodes!(BranchProfile, Paths, WarmupProfile);

/// Remembers whether a branch was entered. One that never was is not compiled.
#[derive(Default, Fields, Trace)]
pub struct BranchProfile {
    entered: Cell<bool>,
}

#[partial]
impl BranchProfile {
    /// Marks the path as taken. If it was not, compiled code is left.
    #[inline(always)]
    pub fn enter(&self) {
        if !self.is_entered() {
            unexpected();
            self.entered.set(true);
        }
    }

    /// Whether the path has been taken. Compiled code may still say no, even after [`BranchProfile::enter`].
    #[inline(always)]
    pub fn is_entered(&self) -> bool {
        stable(&self.entered)
    }
}

impl BranchProfile {
    /// Whether it has recorded nothing yet.
    pub fn is_uninitialized(&self) -> bool {
        !self.is_entered()
    }

    /// Whether it no longer tells the compiler anything.
    pub fn is_generic(&self) -> bool {
        self.is_entered()
    }

    /// Forgets what it has recorded.
    pub fn reset(&self) {
        self.entered.set(false);
    }

    /// Makes it generic.
    pub fn disable(&self) {
        self.entered.set(true);
    }
}

impl Recorded for BranchProfile {
    fn read(&self) -> Reading {
        Reading::Branch { entered: self.is_entered() }
    }

    fn generalize(&self) {
        self.disable();
    }

    fn change_paths(&self, change: &mut dyn FnMut(u32) -> u32) {
        self.entered.set(change(self.entered.get().into()) != 0);
    }
}

impl fmt::Display for BranchProfile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_entered() { "entered" } else { "never entered" })
    }
}

/// Sixteen branch profiles in one, each named by a bit.
#[derive(Default, Fields, Trace)]
pub struct Paths {
    entered: Cell<u16>,
}

#[partial]
impl Paths {
    /// Marks the path of this bit as taken. If it was not, compiled code is left.
    #[inline(always)]
    pub fn enter(&self, path: u16) {
        if !self.has(path) {
            unexpected();
            self.entered.set(self.entered.get() | path);
        }
    }

    /// Whether any of these paths was entered. Compiled code may still say no, even after [`Paths::enter`], so what
    /// runs otherwise must be right for the inputs of these paths too.
    #[inline(always)]
    pub fn has(&self, paths: u16) -> bool {
        stable(&self.entered) & paths != 0
    }
}

impl Paths {
    /// Whether it has recorded nothing yet.
    pub fn is_uninitialized(&self) -> bool {
        self.entered.get() == 0
    }

    /// Whether it no longer tells the compiler anything.
    pub fn is_generic(&self) -> bool {
        self.entered.get() == u16::MAX
    }

    /// Forgets what it has recorded.
    pub fn reset(&self) {
        self.entered.set(0);
    }

    /// Makes it generic.
    pub fn disable(&self) {
        self.entered.set(u16::MAX);
    }
}

impl Recorded for Paths {
    fn read(&self) -> Reading {
        Reading::Paths(self.entered.get())
    }

    fn generalize(&self) {
        self.disable();
    }

    fn change_paths(&self, change: &mut dyn FnMut(u32) -> u32) {
        self.entered.set(change(self.entered.get().into()) as u16);
    }
}

impl fmt::Display for Paths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "paths {:#b}", self.entered.get())
    }
}

/// A branch profile that forgives the first few entries, for a path that a program takes only while it starts.
#[derive(Default, Fields, Trace)]
pub struct WarmupProfile {
    entries: Cell<u8>,
}

const FORGIVEN: u8 = 4;

#[partial]
impl WarmupProfile {
    /// Counts one use of the path.
    #[inline(always)]
    pub fn enter(&self) {
        if !self.is_entered() {
            unexpected();
            self.entries.set(self.entries.get().min(FORGIVEN) + 1);
        }
    }

    /// Whether the path is compiled.
    #[inline(always)]
    pub fn is_entered(&self) -> bool {
        stable(&self.entries) > FORGIVEN
    }
}

impl WarmupProfile {
    /// Whether it has recorded nothing yet.
    pub fn is_uninitialized(&self) -> bool {
        self.entries.get() == 0
    }

    /// Whether it no longer tells the compiler anything.
    pub fn is_generic(&self) -> bool {
        self.is_entered()
    }

    /// Forgets what it has recorded.
    pub fn reset(&self) {
        self.entries.set(0);
    }

    /// Makes it generic.
    pub fn disable(&self) {
        self.entries.set(FORGIVEN + 1);
    }
}

impl fmt::Display for WarmupProfile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_entered() { f.write_str("entered") } else { write!(f, "forgiven {} times", self.entries.get()) }
    }
}
