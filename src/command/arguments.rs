//! The arguments of the command line. The engine's options, and their help, come from their descriptors.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use perigord_runtime::options::{Category, Descriptor, ENVIRONMENT_VARIABLE, OptionError, Options};
use perigord_tools::Tools;

use super::without_compiler;

/// What the command line asks for.
pub enum Request {
    /// Print this text, and stop.
    Show(String),
    /// Run a script: the list is its path or `-`, then its arguments. With an empty list, start a REPL. The matches hold
    /// whatever the caller added to the grammar.
    Run(Box<Settings>, Vec<OsString>, ArgMatches),
}

pub struct Settings {
    pub options: Options,
    pub tools: Tools,
}

/// Reads the arguments after the program's name, by a [`grammar`]. The error is one line.
pub fn parse(grammar: Command, args: Vec<OsString>) -> Result<Request, String> {
    let (name, has_lua) = (grammar.get_name(), grammar.get_arguments().any(|arg| arg.get_id() == "language"));
    let matches = with_options(grammar.clone(), None).try_get_matches_from(args);
    let matches = matches.map_err(|error| in_one_line(&error, has_lua))?;
    if let Some(level) = matches.get_one::<String>("help") {
        return Ok(Request::Show(help(grammar, level)));
    }
    if matches.get_flag("version") {
        let engine = if name == "perigord" { "" } else { " on perigord" };
        return Ok(Request::Show(format!(
            "{name}{engine} {}\n{}",
            env!("CARGO_PKG_VERSION"),
            without_compiler::notice()
        )));
    }

    let mut options = from_environment(name)?;
    let set = options.set_words(option_arguments(&matches)).map_err(|error| error.to_string())?;
    warn_of_options(name, &options, set);
    let tools = tools(&matches);
    without_compiler::check_tools(&tools)?;
    let args = matches.get_many("FILE").into_iter().flatten().cloned().collect();
    Ok(Request::Run(Box::new(Settings { options, tools }), args, matches))
}

/// The arguments that every language's command takes, but for the engine's options.
pub fn grammar(name: &'static str) -> Command {
    let file = Arg::new("FILE")
        .num_args(1..)
        .trailing_var_arg(true)
        .value_parser(value_parser!(OsString))
        .value_hint(clap::ValueHint::FilePath)
        .help("The script, or - for standard input, then the script's own arguments. With none, start a REPL");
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
    Command::new(name)
        .no_binary_name(true)
        .disable_help_flag(true)
        .disable_version_flag(true)
        .args_override_self(true)
        .args([file, help, version])
        .args(tool_arguments())
}

fn tool_arguments() -> [Arg; 7] {
    let tool = |name, help| Arg::new(name).long(name).help(help).help_heading("Tools");
    let switch = |name, help| tool(name, help).action(ArgAction::SetTrue);
    // With an equals sign required, a script is never taken for the file to write.
    let path = |name, value, help| {
        tool(name, help).value_name(value).require_equals(true).value_parser(value_parser!(PathBuf))
    };
    [
        switch("dap", "Be an editor's debugger: speak the Debug Adapter Protocol on standard input and output"),
        path("coverage", "FILE", "Write how often each line, function and branch ran, in LCOV's format"),
        path("report", "FILE", "Write one HTML page that explains the run"),
        path("cpu-profile", "FILE", "Print where the time went; with FILE, also write the samples for speedscope")
            .num_args(0..=1),
        switch("inspect", "At exit, print each function's tier, deoptimizations and nodes"),
        path("dump", "DIRECTORY", "Write each compilation's graphs, for Graphviz, and its disassembly"),
        switch("perf-map", "Name compiled code for perf, in /tmp/perf-PID.map"),
    ]
}

fn tools(matches: &ArgMatches) -> Tools {
    let (mut tools, path) = (Tools::default(), |name| matches.get_one::<PathBuf>(name).cloned());
    (tools.report, tools.speedscope, tools.dump) = (path("report"), path("cpu-profile"), path("dump"));
    (tools.inspect, tools.perf_map) = (matches.get_flag("inspect"), matches.get_flag("perf-map"));
    tools.coverage = path("coverage");
    tools.cpu_profile = matches.contains_id("cpu-profile");
    tools
}

/// Adds the engine's options. The help lists them up to the category `shown`.
pub fn with_options(grammar: Command, shown: Option<Category>) -> Command {
    let param = Arg::new("param")
        .long("param")
        .value_name("NAME=VALUE")
        .action(ArgAction::Append)
        .hide(shown < Some(Category::Debug))
        .help("Set one of the compiler's limits by its name in GCC");
    grammar.arg(param).args(Options::descriptors().map(|descriptor| option(descriptor, shown)))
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

fn help(grammar: Command, level: &str) -> String {
    let shown = match level {
        "user" => Category::User,
        "expert" => Category::Expert,
        _ => Category::Debug,
    };
    let own = grammar.get_after_help().map(ToString::to_string).unwrap_or_default();
    let own = without_compiler::notice() + &own;
    let notes =
        format!("{own}{ENVIRONMENT_VARIABLE} may hold --engine. and --compiler. options; the command line wins.");
    with_options(grammar, Some(shown)).after_help(notes).render_help().to_string()
}

/// The engine's options that the command line holds, as arguments for `Options`.
fn option_arguments(matches: &ArgMatches) -> Vec<String> {
    let mut args = Vec::new();
    for name in matches.ids().map(|id| id.as_str()).filter(|&name| name == "param" || name.contains('.')) {
        let values = matches.get_many::<String>(name).into_iter().flatten();
        let given: Vec<_> = values.map(|value| format!("--{name}={value}")).collect();
        args.extend(if given.is_empty() { vec![format!("--{name}")] } else { given });
    }
    args
}

pub fn from_environment(command: &str) -> Result<Options, String> {
    let mut options = Options::default();
    let set = options.set_from_environment().map_err(|error| format!("in {ENVIRONMENT_VARIABLE}: {error}"))?;
    warn_of_options(command, &options, set);
    Ok(options)
}

fn warn_of_options(command: &str, options: &Options, set: Vec<&Descriptor>) {
    for descriptor in set {
        if let Some(warning) = without_compiler::warning(options, descriptor) {
            eprintln!("{command}: {warning}");
        }
        if let Some(advice) = descriptor.deprecation {
            eprintln!("{command}: '{}' is deprecated: {advice}", descriptor.name);
        }
    }
}

fn in_one_line(error: &clap::Error, has_lua: bool) -> String {
    let context = |kind| error.get(kind).map(ToString::to_string).filter(|text| !text.is_empty());
    if let (ErrorKind::UnknownArgument, Some(argument)) = (error.kind(), context(ContextKind::InvalidArg)) {
        let own = context(ContextKind::SuggestedArg).filter(|name| !name.contains('.'));
        return match (own, Options::default().set_word(&argument)) {
            (Some(name), _) => format!("unknown option '{argument}'; did you mean '{name}'?"),
            (None, Err(error @ OptionError::Unknown { .. })) => error.to_string(),
            (None, _) if has_lua => format!("unknown option '{argument}'; Lua's own options go after 'perigord lua'"),
            (None, _) => format!("unexpected '{argument}'; see --help"),
        };
    }
    let text = error.to_string();
    let first_paragraph = text.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty());
    first_paragraph.map(str::trim).collect::<Vec<_>>().join(" ")
}
