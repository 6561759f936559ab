//! The attributes of gpu-timing, which documents and re-exports them. They parse, check and expand;
//! all logic is in that crate.

mod axis_value;
mod case;
mod region;

use proc_macro::TokenStream;

use self::case::Kind;

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn gpu_benchmark(arguments: TokenStream, item: TokenStream) -> TokenStream {
    case::expand(Kind::Benchmark, arguments.into(), item.into()).into()
}

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn gpu_test(arguments: TokenStream, item: TokenStream) -> TokenStream {
    case::expand(Kind::Test, arguments.into(), item.into()).into()
}

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn gpu_region(arguments: TokenStream, item: TokenStream) -> TokenStream {
    region::expand(arguments.into(), item.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn if_constant_name(input: TokenStream) -> TokenStream {
    region::name::choose(input.into()).into()
}

/// Lets an enum with no fields be an axis. Its variants' names are the values in outputs and flags.
#[proc_macro_derive(AxisValue)]
pub fn axis_value(item: TokenStream) -> TokenStream {
    axis_value::expand(&syn::parse_macro_input!(item)).into()
}
