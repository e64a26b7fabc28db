//! What interpreter code can say to the partial evaluator. Run natively, each of these does nothing.

use perigord_macros::{intrinsic, partial};
use perigord_method::Flat;

/// The bit of [`tier`] that is set in code which still counts calls and branches.
pub(crate) const PROFILING: u32 = 1;
/// The bit of [`tier`] that is set in the last tier.
pub(crate) const OPTIMIZING: u32 = 2;
/// The bit of [`tier`] that is set when the target has deoptimized too often to guess that a path stays untaken.
pub(crate) const CAUTIOUS: u32 = 4;

/// True in the interpreter, false in compiled code.
#[intrinsic(InInterpreter)]
#[inline(always)]
pub fn in_interpreter() -> bool {
    true
}

/// Leaves compiled code here and discards it, though large code only after this has happened often. Nothing after this
/// call is compiled, so the caller must change the state that led to it, or the next compilation will end up here again.
#[intrinsic(Transfer)]
#[inline(always)]
pub fn transfer_to_interpreter() {}

/// Like [`transfer_to_interpreter`], but a target that keeps deoptimizing is compiled past it. What follows must
/// therefore be partial code or a boundary, and must bear being run again when the state has already changed. It
/// still sees profiles and caches as they were when it was compiled, whatever it has written to them since.
#[partial]
#[inline(always)]
pub fn unexpected() {
    if tier() & CAUTIOUS == 0 {
        transfer_to_interpreter();
    }
}

/// Whether partial evaluation knows the value. Always false in the interpreter.
#[intrinsic(IsConstant)]
#[inline(always)]
pub fn is_constant<T: Flat>(_value: T) -> bool {
    false
}

/// Fails the compilation unless partial evaluation knows the value.
#[intrinsic(AssertConstant)]
#[inline(always)]
pub fn assert_constant<T: Flat>(_value: T) {}

/// Returns `condition`, and tells the compiler how likely it is.
#[intrinsic(Probability)]
#[inline(always)]
pub fn with_probability(condition: bool, _probability: f64) -> bool {
    condition
}

/// Marks a `for` loop to be unrolled when its bound is constant, so that each child that it visits is a constant.
#[inline(always)]
pub fn explode<I: IntoIterator>(items: I) -> I {
    items
}

/// True in the interpreter and in the first tier, where counts are still wanted.
#[partial]
#[inline(always)]
pub fn is_profiling() -> bool {
    tier() & OPTIMIZING == 0
}

/// True in the first tier alone. Its code is cheaper to make, and fails fewer guesses, if it leaves the many cases of a
/// cache to the interpreter's own function.
#[partial]
#[inline(always)]
pub(crate) fn in_first_tier() -> bool {
    tier() & PROFILING != 0
}

#[intrinsic(Tier)]
#[inline(always)]
pub(crate) fn tier() -> u32 {
    0
}

/// Makes the code that is being compiled depend on the watch byte at this address, if the address is constant.
#[intrinsic(Depend)]
#[inline(always)]
pub(crate) fn depend_on(_watch: usize) {}
