//! Reads one `#[case]` or `#[fallback]` method: the operands that it takes, and when it applies.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, FnArg, ImplItemFn, Meta, Pat, Result, ReturnType, Token, Type, parse_quote};

use super::types::{inside, is_named, kind, mentions};

/// How many sets of cached values a case keeps, unless it says.
const DEFAULT_LIMIT: u8 = 3;

/// `name: Type`
pub struct Named {
    pub name: Ident,
    pub ty: Type,
}

impl Parse for Named {
    fn parse(input: ParseStream) -> Result<Named> {
        let (name, _, ty) = (input.parse()?, input.parse::<Token![:]>()?, input.parse()?);
        Ok(Named { name, ty })
    }
}

/// A value or a node that is made when a case is activated, and is a constant from then on.
pub struct Cached {
    pub name: Ident,
    pub ty: Type,
    pub initial: Expr,
}

impl Parse for Cached {
    fn parse(input: ParseStream) -> Result<Cached> {
        let (Named { name, ty }, _) = (input.parse()?, input.parse::<Token![=]>()?);
        Ok(Cached { name, ty, initial: input.parse()? })
    }
}

pub fn parse_list<T: Parse>(input: ParseStream) -> Result<Vec<T>> {
    let content;
    syn::parenthesized!(content in input);
    Ok(content.parse_terminated(T::parse, Token![,])?.into_iter().collect())
}

pub struct Case {
    pub name: Ident,
    pub is_fallback: bool,
    pub is_rare: bool,
    pub is_independent: bool,
    pub guard: Option<Expr>,
    pub replaces: Vec<Ident>,
    pub cached: Vec<Cached>,
    pub child: Option<Cached>,
    pub limit: u8,
    /// The names of the parameters that take the frame and the thread.
    pub frame: Option<Ident>,
    pub thread: Option<Ident>,
    has_receiver: bool,
    pub operands: Vec<Named>,
    /// The call of the method, with its parameters' names in scope.
    pub call: TokenStream,
    pub can_fail: bool,
    pub can_decline: bool,
    /// What it returns, without the `Result` and the `Option` of those two.
    pub output: Type,
}

impl Case {
    /// Removes the method's attributes, if it has any. `result` is the node's.
    pub fn take(method: &mut ImplItemFn, given: &[Named], result: &Type) -> Result<Option<Case>> {
        let marks =
            |attribute: &syn::Attribute| attribute.path().is_ident("case") || attribute.path().is_ident("fallback");
        let attributes: Vec<_> = method.attrs.extract_if(.., |attribute| marks(attribute)).collect();
        if attributes.is_empty() {
            return Ok(None);
        }
        let declared = match &method.sig.output {
            ReturnType::Type(_, ty) => (**ty).clone(),
            ReturnType::Default => parse_quote!(()),
        };
        let success = inside(&declared, "Result");
        let accepted = inside(success.unwrap_or(&declared), "Option").filter(|_| !is_named(result, "Option"));
        let mut case = Case {
            name: method.sig.ident.clone(),
            is_fallback: attributes.iter().any(|attribute| attribute.path().is_ident("fallback")),
            is_rare: false,
            is_independent: false,
            guard: None,
            replaces: Vec::new(),
            cached: Vec::new(),
            child: None,
            limit: DEFAULT_LIMIT,
            frame: None,
            thread: None,
            has_receiver: method.sig.receiver().is_some(),
            operands: Vec::new(),
            call: TokenStream::new(),
            can_fail: success.is_some(),
            can_decline: accepted.is_some(),
            output: accepted.or(success).unwrap_or(&declared).clone(),
        };
        for attribute in attributes.iter().filter(|attribute| !matches!(attribute.meta, Meta::Path(_))) {
            case.read_arguments(attribute)?;
        }
        case.read_parameters(method, given);
        if case.is_fallback && (!case.is_total() || case.child.is_some() || case.is_independent) {
            let message = "a fallback takes each operand as a `Value`, and has no conditions";
            return Err(Error::new_spanned(&method.sig, message));
        }
        let is_placed = |a: &syn::Attribute| ["inline", "cold", "boundary"].iter().any(|name| a.path().is_ident(name));
        if !case.is_fallback && !method.attrs.iter().any(is_placed) {
            method.attrs.push(if case.is_rare { parse_quote!(#[inline]) } else { parse_quote!(#[inline(always)]) });
        }
        Ok(Some(case))
    }

    /// Whether it has a result for all operands.
    pub fn is_total(&self) -> bool {
        let takes_all = self.operands.iter().all(|operand| is_named(&operand.ty, "Value"));
        takes_all && self.guard.is_none() && self.cached.is_empty() && !self.can_decline
    }

    pub fn keeps_state(&self) -> bool {
        !self.cached.is_empty() || self.child.is_some()
    }

    /// Whether it can run with no node and no frame.
    pub fn stands_alone(&self) -> bool {
        let needs_node = self.has_receiver || self.keeps_state() || mentions(&self.guard, "self");
        !needs_node && self.frame.is_none() && !self.guard_needs_frame()
    }

    pub fn guard_needs_frame(&self) -> bool {
        mentions(&self.guard, &self.frame.as_ref().map_or("frame".into(), Ident::to_string))
    }

    /// Whether the types alone show that no operands fit both.
    pub fn excludes(&self, other: &Case) -> bool {
        let mut pairs = self.operands.iter().zip(&other.operands);
        pairs.any(|(own, its)| matches!((kind(&own.ty), kind(&its.ty)), (Some(own), Some(its)) if own != its))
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
                "replaces" => self.replaces.extend(parse_list::<Ident>(meta.input)?),
                "cached" => self.cached.extend(parse_list(meta.input)?),
                "child" => {
                    for child in parse_list(meta.input)? {
                        if self.child.replace(child).is_some() {
                            return Err(meta.error("a case has one `child` at most: give it the others as fields"));
                        }
                    }
                }
                "rare" => self.is_rare = true,
                "independent" => self.is_independent = true,
                _ => {
                    return Err(meta.error(
                        "expected `guard = …`, `replaces(…)`, `cached(name: Type = …)`, `limit = …`, \
                         `child(name: Type = …)`, `rare` or `independent`",
                    ));
                }
            }
            Ok(())
        })?;
        if limited && (self.cached.is_empty() || self.limit == 0) {
            return Err(Error::new_spanned(attribute, "`limit` counts sets of `cached` values, and is at least 1"));
        }
        if self.child.is_some() && !self.cached.is_empty() {
            return Err(Error::new_spanned(attribute, "a case has `cached` values or a `child`, not both"));
        }
        Ok(())
    }

    fn read_parameters(&mut self, method: &ImplItemFn, given: &[Named]) {
        let mut arguments = Vec::new();
        for input in &method.sig.inputs {
            let FnArg::Typed(typed) = input else { continue };
            let name = match &*typed.pat {
                Pat::Ident(binding) => binding.ident.clone(),
                _ => format_ident!("__argument{}", arguments.len()),
            };
            let cached = self.cached.iter().chain(&self.child).map(|cached| &cached.name);
            if is_named(&typed.ty, "Frame") {
                self.frame = Some(name.clone());
            } else if is_named(&typed.ty, "Thread") {
                self.thread = Some(name.clone());
            } else if !cached.chain(given.iter().map(|given| &given.name)).any(|other| *other == name) {
                self.operands.push(Named { name: name.clone(), ty: (*typed.ty).clone() });
            }
            arguments.push(name);
        }
        let (name, owner) = (&self.name, if self.has_receiver { quote!(self.) } else { quote!(Self::) });
        self.call = quote!(#owner #name(#(#arguments),*));
    }
}
