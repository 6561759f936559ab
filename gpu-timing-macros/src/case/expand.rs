//! Writes the registration.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, ReturnType};

use super::Kind;
use super::attr::{Assignment, Axis, Options};
use super::function::Function;
use super::valid::{Baseline, Case, Compiled, CompiledValues, Runtime};

/// Points errors at the user's tokens, while lints and names still treat the code as generated.
fn at(tokens: &impl Spanned) -> Span {
    Span::mixed_site().located_at(tokens.span())
}

/// The first parameter's type, all at one span. The compiler merges errors only if their spans are equal,
/// so a wrong type is then reported once.
fn subject(case: &Case) -> TokenStream {
    let span = at(&case.subject);
    let respan = |mut token: TokenTree| {
        token.set_span(span);
        token
    };
    case.subject.to_token_stream().into_iter().map(respan).collect()
}

fn typed_constant(parameter: usize) -> Ident {
    format_ident!("__GPU_TIMING_AXIS_{parameter}")
}

fn variable(parameter: usize) -> Ident {
    format_ident!("__gpu_timing_{parameter}", span = Span::mixed_site())
}

pub fn registration(
    kind: Kind,
    options: &Options,
    case: &Case,
    function: &Function,
    item: &TokenStream,
) -> TokenStream {
    let private = quote!(::gpu_timing::__private);
    let ident = &function.signature.ident;
    let name =
        options.name.as_ref().map_or_else(|| ident.unraw().to_string().into_token_stream(), ToTokens::to_token_stream);
    let (tags, requires, subject) = (&options.tags, &options.requires, subject(case));
    let constants = case.parameters.iter().enumerate().map(|(index, parameter)| {
        let (constant, ty) = (typed_constant(index), &parameter.ty);
        let (shown, own) = (parameter.name.shown(), parameter.name.parameter.unraw().to_string());
        let new = quote_spanned!(at(ty)=> ::gpu_timing::__private::Typed::<#ty>::new(#shown, #own));
        quote!(const #constant: #private::Typed<#ty> = #new;)
    });
    let baseline = case.baseline.iter().map(baseline_dimension);
    let dimensions = case
        .compiled
        .iter()
        .map(compiled_dimension)
        .chain(case.runtime.iter().map(|axis| runtime_dimension(axis, case)));
    let (configure, run) = (configure(options), run(case, function));
    let variant = if kind == Kind::Test { quote!(Test) } else { quote!(Benchmark) };
    let on_request = options.on_request.as_ref().map_or_else(|| quote!(false), ToTokens::to_token_stream);
    let line = quote_spanned!(ident.span()=> ::core::line!());

    let entry = quote! {
        #(#constants)*

        #private::inventory::submit! {
            #private::Entry {
                kind: #private::Kind::#variant,
                name: #name,
                module: ::core::module_path!(),
                file: ::core::file!(),
                line: #line,
                backend: <#subject as #private::Subject>::BACKEND,
                tags: &[#(#tags),*],
                requires: &[#(::gpu_timing::Capability::#requires),*],
                on_request: #on_request,
                dimensions: || ::std::vec![#(#dimensions),*],
                baseline: || ::std::vec![#(#baseline),*],
                configure: #configure,
                is_optimised: || #private::is_optimised(|| ()),
                run: #run,
            }
        }
    };
    // `&Host` is the required form, though `Host` is `Copy`.
    let item = quote!(#[allow(clippy::trivially_copy_pass_by_ref)] #item);
    match kind {
        Kind::Benchmark => quote!(#item const _: () = { #entry };),
        // The function moves into the block, which frees its name for libtest. With `harness = false`
        // the compiler drops the `#[test]`.
        Kind::Test => quote! {
            const _: () = { #[allow(unreachable_pub)] #item #entry };

            #[::core::prelude::v1::test]
            fn #ident() {
                #private::run_in_libtest(::core::module_path!(), #name, #line);
            }
        },
    }
}

/// A dimension that starts with the baseline's value, which the compiler then checks as it does an axis.
fn baseline_dimension(baseline: &Baseline) -> TokenStream {
    match baseline {
        Baseline::Compiled(axis) => compiled_dimension(axis),
        Baseline::Runtime { parameter, value } => {
            let (constant, item) = (typed_constant(*parameter), Ident::new("__gpu_timing_value", at(value)));
            quote_spanned! {at(value)=>
                ::gpu_timing::__private::Dimension::new([#constant.spec()], [#value], |#item| [#constant.value(#item)])
            }
        }
    }
}

fn compiled_dimension(axis: &Compiled) -> TokenStream {
    let (shown, own) = (axis.name.shown(), axis.name.parameter.unraw().to_string());
    match &axis.values {
        CompiledValues::Types(types) => {
            quote!(::gpu_timing::__private::Dimension::types(#shown, #own, &[#(::core::any::type_name::<#types>()),*]))
        }
        CompiledValues::Constants(ty, values) => {
            quote!(::gpu_timing::__private::Dimension::constants(#shown, #own, &[#(&{ const VALUE: #ty = #values; VALUE }),*]))
        }
    }
}

fn runtime_dimension(axis: &Runtime, case: &Case) -> TokenStream {
    let values = &axis.values;
    let constants: Vec<_> = axis.parameters.iter().copied().map(typed_constant).collect();
    if axis.is_pow2 {
        let ty = &case.parameters[axis.parameters[0]].ty;
        return quote!(::gpu_timing::__private::Dimension::pow2::<#ty>(#(#constants.spec())*, #values));
    }
    let items: Vec<_> =
        axis.parameters.iter().map(|index| format_ident!("__gpu_timing_{index}", span = at(values))).collect();
    let pattern = if axis.axis.is_zipped { quote_spanned!(at(values)=> (#(#items,)*)) } else { quote!(#(#items)*) };
    quote_spanned! {at(values)=>
        ::gpu_timing::__private::Dimension::new([#(#constants.spec()),*], #values, |#pattern| [#(#constants.value(#items)),*])
    }
}

fn configure(options: &Options) -> TokenStream {
    let (private, settings) =
        (quote!(::gpu_timing::__private), Ident::new("__gpu_timing_settings", Span::mixed_site()));
    let fields = options.settings.iter().map(|Assignment { key, value }| match value {
        // The one setting that is a switch as well as a time.
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Bool(_), .. }) if key == "sustained" => {
            quote!(#settings.#key = #private::sustained(#value);)
        }
        _ => quote!(#settings.#key = #private::Assign::convert(#value);),
    });
    let parameters = options.parameters.iter().map(|Assignment { key, value }| {
        let flag = key.unraw().to_string().replace('_', "-");
        quote!(#settings.parameters.insert(::std::borrow::ToOwned::to_owned(#flag), #private::Assign::convert(#value));)
    });
    quote! {
        |#settings| {
            use #private::setting_values::*;
            #(#fields)*
            #(#parameters)*
        }
    }
}

fn run(case: &Case, function: &Function) -> TokenStream {
    let (private, subject, ident) = (quote!(::gpu_timing::__private), subject(case), &function.signature.ident);
    let [call, lent] = ["__gpu_timing_call", "__gpu_timing_subject"].map(|name| Ident::new(name, Span::mixed_site()));
    let variables: Vec<_> = (0..case.parameters.len()).map(variable).collect();
    let constants = (0..case.parameters.len()).map(typed_constant);
    let arguments = Ident::new("__gpu_timing_arguments", Span::mixed_site());
    let returned = match &function.signature.output {
        ReturnType::Type(_, ty) => at(ty),
        ReturnType::Default => Span::mixed_site(),
    };
    let result = Ident::new("__gpu_timing_result", returned);

    let count = case.compiled.iter().map(|axis| axis.values.len()).product();
    let arms = (0..count).map(|variant: usize| {
        let generics = generic_arguments(&case.compiled, variant);
        let pattern = if variant + 1 == count { quote!(_) } else { quote!(#variant) };
        let body = quote! {
            let #result = #ident::<#(#generics),*>(#lent, #(#variables),*);
            #[allow(unused_imports)]
            use #private::returned::{KindOfBoxed as _, KindOfKnown as _, KindOfOther as _};
            let __gpu_timing_kind = (&&#private::returned::Probe(&#result)).error_kind();
            #private::returned::Returned::into_outcome(#result, __gpu_timing_kind)
        };
        quote_spanned! {at(&subject)=>
            #pattern => <#subject as ::gpu_timing::__private::Subject>::drive(#call, #arguments, |#lent, (#(#variables,)*)| { #body }),
        }
    });
    quote! {
        |#call| {
            let #arguments = (#(#constants.read(#call)?,)*);
            match #call.variant() { #(#arms)* }
        }
    }
}

/// The function's generic arguments for one variant. The last axis changes fastest.
fn generic_arguments(axes: &[Compiled], mut variant: usize) -> Vec<TokenStream> {
    let mut arguments = vec![TokenStream::new(); axes.len()];
    for axis in axes.iter().rev() {
        let index = variant % axis.values.len();
        variant /= axis.values.len();
        arguments[axis.position] = match &axis.values {
            CompiledValues::Types(types) => types[index].to_token_stream(),
            CompiledValues::Constants(_, values) => {
                let value = &values[index];
                quote!({ #value })
            }
        };
    }
    arguments
}

/// Only the macro that `type_list!` made knows its types. It is asked to apply the attribute again,
/// with them in the place of its name.
pub fn through_named_list(kind: Kind, axis: &Axis, arguments: TokenStream, item: &TokenStream) -> TokenStream {
    let attribute =
        if kind == Kind::Test { quote!(::gpu_timing::gpu_test) } else { quote!(::gpu_timing::gpu_benchmark) };
    let (mut others, mut other_axes) = (TokenStream::new(), [TokenStream::new(), TokenStream::new()]);
    for argument in split_at_commas(arguments) {
        match argument.as_slice() {
            [TokenTree::Ident(key), _, TokenTree::Group(axes)] if key == "axes" => {
                other_axes = around_values(axes, axis)
            }
            _ => others.extend(quote!(#(#argument)*,)),
        }
    }
    let (list, [before, after]) = (&axis.values, other_axes);
    quote!(#list! { [#attribute] [#others] [#before] [#after] #item })
}

/// The tokens of `axes` before and after the values of `axis`.
fn around_values(axes: &Group, axis: &Axis) -> [TokenStream; 2] {
    let mut sides = [TokenStream::new(), TokenStream::new()];
    let mut side = 0;
    for tokens in split_at_commas(axes.stream()) {
        if matches!(tokens.first(), Some(TokenTree::Ident(name)) if *name == axis.names[0].parameter) {
            let head = &tokens[..tokens.len() - axis.values.clone().into_iter().count()];
            sides[0].extend(quote!(#(#head)*));
            sides[1].extend(quote!(,));
            side = 1;
        } else {
            sides[side].extend(quote!(#(#tokens)*,));
        }
    }
    sides
}

fn split_at_commas(tokens: TokenStream) -> Vec<Vec<TokenTree>> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let parts = tokens.split(|token| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ','));
    parts.filter(|part| !part.is_empty()).map(<[_]>::to_vec).collect()
}
