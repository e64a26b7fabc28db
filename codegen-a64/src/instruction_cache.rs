//! How the instruction cache learns of new code.

use dynasmrt::cache_control::{prepare_for_execution, synchronize_icache};

/// Makes written code visible to instruction fetch: cleans the data cache and invalidates the instruction cache, line
/// by line and each followed by `dsb ish`, or on macOS asks the system to; then discards what was prefetched.
///
/// The compiler's thread only makes bytes. The guest's thread writes them and runs them, so its own `isb` suffices.
pub fn synchronize(code: &[u8]) {
    synchronize_icache(code);
    prepare_for_execution(code);
}
