//! The derives that walk a value's fields: for children and state in a tree, or for references in the heap.
//!
//! A field whose type lacks the trait is skipped. An inherent method with a bound is tried before a trait's method, which
//! tells the two kinds of field apart without the macro knowing their types.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Data, DeriveInput, Error, Fields, Result, parse_quote};

use crate::describe::Settings;
use crate::partial::quiet;

/// Statements that run `action` on `self.0` for each field that has the trait, with `__name` and `__with` in scope.
fn walk(input: &DeriveInput, bound: TokenStream, with: &TokenStream, action: TokenStream) -> Result<TokenStream> {
    let arm = |path: TokenStream, fields: &Fields| {
        let members = fields.members();
        let names: Vec<_> = (0..fields.len()).map(|index| format_ident!("__f{index}")).collect();
        // A positional field has no name of its own, so it goes by that of the whole.
        let labels =
            fields.iter().map(|f| f.ident.as_ref().map_or(quote!(__name), |name| name.to_string().into_token_stream()));
        quote!(#path { #(#members: ref #names),* } => { #(__Probe(#names).__walk(#labels, __with);)* })
    };
    let arms = match &input.data {
        Data::Struct(structure) => vec![arm(quote!(Self), &structure.fields)],
        Data::Enum(enumeration) => enumeration
            .variants
            .iter()
            .map(|syn::Variant { ident, fields, .. }| arm(quote!(Self::#ident), fields))
            .collect(),
        Data::Union(_) => return Err(Error::new_spanned(&input.ident, "the fields of a union cannot be walked")),
    };
    Ok(quote! {
        struct __Probe<'a, T: ?Sized>(&'a T);
        impl<T: ?Sized + #bound> __Probe<'_, T> {
            #[inline(always)]
            fn __walk(self, __name: &'static str, __with: #with) { #action }
        }
        trait __Skip: Sized {
            #[inline(always)]
            fn __walk(self, _: &'static str, _: #with) {}
        }
        impl<T: ?Sized> __Skip for __Probe<'_, T> {}
        match *self { #(#arms)* }
    })
}

fn implement(input: &DeriveInput, name: TokenStream, members: TokenStream) -> TokenStream {
    let mut generics = input.generics.clone();
    generics.type_params_mut().for_each(|parameter| parameter.bounds.push(parse_quote!('static)));
    let ((parameters, arguments, clause), ty, quiet) = (generics.split_for_impl(), &input.ident, quiet(&[]));
    quote!(#quiet impl #parameters #name for #ty #arguments #clause { #members })
}

fn visit(input: &DeriveInput, runtime: &syn::Path) -> Result<(TokenStream, TokenStream)> {
    let visitor = quote!(&mut dyn #runtime::Visitor);
    Ok((walk(input, quote!(#runtime::Part), &visitor, quote!(#runtime::Part::visit(self.0, __name, __with)))?, visitor))
}

pub fn node(input: &DeriveInput) -> Result<TokenStream> {
    let (runtime, name) = (Settings::read(&input.attrs)?.runtime, input.ident.to_string());
    let (body, visitor) = visit(input, &runtime)?;
    let members = quote! {
        fn name(&self) -> &'static str { #name }
        fn visit(&self, __with: #visitor) { let __name = "0"; #body }
    };
    let (node, fields) = (implement(input, quote!(#runtime::Node), members), crate::describe::fields(input, true)?);
    Ok(quote!(#node #fields))
}

pub fn part(input: &DeriveInput) -> Result<TokenStream> {
    let runtime = Settings::read(&input.attrs)?.runtime;
    let (body, visitor) = visit(input, &runtime)?;
    Ok(implement(
        input,
        quote!(#runtime::Part),
        quote!(fn visit(&self, __name: &'static str, __with: #visitor) { #body }),
    ))
}

pub fn trace(input: &DeriveInput) -> Result<TokenStream> {
    let runtime = Settings::read(&input.attrs)?.runtime;
    let tracer = quote!(&mut #runtime::Tracer);
    let body = walk(input, quote!(#runtime::Trace), &tracer, quote!(#runtime::Trace::trace(self.0, __with)))?;
    Ok(implement(input, quote!(#runtime::Trace), quote!(fn trace(&self, __with: #tracer) { let __name = ""; #body })))
}
