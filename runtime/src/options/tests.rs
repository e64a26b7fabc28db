use super::*;

fn parse(words: &str) -> Result<Options, String> {
    let mut options = Options::default();
    options.set_words(words.split_whitespace()).map_err(|error| error.to_string())?;
    Ok(options)
}

#[test]
fn words_set_typed_fields_and_the_last_one_wins() {
    let options = parse(
        "--engine.OSR=false --engine.TraceCompilation --engine.StressGC=7 --engine.StressDeopt=3 \
         --engine.StressDeopt=off --engine.CompilationFailureAction=exitvm --compiler.InliningRecursionDepth=0",
    )
    .unwrap();
    assert!(!options.engine.osr && options.engine.trace_compilation);
    assert_eq!((options.engine.stress_gc, options.engine.stress_deopt), (Some(7), None));
    assert_eq!(options.engine.compilation_failure_action, CompilationFailureAction::ExitVM);
    assert_eq!(options.compiler.inlining_recursion_depth, 0);
}

#[test]
fn a_limit_can_be_set_by_its_name_in_gcc() {
    for words in ["--param max-inline-recursive-depth=4", "--param=max-inline-recursive-depth=4"] {
        assert_eq!(parse(words).unwrap().compiler.max_inline_recursive_depth, 4);
    }
}

#[test]
fn mistakes_say_what_to_type() {
    for (words, message) in [
        ("--engine.Compilaton", "unknown option 'engine.Compilaton'; did you mean 'engine.Compilation'?"),
        ("--compiler.osr", "unknown option 'compiler.osr'; did you mean 'engine.OSR'?"),
        ("--engine.TraceTransfer", "did you mean 'engine.TraceTransferToInterpreter'?"),
        ("--engine.OSR=yes", "bad value 'yes' for 'engine.OSR', which takes true or false"),
        ("--compiler.InliningInliningBudget=0", "takes a whole number below 2^32, at least 1"),
        ("--engine.CompilationFailureAction=Loud", "takes one of Silent, Print, Throw, Diagnose, ExitVM"),
        ("--engine.StatisticsFile", "'engine.StatisticsFile' needs a value: it takes off, or a path"),
        ("--param max-inline-recursive-dept=1", "did you mean 'max-inline-recursive-depth'?"),
        ("--param", "'--param' needs a value: it takes NAME=VALUE"),
        ("engine.OSR", "'engine.OSR' is not an option; write --engine.Name=value"),
    ] {
        let error = parse(words).unwrap_err();
        assert!(error.ends_with(message), "{words}: {error}");
    }
}

#[test]
fn every_default_reads_back() {
    let mut options = Options::default();
    for descriptor in Options::descriptors() {
        assert!(descriptor.help().ends_with('.'), "{}", descriptor.name);
        options.set(descriptor.name, &descriptor.default_value()).unwrap();
        assert_eq!(options, Options::default(), "{}", descriptor.name);
    }
}

#[test]
fn an_empty_policy_is_the_default_of_its_tier() {
    let words = "--compiler.InliningPolicy=None --compiler.FirstTierInliningPolicy=None \
                 --compiler.InliningPolicy= --compiler.FirstTierInliningPolicy=";
    assert_eq!(parse(words), Ok(Options::default()));
}

#[test]
fn filters_include_and_exclude() {
    let admitted = |text| {
        let filter = Filter::parse(text).unwrap();
        ["fib", "fibers", "main"].map(|name| filter.admits(name))
    };
    assert_eq!(admitted(""), [true, true, true]);
    assert_eq!(admitted("fib"), [true, true, false]);
    assert_eq!(admitted("fib,~bers"), [true, false, false]);
    assert_eq!(admitted("~fib"), [false, false, true]);
    assert_eq!(Filter::parse("~"), None);
}
