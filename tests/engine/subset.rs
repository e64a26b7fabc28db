//! Compiled code agrees with the interpreter on the parts of the subset that are calls or selections.

use perigord::runtime::*;

use crate::tiny::{call, int, returning, run};

/// Equal if both are odd or both are even.
#[derive(Clone, Copy, Flat)]
struct Parity(i64);

impl PartialEq for Parity {
    fn eq(&self, other: &Parity) -> bool {
        (self.0 ^ other.0) & 1 == 0
    }
}

impl From<Parity> for i64 {
    fn from(parity: Parity) -> i64 {
        parity.0 & 1
    }
}

#[boundary(pure)]
fn sum(items: &[i64]) -> i64 {
    items.iter().sum()
}

#[partial]
fn halve(n: i64) -> Result<i64, i64> {
    Ok((n % 2 == 0).then_some(n / 2).ok_or(Parity(n))?)
}

#[partial]
fn mix(a: i64, b: i64) -> i64 {
    let mut values = [Value::int(a), Value::float(0.5), Value::int(b)];
    values[a.rem_euclid(3) as usize] = Value::int((a as f32 / 3.0 * 1e6) as i64);
    let chosen = values[b.rem_euclid(3) as usize].as_int().unwrap_or(-1);
    let same = i64::from(Parity(a) == Parity(b));
    sum(&[chosen, same, a.count_ones().into(), halve(b).unwrap_or(9), (a as f64 / 7.0).trunc() as i64])
}

#[derive(Node)]
struct Mix {
    left: Operand,
    right: Option<Operand>,
    weights: Vec<i64>,
}

#[partial]
impl Expression for Mix {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let a = self.left.evaluate(frame)?.as_int().unwrap_or(0);
        let b = match &self.right {
            Some(right) => right.evaluate(frame)?.as_int().unwrap_or(0),
            None => 5,
        };
        Ok(Value::int(mix(a, b) + self.weights.get(a as usize).copied().unwrap_or(0)))
    }
}

#[test]
fn compiled_code_gives_the_native_results() {
    run("--engine.MultiTier=false --engine.LastTierCompilationThreshold=20", |thread, nodes| {
        for (right, fixed) in [(Some(Operand::local(2)), None), (Some(int(4)), Some(4)), (None, Some(5))] {
            let node = nodes.expression(Mix { left: Operand::local(1), right, weights: vec![100, 200] });
            let function = returning(nodes, 2, Operand::node(node));
            let _root = Root::new(thread, Value::function(function));
            for step in 0..300 {
                let (a, b) = (step % 23 - 9, step % 7 - 3);
                let weight = if (0..2).contains(&a) { 100 * (a + 1) } else { 0 };
                assert_eq!(call(thread, function, &[a, b]), [mix(a, fixed.unwrap_or(b)) + weight], "step {step}");
            }
            assert!(function.target().tier().is_some());
        }
    });
}

/// Such a call is easy to write and hard to see. `#[flat(eq)]` or a partial method avoids it.
#[cfg(debug_assertions)]
#[test]
fn the_runtime_and_its_languages_call_no_operator() {
    use perigord_method::{Instruction, MethodCache, Registered, inventory};

    let mut pending: Vec<_> = inventory::iter::<Registered>.into_iter().map(|registered| registered.0()).collect();
    let (mut cache, mut seen, mut found) = (MethodCache::default(), std::collections::HashSet::new(), Vec::new());
    while let Some(caller) = pending.pop() {
        if caller.file == file!() || !seen.insert(std::ptr::from_ref(caller)) {
            continue;
        }
        for instruction in cache.graph(caller).iter().flat_map(|graph| &graph.code) {
            let Instruction::Call { method, .. } = instruction else { continue };
            if ["PartialEq", "PartialOrd", "From", "TryFrom"].contains(&method.name) {
                found.push(format!("{caller:?} calls {}", method.name));
            }
            pending.push(method);
        }
    }
    assert!(seen.len() > 300 && found.is_empty(), "{found:#?}");
}
