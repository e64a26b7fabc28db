//! Calls. One that borrows a local has no address to pass, so its shadow runs here, or else the local is lent.

use std::rc::Rc;

use perigord_graph::{Effects, Kind};

use super::{Builder, Built, Form, Id, Label, Operands, Term};
use crate::host::host;
use crate::layout::{Layout, Layouts};
use crate::loan::{Image, Loan};
use crate::reflect::Shape;
use crate::{Body, Instruction, MethodInfo, Operand, Shadow, Shim};

pub(super) struct Inlined {
    method: &'static MethodInfo,
    /// The term of the first parameter, which the others follow.
    parameters: u32,
    result: Id,
    exit: Label,
}

impl Builder {
    pub(super) fn emit_call(
        &mut self,
        method: &'static MethodInfo,
        arguments: &[Operand],
        results: std::ops::Range<u32>,
    ) {
        let arguments = self.list(arguments);
        self.emit(Instruction::Call { method, arguments, results: results.start, count: results.len() as u32 });
    }

    pub(super) fn call_words(
        &mut self,
        method: &'static MethodInfo,
        arguments: &[Operand],
        result: Rc<Layout>,
    ) -> Term {
        let results = self.registers(&result.words);
        self.emit_call(method, arguments, results.clone());
        Term::value(result, results.map(Operand::Register).collect())
    }

    /// Calls a pure function that has one word for a result.
    pub(super) fn call_pure(&mut self, name: &'static str, shim: Shim, arguments: &[Operand], kind: Kind) -> Operand {
        let results = self.registers(&[crate::Word { kind, ..crate::layout::INTEGER }]);
        self.emit_call(host(name, shim, Effects::Pure), arguments, results.clone());
        Operand::Register(results.start)
    }

    pub fn call(&mut self, method: &'static MethodInfo, arguments: Vec<Term>) -> Built {
        let mut coerced = Vec::with_capacity(arguments.len());
        for (argument, &parameter) in arguments.into_iter().zip(method.parameters) {
            let parameter = self.layouts.get(parameter);
            coerced.push(self.coerce(argument, &parameter)?);
        }
        let result = self.layouts.get(method.result);
        match method.body {
            Body::Builtin(builtin) => self.builtin(method.name, builtin, &coerced, result),
            _ => self.call_terms(method, &coerced, result),
        }
    }

    pub(super) fn call_terms(&mut self, method: &'static MethodInfo, arguments: &[Term], result: Rc<Layout>) -> Built {
        if arguments.iter().any(|it| matches!(it.form, Form::Holding(..)) || self.borrowed_local(it).is_some()) {
            return match method.body {
                Body::Partial(run) if !self.inlined.iter().any(|call| std::ptr::eq(call.method, method)) => self
                    .inline(method, run, arguments, &result)
                    .or_else(|error| self.lend(method, arguments, result).map_err(|_| error)),
                _ => self.lend(method, arguments, result),
            };
        }
        let mut words = Operands::new();
        for argument in arguments {
            words.extend(self.words(argument)?);
        }
        Ok(self.call_words(method, &words, result))
    }

    /// Leaves no code behind if it fails.
    fn inline(&mut self, method: &'static MethodInfo, run: fn(&Shadow), arguments: &[Term], ty: &Rc<Layout>) -> Built {
        let (start, loops) = (self.graph.code.len(), self.loops.len());
        let arguments = arguments.iter().map(|argument| self.read(argument.clone())).collect::<Built<Vec<_>>>()?;
        let parameters = self.terms.len() as u32;
        self.terms.extend(arguments.into_iter().map(Some));
        let (result, exit) = (self.add(None), self.label());
        self.inlined.push(Inlined { method, parameters, result, exit });
        let vacant = Builder::empty(method, Layouts::default(), false);
        *self = Shadow::run(std::mem::replace(self, vacant), run);
        self.inlined.pop();
        if let Some(error) = self.error.take() {
            self.graph.code.truncate(start);
            self.graph.lines.truncate(start);
            self.loops.truncate(loops);
            self.reachable = true;
            return Err(format!("calling {}: {error}", method.name));
        }
        self.bind(exit);
        // A callee that never returns has set no result.
        self.term(result).or_else(|_| Ok(Term::value(ty.clone(), self.zeros(ty))))
    }

    fn lend(&mut self, method: &'static MethodInfo, arguments: &[Term], result: Rc<Layout>) -> Built {
        let mut loan = Loan { method, arguments: Vec::new(), results: result.words.len() };
        let mut words = Operands::new();
        for argument in arguments {
            let Some(local) = self.borrowed_local(argument) else {
                words.extend(self.words(argument)?);
                loan.arguments.extend(argument.ty.words.iter().map(|_| None));
                continue;
            };
            if result.borrows || local.ty.has_cell {
                let (name, ty) = (method.name, local.ty.name);
                return Err(format!("{name} could keep or change the local `{ty}` that it borrows: pass it by value"));
            }
            words.extend(self.words(&local)?);
            loan.arguments.push(Some(Image::of(&mut self.layouts, &local.ty)));
            if let (Shape::Array(_, length), 2) = (&local.ty.shape, argument.ty.words.len()) {
                words.push(self.integer(*length as u64));
                loan.arguments.push(None);
            }
        }
        let effects = match method.body {
            // The stand-in has no types by which the evaluator could tell that it is safe to fold.
            Body::Boundary(Effects::Pure) | Body::Crossable(Effects::Pure, _) | Body::Virtual(_, Effects::Pure) => {
                Effects::Reads
            }
            Body::Boundary(effects) | Body::Crossable(effects, _) | Body::Virtual(_, effects) => effects,
            _ => Effects::Guest,
        };
        let loan: &Loan = Box::leak(Box::new(loan));
        words.insert(0, self.integer(std::ptr::from_ref(loan) as u64));
        Ok(self.call_words(loan.stand_in(effects), &words, result))
    }

    /// The local that a reference points to, unless it is one that can be given an address.
    pub(super) fn borrowed_local(&self, term: &Term) -> Option<Term> {
        let Form::Borrow(target) = &term.form else { return None };
        let addressable = matches!(target.form, Form::Place(_)) || self.constant_words(target).is_some();
        (!addressable).then(|| Term::clone(target))
    }

    pub fn parameter(&mut self, index: u32) -> Id {
        let id = Id(self.inlined.last().map_or(0, |call| call.parameters) + index);
        match &self.terms[id.0 as usize] {
            Some(term) if term.ty.has_cell => {
                let variable = self.variable(term.clone()).ok();
                self.add(variable)
            }
            _ => id,
        }
    }

    pub(super) fn result_type(&mut self) -> Rc<Layout> {
        self.layouts.get(self.inlined.last().map_or(self.graph.info, |call| call.method).result)
    }

    pub fn ret(&mut self, term: Term) -> Built<()> {
        let ty = self.result_type();
        let term = self.coerce(term, &ty)?;
        if let Some(&Inlined { result, exit, .. }) = self.inlined.last() {
            self.assign(result, term, true)?;
            self.jump(exit);
            return Ok(());
        }
        let words = self.words(&term)?;
        let list = self.list(&words);
        self.leave(Instruction::Return(list));
        Ok(())
    }
}
