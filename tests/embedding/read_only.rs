//! Tables that no script can change.

use perigord::{Engine, Function, Table};

use crate::engines::{eval, with_every_engine};

const WRITES: [&str; 14] = [
    "t.name = 1",
    "t.new = 1",
    "t[1] = 1",
    "t[#t + 1] = 1",
    "t[0.5] = 1",
    "t[('name'):lower()] = 1",
    "rawset(t, 1, 1)",
    "table.insert(t, 1)",
    "table.insert(t, 1, 1)",
    "table.remove(t)",
    "table.sort(t)",
    "table.move(t, 1, 2, 2)",
    "setmetatable(t, {})",
    "local _ENV = t; name = 1",
];
const MAKE: &str = "{ 3, 2, 1, name = 0 }";

#[test]
fn every_write_is_refused_even_by_code_that_was_compiled_before() {
    for write in WRITES {
        with_every_engine(|engine| {
            let script = format!("local function write(t) {write} end for _ = 1, 80 do write({MAKE}) end return write");
            let (function, table): (Function, Table) = (eval(engine, &script), eval(engine, MAKE));
            table.set_readonly(true).unwrap();
            let error = function.call::<()>(&table).expect_err(write);
            assert!(error.message().ends_with("attempt to modify a read-only table"), "{write}: {error}");
            assert!(table == [3, 2, 1] && table.get::<i64>("name").unwrap() == 0, "{write}");
            table.set_readonly(false).unwrap();
            function.call::<()>(&table).unwrap();
        });
    }
}

#[test]
fn freezing_reaches_all_that_a_table_leads_to() {
    let engine = Engine::sandboxed();
    let module: Table =
        eval(&engine, "local m = setmetatable({ inner = {}, [{}] = 1 }, { __index = {} }) m.self = m return m");
    module.freeze().unwrap();
    let script = "local m, open = ..., 0
        local function try(t) if type(t) == 'table' and pcall(rawset, t, 1, 1) then open = open + 1 end end
        for key, value in pairs(m) do try(key) try(value) end
        try(getmetatable(m)) try(getmetatable(m).__index) try({})
        return open";
    assert_eq!(engine.load(script).call::<i64>(&module).unwrap(), 1);
    assert!(module.set("x", 1).is_err() && module.clear().is_err() && module.set_metatable(None).is_err());
}
