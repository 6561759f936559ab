//! `#[gpu_region]`: one guard in front of the function's body, or a wrapper around an `async fn`'s.

mod attr;
mod expand;
mod function;
pub mod name;
mod target;

use proc_macro2::TokenStream;
use quote::quote;

pub fn expand(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let expanded = syn::parse2(item.clone()).and_then(|function| expand::guarded(&syn::parse2(arguments)?, &function));
    expanded.unwrap_or_else(|error| {
        // The item stays, so that one mistake gives one message.
        let error = error.into_compile_error();
        quote!(#error #item)
    })
}
