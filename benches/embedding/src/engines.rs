//! Whole engines: making them, short requests, plugins, and idle memory.

use std::hint::black_box;
use std::time::Duration;

use crate::{is_wanted, race};

const ENGINES: i64 = 500;
const REQUESTS: i64 = 20;
const MEMORY_LIMIT: usize = 32 << 20;
const FIRST_SCRIPT: &str = "return #('x'):rep(3)";

const REQUEST: &str = "
    local kept = {}
    for _, row in ipairs((...)) do
      if row.price > 200 and row.name:sub(-1) ~= '7' then kept[#kept + 1] = row end
    end
    table.sort(kept, function(a, b) if a.price ~= b.price then return a.price > b.price end return a.id < b.id end)
    return kept[1].id + #kept";

const PLUGIN: &str = "
    local seen, total = {}, 0
    return function(kind, amount)
      seen[kind] = (seen[kind] or 0) + 1
      if kind == 'damage' then total = total + math.max(amount - 3, 0) elseif kind == 'heal' then total = total - amount // 2 end
      if seen[kind] % 100 == 0 then return #string.format('%s: %d', kind, total) end
      return total % 7
    end";

/// mlua gets the libraries that a sandbox has, and no others.
fn their_sandbox() -> mlua::Lua {
    use mlua::StdLib;
    let libraries = StdLib::COROUTINE | StdLib::TABLE | StdLib::STRING | StdLib::UTF8 | StdLib::MATH | StdLib::OS;
    let lua = mlua::Lua::new_with(libraries, Default::default()).unwrap();
    lua.set_memory_limit(MEMORY_LIMIT).unwrap();
    lua
}

fn our_sandbox() -> perigord::Engine {
    perigord::Engine::builder().sandboxed().time_limit(Duration::from_secs(5)).memory_limit(MEMORY_LIMIT).build().unwrap()
}

/// The two APIs have no trait in common, so each job is written once for both here.
macro_rules! both {
    ($count:expr, |$new:ident, $function:ident| $job:expr) => {
        [
            &|| (0..$count).map(|_| both!(@ our_sandbox, perigord::Function, $new, $function, $job)).sum(),
            &|| (0..$count).map(|_| both!(@ their_sandbox, mlua::Function, $new, $function, $job)).sum(),
        ]
    };
    (@ $make:ident, $type:ty, $new:ident, $function:ident, $job:expr) => {{
        #[allow(dead_code)]
        type $function = $type;
        let $new = $make;
        $job
    }};
}

pub fn race_all() -> bool {
    let mut met = race("new limited sandbox, made and dropped", ENGINES, 1.0, both!(ENGINES, |new, Function| {
        drop(black_box(new()));
        1
    }));
    met &= race("the same, with a first script", ENGINES, 1.0, both!(ENGINES, |new, Function| {
        new().load(FIRST_SCRIPT).eval::<i64>().unwrap()
    }));
    met &= race("the same, filtering and sorting 1,500 rows", REQUESTS, 1.0, both!(REQUESTS, |new, Function| {
        let engine = new();
        let rows = (1..=1500_i64).map(|id| {
            let row = engine.create_table().unwrap();
            row.set("id", id).and(row.set("price", id * 7919 % 1000)).and(row.set("name", format!("item {id}"))).unwrap();
            row
        });
        engine.load(REQUEST).call::<i64>(engine.create_sequence_from(rows).unwrap()).unwrap()
    }));
    met &= race("20 plugins, 20,000 events and 200 reloads", 1, 1.0, both!(1, |new, Function| {
        let engine = new();
        let load = || engine.load(PLUGIN).call::<Function>(()).unwrap();
        let (mut plugins, mut sum) = ((0..20).map(|_| load()).collect::<Vec<_>>(), 0);
        for event in 0..20_000 {
            if event % 100 == 99 {
                plugins[event / 100 % 20] = load();
            }
            let arguments = (["damage", "heal", "move"][event % 3], event as i64 % 17);
            sum += plugins.iter().map(|plugin| plugin.call::<i64>(arguments).unwrap()).sum::<i64>();
        }
        sum
    }));
    met
}

fn resident_kib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim_end_matches("kB").trim().parse().ok()).unwrap()
}

pub fn compare_idle_memory() -> bool {
    const NAME: &str = "an idle sandbox that has run a script, resident";
    fn pool<E>(new: impl Fn() -> E) -> (f64, Vec<E>) {
        let before = resident_kib();
        let engines = (0..ENGINES).map(|_| new()).collect();
        ((resident_kib() - before) / ENGINES as f64, engines)
    }
    if !is_wanted(NAME) {
        return true;
    }
    let (ours, _ours) = pool(|| Some(our_sandbox()).inspect(|engine| engine.load(FIRST_SCRIPT).exec().unwrap()));
    let (theirs, _theirs) = pool(|| Some(their_sandbox()).inspect(|lua| lua.load(FIRST_SCRIPT).exec().unwrap()));
    println!("| {NAME} | {ours:.0} KiB | {theirs:.0} KiB | {:.2} | 0.5 |", theirs / ours);
    ours <= 2.0 * theirs
}
