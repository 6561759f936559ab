//! `#[gpu_benchmark]` and `#[gpu_test]`: [`attr`] and [`function`] parse, [`valid`] checks, and [`expand`](mod@expand)
//! writes the code.

mod attr;
mod expand;
mod function;
mod valid;

use proc_macro2::TokenStream;
use quote::quote;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Benchmark,
    Test,
}

pub fn expand(kind: Kind, arguments: TokenStream, item: TokenStream) -> TokenStream {
    try_expand(kind, arguments, &item).unwrap_or_else(|error| {
        // The item stays, so that one mistake gives one message.
        let error = error.into_compile_error();
        quote!(#error #[allow(dead_code)] #item)
    })
}

fn try_expand(kind: Kind, arguments: TokenStream, item: &TokenStream) -> syn::Result<TokenStream> {
    let function: function::Function = syn::parse2(item.clone())?;
    let options: attr::Options = syn::parse2(arguments.clone())?;
    let case = valid::check(kind, &options, &function)?;
    Ok(match case.named_list {
        Some(list) => expand::through_named_list(kind, list, arguments, item),
        None => expand::registration(kind, &options, &case, &function, item),
    })
}
