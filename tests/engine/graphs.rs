//! What is left of the interpreter in the final graph of a Lox function.

use std::cell::RefCell;
use std::rc::Rc;

use perigord::lox::Lox;
use perigord::runtime::source::Source;
use perigord_graph::{BinaryOp, Cfg, Graph, Op};

use crate::tiny::options;

#[cfg(debug_assertions)]
#[test]
fn every_method_graph_builds() {
    let methods = perigord_method::check_all_methods();
    assert!(methods > 300, "only {methods} methods were found");
}

/// The last graph of the function `hot`, which the program must call often, in the last tier.
fn graph_of_hot(words: &str, program: &str) -> Graph {
    let last_tier_only = "--engine.MultiTier=false --engine.OSR=false --engine.LastTierCompilationThreshold=50";
    let mut lox = Lox::new(options(&format!("{last_tier_only} {words}")), perigord::compiler(), std::io::sink());
    let last = Rc::new(RefCell::new(None));
    let sink = last.clone();
    lox.engine().run(|thread| {
        thread.observe_graphs(move |name, _, graph| {
            if name.starts_with("hot ") {
                sink.replace(Some(graph.clone()));
            }
        });
    });
    lox.run(&Source::new("test", format!("{program} for (var i = 0; i < 100; i = i + 1) hot(100);"))).unwrap();
    assert_eq!(lox.engine().statistics().failures, 0);
    last.take().expect("`hot` was compiled")
}

fn count_in_loops(graph: &Graph, wanted: impl Fn(&Op) -> bool) -> usize {
    let cfg = Cfg::new(graph);
    assert!(!cfg.loops.is_empty(), "no loop in\n{graph}");
    let blocks = cfg.order.iter().filter(|&&block| cfg.loop_depth(block) > 0);
    blocks.flat_map(|&block| &graph.blocks[block].body).filter(|&&value| wanted(&graph.ops[value])).count()
}

fn is_call(op: &Op) -> bool {
    matches!(op, Op::CallHost(_) | Op::CallGuest(_))
}

/// A frame is memory, so this also shows that no slot is read or written.
fn assert_loop_stays_in_registers(graph: &Graph) {
    let is_costly = |op: &Op| is_call(op) || matches!(op, Op::Alloc { .. } | Op::Load(_) | Op::Store(..));
    assert_eq!(count_in_loops(graph, is_costly), 0, "\n{graph}");
    assert!(count_in_loops(graph, |op| matches!(op, Op::Binary(BinaryOp::FloatAdd, ..))) > 0, "\n{graph}");
}

#[test]
fn a_numeric_loop_holds_no_call_no_allocation_and_no_frame_access() {
    let program = "fun hot(n) {
        var sum = 0;
        for (var i = 0; i < n; i = i + 1) { var square = i * i; if (square > 50) sum = sum + square / 2; }
        return sum;
    }";
    let graph = graph_of_hot("", program);
    assert_loop_stays_in_registers(&graph);
    assert_eq!(count_in_loops(&graph, |op| matches!(op, Op::Guard { .. })), 0, "\n{graph}");
}

#[test]
fn globals_and_their_calls_fold_away() {
    let program = "var scale = 3; fun scaled(x) { return x * scale; }
        fun hot(n) { var sum = 0; for (var i = 0; i < n; i = i + 1) sum = sum + scaled(i); return sum; }";
    assert_loop_stays_in_registers(&graph_of_hot("", program));
    assert!(count_in_loops(&graph_of_hot("--compiler.Inlining=false", program), is_call) > 0);
}

#[test]
fn objects_that_do_not_escape_are_not_made() {
    for kind in ["class", "value class"] {
        let program = format!(
            "{kind} Point {{ init(x, y) {{ this.x = x; this.y = y; }} plus(o) {{ return Point(this.x + o.x, this.y + o.y); }} }}
             fun hot(n) {{
                 var sum = 0;
                 for (var i = 0; i < n; i = i + 1) {{
                     var add = Point(i, 1).plus;
                     fun length(p) {{ return p.x + p.y + i; }}
                     sum = sum + length(add(Point(2, i)));
                 }}
                 return sum;
             }}"
        );
        assert_loop_stays_in_registers(&graph_of_hot("", &program));
    }
}

#[test]
fn without_inlining_a_method_call_binds_nothing_and_an_instance_is_one_allocation() {
    let program = "class Counter { init() { this.count = 0; } tick() { this.count = this.count + 1; } }
        fun hot(n) { for (var i = 0; i < n; i = i + 1) Counter().tick(); }";
    let graph = graph_of_hot("--compiler.Inlining=false", program);
    let direct_calls = count_in_loops(&graph, |op| matches!(op, Op::CallGuest(call) if call.target.is_some()));
    let allocations = count_in_loops(&graph, |op| matches!(op, Op::Alloc { .. }));
    assert_eq!((allocations, direct_calls, count_in_loops(&graph, is_call)), (1, 2, 2), "\n{graph}");
}
