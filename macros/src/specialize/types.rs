//! What the macro can tell from the way a type or an expression is written.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{GenericArgument, PathArguments, Type};

/// The last segment of a type's path, through any reference.
pub fn last_segment(ty: &Type) -> Option<&syn::PathSegment> {
    match ty {
        Type::Reference(syn::TypeReference { elem, .. }) | Type::Group(syn::TypeGroup { elem, .. }) => {
            last_segment(elem)
        }
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}

pub fn is_named(ty: &Type, name: &str) -> bool {
    last_segment(ty).is_some_and(|segment| segment.ident == name)
}

/// The `T` of `wrapper<T, …>`.
pub fn inside<'a>(ty: &'a Type, wrapper: &str) -> Option<&'a Type> {
    let segment = last_segment(ty).filter(|segment| segment.ident == wrapper)?;
    let PathArguments::AngleBracketed(list) = &segment.arguments else { return None };
    if let GenericArgument::Type(inner) = list.args.first()? { Some(inner) } else { None }
}

pub fn is_unit(ty: &Type) -> bool {
    matches!(ty, Type::Tuple(tuple) if tuple.elems.is_empty())
}

/// For a type that is one kind of the runtime's values, the method of `Value` that makes one.
pub fn kind(ty: &Type) -> Option<&'static str> {
    let (ty, kinds) = match inside(ty, "Gc") {
        Some(object) => (object, [("Str", "str"), ("Object", "object"), ("Closure", "function")]),
        None => (ty, [("i64", "int"), ("f64", "float"), ("bool", "bool")]),
    };
    kinds.into_iter().find(|(name, _)| is_named(ty, name)).map(|(_, kind)| kind)
}

/// The same for a primitive. A language may have its own type called `Object`, so those go through the traits.
fn primitive(ty: &Type) -> Option<&'static str> {
    kind(ty).filter(|_| !is_named(ty, "Gc"))
}

/// An `Option` of `value` as a `ty`. The evaluator pays for each call, so a primitive skips the trait.
pub fn from_value(runtime: &syn::Path, ty: &Type, value: &syn::Ident) -> TokenStream {
    match primitive(ty).map(|kind| quote::format_ident!("as_{kind}")) {
        Some(method) => quote!(#value.#method()),
        None => quote!(<#ty as #runtime::FromValue>::from_value(#value)),
    }
}

pub fn into_value(runtime: &syn::Path, ty: &Type, result: TokenStream) -> TokenStream {
    match primitive(ty).map(|kind| quote::format_ident!("{kind}")) {
        Some(method) => quote!(#runtime::Value::#method(#result)),
        None if is_named(ty, "Value") => result,
        None => quote!(#runtime::IntoValue::into_value(#result)),
    }
}

/// Whether `name` occurs other than as a field or a method.
pub fn mentions(code: &impl ToTokens, name: &str) -> bool {
    let mut dots = 0;
    code.to_token_stream().into_iter().any(|token| {
        let is_member = dots == 1;
        dots = if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '.') { dots + 1 } else { 0 };
        match token {
            TokenTree::Ident(ident) => ident == name && !is_member,
            TokenTree::Group(group) => mentions(&group.stream(), name),
            _ => false,
        }
    })
}
