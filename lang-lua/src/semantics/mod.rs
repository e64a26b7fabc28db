//! The rules that nodes and the library share: calls, errors, metamethods and coroutines.
//!
//! A function here that can fail can also run guest code and collect. It holds the values that it is given for as long
//! as it needs them; what the caller needs afterwards, the caller holds.

mod calls;
mod comparison;
mod coroutines;
mod errors;
mod indexing;
mod iteration;
mod lifecycle;
mod metatables;
mod operators;
mod protection;
mod strings;
pub(crate) mod work;

pub use calls::{MAX_HOST_DEPTH, call, call_with, call_yieldable, in_host, nested, unyielding};
pub(crate) use calls::{call_handler, callable};
pub use comparison::raw_equals;
pub(crate) use comparison::{equal_by_metamethod, order_by_metamethod};
pub(crate) use coroutines::{UNPROTECTED, new_coroutine};
pub use coroutines::{close_coroutine, create_coroutine, is_yieldable, refuse_yield, resume, run_as};
pub(crate) use coroutines::{restart_with, resume_for_host, unwind, wait_for_host, yield_, yield_node};
pub use errors::{ERROR_IN_HANDLER, NO_MEMORY, bad_argument_at, memory_error};
pub use errors::{argument_type_name, bad_argument, error, position, raise, runtime_error, wrong_argument_type};
pub(crate) use errors::{error_in_handler, operand_error};
pub(crate) use indexing::{Delegate, MAX_CACHED_DELEGATIONS};
pub use indexing::{index, index_after, raw_set, set_index};
pub(crate) use iteration::{ipairs_step, ipairs_step_node, next, next_node};
pub(crate) use lifecycle::finalize;
pub use lifecycle::{close_value, defer_close, set_warnings, warn};

pub use metatables::{create_userdata, metamethod, metatable, set_metatable, type_name};
pub(crate) use operators::{Whole, arithmetic_by_metamethod, is_number};
pub use operators::{to_integer, to_number};
#[cfg(feature = "standalone")]
pub(crate) use protection::finish_unwinding;
pub use protection::protect;
pub(crate) use protection::{
    check_catchable, pcall, pcall_node, protect_for_host, start_unwinding, xpcall, xpcall_node,
};
pub(crate) use strings::{MAX_NUMERAL, join_two, substring};
pub use strings::{concatenate, join, string, to_display_string, to_str};
