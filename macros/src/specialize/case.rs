//! Reads one `#[case]` or `#[fallback]` method: the operands that it takes, and when it applies.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::parse::ParseStream;
use syn::{Error, Expr, FnArg, ImplItemFn, Meta, Pat, Result, ReturnType, Token, Type, parse_quote};

/// How many sets of cached values a case keeps, unless it says.
const DEFAULT_LIMIT: u8 = 3;

/// A value that is computed when a case is activated, and is a constant from then on.
pub struct Cached {
    pub name: Ident,
    pub ty: Type,
    pub initial: Expr,
}

pub struct Case {
    pub name: Ident,
    pub is_fallback: bool,
    pub guard: Option<Expr>,
    pub replaces: Vec<Ident>,
    pub cached: Vec<Cached>,
    pub limit: u8,
    /// The name under which the case and its guard see the frame.
    pub frame: Ident,
    pub operands: Vec<(Ident, Type)>,
    /// The call of the method, with its parameters' names in scope.
    pub call: TokenStream,
    pub can_fail: bool,
}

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

fn parse_cached(input: ParseStream) -> Result<Cached> {
    let (name, _, ty, _) = (input.parse()?, input.parse::<Token![:]>()?, input.parse()?, input.parse::<Token![=]>()?);
    Ok(Cached { name, ty, initial: input.parse()? })
}

impl Case {
    /// Removes the method's attribute, if it has one.
    pub fn take(method: &mut ImplItemFn) -> Result<Option<Case>> {
        let marks =
            |attribute: &syn::Attribute| attribute.path().is_ident("case") || attribute.path().is_ident("fallback");
        let Some(index) = method.attrs.iter().position(marks) else { return Ok(None) };
        let attribute = method.attrs.remove(index);
        let mut case = Case {
            name: method.sig.ident.clone(),
            is_fallback: attribute.path().is_ident("fallback"),
            guard: None,
            replaces: Vec::new(),
            cached: Vec::new(),
            limit: DEFAULT_LIMIT,
            frame: format_ident!("frame"),
            operands: Vec::new(),
            call: TokenStream::new(),
            can_fail: matches!(&method.sig.output, ReturnType::Type(_, ty) if is_named(ty, "Result")),
        };
        if !matches!(attribute.meta, Meta::Path(_)) {
            case.read_arguments(&attribute)?;
        }
        case.read_parameters(method);
        if case.is_fallback && !case.is_total() {
            return Err(Error::new_spanned(
                &method.sig,
                "a fallback takes each operand as a `Value`, and has no conditions",
            ));
        }
        if !case.is_fallback
            && !method.attrs.iter().any(|a| ["inline", "cold"].iter().any(|name| a.path().is_ident(name)))
        {
            method.attrs.push(parse_quote!(#[inline]));
        }
        Ok(Some(case))
    }

    /// Whether it applies to all operands.
    pub fn is_total(&self) -> bool {
        self.guard.is_none()
            && self.cached.is_empty()
            && self.operands.iter().all(|operand| is_named(&operand.1, "Value"))
    }

    fn read_arguments(&mut self, attribute: &syn::Attribute) -> Result<()> {
        let mut limited = false;
        attribute.parse_nested_meta(|meta| {
            match meta.path.require_ident()?.to_string().as_str() {
                "guard" => {
                    let guard: Expr = meta.value()?.parse()?;
                    self.guard = Some(match self.guard.take() {
                        Some(earlier) => parse_quote!((#earlier) && (#guard)),
                        None => guard,
                    });
                }
                "limit" => (self.limit, limited) = (meta.value()?.parse::<syn::LitInt>()?.base10_parse()?, true),
                "replaces" => meta.parse_nested_meta(|other| {
                    other.path.require_ident().map(|name| self.replaces.push(name.clone()))
                })?,
                "cached" => {
                    let content;
                    syn::parenthesized!(content in meta.input);
                    self.cached.extend(content.parse_terminated(parse_cached, Token![,])?);
                }
                _ => {
                    return Err(
                        meta.error("expected `guard = …`, `replaces(…)`, `cached(name: Type = …)` or `limit = …`")
                    );
                }
            }
            Ok(())
        })?;
        if limited && (self.cached.is_empty() || self.limit == 0) {
            return Err(Error::new_spanned(attribute, "`limit` counts sets of `cached` values, and is at least 1"));
        }
        Ok(())
    }

    fn read_parameters(&mut self, method: &ImplItemFn) {
        let mut arguments = Vec::new();
        for input in &method.sig.inputs {
            let FnArg::Typed(typed) = input else { continue };
            let name = match &*typed.pat {
                Pat::Ident(binding) => binding.ident.clone(),
                _ => format_ident!("__argument{}", arguments.len()),
            };
            if is_named(&typed.ty, "Frame") {
                self.frame = name.clone();
            } else if !self.cached.iter().any(|cached| cached.name == name) {
                self.operands.push((name.clone(), (*typed.ty).clone()));
            }
            arguments.push(name);
        }
        let (name, owner) = (&self.name, if method.sig.receiver().is_some() { quote!(self.) } else { quote!(Self::) });
        self.call = quote!(#owner #name(#(#arguments),*));
    }
}
