//! A function's signature as generated code needs it: with every lifetime `'static`, since types are told apart by
//! `TypeId`, and with its generic arguments gathered into one type.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Error, FnArg, GenericParam, Generics, Lifetime, Result, ReturnType, Type, WherePredicate, parse_quote};

struct Static;

impl VisitMut for Static {
    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime = Some(Lifetime::new("'static", Span::call_site()));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        *lifetime = Lifetime::new("'static", Span::call_site());
    }

    // These bind lifetimes of their own.
    fn visit_type_bare_fn_mut(&mut self, _: &mut syn::TypeBareFn) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut syn::ParenthesizedGenericArguments) {}
}

pub fn static_type(ty: &Type) -> Type {
    let mut ty = ty.clone();
    Static.visit_type_mut(&mut ty);
    ty
}

/// The same generics without lifetimes or defaults, and with every type `'static`.
pub fn static_generics(generics: &Generics) -> Generics {
    let mut result = Generics::default();
    for mut parameter in generics.params.iter().cloned() {
        match &mut parameter {
            GenericParam::Lifetime(_) => continue,
            GenericParam::Type(ty) => {
                ty.bounds.push(parse_quote!('static));
                (ty.eq_token, ty.default) = (None, None);
            }
            GenericParam::Const(constant) => (constant.eq_token, constant.default) = (None, None),
        }
        result.params.push(parameter);
    }
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let predicates = predicates.filter(|predicate| matches!(predicate, WherePredicate::Type(_)));
    result.make_where_clause().predicates.extend(predicates.cloned());
    Static.visit_generics_mut(&mut result);
    result
}

pub fn joined(outer: &Generics, inner: &Generics) -> Generics {
    let mut result = outer.clone();
    result.params.extend(inner.params.iter().cloned());
    result
        .make_where_clause()
        .predicates
        .extend(inner.where_clause.iter().flat_map(|clause| clause.predicates.clone()));
    result
}

/// The names of the type and constant parameters.
pub fn arguments(generics: &Generics) -> Vec<&Ident> {
    let name = |parameter| match parameter {
        &GenericParam::Type(syn::TypeParam { ref ident, .. })
        | &GenericParam::Const(syn::ConstParam { ref ident, .. }) => Some(ident),
        _ => None,
    };
    generics.params.iter().filter_map(name).collect()
}

/// One type that mentions every parameter.
pub fn marker(generics: &Generics, method: &TokenStream) -> TokenStream {
    let parts = generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(syn::TypeParam { ident, .. }) => Some(quote!(::core::marker::PhantomData<#ident>)),
        GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
            let name = ty.to_token_stream().to_string();
            let marker = format_ident!("{}{}", name[..1].to_uppercase(), name[1..]);
            Some(quote!(#method::twin::constant::#marker<#ident>))
        }
        GenericParam::Lifetime(_) => None,
    });
    quote!((#(#parts,)*))
}

/// Replaces `Self`, for code that is moved out of its trait.
pub fn replace_self(tokens: TokenStream, with: &Ident) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Ident(ident) if ident == "Self" => TokenTree::Ident(with.clone()),
        TokenTree::Group(group) => TokenTree::Group(Group::new(group.delimiter(), replace_self(group.stream(), with))),
        token => token,
    };
    tokens.into_iter().map(replace).collect()
}

pub struct Signature {
    pub name: Ident,
    pub generics: Generics,
    /// The receiver, as a twin declares it.
    pub receiver: Option<TokenStream>,
    /// Whether that is `&self`.
    pub borrows_self: bool,
    /// The parameters' types, the receiver's first.
    pub types: Vec<Type>,
    pub result: Type,
    pub is_unsafe: bool,
}

impl Signature {
    /// Reads a signature without judging it.
    pub fn of(signature: &syn::Signature) -> Signature {
        let ty = |input: &FnArg| match input {
            FnArg::Receiver(receiver) => static_type(&receiver.ty),
            FnArg::Typed(typed) => static_type(&typed.ty),
        };
        let receiver = signature.receiver();
        Signature {
            name: signature.ident.clone(),
            generics: static_generics(&signature.generics),
            receiver: receiver.map(|receiver| match (&receiver.reference, &receiver.colon_token) {
                (Some(_), _) => quote!(&self),
                (_, None) => quote!(self),
                _ => {
                    let ty = static_type(&receiver.ty);
                    quote!(self: #ty)
                }
            }),
            borrows_self: receiver.is_some_and(|receiver| receiver.reference.is_some()),
            types: signature.inputs.iter().map(ty).collect(),
            result: match &signature.output {
                ReturnType::Default => parse_quote!(()),
                ReturnType::Type(_, ty) => static_type(ty),
            },
            is_unsafe: signature.unsafety.is_some(),
        }
    }

    pub fn checked(signature: &syn::Signature) -> Result<Signature> {
        if let Some(token) = signature.asyncness {
            return Err(Error::new_spanned(token, "partial code cannot call an `async` function: mark it `#[native]`"));
        }
        let result = Signature::of(signature);
        for ty in result.types.iter().chain([&result.result]) {
            let message = match ty {
                Type::Reference(reference) if reference.mutability.is_some() => {
                    "partial code has no `&mut`: keep mutable state in a `Cell`, or mark the method `#[native]`"
                }
                Type::ImplTrait(_) => {
                    "partial code has no `impl Trait`: name a type parameter, or mark the method `#[native]`"
                }
                Type::Never(_) => {
                    "partial code cannot call a function that returns `!`: return an error, or use `panic!`"
                }
                _ => continue,
            };
            return Err(Error::new_spanned(ty, message));
        }
        Ok(result)
    }

    /// Whether a trait object could call it.
    pub fn is_dispatchable(&self) -> bool {
        self.borrows_self && self.generics.params.is_empty()
    }

    pub fn hidden(&self, prefix: &str) -> Ident {
        format_ident!("__{}_{}", prefix, self.name, span = self.name.span())
    }

    pub fn twin(&self) -> Ident {
        twin(&self.name)
    }

    /// The parameters of the twin.
    pub fn twin_parameters(&self) -> TokenStream {
        let receiver = self.receiver.iter();
        let types = &self.types[receiver.len()..];
        quote!(#(#receiver,)* #(_: #types),*)
    }
}

/// The name of a method's twin, which completes rustc's "no method named".
pub fn twin(name: &Ident) -> Ident {
    format_ident!("{}_that_partial_code_can_call", name, span = name.span())
}

pub fn line(span: Span) -> u32 {
    span.unwrap().line() as u32
}
