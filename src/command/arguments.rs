//! The words of the command line. The engine's options, and their help, come from their descriptors.

use std::ffi::OsString;
use std::path::Path;

use clap::builder::{EnumValueParser, PossibleValue};
use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Command, ValueEnum, value_parser};
use perigord::runtime::options::{Category, Descriptor, ENVIRONMENT_VARIABLE, OptionError, Options};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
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

/// What the command line asks for.
pub enum Request {
    /// Print this text, and stop.
    Show(String),
    /// Run a script: the words are its path or `-`, then its arguments. With no words, start a REPL.
    Run { options: Box<Options>, language: Language, words: Vec<OsString> },
    /// Act as the standalone `lua`, with these words.
    Standalone { options: Box<Options>, words: Vec<OsString> },
}

/// Reads the words after the program's name. The error is one line.
pub fn parse(program: &Path, words: Vec<OsString>) -> Result<Request, String> {
    if program.file_name().is_some_and(|name| name == "lua" || name == "lua5.4") {
        return Ok(Request::Standalone { options: from_environment()?, words });
    }
    let matches = command(None).try_get_matches_from(words).map_err(|error| in_one_line(&error))?;
    if let Some(level) = matches.get_one::<String>("help") {
        return Ok(Request::Show(help(level)));
    }
    if matches.get_flag("version") {
        return Ok(Request::Show(command(None).render_version()));
    }

    let mut options = from_environment()?;
    warn_of_deprecations(options.set_words(option_words(&matches)).map_err(|error| error.to_string())?);
    let mut words: Vec<OsString> = matches.get_many("FILE").into_iter().flatten().cloned().collect();
    let language = match (matches.get_one::<Language>("language"), words.first()) {
        (None | Some(Language::Lua), Some(first)) if first == "lua" => {
            return Ok(Request::Standalone { options, words: words.split_off(1) });
        }
        (Some(&language), _) => language,
        (None, Some(file)) => language_of(Path::new(file))?,
        (None, None) => Language::Lua,
    };
    Ok(Request::Run { options, language, words })
}

/// The command's grammar. Its help lists the engine's options up to the category `shown`.
fn command(shown: Option<Category>) -> Command {
    let file = Arg::new("FILE")
        .num_args(1..)
        .trailing_var_arg(true)
        .value_parser(value_parser!(OsString))
        .help("The script, or - for standard input, then the script's own arguments. With none, start a REPL");
    let language = Arg::new("language")
        .long("language")
        .value_name("NAME")
        .value_parser(EnumValueParser::<Language>::new())
        .ignore_case(true)
        .help("The script's language. By default its extension decides, and with no extension it is Lua");
    let param = Arg::new("param")
        .long("param")
        .value_name("NAME=VALUE")
        .action(ArgAction::Append)
        .hide(shown < Some(Category::Debug))
        .help("Set one of the compiler's limits by its name in GCC");
    let help = Arg::new("help")
        .short('h')
        .long("help")
        .value_name("LEVEL")
        .num_args(0..=1)
        .require_equals(true)
        .value_parser(["user", "expert", "all"])
        .default_missing_value("user")
        .help("Print help; --help=expert and --help=all list more options");
    let version = Arg::new("version").short('V').long("version").action(ArgAction::SetTrue).help("Print the version");
    Command::new("perigord")
        .no_binary_name(true)
        .version(env!("CARGO_PKG_VERSION"))
        .about("Runs Lua 5.4 and Lox, and compiles what is hot to machine code.")
        .override_usage("perigord [OPTIONS] [FILE [ARGS]...]\n       perigord [OPTIONS] lua [WORDS]...")
        .disable_help_flag(true)
        .disable_version_flag(true)
        .args_override_self(true)
        .args([file, language, param, help, version])
        .args(Options::descriptors().map(|descriptor| option(descriptor, shown)))
}

fn option(descriptor: &'static Descriptor, shown: Option<Category>) -> Arg {
    // A missing value is left for `Options` to report, since it can say what is accepted.
    let arg = Arg::new(descriptor.name).long(descriptor.name).num_args(0..=1).require_equals(true);
    if shown < Some(descriptor.category) {
        return arg.hide(true);
    }
    let mut help = format!("{} [default: {}]", descriptor.help(), descriptor.default_value());
    if !descriptor.is_switch() {
        help += &format!(" [takes {}]", descriptor.accepted());
    }
    help.extend(descriptor.param.map(|name| format!(" [--param {name}]")));
    help.extend(descriptor.deprecation.map(|advice| format!(" [deprecated: {advice}]")));
    let heading = match descriptor.category {
        Category::User => "Engine options",
        Category::Expert => "Expert options",
        Category::Debug => "Debug options",
    };
    arg.value_name(descriptor.value_type).help(help).help_heading(heading).next_line_help(true)
}

fn help(level: &str) -> String {
    let shown = match level {
        "user" => Category::User,
        "expert" => Category::Expert,
        _ => Category::Debug,
    };
    let notes = format!(
        "`perigord lua` takes the words of the standalone Lua interpreter.\n\
         {ENVIRONMENT_VARIABLE} may hold --engine. and --compiler. options; the command line wins."
    );
    command(Some(shown)).after_help(notes).render_help().to_string()
}

/// The engine's options that the command line holds, as words for `Options`.
fn option_words(matches: &ArgMatches) -> Vec<String> {
    let mut words = Vec::new();
    for name in matches.ids().map(|id| id.as_str()).filter(|&name| name == "param" || name.contains('.')) {
        let values = matches.get_many::<String>(name).into_iter().flatten();
        let given: Vec<_> = values.map(|value| format!("--{name}={value}")).collect();
        words.extend(if given.is_empty() { vec![format!("--{name}")] } else { given });
    }
    words
}

fn from_environment() -> Result<Box<Options>, String> {
    let mut options = Box::<Options>::default();
    let set = options.set_from_environment().map_err(|error| format!("in {ENVIRONMENT_VARIABLE}: {error}"))?;
    warn_of_deprecations(set);
    Ok(options)
}

fn warn_of_deprecations(set: Vec<&Descriptor>) {
    for descriptor in set {
        if let Some(advice) = descriptor.deprecation {
            eprintln!("perigord: '{}' is deprecated: {advice}", descriptor.name);
        }
    }
}

fn language_of(file: &Path) -> Result<Language, String> {
    let Some(extension) = file.extension() else { return Ok(Language::Lua) };
    let extension = extension.to_string_lossy();
    Language::from_str(&extension, true).or_else(|_| {
        // A path that is no file has a better error waiting.
        if !file.is_file() {
            super::read_script(file)?;
        }
        Err(format!("unknown extension '.{extension}' of '{}'; add --language lox or --language lua", file.display()))
    })
}

fn in_one_line(error: &clap::Error) -> String {
    let context = |kind| error.get(kind).map(ToString::to_string).filter(|text| !text.is_empty());
    if let (ErrorKind::UnknownArgument, Some(word)) = (error.kind(), context(ContextKind::InvalidArg)) {
        let own = context(ContextKind::SuggestedArg).filter(|name| !name.contains('.'));
        return match (own, Options::default().set_word(&word)) {
            (Some(name), _) => format!("unknown option '{word}'; did you mean '{name}'?"),
            (None, Err(error @ OptionError::Unknown { .. })) => error.to_string(),
            (None, _) => format!("unknown option '{word}'; Lua's own options go after 'perigord lua'"),
        };
    }
    let text = error.to_string();
    let first_paragraph = text.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty());
    first_paragraph.map(str::trim).collect::<Vec<_>>().join(" ")
}
