//! Building structs and variants from words, and taking them apart again.

use std::rc::Rc;

use perigord_graph::{BinaryOp, Kind};

use super::{Builder, Built, Form, Id, Label, Operands, Operator, Place, Term};
use crate::Operand;
use crate::host::native;
use crate::layout::Layout;
use crate::reflect::Shape;

/// A pattern, as data.
pub enum Pattern<'a> {
    Any,
    /// Binds the value, and matches it further.
    Bind(&'a Pattern<'a>),
    /// The same with `ref`.
    Reference(&'a Pattern<'a>),
    Literal(u64),
    /// A literal's words as an `f64` and as an `f32`.
    Float(u64, u64),
    Constant(Id),
    /// Each end is a literal, a constant or `Any`. The flag says whether the upper one is included.
    Range(&'a Pattern<'a>, &'a Pattern<'a>, bool),
    /// A struct, a tuple or a variant. A field that follows `..` in a tuple is named by its distance from the end: `-1`.
    Parts(&'static str, &'a [(&'static str, Pattern<'a>)]),
    Deref(&'a Pattern<'a>),
    /// The alternatives bind nothing.
    Or(&'a [Pattern<'a>]),
}

impl Pattern<'_> {
    fn borrows(&self) -> bool {
        match self {
            Pattern::Reference(_) => true,
            Pattern::Bind(inner) => inner.borrows(),
            Pattern::Parts(_, parts) => parts.iter().any(|part| part.1.borrows()),
            _ => false,
        }
    }
}

/// The index for which a native `locate` answers with the discriminant.
const NO_FIELD: u64 = u64::MAX;

type Named = Vec<(&'static str, Term)>;

impl Builder {
    pub fn construct(&mut self, ty: Rc<Layout>, name: &str, fields: Named) -> Built {
        let parts = self.layouts.parts(&ty, name)?;
        let (mut words, mut held) = (self.zeros(&ty), Vec::new());
        if let Some(variant) = parts.variant {
            words[0] = self.integer(variant.discriminant);
        }
        for (field, field_ty, start) in parts.fields {
            let given = |name: &str| fields.iter().find(|given| given.0 == name).map(|given| given.1.clone());
            let value = match (given(field), given("..")) {
                (Some(value), _) => {
                    let (words, inner) = self.coerce(value, &field_ty).and_then(|value| self.pieces(&value))?;
                    held.extend(inner.into_iter().map(|(index, reference)| (start + index, reference)));
                    words
                }
                (_, Some(base)) => self.words(&base)?[start..][..field_ty.words.len()].into(),
                _ => return Err(format!("`{name}` is not a constructor of `{}`", ty.name)),
            };
            words[start..][..value.len()].copy_from_slice(&value);
        }
        Ok(Term::holding(ty, words, held))
    }

    /// What several patterns are to be tried on: read once, unless it has to stay where it is.
    pub fn subject(&mut self, term: Term, borrowed: bool) -> Built {
        if borrowed || !term.ty.flat || term.ty.has_cell { Ok(term) } else { self.read(term) }
    }

    /// Goes on if the term matches, having appended what the pattern binds to the bindings. As in Rust, names are bound
    /// by reference once a pattern has looked through one.
    pub fn test(&mut self, mut term: Term, pattern: &Pattern, mut by_reference: bool, otherwise: Label) -> Built<()> {
        let constant = if let Pattern::Constant(id) = *pattern { Some(self.term(id)?.ty.id) } else { None };
        let looks = !matches!(
            pattern,
            Pattern::Any | Pattern::Bind(_) | Pattern::Reference(_) | Pattern::Deref(_) | Pattern::Or(_)
        );
        while looks && term.ty.is_reference() && constant != Some(term.ty.id) {
            (term, by_reference) = (self.deref(term)?, true);
        }
        match *pattern {
            Pattern::Any => {}
            Pattern::Bind(inner) | Pattern::Reference(inner) => {
                let borrowed = by_reference || matches!(pattern, Pattern::Reference(_));
                let bound = if borrowed { term } else { self.read(term)? };
                self.bindings.push((bound.clone(), borrowed));
                self.test(bound, inner, by_reference, otherwise)?;
            }
            Pattern::Literal(_) | Pattern::Float(..) | Pattern::Constant(_) => {
                self.test_constant(&term, pattern, otherwise)?
            }
            Pattern::Range(low, high, inclusive) => {
                let word = self.single(&term)?;
                for (end, operator) in
                    [(low, Operator::Ge), (high, if inclusive { Operator::Le } else { Operator::Lt })]
                {
                    if let Some(&end) = self.pattern_words(&term.ty, end)?.first() {
                        let inside = self.compare_words(operator, &term.ty, word, end);
                        self.branch_word(inside, true, otherwise);
                    }
                }
            }
            Pattern::Parts(name, patterns) => {
                let term = self.subject(term, by_reference || pattern.borrows())?;
                self.test_parts(term, name, patterns, by_reference, otherwise)?;
            }
            Pattern::Deref(inner) => {
                let target = self.deref(term)?;
                self.test(target, inner, false, otherwise)?;
            }
            Pattern::Or(alternatives) => {
                let (term, matched) = (self.subject(term, false)?, self.label());
                for alternative in alternatives {
                    let next = self.label();
                    self.test(term.clone(), alternative, by_reference, next)?;
                    self.jump(matched);
                    self.bind(next);
                }
                self.jump(otherwise);
                self.bind(matched);
            }
        }
        Ok(())
    }

    fn test_constant(&mut self, term: &Term, pattern: &Pattern, otherwise: Label) -> Built<()> {
        let (words, expected) = (self.words(term)?, self.pattern_words(&term.ty, pattern)?);
        if term.ty.id == std::any::TypeId::of::<&str>() {
            let equal = native(|(a, b): (&'static str, &'static str)| a == b);
            let same = self.call_pure("str::eq", equal, &[&words[..], &expected].concat(), Kind::Word);
            self.branch_word(same, true, otherwise);
            return Ok(());
        }
        if term.ty.borrows {
            return Err(format!("a constant `{}` holds references, so it cannot be a pattern: use `==`", term.ty.name));
        }
        for ((word, expected), mark) in words.into_iter().zip(expected).zip(&term.ty.words) {
            if let (Shape::Bool, Some(expected)) = (&term.ty.shape, self.known(expected)) {
                self.branch_word(word, expected != 0, otherwise);
                continue;
            }
            let same =
                self.binary(if mark.kind == Kind::Float { BinaryOp::FloatEq } else { BinaryOp::Eq }, word, expected);
            self.branch_word(same, true, otherwise);
        }
        Ok(())
    }

    fn pattern_words(&mut self, ty: &Layout, pattern: &Pattern) -> Built<Operands> {
        let word = match *pattern {
            Pattern::Literal(bits) => self.integer(bits),
            Pattern::Float(double, single) => self.pooled(Kind::Float, if ty.is_single() { single } else { double }),
            Pattern::Constant(id) => return self.term(id).and_then(|term| self.words(&term)),
            _ => return Ok(Operands::new()),
        };
        Ok(Operands::from_slice(&[word]))
    }

    pub(super) fn discriminant(&mut self, term: &Term) -> Built<Operand> {
        match (&term.ty.shape, &term.form) {
            (Shape::Enum { native, .. }, &Form::Place(place))
                if !term.ty.flat || term.ty.words.len() > 1 && !term.ty.nullable =>
            {
                let arguments = [self.address(place), self.integer(NO_FIELD)];
                Ok(self.call_pure("variant", native.locate, &arguments, Kind::Word))
            }
            _ => Ok(self.pieces(term)?.0[0]),
        }
    }

    /// A field of the struct at a place, or of the variant that is known to be there.
    pub(super) fn part_at(&mut self, owner: &Layout, place: Place, variant: &str, index: usize) -> Built {
        let ty = self.layouts.parts(owner, variant)?.fields.swap_remove(index).1;
        let place = match &owner.shape {
            Shape::Struct(fields) | Shape::Record(fields) => place.field(owner, &fields[index]),
            Shape::Enum { native, .. } if !owner.nullable => {
                let arguments = [self.address(place), self.integer(index as u64)];
                let base = self.call_pure("field", native.locate, &arguments, Kind::Word);
                Place { base, offset: 0, metadata: None, class: None }
            }
            _ => place,
        };
        Ok(Term { ty, form: Form::Place(place) })
    }

    fn test_parts(
        &mut self,
        term: Term,
        name: &str,
        patterns: &[(&str, Pattern)],
        by_reference: bool,
        otherwise: Label,
    ) -> Built<()> {
        let parts = self.layouts.parts(&term.ty, name)?;
        if let (Some(variant), Shape::Enum { variants, .. }) = (parts.variant, &term.ty.shape) {
            let discriminant = self.discriminant(&term)?;
            if variants.iter().all(|variant| variant.discriminant < 2) {
                self.branch_word(discriminant, variant.discriminant == 1, otherwise);
            } else {
                let same = self.binary_with(BinaryOp::Eq, discriminant, variant.discriminant);
                self.branch_word(same, true, otherwise);
            }
        }
        for (field, pattern) in patterns.iter().filter(|part| !matches!(part.1, Pattern::Any)) {
            let index = match field.strip_prefix('-').and_then(|distance| distance.parse::<usize>().ok()) {
                Some(distance) => parts.fields.len().checked_sub(distance),
                None => parts.fields.iter().position(|candidate| candidate.0 == *field),
            };
            let index = index.ok_or_else(|| format!("`{name}` has no field `{field}`"))?;
            let part = match term.form {
                Form::Place(place) => self.part_at(&term.ty, place, name, index)?,
                _ => self.part(&term, parts.fields[index].2, parts.fields[index].1.clone())?,
            };
            self.test(part, pattern, by_reference, otherwise)?;
        }
        Ok(())
    }

    /// What the last pattern bound to a name of this type.
    pub fn binding(&mut self, index: usize, ty: Rc<Layout>) -> Built {
        let (mut term, borrowed) = self.bindings[index].clone();
        if !borrowed {
            return Ok(term);
        }
        if let Form::Place(_) = term.form {
            // A generic type's description may know less of its field than the pattern's function does.
            term.ty = self.target_type(&ty)?;
        }
        self.borrow_as(term, ty)
    }
}
