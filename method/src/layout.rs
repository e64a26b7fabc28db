//! Descriptions of types, each made once, with the words that a value of the type has.

use std::any::TypeId;
use std::ops::Deref;
use std::rc::Rc;

use perigord_graph::{Kind, Width};
use rustc_hash::FxHashMap;

use crate::reflect::{Field, PointerKind, Shape, TypeFn, Variant};
use crate::{Role, Type, Word};

pub(crate) const INTEGER: Word = Word { kind: Kind::Word, role: Role::Plain, control: false, failure: false };
const CONTROL: Word = Word { control: true, ..INTEGER };

pub(crate) struct Layout {
    ty: Type,
    pub words: Vec<Word>,
    /// Whether a value of the type can be held in registers.
    pub flat: bool,
    /// Whether it is one word that is never 0.
    pub non_null: bool,
    /// Whether it is an `Option` that memory holds as one word, with 0 for `None`.
    pub nullable: bool,
}

impl Deref for Layout {
    type Target = Type;

    fn deref(&self) -> &Type {
        &self.ty
    }
}

impl Layout {
    /// How memory holds a number, a boolean or an enum that has no fields.
    pub fn width(&self) -> Option<Width> {
        match &self.shape {
            Shape::Bool => Some(Width::U8),
            Shape::Number(width) => Some(*width),
            Shape::Enum { variants, .. } if variants.iter().all(|variant| variant.fields.is_empty()) => {
                match (self.size, self.is_signed()) {
                    (1, false) => Some(Width::U8),
                    (1, true) => Some(Width::I8),
                    (2, false) => Some(Width::U16),
                    (2, true) => Some(Width::I16),
                    (4, false) => Some(Width::U32),
                    (4, true) => Some(Width::I32),
                    (8, _) => Some(Width::Word),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    pub fn is_signed(&self) -> bool {
        match &self.shape {
            Shape::Number(Width::I8 | Width::I16 | Width::I32) => true,
            Shape::Enum { variants, .. } => variants.iter().any(|variant| (variant.discriminant as i64) < 0),
            _ => self.id == TypeId::of::<i64>() || self.id == TypeId::of::<isize>(),
        }
    }

    pub fn is_float(&self) -> bool {
        matches!(self.shape, Shape::Number(Width::Float))
    }

    pub fn is_option(&self) -> bool {
        self.name.starts_with("core::option::Option<")
    }
}

#[derive(Default)]
pub(crate) struct Layouts(FxHashMap<usize, Rc<Layout>>);

impl Layouts {
    pub fn get(&mut self, describe: TypeFn) -> Rc<Layout> {
        if let Some(layout) = self.0.get(&(describe as usize)) {
            return layout.clone();
        }
        let layout = Rc::new(self.lay_out(describe()));
        self.0.insert(describe as usize, layout.clone());
        layout
    }

    fn lay_out(&mut self, ty: Type) -> Layout {
        let (mut words, mut flat, mut non_null) = (Vec::new(), true, false);
        match &ty.shape {
            Shape::Opaque | Shape::Slice(_) | Shape::Array(..) | Shape::Record(_) => flat = false,
            Shape::Bool => words.push(CONTROL),
            Shape::Number(width) => words.push(Word { kind: width.kind(), ..INTEGER }),
            Shape::Pointer { kind, fat, .. } => {
                words.push(Word {
                    role: if *kind == PointerKind::Heap { Role::Reference } else { Role::Plain },
                    ..INTEGER
                });
                words.extend(fat.then_some(INTEGER));
                non_null = *kind != PointerKind::Raw;
            }
            Shape::Cell(inner) => {
                let inner = self.get(*inner);
                (words, flat) = (inner.words.clone(), inner.flat);
            }
            Shape::Struct(fields) => {
                flat = self.append(fields, &mut words);
                non_null = fields.iter().any(|field| self.get(field.ty).non_null);
            }
            Shape::Enum { variants, .. } => {
                words.push(Word { failure: ty.name.starts_with("core::result::Result<"), ..INTEGER });
                variants.iter().for_each(|variant| flat &= self.append(&variant.fields, &mut words));
            }
        }
        if let (true, Some(first)) = (ty.control, words.first_mut()) {
            first.control = true;
        }
        non_null &= words.len() == 1 && ty.size == 8;
        let mut layout = Layout { ty, words, flat, non_null, nullable: false };
        if let (true, Shape::Enum { variants, .. }) = (layout.is_option() && layout.size == 8, &layout.shape) {
            layout.nullable = self.get(variants[1].fields[0].ty).non_null;
        }
        layout
    }

    fn append(&mut self, fields: &[Field], words: &mut Vec<Word>) -> bool {
        let mut flat = true;
        for field in fields {
            let layout = self.get(field.ty);
            flat &= layout.flat;
            let mark = |word: &Word| if field.payload { Word { role: Role::Payload, ..*word } } else { *word };
            words.extend(layout.words.iter().map(mark));
        }
        flat
    }

    /// The fields of a struct or of the named variant, each with its type and the index of its first word.
    pub fn parts<'a>(&mut self, layout: &'a Layout, name: &str) -> Result<Parts<'a>, String> {
        let (fields, variant, mut start) = match &layout.shape {
            Shape::Struct(fields) => (fields, None, 0),
            Shape::Enum { variants, .. } => {
                let index = variants.iter().position(|variant| variant.name == name);
                let index = index.ok_or_else(|| format!("`{}` has no variant `{name}`", layout.name))?;
                let earlier = variants[..index].iter().flat_map(|variant| &variant.fields);
                let start = 1 + earlier.map(|field| self.get(field.ty).words.len()).sum::<usize>();
                (&variants[index].fields, Some(&variants[index]), start)
            }
            Shape::Pointer { .. } => return Err("a pattern cannot look through a reference: match on `*value`".into()),
            _ => return Err(format!("`{}` must derive `Flat` to be built or matched", layout.name)),
        };
        let place = |field: &Field| {
            let ty = self.get(field.ty);
            let first = start;
            start += ty.words.len();
            (field.name, ty, first)
        };
        Ok(Parts { variant, fields: fields.iter().map(place).collect() })
    }
}

pub(crate) struct Parts<'a> {
    pub variant: Option<&'a Variant>,
    pub fields: Vec<(&'static str, Rc<Layout>, usize)>,
}
