//! Chooses the register class of the values that only carry bits: block parameters, selects and loads of a word.
//!
//! A guest's float travels in a payload word, so left alone it would cross to an integer register at every merge.
//! Carriers that feed each other form a web, and the whole web takes the kind that spares the most frequent casts.

use perigord_graph::entity::EntityRef;
use perigord_graph::{Cfg, Graph, Kind, Op, Terminator, UnaryOp, Value};

pub(crate) struct Kinds {
    /// A union-find forest over the values.
    parents: Vec<u32>,
    /// At the root of a web, how much more often it meets floats than words.
    votes: Vec<f32>,
}

fn uncast(graph: &Graph, mut value: Value) -> Value {
    while let Op::Unary(UnaryOp::FloatToBits | UnaryOp::BitsToFloat, source) = graph.ops[value] {
        value = source;
    }
    value
}

impl Kinds {
    pub fn choose(graph: &Graph, cfg: &Cfg) -> Self {
        let mut kinds = Self { parents: (0..graph.ops.len() as u32).collect(), votes: vec![0.0; graph.ops.len()] };
        let mut is_carrier = vec![false; graph.ops.len()];
        for &block in &cfg.order[1..] {
            graph.blocks[block].params.iter().for_each(|param| is_carrier[param.index()] = true);
        }
        for &block in &cfg.order {
            let (data, weight) = (&graph.blocks[block], cfg.frequency(block));
            for &value in &data.body {
                match graph.ops[value] {
                    Op::Unary(UnaryOp::FloatToBits | UnaryOp::BitsToFloat, _) | Op::CallHost(_) | Op::Result { .. } => {
                    }
                    Op::Unary(op, a) => kinds.vote(uncast(graph, a), op.operand_kind(), weight),
                    Op::Binary(op, a, b) => {
                        [a, b]
                            .into_iter()
                            .for_each(|operand| kinds.vote(uncast(graph, operand), op.operand_kind(), weight));
                    }
                    Op::Select(_, a, b) => {
                        is_carrier[value.index()] = true;
                        [a, b].into_iter().for_each(|input| kinds.feed(graph, &is_carrier, value, input, weight));
                    }
                    Op::Load(access) | Op::Store(access, _) => {
                        is_carrier[value.index()] = access.width.bytes() == 8;
                        kinds.vote(uncast(graph, access.base), Kind::Word, weight);
                    }
                    ref op => op.for_each_operand(|operand| kinds.vote(uncast(graph, operand), Kind::Word, weight)),
                }
            }
            if let Terminator::Jump(target, arguments) = &data.terminator {
                for (&param, &argument) in graph.blocks[*target].params.iter().zip(arguments) {
                    kinds.feed(graph, &is_carrier, param, argument, weight);
                }
            } else {
                data.terminator.for_each_operand(|operand| kinds.vote(uncast(graph, operand), Kind::Word, weight));
            }
        }
        kinds
    }

    pub fn of(&mut self, carrier: Value) -> Kind {
        let root = self.root(carrier);
        if self.votes[root] > 0.0 { Kind::Float } else { Kind::Word }
    }

    fn feed(&mut self, graph: &Graph, is_carrier: &[bool], carrier: Value, input: Value, weight: f32) {
        let input = uncast(graph, input);
        if is_carrier[input.index()] {
            let (a, b) = (self.root(carrier), self.root(input));
            if a != b {
                self.parents[b] = a as u32;
                self.votes[a] += self.votes[b];
            }
        } else if graph.as_constant(input).is_none() {
            self.vote(carrier, graph.kind(input), weight);
        }
    }

    fn vote(&mut self, value: Value, kind: Kind, weight: f32) {
        let root = self.root(value);
        self.votes[root] += if kind == Kind::Float { weight } else { -weight };
    }

    fn root(&mut self, value: Value) -> usize {
        let mut index = value.index();
        while self.parents[index] as usize != index {
            self.parents[index] = self.parents[self.parents[index] as usize];
            index = self.parents[index] as usize;
        }
        index
    }
}
