//! Reads the text form. A line is a list of words; commas and a closing colon only help the eye.

use std::fmt::Debug;
use std::hash::{BuildHasher, BuildHasherDefault};
use std::str::FromStr;

use rustc_hash::{FxHashMap, FxHasher};

use super::keyword;
use crate::{
    Access, Alias, BinaryOp, Block, Effects, FrameState, Graph, GuestCall, HostCall, Kind, Op, Point, Reason, State,
    Target, Terminator, UnaryOp, Value, Values, VirtualObject, Width,
};

type Parsed<T> = Result<T, String>;

#[derive(Default)]
struct Parser {
    graph: Graph,
    values: FxHashMap<String, Value>,
    blocks: FxHashMap<String, Block>,
    states: FxHashMap<String, State>,
    current: Option<Block>,
    /// The rest of the line, last word first.
    words: Vec<String>,
}

impl FromStr for Graph {
    type Err = String;

    /// Leaks the names of host calls.
    fn from_str(text: &str) -> Parsed<Graph> {
        let mut parser = Parser::default();
        for (number, line) in (1..).zip(text.lines()) {
            let line = line.split_once(';').map_or(line, |(code, _comment)| code);
            let spaced = line.replace('(', " ( ").replace(')', " ) ").replace(',', " ");
            let words = spaced.split_whitespace().map(|word| word.trim_end_matches(':').to_owned());
            parser.words = words.filter(|word| !word.is_empty()).rev().collect();
            parser.line(line.trim_end().ends_with(':')).map_err(|error| format!("line {number}: {error}"))?;
        }
        if parser.graph.blocks.is_empty() { Err("there is no block".to_owned()) } else { Ok(parser.graph) }
    }
}

fn number<T: FromStr>(word: &str) -> Parsed<T> {
    word.parse().map_err(|_| format!("`{word}` is not a number or flag of the right kind"))
}

fn named<T: Debug + Copy>(all: &[T], word: &str) -> Parsed<T> {
    all.iter().copied().find(|variant| keyword(variant) == word).ok_or_else(|| format!("unknown word `{word}`"))
}

/// Splits `name+offset` or `name-offset`.
fn with_offset(word: &str) -> Parsed<(&str, i32)> {
    match word.rfind(['+', '-']).filter(|&at| at > 0) {
        Some(at) => Ok((&word[..at], number(&word[at..])?)),
        None => Ok((word, 0)),
    }
}

impl Parser {
    fn word(&mut self) -> Parsed<String> {
        self.words.pop().ok_or_else(|| "the line ends too soon".to_owned())
    }

    fn accept(&mut self, word: &str) -> bool {
        self.words.pop_if(|next| next == word).is_some()
    }

    fn next_starts_with(&self, prefix: char) -> bool {
        self.words.last().is_some_and(|word| word.starts_with(prefix))
    }

    fn number<T: FromStr>(&mut self, prefix: &str) -> Parsed<T> {
        let word = self.word()?;
        number(word.strip_prefix(prefix).ok_or_else(|| format!("`{word}` should start with `{prefix}`"))?)
    }

    /// A list in parentheses, which may be left out if it is empty.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        if self.accept("(") {
            while !self.accept(")") {
                items.push(item(self)?);
            }
        }
        Ok(items)
    }

    fn values(&mut self) -> Parsed<Values> {
        Ok(self.list(Self::value)?.into())
    }

    fn value(&mut self) -> Parsed<Value> {
        let word = self.word()?;
        self.resolve(&word)
    }

    fn resolve(&mut self, word: &str) -> Parsed<Value> {
        let hex = |digits| u64::from_str_radix(digits, 16).map_err(|_| format!("`{word}` is not a number"));
        Ok(if let Some(&value) = self.values.get(word) {
            value
        } else if let Some(name) = word.strip_prefix('#') {
            let (object, offset) = with_offset(name)?;
            self.graph.ops.push(Op::Virtual { object: number(object)?, offset })
        } else if let Some(digits) = word.strip_prefix("0x") {
            self.graph.constant(Kind::Word, hex(digits)?)
        } else if let Some(digits) = word.strip_prefix("f0x") {
            self.graph.constant(Kind::Float, hex(digits)?)
        } else if let Ok(integer) = word.parse::<i64>() {
            self.graph.constant(Kind::Word, integer as u64)
        } else {
            let float: f64 = word.parse().map_err(|_| format!("`{word}` is not defined"))?;
            self.graph.constant(Kind::Float, float.to_bits())
        })
    }

    fn block(&mut self) -> Parsed<Block> {
        let word = self.word()?;
        Ok(*self.blocks.entry(word).or_insert_with(|| self.graph.add_block()))
    }

    fn state(&mut self) -> Parsed<State> {
        let word = self.word()?;
        self.states.get(&word).copied().ok_or_else(|| format!("`{word}` is not a state"))
    }

    fn optional_state(&mut self) -> Parsed<Option<State>> {
        self.next_starts_with('s').then(|| self.state()).transpose()
    }

    fn width(&mut self) -> Parsed<Width> {
        named(&Width::ALL, &self.word()?)
    }

    fn access(&mut self) -> Parsed<Access> {
        let (width, address) = (self.width()?, self.word()?);
        let (base, offset) = with_offset(&address)?;
        Ok(Access { base: self.resolve(base)?, offset, width, alias: Alias(self.number("@")?) })
    }

    fn line(&mut self, is_label: bool) -> Parsed<()> {
        if is_label {
            let block = self.block()?;
            self.current = Some(block);
            self.list(|parser| {
                let name = parser.word()?;
                let kind = if parser.accept("float") { Kind::Float } else { Kind::Word };
                Ok(parser.values.insert(name, parser.graph.add_param(block, kind)))
            })?;
        } else if let Some(first) = self.words.pop() {
            let block = self.current.ok_or("an instruction comes before any label")?;
            let (name, mnemonic) = if self.accept("=") { (first, self.word()?) } else { (String::new(), first) };
            if mnemonic == "state" {
                let state = self.frame_state()?;
                self.states.insert(name, self.graph.states.push(state));
            } else if let Some(terminator) = self.terminator(&mnemonic)? {
                self.graph.blocks[block].terminator = terminator;
            } else {
                let op = self.op(&mnemonic)?;
                self.values.insert(name, self.graph.append(block, op));
            }
        }
        self.words.pop().map_or(Ok(()), |word| Err(format!("unexpected `{word}`")))
    }

    fn frame_state(&mut self) -> Parsed<FrameState> {
        let (point, values) = (Point(self.number("p")?), self.list(Self::value)?);
        let parent = self.accept("in").then(|| self.state()).transpose()?;
        let mut objects = Vec::new();
        while self.accept("with") {
            let (object, size) = (self.number("#")?, self.number("")?);
            let fields = self.list(|parser| Ok((parser.number("")?, parser.width()?, parser.value()?)))?;
            objects.push(VirtualObject { object, size, fields });
        }
        Ok(FrameState { parent, point, values, objects })
    }

    fn terminator(&mut self, mnemonic: &str) -> Parsed<Option<Terminator>> {
        Ok(Some(match mnemonic {
            "open" => Terminator::Open,
            "jump" => Terminator::Jump(self.block()?, self.values()?),
            "branch" => Terminator::Branch {
                condition: self.value()?,
                probability: self.number("")?,
                then: self.block()?,
                otherwise: self.block()?,
                state: self.optional_state()?,
            },
            "return" => Terminator::Return { tag: self.value()?, payload: self.value()? },
            "deoptimize" => Terminator::Deoptimize { state: self.state()?, reason: Reason(self.number("r")?) },
            _ => return Ok(None),
        }))
    }

    fn op(&mut self, mnemonic: &str) -> Parsed<Op> {
        Ok(match mnemonic {
            "extend" => Op::Unary(UnaryOp::Extend(self.width()?), self.value()?),
            "select" => Op::Select(self.value()?, self.value()?, self.value()?),
            "load" => Op::Load(self.access()?),
            "store" => Op::Store(self.access()?, self.value()?),
            "alloc" => Op::Alloc { size: self.number("")? },
            "barrier" => Op::Barrier { object: self.value()?, tag: self.value()? },
            "charge" => Op::Charge { size: self.number("")? },
            "guard" => Op::Guard {
                condition: self.value()?,
                expected: self.number("")?,
                state: self.state()?,
                reason: Reason(self.number("r")?),
            },
            "poll" | "entry_poll" => Op::Poll { state: self.state()?, entry: mnemonic == "entry_poll" },
            "call_host" => {
                let name: &str = self.word()?.leak();
                Op::CallHost(Box::new(HostCall {
                    name,
                    shim: BuildHasherDefault::<FxHasher>::default().hash_one(name) as usize,
                    effects: named(&Effects::ALL, &self.word()?)?,
                    arguments: self.values()?,
                    results: self.number("")?,
                    state: self.optional_state()?,
                }))
            }
            "call_guest" => Op::CallGuest(Box::new(GuestCall {
                entry: self.value()?,
                function: self.value()?,
                arguments: self.values()?,
                state: self.state()?,
                target: self.next_starts_with('t').then(|| self.number("t").map(Target)).transpose()?,
                bonus: if self.accept("bonus") { self.number("")? } else { 1.0 },
            })),
            "result" => {
                let kind = named(&[Kind::Word, Kind::Float], &self.word()?)?;
                Op::Result { kind, call: self.value()?, index: self.number("")? }
            }
            _ => match named(&UnaryOp::ALL_BUT_EXTEND, mnemonic) {
                Ok(op) => Op::Unary(op, self.value()?),
                Err(_) => Op::Binary(named(&BinaryOp::ALL, mnemonic)?, self.value()?, self.value()?),
            },
        })
    }
}
