//! What is left of Lua's tables and metatables in a final graph.

#![cfg(feature = "lua")]

use perigord::lua::{chunk, library, state};
use perigord::runtime::{Engine, Value};
use perigord::testing::Operation::{Alloc, Call, Guard, Load, Loop, Store};
use perigord::testing::{Counts, GraphTest};

/// Sums what the program's `step` gives for random integers.
#[track_caller]
fn check(counts: Counts, program: &str) {
    GraphTest::new("hot").never_inline("hot").expect_always(counts).run(|run| {
        let mut engine = Engine::new(run.options(), perigord::compiler(), state::Lua::new);
        run.attach(&mut engine);
        let inputs: String = (0..GraphTest::WARM_CALLS).map(|_| format!("{},", run.integer(1..50))).collect();
        let text =
            format!("{program} local sum = 0.0 for _, n in ipairs{{{inputs}}} do sum = sum + step(n) end return sum");
        engine.run(|thread| {
            library::open(thread, true);
            let globals = Value::object(state::lua(thread).globals);
            let main = chunk::load(thread, text.as_bytes(), b"=test", b"t", globals).unwrap();
            thread.call(main, &[]).unwrap().first().as_float().unwrap()
        })
    });
}

#[test]
fn vectors_added_through_a_metamethod_are_never_made() {
    let program = "local Vector = {}
        local function vector(x, y) return setmetatable({x = x, y = y}, Vector) end
        function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y) end
        local function hot(n)
            local sum = vector(0.0, 0.0)
            for i = 1, n do sum = sum + vector(i, 0.5) + vector(1.5, i) end
            return sum.x - sum.y
        end
        local step = hot";
    check(Counts::new().none(&[Alloc, Call, Store]).at_most(2, Loop), program);
}

#[test]
fn a_method_is_inlined_though_each_object_has_its_own_metatable() {
    let program = "local Square = {}
        function Square:area() return self.side * self.side end
        local function hot(square) return square:area() + 1 end
        local function step(n) return (hot(setmetatable({side = n}, {__index = Square}))) end";
    check(Counts::new().none(&[Alloc, Call, Store]).at_most(10, Guard).at_most(8, Load), program);
}

#[test]
fn a_pattern_that_never_backtracks_leaves_no_call() {
    let program = "local text = ('key = 1234; '):rep(5)
        local function hot(n)
            local first, last = text:find('%d+;', n)
            return first and last - first or 0
        end
        local step = hot";
    check(Counts::new().none(&[Call]), program);
}
