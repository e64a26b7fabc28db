//! The derives that tell the builder how a type is laid out, and how it splits into words.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Attribute, Data, DeriveInput, Error, Fields, GenericParam, Generics, Result, parse_quote};

use crate::partial::quiet;
use crate::signature::{static_generics, static_type};

/// What `#[flat(…)]`, `#[fields(…)]` and `#[perigord(…)]` say.
pub struct Settings {
    pub runtime: syn::Path,
    control: bool,
    eq: bool,
    derived_eq: bool,
    /// The word `unsafe` of `unsafe(payload)`.
    payload: Option<Span>,
    deref: Option<Ident>,
}

impl Settings {
    pub fn read(attributes: &[Attribute]) -> Result<Settings> {
        let mut settings = Settings {
            runtime: crate::default_runtime(),
            control: false,
            eq: false,
            derived_eq: false,
            payload: None,
            deref: None,
        };
        let ours =
            |attribute: &&Attribute| ["flat", "fields", "perigord"].iter().any(|name| attribute.path().is_ident(name));
        for attribute in attributes.iter().filter(ours) {
            attribute.parse_nested_meta(|meta| {
                match meta.path.to_token_stream().to_string().as_str() {
                    "crate" => settings.runtime = meta.value()?.parse()?,
                    "deref" => settings.deref = Some(meta.value()?.parse()?),
                    "control" => settings.control = true,
                    "eq" => settings.eq = true,
                    "derived_eq" => (settings.eq, settings.derived_eq) = (true, true),
                    "payload" => return Err(meta.error("the collector trusts this: write `unsafe(payload)`")),
                    "unsafe" => meta.parse_nested_meta(|inner| {
                        settings.payload = Some(meta.path.require_ident()?.span());
                        if inner.path.is_ident("payload") { Ok(()) } else { Err(inner.error("expected `payload`")) }
                    })?,
                    _ => return Err(meta.error(
                        "expected `control`, `eq`, `derived_eq`, `unsafe(payload)`, `deref = method` or `crate = path`",
                    )),
                }
                Ok(())
            })?;
        }
        Ok(settings)
    }
}

/// The type, with `'static` for its lifetimes.
fn static_self(input: &DeriveInput) -> TokenStream {
    let name = &input.ident;
    let arguments = input.generics.params.iter().map(|parameter| match parameter {
        GenericParam::Lifetime(_) => quote!('static),
        GenericParam::Type(syn::TypeParam { ident, .. }) | GenericParam::Const(syn::ConstParam { ident, .. }) => {
            quote!(#ident)
        }
    });
    quote!(#name<#(#arguments),*>)
}

/// The impl of `Reflect`, with any further members.
fn reflect(
    input: &DeriveInput,
    settings: &Settings,
    generics: &Generics,
    description: TokenStream,
    members: TokenStream,
) -> TokenStream {
    let (runtime, ty, clause, quiet) = (&settings.runtime, static_self(input), &generics.where_clause, quiet(&[]));
    let (control, structural) =
        (settings.control.then(|| quote!(.control())), settings.eq.then(|| quote!(.structural())));
    let deref = match &settings.deref {
        Some(name) => quote!({
            let _: fn(&'static Self) -> &'static <Self as ::core::ops::Deref>::Target = Self::#name;
            ::core::option::Option::Some(|| __m::info_of!(Self, #name))
        }),
        None => quote!(__m::Probe::<Self>::DEREF),
    };
    quote! {
        #quiet
        unsafe impl #generics #runtime::__method::Reflect for #ty #clause {
            fn describe() -> #runtime::__method::Type {
                use #runtime::__method::{self as __m, Unprobed as _};
                #description #control #structural .deref(#deref)
            }

            #members
        }
    }
}

/// `#[derive(Fields)]`. A reference to a node also coerces to `&dyn Node`.
pub fn fields(input: &DeriveInput, node: bool) -> Result<TokenStream> {
    let (settings, mut generics) = (Settings::read(&input.attrs)?, static_generics(&input.generics));
    let runtime = &settings.runtime;
    if settings.eq {
        return Err(Error::new_spanned(&input.ident, "`eq` is for a type that derives `Flat`"));
    }
    let (description, members) = match &input.data {
        Data::Struct(structure) => {
            let members = members([&Parts::of(&structure.fields, true, false)?]);
            (quote!(__m::Type::record::<Self>(#members)), TokenStream::new())
        }
        Data::Enum(enumeration) => {
            let variants = Variants::of(enumeration, false)?;
            (variants.description(), variants.locate(runtime))
        }
        Data::Union(_) => {
            return Err(Error::new_spanned(&input.ident, "partial code cannot see into a union: use an enum"));
        }
    };
    let upcast = node.then(|| {
        generics.make_where_clause().predicates.push(parse_quote!(Self: #runtime::Node));
        quote!(.upcast(|| __m::conversion(|node: &'static Self| node as &'static dyn #runtime::Node)))
    });
    Ok(reflect(input, &settings, &generics, quote!(#description #upcast), members))
}

/// The fields of a struct or of one variant.
struct Parts {
    members: Vec<syn::Member>,
    names: Vec<Ident>,
    types: Vec<syn::Type>,
    /// Each one's place, and the function that describes its type.
    descriptions: Vec<(TokenStream, TokenStream)>,
}

/// The names as the builder takes them.
fn spaced(names: impl Iterator<Item = impl ToTokens>) -> String {
    names.map(|name| format!("{} ", name.to_token_stream())).collect()
}

/// An expression for the `Members`. The types are no constant, which the loader would have to relocate.
fn members<'a>(all: impl IntoIterator<Item = &'a Parts> + Clone) -> TokenStream {
    let names = spaced(all.clone().into_iter().flat_map(|parts| &parts.members));
    let (places, types): (Vec<_>, Vec<_>) = all.into_iter().flat_map(|parts| parts.descriptions.clone()).unzip();
    quote!(__m::Members { names: #names, places: const { &[#(#places),*] }, types: &::core::convert::identity([#(#types),*]) })
}

impl Parts {
    /// The fields of a type that is not `flat` may be of types that partial code cannot mention.
    fn of(fields: &Fields, in_struct: bool, flat: bool) -> Result<Parts> {
        let (members, types): (Vec<_>, Vec<_>) =
            (fields.members().collect(), fields.iter().map(|f| static_type(&f.ty)).collect());
        let mut descriptions = Vec::new();
        for ((member, ty), field) in members.iter().zip(&types).zip(fields) {
            let payload = Settings::read(&field.attrs)?.payload;
            let offset = if in_struct { quote!(::core::mem::offset_of!(Self, #member)) } else { quote!(0) };
            // The block has the span of the author's own word, so `forbid(unsafe_code)` sees it.
            let payload = payload.map_or_else(|| quote!(false), |span| quote_spanned!(span=> unsafe { true }));
            let ty = if flat { quote!(<#ty as __m::Reflect>::describe) } else { quote!(__m::Probe::<#ty>::TYPE) };
            descriptions.push((quote!((#offset, #payload)), quote!(#ty as __m::TypeFn)));
        }
        Ok(Parts {
            names: (0..members.len()).map(|index| format_ident!("__f{index}")).collect(),
            members,
            types,
            descriptions,
        })
    }
}

pub fn flat(input: &DeriveInput) -> Result<TokenStream> {
    let (settings, mut generics) = (Settings::read(&input.attrs)?, static_generics(&input.generics));
    let runtime = &settings.runtime;
    let (flat, words) = (quote!(#runtime::__method::Flat), quote!(#runtime::__method::Reflect));
    let (mut locate, mut equality) = (None, None);
    let (types, description, flatten, rebuild) = match &input.data {
        Data::Struct(structure) => {
            let parts = Parts::of(&structure.fields, true, true)?;
            let (described, Parts { members, types, .. }) = (members([&parts]), parts);
            let description = quote!(__m::Type::structure::<Self>(#described));
            equality = settings.eq.then(|| match settings.derived_eq {
                true => equality_is_derived(&input.ident),
                false => structural_equality(input, &structure.fields),
            });
            (
                types,
                description,
                quote!(#(#words::flatten(&self.#members, __w);)*),
                quote!(Self { #(#members: __w.read()),* }),
            )
        }
        Data::Enum(_) if settings.eq => {
            return Err(Error::new_spanned(&input.ident, "`eq` is for a struct: derive `PartialEq` for an enum"));
        }
        Data::Enum(enumeration) => {
            let variants = Variants::of(enumeration, true)?;
            let (flatten, rebuild) = variants.words(&words);
            locate = (!variants.castable).then(|| variants.locate(runtime));
            (
                variants.all.iter().flat_map(|variant| variant.2.types.clone()).collect(),
                variants.description(),
                flatten,
                rebuild,
            )
        }
        Data::Union(_) => {
            return Err(Error::new_spanned(&input.ident, "a union cannot be `Flat`: use a struct of words"));
        }
    };
    if !generics.params.is_empty() {
        generics
            .make_where_clause()
            .predicates
            .extend(types.iter().map(|ty| -> syn::WherePredicate { parse_quote!(#ty: #flat) }));
    }
    let (quiet, tag) = (quiet(&[]), usize::from(matches!(input.data, Data::Enum(_))));
    let members = quote! {
        const WORDS: usize = #tag #(+ <#types as #words>::WORDS)*;

        #[inline]
        fn flatten(&self, __w: &mut #runtime::__method::Words) { #flatten }

        #[inline(always)]
        fn rebuild(__w: &mut #runtime::__method::Words) -> Self { #rebuild }

        #locate
    };
    let (reflect, ty, clause) =
        (reflect(input, &settings, &generics, description, members), static_self(input), &generics.where_clause);
    // Compiled code would not run a `Drop`, so one makes two impls conflict, in an error that names their trait.
    Ok(quote! {
        #reflect
        #equality
        #quiet
        unsafe impl #generics #flat for #ty #clause {}
        const _: () = {
            #quiet
            trait AFlatTypeCannotImplementDrop {}
            #[allow(drop_bounds)]
            impl<T: ::core::ops::Drop> AFlatTypeCannotImplementDrop for T {}
            impl #generics AFlatTypeCannotImplementDrop for #ty #clause {}
        };
    })
}

/// Compiles only if `PartialEq` is derived, since no other constant may be a pattern. rustc rejects invalid zeros.
fn equality_is_derived(name: &Ident) -> TokenStream {
    quote! {
        const _: fn(#name) -> bool = |value| {
            const ZEROS: #name = unsafe { ::core::mem::zeroed() };
            ::core::matches!(value, ZEROS)
        };
    }
}

/// `PartialEq` by fields, and `Eq` if they all have it. The `for` lets a bound be false.
fn structural_equality(input: &DeriveInput, fields: &Fields) -> TokenStream {
    let (name, (generics, arguments, clause)) = (&input.ident, input.generics.split_for_impl());
    let predicates: Vec<_> = clause.iter().flat_map(|clause| &clause.predicates).collect();
    let (members, types): (_, Vec<_>) = (fields.members(), fields.iter().map(|field| &field.ty).collect());
    quote! {
        #[automatically_derived]
        impl #generics ::core::cmp::PartialEq for #name #arguments where #(#predicates,)* #(#types: ::core::cmp::PartialEq,)* {
            #[inline]
            fn eq(&self, other: &Self) -> bool { true #(&& self.#members == other.#members)* }
        }
        #[automatically_derived]
        impl #generics ::core::cmp::Eq for #name #arguments where #(#predicates,)* #(for<'__any> #types: ::core::cmp::Eq,)* {}
    }
}

struct Variants<'a> {
    /// Each variant's name, discriminant and fields.
    all: Vec<(&'a Ident, TokenStream, Parts)>,
    flat: bool,
    /// Whether the enum is one word, which is its own discriminant.
    castable: bool,
}

impl Variants<'_> {
    fn of(enumeration: &syn::DataEnum, flat: bool) -> Result<Variants<'_>> {
        let castable = flat && enumeration.variants.iter().all(|variant| matches!(variant.fields, Fields::Unit));
        let mut all = Vec::new();
        for (index, syn::Variant { ident, fields, .. }) in (0u64..).zip(&enumeration.variants) {
            let discriminant = if castable { quote!(Self::#ident as i64 as u64) } else { quote!(#index) };
            all.push((ident, discriminant, Parts::of(fields, false, flat)?));
        }
        Ok(Variants { all, flat, castable })
    }

    fn description(&self) -> TokenStream {
        let (names, members) = (spaced(self.all.iter().map(|it| it.0)), members(self.all.iter().map(|it| &it.2)));
        let forms = self.all.iter().map(|(_, discriminant, parts)| {
            let count = parts.members.len();
            quote!((#discriminant, #count))
        });
        let (cases, by_reference) = (quote!(__m::Cases { names: #names, forms: const { &[#(#forms),*] } }), !self.flat);
        quote!(__m::Type::enumeration::<Self>(&#cases, #members, #by_reference))
    }

    fn locate(&self, runtime: &syn::Path) -> TokenStream {
        let arms = self.all.iter().map(|(name, discriminant, Parts { members, names, .. })| {
            quote!(Self::#name { #(#members: ref #names),* } => {
                #runtime::__method::locate(__index, #discriminant, &[#(::core::ptr::from_ref(#names).cast()),*])
            })
        });
        quote!(fn locate_field(&self, __index: usize) -> u64 { match *self { #(#arms)* } })
    }

    /// The bodies of `flatten` and `rebuild`.
    fn words(&self, reflect: &TokenStream) -> (TokenStream, TokenStream) {
        let count = |variants: &[(&Ident, TokenStream, Parts)]| {
            let types = variants.iter().flat_map(|variant| &variant.2.types);
            quote!(0 #(+ <#types as #reflect>::WORDS)*)
        };
        let (mut flatten, mut rebuild) = (Vec::new(), Vec::new());
        for (index, (name, discriminant, Parts { members, names, .. })) in self.all.iter().enumerate() {
            let (before, after) = (count(&self.all[..index]), count(&self.all[index + 1..]));
            flatten.push(match self.castable {
                true => quote!(Self::#name => __w.put(#discriminant),),
                false => quote!(Self::#name { #(#members: #names),* } => {
                    __w.put(#discriminant);
                    __w.pad(#before);
                    #(#reflect::flatten(#names, __w);)*
                    __w.pad(#after);
                }),
            });
            let guard = (index + 1 < self.all.len()).then(|| quote!(if __tag == #discriminant));
            rebuild.push(match self.castable {
                true => quote!(__tag #guard => Self::#name,),
                false => quote!(__tag #guard => {
                    __w.skip(#before);
                    let __value = Self::#name { #(#members: __w.read()),* };
                    __w.skip(#after);
                    __value
                }),
            });
        }
        (quote!(match self { #(#flatten)* }), quote!(match __w.take() { #(#rebuild)* }))
    }
}
