//! Building structs and variants from words, and taking them apart again.

use std::rc::Rc;

use perigord_graph::BinaryOp;

use super::{Builder, Built, Id, Label, Operands, Operator, Term};
use crate::Operand;
use crate::layout::Layout;
use crate::reflect::Shape;

/// A pattern, as data.
pub enum Pattern<'a> {
    Any,
    /// Binds the value, and matches it further.
    Bind(&'a Pattern<'a>),
    Literal(u64),
    Constant(Id),
    /// Each end is a literal, a constant or `Any`. The flag says whether the upper one is included.
    Range(&'a Pattern<'a>, &'a Pattern<'a>, bool),
    /// A struct, a tuple or a variant. A field that follows `..` in a tuple is named by its distance from the end: `-1`.
    Parts(&'static str, &'a [(&'static str, Pattern<'a>)]),
    Deref(&'a Pattern<'a>),
    /// The alternatives bind nothing.
    Or(&'a [Pattern<'a>]),
}

type Named = Vec<(&'static str, Term)>;

impl Builder {
    pub fn construct(&mut self, ty: Rc<Layout>, name: &str, fields: Named) -> Built {
        let parts = self.layouts.parts(&ty, name)?;
        let mut words: Operands = ty.words.iter().map(|word| self.pooled(word.kind, 0)).collect();
        if let Some(variant) = parts.variant {
            words[0] = self.integer(variant.discriminant);
        }
        for (field, field_ty, start) in parts.fields {
            let given = |name: &str| fields.iter().find(|given| given.0 == name).map(|given| given.1.clone());
            let value = match (given(field), given("..")) {
                (Some(value), _) => self.coerce(value, &field_ty).and_then(|value| self.words(&value))?,
                (_, Some(base)) => self.words(&base)?[start..][..field_ty.words.len()].into(),
                _ => return Err(format!("`{name}` is not a constructor of `{}`", ty.name)),
            };
            words[start..][..value.len()].copy_from_slice(&value);
        }
        Ok(Term::value(ty, words))
    }

    pub(super) fn split(&mut self, ty: &Layout, name: &str, words: &[Operand]) -> Built<Named> {
        let part = |(name, ty, start): (_, Rc<Layout>, usize)| {
            let words = words[start..][..ty.words.len()].into();
            (name, Term::value(ty, words))
        };
        Ok(self.layouts.parts(ty, name)?.fields.into_iter().map(part).collect())
    }

    /// Goes on if the term matches, having appended what the pattern binds to the bindings.
    pub fn test(&mut self, term: Term, pattern: &Pattern, otherwise: Label) -> Built<()> {
        match *pattern {
            Pattern::Any => {}
            Pattern::Bind(inner) => {
                let value = self.read(term)?;
                let id = self.add(Some(value.clone()));
                self.bindings.push(id);
                self.test(value, inner, otherwise)?;
            }
            Pattern::Literal(_) | Pattern::Constant(_) => {
                if let Shape::Pointer { .. } = term.ty.shape {
                    return Err("a pattern cannot look through a reference: match on `*value`".into());
                }
                let (words, expected) = (self.words(&term)?, self.pattern_words(pattern)?);
                for ((word, expected), mark) in words.into_iter().zip(expected).zip(&term.ty.words) {
                    if let (Shape::Bool, Some(expected)) = (&term.ty.shape, self.known(expected)) {
                        self.branch_word(word, expected != 0, otherwise);
                        continue;
                    }
                    let float = mark.kind == perigord_graph::Kind::Float;
                    let same = self.binary(if float { BinaryOp::FloatEq } else { BinaryOp::Eq }, word, expected);
                    self.branch_word(same, true, otherwise);
                }
            }
            Pattern::Range(low, high, inclusive) => {
                let word = self.single(&term)?;
                for (end, operator) in
                    [(low, Operator::Ge), (high, if inclusive { Operator::Le } else { Operator::Lt })]
                {
                    if let Some(&end) = self.pattern_words(end)?.first() {
                        let inside = self.compare_words(operator, &term.ty, word, end);
                        self.branch_word(inside, true, otherwise);
                    }
                }
            }
            Pattern::Parts(name, patterns) => self.test_parts(term, name, patterns, otherwise)?,
            Pattern::Deref(inner) => {
                let target = self.deref(term)?;
                self.test(target, inner, otherwise)?;
            }
            Pattern::Or(alternatives) => {
                let (term, matched) = (self.read(term)?, self.label());
                for alternative in alternatives {
                    let next = self.label();
                    self.test(term.clone(), alternative, next)?;
                    self.jump(matched);
                    self.bind(next);
                }
                self.jump(otherwise);
                self.bind(matched);
            }
        }
        Ok(())
    }

    fn pattern_words(&mut self, pattern: &Pattern) -> Built<Operands> {
        match *pattern {
            Pattern::Literal(bits) => Ok(Operands::from_slice(&[self.integer(bits)])),
            Pattern::Constant(id) => self.term(id).and_then(|term| self.words(&term)),
            _ => Ok(Operands::new()),
        }
    }

    fn test_parts(&mut self, term: Term, name: &str, patterns: &[(&str, Pattern)], otherwise: Label) -> Built<()> {
        let variant = self.layouts.parts(&term.ty, name)?.variant;
        let words = self.words(&term)?;
        if let (Some(variant), Shape::Enum { variants, .. }) = (variant, &term.ty.shape) {
            if variants.iter().all(|variant| variant.discriminant < 2) {
                self.branch_word(words[0], variant.discriminant == 1, otherwise);
            } else {
                let same = self.binary_with(BinaryOp::Eq, words[0], variant.discriminant);
                self.branch_word(same, true, otherwise);
            }
        }
        let fields = self.split(&term.ty, name, &words)?;
        for (field, pattern) in patterns {
            let found = match field.strip_prefix('-').and_then(|distance| distance.parse::<usize>().ok()) {
                Some(distance) => fields.iter().rev().nth(distance - 1),
                None => fields.iter().find(|candidate| candidate.0 == *field),
            };
            let (_, part) = found.ok_or_else(|| format!("`{name}` has no field `{field}`"))?;
            self.test(part.clone(), pattern, otherwise)?;
        }
        Ok(())
    }
}
