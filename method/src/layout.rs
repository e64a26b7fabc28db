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
    /// Whether its words include a `Cell`'s, and so can change while it is borrowed.
    pub has_cell: bool,
    /// Whether its words include a Rust reference's.
    pub borrows: bool,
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
            Shape::Enum { variants, by_reference: false, .. }
                if variants.iter().all(|variant| variant.fields.is_empty()) =>
            {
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
        matches!(self.shape, Shape::Number(Width::Float) | Shape::Single(_))
    }

    pub fn is_single(&self) -> bool {
        matches!(self.shape, Shape::Single(_))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.shape, Shape::Bool | Shape::Number(_) | Shape::Single(_))
    }

    pub fn is_reference(&self) -> bool {
        matches!(self.shape, Shape::Pointer { kind: PointerKind::Reference, .. })
    }

    pub fn is_option(&self) -> bool {
        self.name.starts_with("core::option::Option<")
    }
}

#[derive(Default)]
pub(crate) struct Layouts {
    known: FxHashMap<usize, Rc<Layout>>,
    /// Whether a type's own comparison, named by its operator, was found to be that of its words.
    pub probed: FxHashMap<(TypeId, u64), bool>,
}

impl Layouts {
    pub fn get(&mut self, describe: TypeFn) -> Rc<Layout> {
        if let Some(layout) = self.known.get(&(describe as usize)) {
            return layout.clone();
        }
        let layout = Rc::new(self.lay_out(describe()));
        self.known.insert(describe as usize, layout.clone());
        layout
    }

    fn lay_out(&mut self, ty: Type) -> Layout {
        let mut whole = Whole { words: Vec::new(), flat: true, has_cell: false, borrows: false };
        let mut non_null = false;
        match &ty.shape {
            Shape::Opaque | Shape::Slice(_) | Shape::Record(_) | Shape::Enum { by_reference: true, .. } => {
                whole.flat = false
            }
            Shape::Bool => whole.words.push(CONTROL),
            Shape::Number(width) => whole.words.push(Word { kind: width.kind(), ..INTEGER }),
            Shape::Single(_) => whole.words.push(Word { kind: Kind::Float, ..INTEGER }),
            Shape::Pointer { kind, fat, .. } => {
                let role = if *kind == PointerKind::Heap { Role::Reference } else { Role::Plain };
                whole.words.push(Word { role, ..INTEGER });
                whole.words.extend(fat.then_some(INTEGER));
                (non_null, whole.borrows) = (*kind != PointerKind::Raw, *kind == PointerKind::Reference);
            }
            Shape::Cell(inner) => {
                whole.append(&self.get(*inner), false);
                whole.has_cell = true;
            }
            Shape::Array(element, length) => {
                whole.append(&self.get(*element), false);
                whole.words = whole.words.repeat(*length);
            }
            Shape::Struct(fields) => {
                fields.iter().for_each(|field| whole.append(&self.get(field.ty), field.payload));
                non_null = fields.iter().any(|field| self.get(field.ty).non_null);
            }
            Shape::Enum { variants, .. } => {
                whole.words.push(Word { failure: ty.name.starts_with("core::result::Result<"), ..INTEGER });
                let fields = variants.iter().flat_map(|variant| &variant.fields);
                fields.for_each(|field| whole.append(&self.get(field.ty), field.payload));
            }
        }
        let Whole { mut words, flat, has_cell, borrows } = whole;
        if let (true, Some(first)) = (ty.control, words.first_mut()) {
            first.control = true;
        }
        non_null &= words.len() == 1 && ty.size == 8;
        let mut layout = Layout { ty, words, flat, non_null, nullable: false, has_cell, borrows };
        if let (true, Shape::Enum { variants, .. }) = (layout.is_option() && layout.size == 8, &layout.shape) {
            layout.nullable = self.get(variants[1].fields[0].ty).non_null;
        }
        layout
    }

    /// What a struct, an array or a cell consists of, each with its offset.
    pub fn members(&mut self, ty: &Layout) -> Vec<(Rc<Layout>, usize)> {
        match &ty.shape {
            Shape::Struct(fields) => fields.iter().map(|field| (self.get(field.ty), field.offset)).collect(),
            Shape::Cell(inner) => vec![(self.get(*inner), 0)],
            Shape::Array(element, length) => {
                let element = self.get(*element);
                (0..*length).map(|index| (element.clone(), index * element.size)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The fields of a struct or of the named variant, each with its type and the index of its first word.
    pub fn parts<'a>(&mut self, layout: &'a Layout, name: &str) -> Result<Parts<'a>, String> {
        let (fields, variant, mut start) = match &layout.shape {
            Shape::Struct(fields) | Shape::Record(fields) => (fields, None, 0),
            Shape::Enum { variants, .. } => {
                let index = variants.iter().position(|variant| variant.name == name);
                let index = index.ok_or_else(|| format!("`{}` has no variant `{name}`", layout.name))?;
                let earlier = variants[..index].iter().flat_map(|variant| &variant.fields);
                let start = 1 + earlier.map(|field| self.get(field.ty).words.len()).sum::<usize>();
                (&variants[index].fields, Some(&variants[index]), start)
            }

            _ => return Err(format!("`{}` must derive `Flat` or `Fields` to be matched", layout.name)),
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

/// What a type has from its parts.
struct Whole {
    words: Vec<Word>,
    flat: bool,
    has_cell: bool,
    borrows: bool,
}

impl Whole {
    fn append(&mut self, part: &Layout, payload: bool) {
        self.words
            .extend(part.words.iter().map(|&word| if payload { Word { role: Role::Payload, ..word } } else { word }));
        self.flat &= part.flat;
        self.has_cell |= part.has_cell;
        self.borrows |= part.borrows;
    }
}

pub(crate) struct Parts<'a> {
    pub variant: Option<&'a Variant>,
    pub fields: Vec<(&'static str, Rc<Layout>, usize)>,
}
