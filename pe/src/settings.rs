//! The `compiler.` options, as the inliner and the optimizer take them.

use perigord_opt::Settings;
use perigord_opt::inline::Limits;
use perigord_runtime::options::{CompilerOptions, InliningPolicy};
use perigord_runtime::tiers::Tier;

pub(crate) fn optimizer(options: &CompilerOptions, tier: Tier, charge_removed_allocations: bool) -> Settings {
    Settings {
        tier: if tier == Tier::First { perigord_opt::Tier::First } else { perigord_opt::Tier::Last },
        first_tier_use_economy: options.first_tier_use_economy,
        iterative_partial_escape: options.iterative_partial_escape,
        charge_removed_allocations,
        max_graph_size: options.maximum_graal_graph_size as usize,
        max_variable_expansions: options.max_variable_expansions_in_unroller,
        verify: options.verify,
    }
}

/// None where the option has its default, so that priorities decide.
pub(crate) fn policy_name(options: &CompilerOptions, tier: Tier) -> Option<String> {
    match (tier, options.first_tier_inlining_policy, options.inlining_policy) {
        _ if !options.inlining => Some("None".into()),
        (Tier::First, InliningPolicy::TrivialOnly, _) | (Tier::Last, _, InliningPolicy::Default) => None,
        (Tier::First, policy, _) | (Tier::Last, _, policy) => Some(format!("{policy:?}")),
    }
}

pub(crate) fn limits(options: &CompilerOptions) -> Limits {
    Limits {
        expansion_budget: options.inlining_expansion_budget,
        inlining_budget: options.inlining_inlining_budget,
        recursion_depth: options.inlining_recursion_depth,
        use_size: options.inlining_use_size,
        always_inline_intrinsics: options.always_inline_intrinsics,
        uninlined_thunk_time: options.uninlined_thunk_time,
        max_inline_insns_recursive: options.max_inline_insns_recursive,
        max_inline_insns_recursive_auto: options.max_inline_insns_recursive_auto,
        max_inline_recursive_depth: options.max_inline_recursive_depth,
        max_inline_recursive_depth_auto: options.max_inline_recursive_depth_auto,
        min_inline_recursive_probability: options.min_inline_recursive_probability,
        max_early_inliner_iterations: options.max_early_inliner_iterations,
        comdat_sharing_probability: options.comdat_sharing_probability,
        partial_inlining_entry_probability: options.partial_inlining_entry_probability,
    }
}
