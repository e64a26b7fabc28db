//! The same program in Lua, Lox and Pebble, line for line, and a way to run each.

#[path = "../../examples/pebble/language/mod.rs"]
mod pebble;

use std::path::{Path, PathBuf};

use perigord::command::Interpreter;
use perigord::runtime::options::Options;
use perigord::runtime::source::Source;
use perigord::{Engine, Language};
use tempfile::TempDir;

const LUA: &str = "\
local function scale(x)
  local y = x * 2
  y = y + 1
  return y
end
local function never(x)
  return x
end
function total(n)
  local sum = 0 local i = 0
  while i < n do
    sum = sum + scale(i)
    i = i + 1
  end
  if sum < 0 then
    never(sum)
  end
  return sum
end
result = total(30000)
";

const LOX: &str = "\
fun scale(x) {
  var y = x * 2;
  y = y + 1;
  return y;
}
fun never(x) {
  return x;
}
fun total(n) {
  var sum = 0; var i = 0;
  while (i < n) {
    sum = sum + scale(i);
    i = i + 1;
  }
  if (sum < 0) {
    never(sum);
  }
  return sum;
}
var result = total(30000);
";

const PEBBLE: &str = "\
fn scale(x) {
  let y = x * 2
  set y = y + 1
  return y
}
fn never(x) {
  return x
}
fn total(n) {
  let sum = 0 let i = 0
  while i < n {
    set sum = sum + scale(i)
    set i = i + 1
  }
  if sum < 0 {
    never(sum)
  }
  return sum
}
return total(30000)
";

/// The program, saved in each language.
pub fn programs(directory: &TempDir) -> [PathBuf; 3] {
    [("a.lua", LUA), ("a.lox", LOX), ("a.pebble", PEBBLE)].map(|(name, text)| {
        let path = dunce::canonicalize(directory).unwrap().join(name);
        std::fs::write(&path, text).unwrap();
        path
    })
}

/// Gives the program's result.
pub fn run(path: &Path, options: Options) -> String {
    let (name, source) = (path.display(), Source::read(path).unwrap());
    let (language, name) = match path.extension().unwrap().to_str() {
        Some("lua") => (Language::Lua, format!("@{name}")),
        Some("lox") => (Language::Lox, name.to_string()),
        _ => return pebble::Pebble::start(options).evaluate(&source).unwrap(),
    };
    let engine = Engine::builder().language(language).configure(|it| *it = options).build().unwrap();
    engine.load(source.text()).set_name(name).exec().unwrap();
    engine.globals().get::<f64>("result").unwrap().to_string()
}
