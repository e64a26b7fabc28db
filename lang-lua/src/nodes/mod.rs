//! The nodes that run Lua, one family in each file.
//!
//! An operator is a list of cases, from which `#[specialize]` makes both its node and the general form that the library
//! calls. A node records the cases and the branches that it has needed, so that compiled code holds nothing else.
//!
//! A frame holds the function, the parameters, the extra arguments if the function takes any, a slot for the target of
//! a backward `goto` if it has one, the locals in scope, and then operands. A captured local's slot holds its variable.
//!
//! A large program's nodes do not fit the processor's cache. So the commonest are `repr(C)`, with what the interpreter
//! reads each time at the front.

pub(crate) mod arithmetic;
pub(crate) mod blocks;
pub(crate) mod calls;
pub(crate) mod closing;
pub(crate) mod comparison;
pub(crate) mod functions;
pub(crate) mod generic_for;
pub(crate) mod indexing;
pub(crate) mod instruments;
pub(crate) mod jumps;
pub(crate) mod logic;
pub(crate) mod loops;
pub(crate) mod metamethod;
pub(crate) mod numeric_for;
pub(crate) mod operands;
pub(crate) mod packed;
pub(crate) mod strings;
pub(crate) mod tables;
pub(crate) mod variables;

#[cfg(test)]
mod tests {
    use super::{arithmetic, comparison, indexing, strings};

    #[test]
    fn the_state_of_an_operator_is_two_words() {
        let sizes = [
            size_of::<arithmetic::ArithmeticCases>(),
            size_of::<comparison::CompareCases>(),
            size_of::<comparison::EqualCases>(),
            size_of::<indexing::LookupCases<perigord_runtime::FieldRead>>(),
            size_of::<strings::LengthCases>(),
        ];
        assert_eq!(sizes, [16; 5]);
    }
}
