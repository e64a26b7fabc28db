//! The call protocol: any number of arguments and results, tail calls, errors, and loops that are replaced in mid-run.

use perigord::runtime::{Loop, MAX_CALL_DEPTH, Operand, Value, Variable};

use crate::tiny::nodes::{Accumulate, Apply, CountDown, Global, IsCompiled, Return, Sum, list};
use crate::tiny::{EAGER, WARM_CALLS, call, function, int, returning, run};

#[test]
fn several_results_become_arguments() {
    for inlining in [true, false] {
        run(&format!("{EAGER} --compiler.Inlining={inlining}"), |thread, nodes| {
            let [a, b, c] = [1, 2, 3].map(|slot| move || Operand::local(slot));
            let constant = |function| Operand::constant(Value::function(function));
            let spread = returning(nodes, 2, list(nodes, [b(), nodes.operand(Sum(a(), b())), a(), int(99)]));
            let reverse = returning(nodes, 3, list(nodes, [c(), b(), a(), nodes.operand(IsCompiled)]));
            let spread_out = nodes.operand(Apply::new(constant(spread), list(nodes, [a(), b()])));
            let both = returning(nodes, 2, nodes.operand(Apply::new(constant(reverse), spread_out)));
            assert_eq!(call(thread, both, &[1, 2]), [1, 3, 2, 0]);
            (0..WARM_CALLS).for_each(|_| drop(call(thread, both, &[1, 2])));
            assert_eq!(call(thread, both, &[10, 20, 30]), [10, 30, 20, 1]);
        });
    }
}

#[test]
fn tail_calls_take_no_stack() {
    for (options, compiled) in [("--engine.Compilation=false", 0), (EAGER, 1)] {
        run(options, |thread, nodes| {
            let [ping, pong] = [(); 2].map(|()| Variable::constant(thread, Value::NIL));
            for (this, next, addend) in [(ping, pong, 1), (pong, ping, 2)] {
                let arguments = list(nodes, [Operand::local(1), nodes.operand(Sum(Operand::local(2), int(addend)))]);
                let go_on = nodes.statement(Apply::new(nodes.operand(Global(next)), arguments));
                let result = list(nodes, [Operand::local(2), nodes.operand(IsCompiled)]);
                this.assign(
                    thread,
                    Value::function(function(nodes, 2, nodes.statement(CountDown::new(result, go_on)))),
                );
            }
            let (ping, calls) = (ping.get().as_function().unwrap(), 10 * MAX_CALL_DEPTH as i64);
            assert_eq!(call(thread, ping, &[2, 0]), [3, 0]);
            assert_eq!(call(thread, ping, &[calls, 0]), [calls / 2 * 3, compiled]);
        });
    }
}

#[test]
fn other_calls_overflow_into_an_error_that_can_be_caught() {
    for options in ["--engine.Compilation=false", EAGER] {
        run(options, |thread, nodes| {
            let this = Variable::constant(thread, Value::NIL);
            let inner = nodes.operand(Apply::new(nodes.operand(Global(this)), Operand::local(1)));
            let deeper = nodes.statement(Return { value: nodes.operand(Sum(int(1), inner)) });
            let depth = function(nodes, 1, nodes.statement(CountDown::new(int(0), deeper)));
            this.assign(thread, Value::function(depth));
            let error = thread.catch(thread.call(depth, &[Value::int(-1)]).unwrap_err());
            assert_eq!(error.as_str().unwrap().bytes(), b"stack overflow");
            assert_eq!(call(thread, depth, &[MAX_CALL_DEPTH as i64 - 1]), [MAX_CALL_DEPTH as i64 - 1]);
        });
    }
}

#[test]
fn an_error_leaves_compiled_code_with_its_value() {
    run(EAGER, |thread, nodes| {
        let inner = returning(nodes, 1, nodes.operand(Sum(Operand::local(1), nodes.operand(IsCompiled))));
        let apply = Apply::new(Operand::constant(Value::function(inner)), Operand::local(1));
        let outer = returning(nodes, 1, nodes.operand(apply));
        for _ in 0..WARM_CALLS {
            assert_eq!(thread.catch(thread.call(outer, &[Value::float(0.5)]).unwrap_err()).as_float(), Some(0.5));
            call(thread, outer, &[1]);
        }
        assert_eq!(call(thread, outer, &[1]), [2]);
    });
}

#[test]
fn a_running_loop_is_replaced_and_hands_back_its_slots() {
    for osr in [true, false] {
        run(&format!("--engine.OSRCompilationThreshold=100 --engine.OSR={osr}"), |thread, nodes| {
            let pass = CountDown::new(Operand::local(2), nodes.statement(Accumulate(nodes.operand(IsCompiled))));
            let compiled_passes = function(nodes, 2, nodes.statement(Loop::new(thread, 1, pass)));
            let [passes] = call(thread, compiled_passes, &[10_000, 0])[..] else { panic!("one result") };
            assert!(if osr { (9_500..=9_901).contains(&passes) } else { passes == 0 }, "{passes}");
        });
    }
}
