//! The methods of `Option` and `Result`, the `?` operator, and the conversions that `From` and `TryFrom` make.

use std::rc::Rc;

use perigord_graph::{BinaryOp, Effects};

use super::{Builder, Built, Form, Operands, Term};
use crate::host::host;
use crate::layout::Layout;
use crate::{MethodInfo, Operand, Shim};

#[derive(Clone, Copy)]
pub enum Outcome {
    Unwrap,
    UnwrapOr,
    Or,
    OkOr,
    Ok,
    Err,
    Copied,
    ThenSome,
}

/// The names of the variants for success and for failure.
fn names(ty: &Layout) -> (&'static str, &'static str) {
    if ty.is_option() { ("Some", "None") } else { ("Ok", "Err") }
}

impl Builder {
    /// A branch, not a selection, so that the result's discriminant is a constant on each path.
    pub(super) fn either(
        &mut self,
        ty: Rc<Layout>,
        condition: Operand,
        then: &[Operand],
        otherwise: &[Operand],
    ) -> Term {
        let registers: Operands = self.registers(&ty.words).map(Operand::Register).collect();
        let (other, end) = (self.label(), self.label());
        self.branch_word(condition, true, other);
        self.overwrite(&registers, then);
        self.jump(end);
        self.bind(other);
        self.overwrite(&registers, otherwise);
        self.bind(end);
        Term::value(ty, registers)
    }

    /// The words of a variant that has one field, or none.
    pub(super) fn variant(&mut self, ty: &Rc<Layout>, name: &str, field: Option<Term>) -> Built<Operands> {
        let variant = self.construct(ty.clone(), name, field.map(|field| ("0", field)).into_iter().collect())?;
        self.words(&variant)
    }

    fn payload(&mut self, term: &Term, name: &str) -> Built<Option<Term>> {
        let field = self.layouts.parts(&term.ty, name)?.fields.pop();
        field.map(|(_, ty, start)| self.part(term, start, ty)).transpose()
    }

    fn success(&mut self, term: &Term) -> Built {
        let (_, ty, start) = self.layouts.parts(&term.ty, names(&term.ty).0)?.fields.swap_remove(0);
        self.part(term, start, ty)
    }

    /// `Some` of what `make` records, which runs only if the condition holds.
    pub(super) fn some_if(
        &mut self,
        ty: Rc<Layout>,
        condition: Operand,
        make: impl FnOnce(&mut Builder) -> Built,
    ) -> Built {
        let registers: Operands = self.registers(&ty.words).map(Operand::Register).collect();
        let (absent, end) = (self.label(), self.label());
        self.branch_word(condition, true, absent);
        let value = make(self)?;
        let some = self.construct(ty.clone(), "Some", vec![("0", value)])?;
        let ((some, held), none) = (self.pieces(&some)?, self.zeros(&ty));
        self.overwrite(&registers, &some);
        self.jump(end);
        self.bind(absent);
        self.overwrite(&registers, &none);
        self.bind(end);
        Ok(Term::holding(ty, registers, held))
    }

    pub(super) fn outcome(&mut self, method: Outcome, arguments: &[Term], result: Rc<Layout>) -> Built {
        let term = self.read(arguments[0].clone())?;
        let (ty, flag) = (&term.ty, self.discriminant(&term)?);
        if let Outcome::ThenSome = method {
            return self.some_if(result, flag, |_| Ok(arguments[1].clone()));
        }
        let succeeded = if ty.is_option() { flag } else { self.invert(flag) };
        let value = self.success(&term)?;
        let (then, otherwise) = match method {
            Outcome::Unwrap => {
                let reason = arguments.get(1).map(|reason| self.words(reason)).transpose()?.unwrap_or_default();
                let message = if ty.is_option() { "unwrapped a `None`" } else { "unwrapped an `Err`" };
                self.require_because(succeeded, &reason, message);
                return Ok(value);
            }
            Outcome::Copied => return self.some_if(result, succeeded, |builder| builder.deref(value)),
            Outcome::UnwrapOr => (self.words(&value)?, self.words(&arguments[1])?),
            Outcome::Or => (self.words(&term)?, self.words(&arguments[1])?),
            Outcome::OkOr => {
                (self.variant(&result, "Ok", Some(value))?, self.variant(&result, "Err", Some(arguments[1].clone()))?)
            }
            Outcome::Ok | Outcome::ThenSome => (self.variant(&result, "Some", Some(value))?, self.zeros(&result)),
            Outcome::Err => {
                let error = self.payload(&term, "Err")?;
                (self.zeros(&result), self.variant(&result, "Some", error)?)
            }
        };
        Ok(self.either(result, succeeded, &then, &otherwise))
    }

    pub(super) fn option_as_ref(&mut self, option: Term, result: Rc<Layout>) -> Built {
        let option = self.deref(option)?;
        let present = self.discriminant(&option)?;
        self.some_if(result, present, |builder| match option.form {
            Form::Place(place) => builder.part_at(&option.ty, place, "Some", 0),
            _ => builder.success(&option),
        })
    }

    /// The `?` operator. `convert` describes the `From` of the errors.
    pub fn attempt(&mut self, term: Term, convert: Option<fn() -> &'static MethodInfo>) -> Built {
        let term = self.read(term)?;
        let (flag, bad) = (self.discriminant(&term)?, names(&term.ty).1);
        let succeeded = self.label();
        self.branch_word(flag, !term.ty.is_option(), succeeded);
        let (mut error, result) = (self.payload(&term, bad)?, self.result_type());
        if let (Some(convert), Some(error)) = (convert, &mut error)
            && self.layouts.parts(&result, bad)?.fields[0].1.id != error.ty.id
        {
            *error = self.call(convert(), vec![error.clone()])?;
        }
        let failure = self.variant(&result, bad, error)?;
        self.ret(Term::value(result, failure))?;
        self.bind(succeeded);
        self.success(&term)
    }

    /// Only the standard library can implement the conversions that are instructions here. Any other may do anything.
    pub(super) fn convert(&mut self, term: &Term, to: Rc<Layout>, own: Shim) -> Built {
        if term.ty.id == to.id {
            Ok(term.clone())
        } else if term.ty.is_scalar() && to.is_scalar() {
            self.cast(term.clone(), to)
        } else if to.is_option() && self.layouts.parts(&to, "Some")?.fields[0].1.id == term.ty.id {
            self.variant(&to, "Some", Some(term.clone())).map(|words| Term::value(to, words))
        } else {
            self.call_terms(host("From", own, Effects::Guest), std::slice::from_ref(term), to)
        }
    }

    pub(super) fn try_convert(&mut self, term: &Term, result: Rc<Layout>, own: Shim) -> Built {
        let to = self.layouts.parts(&result, "Ok")?.fields.swap_remove(0).1;
        if [&term.ty, &to].iter().any(|ty| !ty.is_scalar() || ty.is_float()) {
            return self.call_terms(host("TryFrom", own, Effects::Guest), std::slice::from_ref(term), result);
        }
        let word = self.single(term)?;
        let mut failed = match to.shape {
            crate::reflect::Shape::Bool => {
                let one = self.integer(1);
                self.binary(BinaryOp::UnsignedLt, one, word)
            }
            _ => self.is_too_wide(&to, word),
        };
        if term.ty.is_signed() != to.is_signed() {
            let negative = self.binary_with(BinaryOp::Lt, word, 0);
            failed = self.binary(BinaryOp::Or, failed, negative);
        }
        // The errors of these conversions have no words.
        let (zero, one) = (self.integer(0), self.integer(1));
        Ok(self.either(result, failed, &[one, zero], &[zero, word]))
    }
}
