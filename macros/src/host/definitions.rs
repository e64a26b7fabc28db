//! The code that describes a type's members to `Definitions`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{Attribute, Expr, ExprLit, Lit, Meta, Type};

/// The doc comment.
pub fn docs(attributes: &[Attribute]) -> String {
    let line = |attribute: &Attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
            Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
            _ => None,
        },
        _ => None,
    };
    let lines: Vec<_> = attributes.iter().filter_map(line).collect();
    // One with several lines is a block comment.
    let undecorated = |text: &String| match text.contains('\n') {
        true => text.lines().map(|line| line.trim().trim_start_matches('*').trim()).collect::<Vec<_>>().join("\n"),
        false => text.strip_prefix(' ').unwrap_or(text).to_owned(),
    };
    lines.iter().map(undecorated).collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// Leaves a type that can be named outside its signature.
struct Detach;

impl VisitMut for Detach {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        *lifetime = syn::parse_quote!('static);
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::ImplTrait(_) | Type::Never(_) => *ty = syn::parse_quote!(::perigord::Value),
            _ => syn::visit_mut::visit_type_mut(self, ty),
        }
    }
}

/// An expression for the names of the values that a type stands for. `class` is in scope.
pub fn names(ty: &impl ToTokens) -> TokenStream {
    let mut ty: Type = syn::parse_quote!(#ty);
    Detach.visit_type_mut(&mut ty);
    quote!({
        #[allow(unused_imports)]
        use ::perigord::__derived::{Described as _, Undescribed as _};
        (&::perigord::__derived::Of::<#ty>(::core::marker::PhantomData)).describe(class.definitions())
    })
}

pub fn field(name: &str, ty: &impl ToTokens, attributes: &[Attribute]) -> TokenStream {
    let (names, docs) = (names(ty), docs(attributes));
    quote!({
        let ty = #names.concat();
        class.field(#name, &ty, #docs);
    })
}
