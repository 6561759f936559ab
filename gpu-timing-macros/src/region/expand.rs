//! Checks the function, and writes it out with its guard.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Error, FnArg, Ident, Pat, Result, Signature};

use super::attr::Options;
use super::function::Function;

pub fn guarded(options: &Options, function: &Function) -> Result<TokenStream> {
    let Function { attributes, visibility, signature, braces, inner_attributes, statements } = function;
    if let Some(token) = &signature.asyncness {
        let message = "an `async fn` cannot be a region, since it can move to another thread while it is open: \
                       put `#[gpu_region]` on the plain function that queues the work";
        return Err(Error::new(token.span, message));
    }
    if let Some(token) = &signature.constness {
        return Err(Error::new(
            token.span,
            "a `const fn` cannot be a region, since it cannot read a clock: remove `const`",
        ));
    }
    let name = options
        .name
        .as_ref()
        .map_or_else(|| signature.ident.unraw().to_string().to_token_stream(), |name| quote!(#name));
    let on = match &options.on {
        Some(on) => Some(quote!(, on = #on)),
        None => target_parameter(signature)?.map(|parameter| quote!(, on = #parameter)),
    };
    let label = options.label.as_ref().map(|label| quote!(, label = #label));
    let guard = Ident::new("_region", Span::mixed_site());
    let mut tokens = quote!(#(#attributes)* #visibility #signature);
    braces.surround(&mut tokens, |tokens| {
        tokens.extend(quote! {
            #(#inner_attributes)*
            let #guard = ::gpu_timing::region!(#name #on #label);
            { #statements }
        });
    });
    Ok(tokens)
}

fn target_parameter(signature: &Signature) -> Result<Option<&Ident>> {
    let mut found = signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(typed) => match &*typed.pat {
            Pat::Ident(binding) if binding.ident == "stream" || binding.ident == "queue" => Some(&binding.ident),
            _ => None,
        },
        FnArg::Receiver(_) => None,
    });
    match (found.next(), found.next()) {
        (_, Some(second)) => {
            Err(Error::new(second.span(), "there is both a `stream` and a `queue`: choose one with `on = ...`"))
        }
        (only, None) => Ok(only),
    }
}
