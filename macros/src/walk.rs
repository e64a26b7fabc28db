//! The derives that walk a value's fields: for children and state in a tree, or for references in the heap.
//!
//! The macro knows no types, so method lookup picks what to do with a field. It tries an inherent method, then traits'
//! methods by `self`, by `&self` and by `&mut self`, and takes the first whose bound holds. The last does nothing, and
//! compiles only for a type that can hold no reference.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Field, Fields, Result, parse_quote};

use crate::describe::Settings;
use crate::partial::quiet;

fn is_traced(input: &DeriveInput, field: &Field) -> bool {
    !input
        .attrs
        .iter()
        .chain(&field.attrs)
        .any(|it| matches!(&it.meta, syn::Meta::Path(path) if path.is_ident("untraced")))
}

fn all_fields(input: &DeriveInput) -> Vec<&Field> {
    match &input.data {
        Data::Struct(structure) => structure.fields.iter().collect(),
        Data::Enum(enumeration) => enumeration.variants.iter().flat_map(|variant| &variant.fields).collect(),
        Data::Union(_) => Vec::new(),
    }
}

/// Statements that run, for each field, the first action whose trait it has. An action sees the field as `self.0`, and
/// `__name` and `__with`. There are one to three.
fn walk(input: &DeriveInput, with: &TokenStream, actions: &[(TokenStream, TokenStream)]) -> Result<TokenStream> {
    let runtime = Settings::read(&input.attrs)?.runtime;
    let arm = |path: TokenStream, fields: &Fields| {
        let members = fields.members();
        let names: Vec<_> = (0..fields.len()).map(|index| format_ident!("__f{index}")).collect();
        // A positional field has no name of its own, so it goes by that of the whole.
        let labels =
            fields.iter().map(|f| f.ident.as_ref().map_or(quote!(__name), |name| name.to_string().into_token_stream()));
        let steps = fields.iter().zip(&names).zip(labels).filter(|((field, _), _)| is_traced(input, field));
        let steps = steps.map(|((field, name), label)| {
            let (walk, with) = (quote_spanned!(field.ty.span()=> __walk), quote!(__with));
            quote!(__Probe(#name).#walk(#label, #with);)
        });
        quote!(#path { #(#members: ref #names),* } => { #(#steps)* })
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
    let (bound, action) = &actions[0];
    let others = actions[1..].iter().zip([quote!(self), quote!(&self)]).enumerate();
    let others = others.map(|(index, ((bound, action), receiver))| {
        let (name, signature) =
            (format_ident!("__Else{index}"), quote!(fn __walk(#receiver, __name: &'static str, __with: #with)));
        quote!(trait #name: Sized { #signature; } impl<T: #bound> #name for __Probe<'_, T> { #signature { #action } })
    });
    Ok(quote! {
        struct __Probe<'a, T: ?Sized>(&'a T);
        impl<T: ?Sized + #bound> __Probe<'_, T> {
            #[inline(always)]
            fn __walk(self, __name: &'static str, __with: #with) { #action }
        }
        #(#others)*
        trait __Skip<T: ?Sized> {
            #[inline(always)]
            fn __walk(&mut self, _: &'static str, _: #with) where T: #runtime::__method::Plain {}
        }
        impl<T: ?Sized> __Skip<T> for __Probe<'_, T> {}
        match *self { #(#arms)* }
    })
}

fn implement(input: &DeriveInput, name: TokenStream, members: TokenStream) -> TokenStream {
    let mut generics = input.generics.clone();
    generics.type_params_mut().for_each(|parameter| parameter.bounds.push(parse_quote!('static)));
    let ((parameters, arguments, clause), ty, quiet) = (generics.split_for_impl(), &input.ident, quiet(&[]));
    // A destructor runs after what its value refers to may have gone.
    let no_destructor = (!crate::is_runtime() && all_fields(input).into_iter().any(|field| is_traced(input, field)))
        .then(|| {
            quote! {
                #quiet const _: () = {
                    trait MoveDropToAFieldThatHoldsNoReference {}
                    #[allow(drop_bounds)]
                    impl<T: ::core::ops::Drop> MoveDropToAFieldThatHoldsNoReference for T {}
                    impl #parameters MoveDropToAFieldThatHoldsNoReference for #ty #arguments #clause {}
                };
            }
        });
    quote!(#quiet unsafe impl #parameters #name for #ty #arguments #clause { #members } #no_destructor)
}

fn visit(input: &DeriveInput, runtime: &syn::Path) -> Result<(TokenStream, TokenStream)> {
    let visitor = quote!(&mut dyn #runtime::Visitor);
    // The collector finds references this way, so a field that could hold one is not skipped for lack of `Part`.
    let actions = [
        (quote!(#runtime::Part), quote!(#runtime::Part::visit(self.0, __name, __with))),
        (quote!(#runtime::Node), quote!(#runtime::Node::visit(self.0, __with))),
        (quote!(#runtime::Trace), quote!(__with.references(self.0))),
    ];
    let parts = walk(input, &visitor, &actions)?;
    let fields = if let Data::Struct(structure) = &input.data { &structure.fields } else { &Fields::Unit };
    let words = fields.iter().filter(|field| field.ty.to_token_stream().to_string() == "u32");
    let places: Vec<_> =
        words.filter_map(|field| field.ident.as_ref().filter(|&name| name == "site" || name == "line")).collect();
    Ok((quote!(#(__with.#places(self.#places);)* #parts), visitor))
}

fn node_name(input: &DeriveInput) -> Result<TokenStream> {
    let Some(attribute) = input.attrs.iter().find(|attribute| attribute.path().is_ident("node")) else {
        return Ok(input.ident.to_string().into_token_stream());
    };
    match attribute.parse_args::<syn::MetaNameValue>() {
        Ok(setting) if setting.path.is_ident("name") => Ok(setting.value.into_token_stream()),
        _ => Err(Error::new_spanned(attribute, "expected `#[node(name = expression)]`")),
    }
}

pub fn node(input: &DeriveInput) -> Result<TokenStream> {
    let (runtime, name) = (Settings::read(&input.attrs)?.runtime, node_name(input)?);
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
    let body = walk(input, &tracer, &[(quote!(#runtime::Trace), quote!(#runtime::Trace::trace(self.0, __with)))])?;
    let body = if crate::is_runtime() { quote!(__with.trusting_barriers(|__with| { #body })) } else { body };
    Ok(implement(input, quote!(#runtime::Trace), quote!(fn trace(&self, __with: #tracer) { let __name = ""; #body })))
}

/// For `#[derive(Flat)]`: the type holds no reference if its fields hold none.
pub fn plain(input: &DeriveInput) -> Result<TokenStream> {
    let (runtime, fields) = (Settings::read(&input.attrs)?.runtime, all_fields(input));
    if fields.iter().flat_map(|field| &field.attrs).any(|attribute| attribute.path().is_ident("flat")) {
        return Ok(TokenStream::new());
    }
    let mut generics = input.generics.clone();
    // With a binder, a bound that is false is no error.
    let bound =
        |Field { ty, .. }: &Field| -> syn::WherePredicate { parse_quote!(for<'__a> #ty: #runtime::__method::Plain) };
    generics.make_where_clause().predicates.extend(fields.into_iter().map(bound));
    let ((parameters, arguments, clause), ty, quiet) = (generics.split_for_impl(), &input.ident, quiet(&[]));
    Ok(quote!(#quiet unsafe impl #parameters #runtime::__method::Plain for #ty #arguments #clause {}))
}
