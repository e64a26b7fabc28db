//! The `engine.` options: when to compile, and what to report.

use std::path::PathBuf;

use super::{Filter, Threshold};

crate::option_choice! {
    /// What follows a fault of the compiler. A bailout is not a fault.
    pub enum CompilationFailureAction {
        /// Count it, and keep interpreting the target.
        Silent,
        /// Also print it.
        Print,
        /// Raise an error in the guest.
        Throw,
        /// Print it, with the guest's stack.
        Diagnose,
        /// Print it, and end the process with status 255.
        ExitVM,
    }
}

crate::option_group! {
    /// When to compile, and what to report.
    pub struct EngineOptions in "engine" {
        /// Compile hot code. When false, everything runs in the interpreter.
        Compilation => compilation: bool = true, User, Stable;
        /// Optimize and emit code on other threads while the program runs.
        BackgroundCompilation => background_compilation: bool = true, User, Stable;
        /// Compile quickly and with counters first, then again with every optimization.
        MultiTier => multi_tier: bool = true, Expert, Stable;
        /// Replace a hot loop by compiled code while it runs.
        OSR => osr: bool = true, Expert, Stable;
        /// Copy a function whose callers pollute each other's profiles.
        Splitting => splitting: bool = true, Expert, Stable;
        /// Calls plus loop iterations before a function is compiled in the first tier; auto waits until that pays.
        FirstTierCompilationThreshold => first_tier_compilation_threshold: Threshold = Threshold::Auto, Expert, Stable;
        /// Calls plus loop iterations before a function is compiled in the last tier; auto waits until that pays.
        LastTierCompilationThreshold => last_tier_compilation_threshold: Threshold = Threshold::Auto, Expert, Stable;
        /// Iterations before a running loop is replaced; auto waits until that pays.
        OSRCompilationThreshold => osr_compilation_threshold: Threshold = Threshold::Auto, Expert, Stable;
        /// Compile only functions whose names contain one of these parts; ~NAME excludes.
        CompileOnly => compile_only: Filter = Filter::default(), Debug, Experimental;
        /// Compile each function at its first call.
        CompileImmediately => compile_immediately: bool = false, Debug, Experimental;
        /// What follows a fault of the compiler.
        CompilationFailureAction => compilation_failure_action: CompilationFailureAction =
            CompilationFailureAction::Silent, Expert, Stable;
        /// Report each compilation, bailout, deoptimization and invalidation.
        TraceCompilation => trace_compilation: bool = false, User, Stable;
        /// Report each function that is split.
        TraceSplitting => trace_splitting: bool = false, Debug, Experimental;
        /// Report each broken assumption that compiled code depended on.
        TraceAssumptions => trace_assumptions: bool = false, Debug, Experimental;
        /// Report where and why compiled code hands over to the interpreter.
        TraceTransferToInterpreter => trace_transfer_to_interpreter: bool = false, Debug, Experimental;
        /// Report each compiled frame that the interpreter takes over, with its activations and their slots.
        TraceDeoptimizeFrame => trace_deoptimize_frame: bool = false, Debug, Experimental;
        /// At exit, report the number, size and time of compilations, and why code was discarded.
        CompilationStatistics => compilation_statistics: bool = false, Expert, Experimental;
        /// Let nodes specialize. When false, each starts with generic cases, profiles and caches, to check those.
        Specialization => specialization: bool = true, Debug, Experimental;
        /// Deoptimize at pseudo-random guards and call returns, chosen by this seed, and keep the code.
        StressDeopt => stress_deopt: Option<u64> = None, Debug, Experimental;
        /// Compile from older states of the profiles, often cautiously, and keep code whose guesses fail; all by this seed.
        StressProfiles => stress_profiles: Option<u64> = None, Debug, Experimental;
        /// Collect garbage about every N allocations; N grows with the live heap.
        StressGC => stress_gc: Option<u64> = None, Debug, Experimental;
        /// At exit, write the counts of compilations, deoptimizations and collections to this file, as JSON.
        StatisticsFile => statistics_file: Option<PathBuf> = None, User, Stable;
    }
}
