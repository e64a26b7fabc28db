//! The `perigord` command itself, which chooses between the languages that come with it.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use clap::builder::{EnumValueParser, PossibleValue};
use clap::{Arg, Command, ValueEnum};
use perigord_runtime::source::{Source, SourceFault};

use super::arguments::{self, Request, Settings};
use super::{adapter, as_command, limits, manual, read_script, refuse_script, show};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Language {
    Lox,
    Lua,
}

impl ValueEnum for Language {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Lox, Self::Lua]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(if *self == Self::Lox { "lox" } else { "lua" }))
    }
}

/// The first argument is the program's name.
pub fn bundled_main(mut args: impl Iterator<Item = OsString>) -> ExitCode {
    let program = args.next().unwrap_or_default();
    as_command("perigord", || run(program, args.collect()))
}

fn run(program: OsString, args: Vec<OsString>) -> Result<ExitCode, String> {
    let plain =
        || arguments::from_environment("perigord").map(|options| Settings { options, tools: Default::default() });
    let name = Path::new(&program).file_name().and_then(|name| name.to_str()).map(str::to_ascii_lowercase);
    match name.as_deref().map(|name| name.trim_end_matches(".exe")) {
        Some("lua" | "lua5.4" | "lua54") => return run_lua(plain()?, None, program, args),
        #[cfg(feature = "lua")]
        Some("luac" | "luac5.4" | "luac54") => {
            return Ok(crate::lua::standalone::luac::main(plain()?.options, [vec![program], args].concat()));
        }
        _ => {}
    }
    // Options come first. With none, making the grammar would only slow the start.
    if args.first().is_some_and(|first| !first.as_encoded_bytes().starts_with(b"-")) {
        return run_language(plain()?, None, program, args);
    }
    let (mut settings, args, matches) = match arguments::parse(grammar(), args)? {
        Request::Show(text) => return show(&text),
        Request::Run(settings, args, matches) => (*settings, args, matches),
    };
    if let Some(text) = manual::requested(grammar, &matches) {
        return show(&text);
    }
    let is_lua_prompt = matches.get_one("language") != Some(&Language::Lox) && (args.is_empty() || args == ["lua"]);
    limits::apply(
        &matches,
        &mut settings.options,
        is_lua_prompt && !matches.get_flag("dap") && std::io::stdin().is_terminal(),
    );
    let language = matches.get_one("language").copied();
    adapter::or_directly(&matches, settings, args, |settings, args| run_language(settings, language, program, args))
}

fn run_language(
    settings: Settings,
    language: Option<Language>,
    program: OsString,
    mut args: Vec<OsString>,
) -> Result<ExitCode, String> {
    let language = match (language, args.first()) {
        (None | Some(Language::Lua), Some(first)) if first == "lua" => {
            return run_lua(settings, None, program, args.split_off(1));
        }
        (Some(language), _) => language,
        (None, Some(file)) => language_of(Path::new(file))?,
        (None, None) => Language::Lua,
    };
    if language == Language::Lox {
        return run_lox(settings, &args);
    }
    let mut source = None;
    if let Some(script) = args.first().filter(|&script| script != "-") {
        // Lua reads the script itself. A pipe can be read only once, so that is left to it.
        if std::fs::metadata(script).map_or(true, |file| file.is_file() || file.is_dir()) {
            match read_script(script, &settings.options) {
                Ok(text) => source = Some(text),
                Err(error) => return refuse_script("perigord", &error),
            }
        }
        args.insert(0, "--".into());
    }
    run_lua(settings, source, program, args)
}

fn grammar() -> Command {
    let language = Arg::new("language")
        .long("language")
        .value_name("NAME")
        .value_parser(EnumValueParser::<Language>::new())
        .ignore_case(true)
        .display_order(0)
        .help("The script's language. By default its extension decides, and with no extension it is Lua");
    arguments::grammar("perigord")
        .about("Runs Lua 5.4 and Lox, and compiles what is hot to machine code.")
        .override_usage("perigord [OPTIONS] [FILE [ARGS]...]\n       perigord [OPTIONS] lua [ARGS]...")
        .after_help("`perigord lua` takes the arguments of the standalone Lua interpreter.\n")
        .arg(language)
        .args(limits::arguments())
        .args(manual::arguments())
}

fn language_of(file: &Path) -> Result<Language, String> {
    let Some(extension) = file.extension() else { return Ok(Language::Lua) };
    let extension = extension.to_string_lossy();
    Language::from_str(&extension, true).or_else(|_| {
        // A path that is no file has a better error waiting.
        if !file.is_file() {
            let unreadable =
                Source::read_within(file, 0).err().filter(|error| matches!(error.cause, SourceFault::Io(_)));
            unreadable.map_or(Ok(()), |error| Err(error.to_string()))?;
        }
        Err(format!("unknown extension '.{extension}' of '{}'; add --language lox or --language lua", file.display()))
    })
}

#[cfg(feature = "lox")]
fn run_lox(settings: Settings, operands: &[OsString]) -> Result<ExitCode, String> {
    super::run::<crate::lox::Lox>("perigord", settings, operands)
}

#[cfg(not(feature = "lox"))]
fn run_lox(_: Settings, _: &[OsString]) -> Result<ExitCode, String> {
    Err("this build has no Lox; build with the feature 'lox'".to_owned())
}

#[cfg(feature = "lua")]
fn run_lua(
    settings: Settings,
    script: Option<Source>,
    program: OsString,
    mut args: Vec<OsString>,
) -> Result<ExitCode, String> {
    args.insert(0, program);
    super::watchdog::start("perigord", &settings)?;
    let options = super::prepare(settings, script.as_ref())?;
    drop(script);
    #[cfg(c_api)]
    let linker: Option<crate::lua::state::Linker> = Some(perigord_capi::link);
    #[cfg(not(c_api))]
    let linker = None;
    let equipment = crate::lua::standalone::Equipment { compiler: crate::compiler(), linker, prefix: installation() };
    Ok(crate::lua::standalone::main(options, equipment, args))
}

/// The prefix under which the command is `bin/lua`, unless the usual paths have it anyway.
#[cfg(feature = "lua")]
fn installation() -> Option<std::path::PathBuf> {
    let program = std::env::current_exe().ok().filter(|program| program.ends_with("bin/lua"))?;
    let prefix = program.ancestors().nth(2).filter(|prefix| *prefix != "/usr" && *prefix != "/usr/local")?;
    prefix.join("lib/lua/5.4").is_dir().then(|| prefix.to_owned())
}

#[cfg(not(feature = "lua"))]
fn run_lua(_: Settings, _: Option<Source>, _: OsString, _: Vec<OsString>) -> Result<ExitCode, String> {
    Err("this build has no Lua; add --language lox, or build with the feature 'lua'".to_owned())
}
