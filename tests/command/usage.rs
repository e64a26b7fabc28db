//! The words of the command line, standard input, the REPL and pipes.

use perigord::runtime::options::{Category, Options};

use crate::process::Sandbox;

#[test]
fn a_usage_error_is_one_line_and_status_2() {
    let sandbox = Sandbox::new().with("a.lox", "print 1;").with("a.txt", "print 1;");
    std::fs::create_dir(sandbox.0.path().join("folder.lox")).unwrap();
    for (words, message) in [
        ("missing.lox", "cannot read 'missing.lox': no such file"),
        ("missing.txt", "cannot read 'missing.txt': no such file"),
        ("missing", "cannot read 'missing': no such file"),
        ("folder.lox", "cannot read 'folder.lox': it is a directory"),
        (".", "cannot read '.': it is a directory"),
        ("a.txt", "unknown extension '.txt' of 'a.txt'; add --language lox or --language lua"),
        ("--langauge=lox a.lox", "unknown option '--langauge'; did you mean '--language'?"),
        ("--language cobol a.lox", "invalid value 'cobol' for '--language <NAME>' [possible values: lox, lua]"),
        ("--engine.Compilaton a.lox", "unknown option 'engine.Compilaton'; did you mean 'engine.Compilation'?"),
        ("--engine.OSR=maybe a.lox", "bad value 'maybe' for 'engine.OSR', which takes true or false"),
        ("--engine.StatisticsFile a.lox", "'engine.StatisticsFile' needs a value: it takes off, or a path"),
        ("-e a.lox", "unknown option '-e'; Lua's own options go after 'perigord lua'"),
    ] {
        let outcome = sandbox.run(&words.split(' ').collect::<Vec<_>>());
        assert_eq!(outcome.summary(), (2, "", &*format!("perigord: {message}\n")), "{words}");
    }
}

#[test]
fn words_after_the_script_are_its_own() {
    let outcome = Sandbox::new().with("a.lox", "print 1;").run(&["a.lox", "--help", "--engine.Nothing"]);
    assert_eq!(outcome.summary(), (0, "1\n", ""));
}

#[test]
fn the_language_can_be_named() {
    let sandbox = Sandbox::new().with("a.txt", "print 1;").with("stdin", "print 2;");
    assert_eq!(sandbox.run(&["--language", "lox", "a.txt"]).summary(), (0, "1\n", ""));
    assert_eq!(sandbox.run(&["--language=lox", "-"]).summary(), (0, "2\n", ""));
}

#[test]
fn the_command_line_wins_over_the_environment() {
    let sandbox = Sandbox::new().with("a.lox", "for (var i = 0; i < 100000; i = i + 1) {}");
    let run = |environment: &str, words: &[&str]| {
        sandbox.finish(sandbox.command().env("PERIGORD_OPTIONS", environment).args(words).arg("a.lox"))
    };
    let environment = "--engine.Compilation=false\t--engine.BackgroundCompilation=false \
                       --engine.StatisticsFile=statistics.json";
    assert_eq!(run(environment, &[]).count("compilations"), 0);
    assert!(run(environment, &["--engine.Compilation"]).count("compilations") > 0);
    let message = "perigord: in PERIGORD_OPTIONS: unknown option 'engine.ORS'; did you mean 'engine.OSR'?\n";
    assert_eq!(run("--engine.ORS", &[]).summary(), (2, "", message));
}

#[test]
fn each_level_of_help_lists_its_options() {
    for (word, level) in
        [("--help", Category::User), ("--help=expert", Category::Expert), ("--help=all", Category::Debug)]
    {
        let outcome = Sandbox::new().run(&[word]);
        assert_eq!(outcome.status, Some(0));
        for descriptor in Options::descriptors() {
            let is_listed = outcome.stdout.contains(&format!("--{}[", descriptor.name));
            assert_eq!(is_listed, descriptor.category <= level, "{} in {word}", descriptor.name);
        }
    }
    assert_eq!(Sandbox::new().run(&["-V"]).stdout, concat!("perigord ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[test]
fn the_repl_keeps_its_state_through_errors_and_continues_unfinished_lines() {
    let session = "var a = 20;\nfun twice(x) {\n  return 2 * x;\n}\nnil();\nprint );\ntwice(a) + 2\nfun open() {\n";
    let errors = "Can only call functions and classes.\n[line 1] in script\n\
                  [line 1] Error at ')': Expect expression.\n\
                  [line 1] Error at end: Expect '}' after block.\n";
    assert_eq!(Sandbox::new().with("stdin", session).run(&["--language", "lox"]).summary(), (0, "42\n", errors));
}

#[cfg(unix)]
#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    use std::io::Read;
    use std::os::unix::process::ExitStatusExt;
    use std::process::Stdio;

    const SIGPIPE: i32 = 13;
    let sandbox = Sandbox::new().with("a.lox", "for (var i = 0; i < 10000000; i = i + 1) print i;");
    let mut child = sandbox.command().arg("a.lox").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.signal(), &output.stderr[..]), (Some(SIGPIPE), &b""[..]));
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_an_error() {
    let sandbox = Sandbox::new().with("a.lox", "print 1;");
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let outcome = sandbox.finish(sandbox.command().arg("a.lox").stdout(full));
    assert_eq!(outcome.status, Some(70));
    assert!(outcome.stderr.starts_with("Can't write the output: "), "{outcome:?}");
}

#[cfg(feature = "lua")]
#[test]
fn lua_is_the_default_and_answers_to_its_own_names() {
    let sandbox = Sandbox::new().with("script", "print(arg[0], ...)").with("stdin", "print(6 * 7)");
    assert_eq!(sandbox.run(&["script", "-e", "--help"]).summary(), (0, "script\t-e\t--help\n", ""));
    assert_eq!(sandbox.run(&["-"]).summary(), (0, "42\n", ""));
    assert_eq!(sandbox.run(&["lua", "-e", "print(1)", "--", "script"]).summary(), (0, "1\nscript\n", ""));
    for name in ["lua", "lua5.4"] {
        let link = sandbox.0.path().join(format!("{name}{}", std::env::consts::EXE_SUFFIX));
        #[cfg(unix)]
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_perigord"), &link).unwrap();
        #[cfg(windows)]
        std::fs::copy(env!("CARGO_BIN_EXE_perigord"), &link).unwrap();
        let outcome =
            sandbox.finish(std::process::Command::new(link).env_remove("LUA_INIT").args(["-e", "print(_VERSION)"]));
        assert_eq!(outcome.summary(), (0, "Lua 5.4\n", ""));
    }
}

#[test]
fn every_option_takes_the_default_that_its_help_shows() {
    let sandbox = Sandbox::new().with("a.lox", "for (var i = 0; i < 100000; i = i + 1) {}");
    let help = sandbox.run(&["--help=all"]).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    let word = |option: &perigord::runtime::options::Descriptor| {
        let own = help.split_once(&format!("--{}[=", option.name)).unwrap().1;
        format!("--{}={}", option.name, own.split_once("[default: ").unwrap().1.split_once(']').unwrap().0)
    };
    let mut words: Vec<String> = Options::descriptors().map(word).collect();
    let mut options = Options::default();
    options.set_words(&words).unwrap();
    assert_eq!(options, Options::default());

    let last =
        "--compiler.InliningPolicy= --engine.BackgroundCompilation=false --engine.StatisticsFile=statistics.json a.lox";
    words.extend(last.split(' ').map(String::from));
    let outcome = sandbox.finish(sandbox.command().args(words));
    assert!(outcome.summary() == (0, "", "") && outcome.count("compilations") > 0, "{outcome:?}");
}

#[cfg(feature = "lua")]
#[test]
fn an_option_of_the_engine_after_lua_gets_a_hint() {
    for (word, hint) in [
        ("--engine.OSR=false", "write 'perigord --engine.OSR=false lua', or put it in PERIGORD_OPTIONS\n"),
        ("--sandbox", "go before 'lua', as in 'perigord --sandbox lua'\n"),
    ] {
        let outcome = Sandbox::new().run(&["lua", word, "-v"]);
        assert!(outcome.status == Some(1) && outcome.stderr.contains(hint), "{outcome:?}");
    }
}

#[cfg(all(feature = "lua", unix))]
#[test]
fn reading_a_source_stays_within_the_memory_limit() {
    for words in ["--language=lox /dev/zero", "/dev/zero", "lua -e pcall(dofile,'/dev/zero')print(1)", "large.lua"] {
        let sandbox = Sandbox::new().with("large.lua", " ".repeat(5 << 20));
        let outcome = sandbox.finish(sandbox.command().arg("--memory-limit=4MiB").args(words.split(' ')));
        let is_stopped = outcome.status == Some(1) && outcome.stderr.ends_with("memory limit exceeded\n");
        assert!(is_stopped && outcome.stdout.is_empty(), "{words}: {outcome:?}");
    }
}
