//! A language's own kinds of value, its own truth, and arrays and hash tables.

use std::collections::HashMap;

use perigord_runtime::*;

use crate::machine::StackMachine;
use crate::{Return, churn, compile, engine, function, number_in, options, taking, text};

value_kinds! {
    struct Character;
    struct Symbol;
}

#[derive(Node)]
struct Next {
    operand: Operand,
    cases: NextCases,
}

#[specialize(cases = NextCases, children(operand))]
impl Next {
    #[case]
    fn character(it: Character) -> Character {
        Character(it.0.wrapping_add(1))
    }

    #[case]
    fn symbol(it: Symbol) -> i64 {
        it.0 as i64
    }

    #[fallback]
    fn other(value: Value) -> Value {
        value
    }
}

#[test]
fn own_kinds_are_told_apart_and_keep_all_their_bits() {
    engine("--engine.StressGC=1").run(|thread| {
        let nodes = Nodes::new(thread, "test");
        let f = function(
            nodes,
            taking(1),
            Return(nodes.operand(Next { operand: Operand::local(1), cases: Default::default() })),
        );
        for bits in (0..400).map(|index| u64::MAX - (index << 40) - 1) {
            let next = |value| thread.call(f, &[value]).unwrap().first();
            assert_eq!(Character::from_value(next(Character::into_value(Character(bits)))), Some(Character(bits + 1)));
            assert_eq!(next(Symbol::into_value(Symbol(bits))).as_int(), Some(bits as i64));
            assert_eq!(next(Value::word(bits)).as_word(), Some(bits));
        }
        assert!(f.target().tier().is_some());
    });
}

/// Zero is false, and nil is true.
#[derive(Fields)]
struct NonZero;

#[partial]
impl Truth for NonZero {
    fn is_true(&self, value: Value) -> bool {
        value.as_int() != Some(0)
    }
}

#[derive(Node)]
struct Test(Operand);

#[partial]
impl Expression for Test {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        Ok(Value::bool(self.0.test(frame)?))
    }
}

#[test]
fn conditions_follow_the_language() {
    let start = |thread: &Thread| {
        thread.set_truth(&NonZero);
        StackMachine
    };
    Engine::new(options(""), perigord::compiler(), start).run(|thread| {
        let nodes = Nodes::new(thread, "test");
        let f = function(nodes, taking(1), Return(nodes.operand(Test(Operand::local(1)))));
        let test = |value| thread.call(f, &[value]).unwrap().first().as_bool().unwrap();
        let all = || [Value::NIL, Value::int(0), Value::int(1), Value::FALSE, Value::TRUE].map(test);
        assert_eq!(all(), [true, false, true, false, true]);
        compile(thread);
        assert_eq!(all(), [true, false, true, false, true]);
    });
}

/// Moves an array's first element to its end, and gives the one at the index.
#[derive(Default, Node)]
struct Rotate(ValueArrayRead);

#[partial]
impl Statement for Rotate {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let (thread, array) = (frame.thread(), frame.get(1).as_host::<ValueArray>().unwrap());
        array.push(thread, self.0.get(array, 0).unwrap());
        array.set(thread, 0, frame.get(2));
        Ok(Flow::Return(Values::one(self.0.get(array, array.len() / 2).unwrap())))
    }
}

#[test]
fn an_array_agrees_with_a_vector_as_its_strategy_changes() {
    engine("--engine.StressGC=40").run(|thread| {
        let f = function(Nodes::new(thread, "test"), taking(2), Rotate::default());
        let (array, mut model) = (ValueArray::with_capacity(thread, 1), vec![0]);
        array.push(thread, Value::int(0));
        let read = |value: Value| value.as_int().map_or_else(|| number_in(value), |number| number as usize);
        for number in 1..900 {
            let value = if number < 500 { Value::int(number as i64) } else { text(thread, number) };
            let middle = thread.call(f, &[Value::host(array), value]).unwrap().first();
            let first = std::mem::replace(&mut model[0], number);
            model.push(first);
            assert_eq!(read(middle), model[model.len() / 2]);
        }
        churn(thread, Collection::Full);
        assert!(std::iter::from_fn(|| array.pop()).map(read).eq(model.into_iter().rev()));
    });
}

#[test]
fn a_hash_table_agrees_with_a_map() {
    engine("--engine.StressGC=40").run(|thread| {
        let (table, mut model) = (ValueMap::new(thread), HashMap::new());
        let key = |number: usize| match number {
            0 => Value::NIL,
            _ if number.is_multiple_of(2) => text(thread, number),
            _ => Symbol::into_value(Symbol(number as u64)),
        };
        let read = |value: Value| (!value.is_nil()).then(|| number_in(value));
        for step in 0..3000_usize {
            let (number, value) = (step * step % 401, (!step.is_multiple_of(5)).then_some(step));
            let stored = value.map_or(Value::NIL, |value| text(thread, value));
            match step % 3 {
                0 => assert_eq!(table.remove(key(number)).map(read), model.remove(&number)),
                _ => assert_eq!(table.insert(thread, key(number), stored).map(read), model.insert(number, value)),
            }
            thread.safepoint().unwrap();
        }
        assert!((0..401).all(|number| table.get(key(number)).map(read) == model.get(&number).copied()));
        let entries = std::iter::successors(table.entry_from(0), |entry| table.entry_from(entry.2));
        assert_eq!((table.len(), entries.count()), (model.len(), model.len()));
    });
}
