//! The graph as text, for dumps and tests. `Display` prints it and `FromStr` reads it back.
//!
//! ```text
//! b0(v0, v1, v2: float):
//!   v3 = load word v1+8 @5          a width, an address and an alias class
//!   v4 = lt v3, 10                  constants stand in place; a float has a point
//!   s0 = state p7 (v0, #0+16) with #0 24 (0 word v3)
//!   guard v4 true s0 r1
//!   branch v4 0.9 b1, b2
//! ```
//!
//! Only reachable blocks are printed. Everything is numbered afresh, so equal graphs print alike; `{:#}` keeps the
//! graph's own numbers instead, which are those in the verifier's messages. A host call's address is left out, and is
//! read back as a hash of its name.

mod parse;

use std::fmt::{self, Debug, Display, Formatter, Write};

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::{Access, Block, Cfg, Graph, Kind, Op, Place, State, Terminator, UnaryOp, Value};

/// The name of a variant in the text form.
fn keyword(variant: impl Debug) -> String {
    let mut word = String::new();
    for letter in format!("{variant:?}").chars() {
        if letter.is_uppercase() && !word.is_empty() {
            word.push('_');
        }
        word.push(letter.to_ascii_lowercase());
    }
    word
}

/// Hands out numbers in the order of first mention.
struct Numbering<K: EntityRef> {
    numbers: SecondaryMap<K, Option<usize>>,
    count: usize,
    keep: bool,
}

impl<K: EntityRef> Numbering<K> {
    fn new(keep: bool) -> Self {
        Self { numbers: SecondaryMap::new(), count: 0, keep }
    }

    fn of(&mut self, key: K) -> usize {
        *self.numbers[key].get_or_insert_with(|| {
            self.count += 1;
            if self.keep { key.index() } else { self.count - 1 }
        })
    }
}

struct Printer<'a> {
    graph: &'a Graph,
    values: Numbering<Value>,
    blocks: Numbering<Block>,
    states: Numbering<State>,
    text: String,
    comment: Option<&'a dyn Fn(Place) -> String>,
}

impl Display for Graph {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(&self.print(out.alternate(), None)?)
    }
}

impl Graph {
    /// The text form, with a comment after each instruction that has a place.
    pub fn to_annotated_string(&self, comment: &dyn Fn(Place) -> String) -> String {
        self.print(false, Some(comment)).unwrap_or_default()
    }

    fn print(&self, keep: bool, comment: Option<&dyn Fn(Place) -> String>) -> Result<String, fmt::Error> {
        if self.blocks.is_empty() {
            return Ok(String::new());
        }
        let (values, blocks, states) = (Numbering::new(keep), Numbering::new(keep), Numbering::new(keep));
        let mut printer = Printer { graph: self, values, blocks, states, text: String::new(), comment };
        let order = Cfg::new(self).order;
        for &block in &order {
            printer.blocks.of(block);
        }
        order.into_iter().try_for_each(|block| printer.block(block))?;
        Ok(printer.text)
    }
}

impl Printer<'_> {
    fn value(&mut self, value: Value) -> String {
        match self.graph.ops[value] {
            Op::Const(Kind::Word, bits) if (bits as i64).unsigned_abs() < 1 << 32 => (bits as i64).to_string(),
            Op::Const(Kind::Word, bits) => format!("{bits:#x}"),
            Op::Const(Kind::Float, bits) if f64::from_bits(bits).is_finite() => format!("{:?}", f64::from_bits(bits)),
            Op::Const(Kind::Float, bits) => format!("f{bits:#x}"),
            Op::Virtual { object, offset: 0 } => format!("#{object}"),
            Op::Virtual { object, offset } => format!("#{object}{offset:+}"),
            _ => format!("v{}", self.values.of(value)),
        }
    }

    fn list(&mut self, values: &[Value]) -> String {
        values.iter().map(|&value| self.value(value)).collect::<Vec<_>>().join(", ")
    }

    fn definitions(&mut self, values: &[Value]) -> String {
        let graph = self.graph;
        let suffix = |value| if graph.kind(value) == Kind::Float { ": float" } else { "" };
        values.iter().map(|&value| self.value(value) + suffix(value)).collect::<Vec<_>>().join(", ")
    }

    fn access(&mut self, access: Access) -> String {
        format!("{} {}{:+} @{}", keyword(access.width), self.value(access.base), access.offset, access.alias.0)
    }

    /// Names a state, after printing its definition if this is its first use.
    fn state(&mut self, state: State) -> String {
        if self.states.numbers[state].is_none() {
            let data = &self.graph.states[state];
            let parent = data.parent.map_or(String::new(), |parent| format!(" in {}", self.state(parent)));
            let (number, values) = (self.states.of(state), self.list(&data.values));
            let mut line = format!("  s{number} = state p{} ({values}){parent}", data.point.0);
            for object in &data.objects {
                let fields = object.fields.iter();
                let fields = fields.map(|&(at, width, value)| format!("{at} {} {}", keyword(width), self.value(value)));
                line +=
                    &format!(" with #{} {} ({})", object.object, object.size, fields.collect::<Vec<_>>().join(", "));
            }
            self.text += &line;
            self.text.push('\n');
        }
        format!("s{}", self.states.of(state))
    }

    fn optional_state(&mut self, state: Option<State>) -> String {
        state.map_or(String::new(), |state| format!(" {}", self.state(state)))
    }

    fn block(&mut self, block: Block) -> fmt::Result {
        let graph = self.graph;
        let data = &graph.blocks[block];
        let params =
            if data.params.is_empty() { String::new() } else { format!("({})", self.definitions(&data.params)) };
        writeln!(self.text, "b{}{params}:", self.blocks.of(block))?;
        for &value in &data.body {
            let line = self.instruction(value);
            self.line(&line, graph.place(value))?;
        }
        let line = match data.terminator {
            Terminator::Open => "open".to_owned(),
            Terminator::Jump(target, ref arguments) if arguments.is_empty() => {
                format!("jump b{}", self.blocks.of(target))
            }
            Terminator::Jump(target, ref arguments) => {
                format!("jump b{}({})", self.blocks.of(target), self.list(arguments))
            }
            Terminator::Branch { condition, then, otherwise, probability, state } => {
                let (then, otherwise) = (self.blocks.of(then), self.blocks.of(otherwise));
                let (condition, state) = (self.value(condition), self.optional_state(state));
                format!("branch {condition} {:?} b{then}, b{otherwise}{state}", (probability * 1e4).round() / 1e4)
            }
            Terminator::Return { tag, payload } => format!("return {}", self.list(&[tag, payload])),
            Terminator::Deoptimize { state, reason } => format!("deoptimize {} r{}", self.state(state), reason.0),
        };
        self.line(&line, graph.branch_place(block))
    }

    fn line(&mut self, line: &str, place: Option<Place>) -> fmt::Result {
        match self.comment.zip(place) {
            Some((comment, place)) => writeln!(self.text, "  {line:<48} ; {}", comment(place)),
            None => writeln!(self.text, "  {line}"),
        }
    }

    fn instruction(&mut self, value: Value) -> String {
        let op = &self.graph.ops[value];
        let text = match *op {
            Op::Const(..) | Op::Param(_) | Op::Virtual { .. } => "misplaced".to_owned(),
            Op::Unary(UnaryOp::Extend(width), a) => format!("extend {} {}", keyword(width), self.value(a)),
            Op::Unary(op, a) => format!("{} {}", keyword(op), self.value(a)),
            Op::Binary(op, a, b) => format!("{} {}", keyword(op), self.list(&[a, b])),
            Op::Select(condition, a, b) => format!("select {}", self.list(&[condition, a, b])),
            Op::Load(access) => format!("load {}", self.access(access)),
            Op::Store(access, stored) => return format!("store {}, {}", self.access(access), self.value(stored)),
            Op::Alloc { size } => format!("alloc {size}"),
            Op::Barrier { object, tag } => return format!("barrier {}", self.list(&[object, tag])),
            Op::Charge { size } => return format!("charge {size}"),
            Op::Guard { condition, expected, state, reason } => {
                return format!("guard {} {expected} {} r{}", self.value(condition), self.state(state), reason.0);
            }
            Op::Poll { state, entry } => {
                return format!("{}poll {}", if entry { "entry_" } else { "" }, self.state(state));
            }
            Op::CallHost(ref call) => {
                let name = call.name.replace([' ', '(', ')', ','], "_");
                let (arguments, state) = (self.list(&call.arguments), self.optional_state(call.state));
                format!("call_host {name} {} ({arguments}) {}{state}", keyword(call.effects), call.results)
            }
            Op::CallGuest(ref call) => {
                let (callee, arguments) = (self.list(&[call.entry, call.function]), self.list(&call.arguments));
                let target = call.target.map_or(String::new(), |target| format!(" t{}", target.0));
                let bonus = if call.bonus == 1.0 { String::new() } else { format!(" bonus {:?}", call.bonus) };
                format!("call_guest {callee} ({arguments}) {}{target}{bonus}", self.state(call.state))
            }
            Op::Result { call, index, kind } => format!("result {} {} {index}", keyword(kind), self.value(call)),
        };
        format!("v{} = {text}", self.values.of(value))
    }
}
