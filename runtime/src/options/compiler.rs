//! The `compiler.` options: how to compile. The names are Truffle's and GCC's, so that their users feel at home.

use std::path::PathBuf;

use super::{Filter, PerformanceWarning, Set, Stage};

crate::option_choice! {
    /// How the inliner chooses among guest calls.
    pub enum InliningPolicy {
        /// Explore the most frequent calls, then inline by benefit, within the budgets.
        Default,
        /// Decide call by call, by size and relevance.
        Greedy,
        /// Inline only small callees with no call and no loop.
        TrivialOnly,
        /// Inline nothing.
        None,
    }
}

crate::option_group! {
    /// How to compile.
    pub struct CompilerOptions in "compiler" {
        /// Inline guest calls.
        Inlining => inlining: bool = true, Expert, Experimental;
        /// The inlining policy of the last tier.
        InliningPolicy => inlining_policy: InliningPolicy = InliningPolicy::Default, Debug, Experimental;
        /// The inlining policy of the first tier.
        FirstTierInliningPolicy => first_tier_inlining_policy: InliningPolicy =
            InliningPolicy::TrivialOnly, Debug, Experimental;
        /// Graph nodes that exploring callees may produce.
        InliningExpansionBudget => inlining_expansion_budget: u32 = 12_000, Expert, Experimental, range 1..;
        /// Graph nodes that may be inlined.
        InliningInliningBudget => inlining_inlining_budget: u32 = 12_000, Expert, Experimental, range 1..;
        /// Levels of recursive inlining.
        InliningRecursionDepth => inlining_recursion_depth: u32 = 2, Expert, Experimental;
        /// Measure callees by estimated code size, not by node count.
        InliningUseSize => inlining_use_size: bool = false, Debug, Experimental;
        /// Inline only functions whose names contain one of these parts; ~NAME excludes.
        InlineOnly => inline_only: Filter = Filter::default(), Debug, Experimental;
        /// Inline built-ins that have a graph whatever their size.
        AlwaysInlineIntrinsics => always_inline_intrinsics: bool = false, Debug, Experimental;
        /// Pass a value to a compiled direct call as its fields, not as a reference.
        ValueTypePassFieldsAsArgs => value_type_pass_fields_as_args: bool = true, Expert, Experimental;
        /// Also inline the boundary functions that have a graph.
        InlineAcrossTruffleBoundary => inline_across_truffle_boundary: bool = false, Debug, Experimental;
        /// The first tier runs the short pipeline.
        FirstTierUseEconomy => first_tier_use_economy: bool = true, Expert, Experimental;
        /// Repeat escape analysis and folding until nothing changes.
        IterativePartialEscape => iterative_partial_escape: bool = false, Debug, Experimental;
        /// Give up on a graph with more nodes than this; the function stays interpreted.
        MaximumGraalGraphSize => maximum_graal_graph_size: u32 = 150_000, Debug, Experimental, range 1..;
        /// Keep the graphs of host methods between compilations.
        EncodedGraphCache => encoded_graph_cache: bool = true, Expert, Experimental;
        /// Turns the cache of host-method graphs off. Assumptions are folded in any case, when those graphs are evaluated.
        ParsePEGraphsWithAssumptions => parse_pe_graphs_with_assumptions: bool = false, Debug, Experimental;
        /// Leave the debug assertions of host methods out of compiled code.
        ExcludeAssertions => exclude_assertions: bool = true, Debug, Experimental;
        /// Keep each graph node's host and guest position, for dumps and reports.
        NodeSourcePositions => node_source_positions: bool = false, Debug, Experimental;
        /// When a compilation fails, retry it with dumps on, and say where they are.
        DiagnoseFailure => diagnose_failure: bool = false, Debug, Experimental;
        /// Report each inlining decision: callee, state, frequency, size and reason.
        TraceInlining => trace_inlining: bool = false, Debug, Experimental;
        /// Report the whole tree of calls that the inliner explored.
        TraceInliningDetails => trace_inlining_details: bool = false, Debug, Experimental;
        /// At exit, report which functions were inlined, and how often.
        LogInlinedTargets => log_inlined_targets: bool = false, Debug, Experimental;
        /// Report each compilation's tree of host methods at these stages: peTier, truffleTier (true) or lowTier.
        TraceMethodExpansion => trace_method_expansion: Set<Stage> = Set::default(), Debug, Experimental;
        /// Report each compilation's tree of nodes at these stages: peTier, truffleTier (true) or lowTier.
        TraceNodeExpansion => trace_node_expansion: Set<Stage> = Set::default(), Debug, Experimental;
        /// At exit, report the totals of each host method at these stages.
        MethodExpansionStatistics => method_expansion_statistics: Set<Stage> = Set::default(), Debug, Experimental;
        /// At exit, report the totals of each type of node and specialization at these stages.
        NodeExpansionStatistics => node_expansion_statistics: Set<Stage> = Set::default(), Debug, Experimental;
        /// Report these kinds of slow code: all, or some of call, instanceof, store, frame_merge and trivial.
        TracePerformanceWarnings => trace_performance_warnings: Set<PerformanceWarning> =
            Set::default(), Debug, Experimental;
        /// Fail a compilation that has one of these performance warnings.
        TreatPerformanceWarningsAsErrors => treat_performance_warnings_as_errors: Set<PerformanceWarning> =
            Set::default(), Debug, Experimental;
        /// Count each branch and guard of compiled code, and print the counts at exit.
        InstrumentBranches => instrument_branches: bool = false, Debug, Experimental;
        /// With InstrumentBranches, count each inlined copy apart.
        InstrumentBranchesPerInlineSite => instrument_branches_per_inline_site: bool = false, Debug, Experimental;
        /// Count the calls of boundary functions from compiled code, and print the counts at exit.
        InstrumentBoundaries => instrument_boundaries: bool = false, Debug, Experimental;
        /// With InstrumentBoundaries, count each inlined copy apart.
        InstrumentBoundariesPerInlineSite => instrument_boundaries_per_inline_site: bool = false, Debug, Experimental;
        /// Instrument only host methods whose names contain one of these parts; ~NAME excludes.
        InstrumentFilter => instrument_filter: Filter = Filter::default(), Debug, Experimental;
        /// The most branches and calls that are counted.
        InstrumentationTableSize => instrumentation_table_size: u32 = 10_000, Debug, Experimental, range 1..;
        /// Frames shown by the traces of transfers, assumptions, deoptimizations and performance warnings.
        TraceStackTraceLimit => trace_stack_trace_limit: u32 = 20, Debug, Experimental, range 1..;
        /// Run the graph verifier between passes.
        Verify => verify: bool = false, Debug, Experimental;
        /// Write the graphs and the code of each compilation into this directory.
        DumpDirectory => dump_directory: Option<PathBuf> = None, Debug, Experimental;

        /// The time charged to a call that stays and goes through an adapter.
        UninlinedThunkTime => uninlined_thunk_time: u32 = 2, Debug, Experimental, param "uninlined-thunk-time";
        /// How large a function declared inline may grow by inlining itself.
        MaxInlineInsnsRecursive => max_inline_insns_recursive: u32 = 450, Debug, Experimental,
            param "max-inline-insns-recursive";
        /// How large any other function may grow by inlining itself.
        MaxInlineInsnsRecursiveAuto => max_inline_insns_recursive_auto: u32 = 450, Debug, Experimental,
            param "max-inline-insns-recursive-auto";
        /// How deep a function declared inline may inline itself.
        MaxInlineRecursiveDepth => max_inline_recursive_depth: u32 = 8, Debug, Experimental,
            param "max-inline-recursive-depth";
        /// How deep any other function may inline itself.
        MaxInlineRecursiveDepthAuto => max_inline_recursive_depth_auto: u32 = 8, Debug, Experimental,
            param "max-inline-recursive-depth-auto";
        /// The percentage that a recursive call's probability must exceed for it to be inlined.
        MinInlineRecursiveProbability => min_inline_recursive_probability: u32 = 10, Debug, Experimental,
            range ..=100, param "min-inline-recursive-probability";
        /// Rounds of inlining indirect calls that inlining has just made direct.
        MaxEarlyInlinerIterations => max_early_inliner_iterations: u32 = 1, Debug, Experimental,
            param "max-early-inliner-iterations";
        /// The percent chance that a callee needs its own compiled copy anyway.
        ComdatSharingProbability => comdat_sharing_probability: u32 = 20, Debug, Experimental,
            range ..=100, param "comdat-sharing-probability";
        /// Inline only a large callee's early exit when the rest is entered at most this often, in percent.
        PartialInliningEntryProbability => partial_inlining_entry_probability: u32 = 70, Debug, Experimental,
            range ..=100, param "partial-inlining-entry-probability";
        /// Extra copies of an integer accumulator in an unrolled loop.
        MaxVariableExpansionsInUnroller => max_variable_expansions_in_unroller: u32 = 1, Debug, Experimental,
            param "max-variable-expansions-in-unroller";
    }
}
