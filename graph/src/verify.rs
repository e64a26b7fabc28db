//! Checks what every pass and back end takes for granted. In the blocks that can be reached:
//!
//! - Each block is closed. The entry has no predecessor, and the target of each back edge dominates its source.
//! - A branch's targets differ, and have no parameters and no other predecessor. Its probability is from 0 to 1.
//! - A jump passes a value of the right kind for each parameter.
//! - Each value is defined once. Constants and virtual addresses are in no block, and parameters in no body.
//! - A definition dominates its uses, those in states, their parents and their virtual objects included.
//! - An operand defines a word, of the kind that its user needs. Only states use virtual addresses.
//! - A state lists each virtual object that it reaches, once, and each field lies inside its object.
//! - A host call has a state exactly when its effects need one. A call's results come straight after it.
//! - An allocation's size is a multiple of 8, and small. The stores that follow it before any test lie inside it.

use cranelift_entity::SecondaryMap;

use crate::{Block, Cfg, Graph, Kind, Op, State, Terminator, Value, VirtualObject, abi};

type Checked = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err(format!($($message)+)),
        }
    };
}

impl Graph {
    /// Says which invariant fails first, in the numbers that `{:#}` prints.
    pub fn verify(&self) -> Result<(), String> {
        require!(!self.blocks.is_empty(), "there is no block");
        let cfg = Cfg::new(self);
        require!(cfg.predecessors(self.entry()).is_empty(), "the entry has a predecessor");
        let mut verifier = Verifier { graph: self, cfg: &cfg, homes: SecondaryMap::new(), block: self.entry() };
        cfg.order.iter().try_for_each(|&block| verifier.block(block).map_err(|error| format!("{block}: {error}")))
    }
}

struct Verifier<'a> {
    graph: &'a Graph,
    cfg: &'a Cfg,
    /// The block of each definition seen so far.
    homes: SecondaryMap<Value, Option<Block>>,
    block: Block,
}

impl Verifier<'_> {
    fn block(&mut self, block: Block) -> Checked {
        self.block = block;
        let graph = self.graph;
        let data = &graph.blocks[block];
        for &param in &data.params {
            require!(matches!(graph.ops[param], Op::Param(_)), "{param} is not a parameter");
            self.define(param)?;
        }
        let (mut last_call, mut fresh) = (None, Vec::new());
        for &value in &data.body {
            match graph.ops[value] {
                Op::Result { call, .. } => require!(last_call == Some(call), "{value} does not follow its call"),
                _ => last_call = Some(value),
            }
            match graph.ops[value] {
                Op::Alloc { size } => fresh.push((value, size as i32)),
                Op::Store(access, _) => {
                    let room = fresh.iter().find(|object| object.0 == access.base).map(|object| object.1);
                    let fits =
                        room.is_none_or(|size| (0..=size - access.width.bytes() as i32).contains(&access.offset));
                    require!(fits, "{value} stores outside {}", access.base);
                }
                Op::Guard { .. } => fresh.clear(),
                _ => {}
            }
            self.instruction(&graph.ops[value]).map_err(|error| format!("{value}: {error}"))?;
            self.define(value)?;
        }
        self.terminator(&data.terminator)
    }

    fn define(&mut self, value: Value) -> Checked {
        require!(self.homes[value].replace(self.block).is_none(), "{value} is defined twice");
        Ok(())
    }

    fn available(&self, value: Value) -> Checked {
        match self.graph.ops[value] {
            Op::Const(..) => return Ok(()),
            Op::Virtual { .. } => return Err(format!("{value} is virtual")),
            ref op => require!(op.defines_word(), "{value} defines no word"),
        }
        let dominates = self.homes[value].is_some_and(|home| self.cfg.dominates(home, self.block));
        require!(dominates, "the definition of {value} does not dominate this use");
        Ok(())
    }

    fn operand(&self, value: Value, kind: Kind) -> Checked {
        self.available(value)?;
        require!(self.graph.kind(value) == kind, "{value} is not a {kind:?}");
        Ok(())
    }

    fn words(&self, values: &[Value]) -> Checked {
        values.iter().try_for_each(|&value| self.operand(value, Kind::Word))
    }

    fn instruction(&self, op: &Op) -> Checked {
        op.state().map_or(Ok(()), |state| self.state(state))?;
        match *op {
            Op::Const(..) | Op::Param(_) | Op::Virtual { .. } => Err("this belongs in no body".to_owned()),
            Op::Unary(op, a) => self.operand(a, op.operand_kind()),
            Op::Binary(op, a, b) => self.operand(a, op.operand_kind()).and(self.operand(b, op.operand_kind())),
            Op::Select(condition, a, b) => {
                self.words(&[condition]).and(self.available(a)).and(self.operand(b, self.graph.kind(a)))
            }
            Op::Load(access) => self.words(&[access.base]),
            Op::Store(access, value) => self.words(&[access.base]).and(self.operand(value, access.width.kind())),
            Op::Alloc { size } => {
                require!(size > 0 && size % 8 == 0 && size <= abi::MAX_SMALL_OBJECT, "cannot allocate {size} bytes");
                Ok(())
            }
            Op::Barrier { object, tag } => self.words(&[object, tag]),
            Op::Charge { .. } | Op::Poll { .. } => Ok(()),
            Op::Guard { condition, .. } => self.words(&[condition]),
            Op::CallHost(ref call) => {
                require!(call.state.is_some() == call.effects.needs_state(), "the state does not suit the effects");
                call.arguments.iter().try_for_each(|&argument| self.available(argument))
            }
            Op::CallGuest(ref call) => {
                require!(call.arguments.len() % 2 == 0, "the arguments are not pairs");
                self.words(&[call.entry, call.function]).and(self.words(&call.arguments))
            }
            Op::Result { call, index, kind } => {
                let exists = match self.graph.ops[call] {
                    Op::CallHost(ref call) => index < call.results,
                    Op::CallGuest(_) => index < 2 && kind == Kind::Word,
                    _ => false,
                };
                require!(exists, "{call} has no such result");
                Ok(())
            }
        }
    }

    fn terminator(&self, terminator: &Terminator) -> Checked {
        terminator.state().map_or(Ok(()), |state| self.state(state))?;
        match *terminator {
            Terminator::Open => Err("the block is open".to_owned()),
            Terminator::Jump(target, ref arguments) => {
                let params = &self.graph.blocks[target].params;
                require!(params.len() == arguments.len(), "{target} has {} parameters", params.len());
                let reducible = !self.cfg.is_back_edge(self.block, target) || self.cfg.dominates(target, self.block);
                require!(reducible, "the loop at {target} has a second entry");
                arguments
                    .iter()
                    .zip(params)
                    .try_for_each(|(&value, &param)| self.operand(value, self.graph.kind(param)))
            }
            Terminator::Branch { condition, then, otherwise, probability, .. } => {
                require!((0.0..=1.0).contains(&probability), "{probability} is not a probability");
                for target in [then, otherwise] {
                    require!(self.cfg.predecessors(target).len() == 1, "{target} has another predecessor");
                    require!(self.graph.blocks[target].params.is_empty(), "{target} has parameters");
                }
                self.words(&[condition])
            }
            Terminator::Return { tag, payload } => self.words(&[tag, payload]),
            Terminator::Deoptimize { .. } => Ok(()),
        }
    }

    fn state(&self, state: State) -> Checked {
        let objects = &self.graph.states[state].objects;
        for (index, object) in objects.iter().enumerate() {
            let name = object.object;
            require!(objects[..index].iter().all(|other| other.object != name), "{state} lists #{name} twice");
            let fits = object.fields.iter().all(|&(at, width, _)| at as usize + width.bytes() <= object.size as usize);
            require!(fits, "{state} has a field outside #{name}");
        }
        let mut outcome = Ok(());
        self.graph.for_each_state_value(state, |value| {
            if outcome.is_ok() {
                outcome = self.state_value(value, objects).map_err(|error| format!("{state}: {error}"));
            }
        });
        outcome
    }

    fn state_value(&self, value: Value, objects: &[VirtualObject]) -> Checked {
        let Op::Virtual { object, .. } = self.graph.ops[value] else { return self.available(value) };
        require!(objects.iter().any(|listed| listed.object == object), "#{object} is not listed");
        Ok(())
    }
}
