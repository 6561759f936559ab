//! Matches the axes with the function's parameters.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{Error, Expr, FnArg, GenericParam, Ident, Lifetime, Pat, Result, Safety, Signature, Token, Type};

use super::Kind;
use super::attr::{Axis, AxisName, Choice, Options};
use super::function::Function;

/// Each combination of compiled values is one copy of the function.
const MAX_VARIANTS: usize = 1024;

pub struct Case<'a> {
    /// The first parameter's type.
    pub subject: Type,
    /// The other parameters, in the function's order.
    pub parameters: Vec<Parameter<'a>>,
    /// In the attribute's order.
    pub compiled: Vec<Compiled<'a>>,
    /// In the attribute's order.
    pub runtime: Vec<Runtime<'a>>,
    pub baseline: Vec<Baseline<'a>>,
    /// An axis whose types come from `type_list!`. If there is one, the rest is incomplete.
    pub named_list: Option<&'a Axis>,
}

pub struct Parameter<'a> {
    pub name: &'a AxisName,
    pub ty: Type,
}

pub struct Compiled<'a> {
    pub name: &'a AxisName,
    /// Where it is among the function's type and const parameters.
    pub position: usize,
    pub values: CompiledValues,
}

pub enum CompiledValues {
    Types(Vec<Type>),
    Constants(Box<Type>, Vec<Expr>),
}

impl CompiledValues {
    pub fn len(&self) -> usize {
        match self {
            Self::Types(types) => types.len(),
            Self::Constants(_, values) => values.len(),
        }
    }
}

pub struct Runtime<'a> {
    pub axis: &'a Axis,
    /// The positions in `Case::parameters` of the axis's names.
    pub parameters: Vec<usize>,
    pub values: Expr,
    /// Whether `values` are exponents.
    pub is_pow2: bool,
}

/// The baseline's value on one axis.
pub enum Baseline<'a> {
    /// An axis whose first value it is.
    Compiled(Compiled<'a>),
    /// `parameter` is a position in `Case::parameters`.
    Runtime { parameter: usize, value: &'a TokenStream },
}

fn refuse<T>(at: impl ToTokens, message: impl std::fmt::Display) -> Result<T> {
    Err(Error::new_spanned(at, message))
}

pub fn check<'a>(kind: Kind, options: &'a Options, function: &Function) -> Result<Case<'a>> {
    let signature = &function.signature;
    check_function(kind, function)?;
    check_keys(kind, options)?;
    let generics: Vec<_> =
        signature.generics.params.iter().filter_map(|generic| Some((generic_name(generic)?, generic))).collect();
    let (subject, declared) = inputs(kind, signature, &generics)?;
    let names = check_names(options, &generics, &declared)?;

    let mut case = Case {
        subject,
        parameters: Vec::new(),
        compiled: Vec::new(),
        runtime: Vec::new(),
        baseline: Vec::new(),
        named_list: None,
    };
    for (ident, ty) in &declared {
        let Some(name) = names.iter().find(|name| is_named(ident, &name.parameter)) else {
            return refuse(ident, format!("`{ident}` has no values: add `{ident} = [...]` to `axes = (...)`"));
        };
        case.parameters.push(Parameter { name, ty: ty.clone() });
    }
    if let Some((ident, _)) = generics.iter().find(|(ident, _)| names.iter().all(|name| name.parameter != **ident)) {
        return refuse(ident, format!("`{ident}` has no values: add `{ident} = [...]` to `axes = (...)`"));
    }

    for axis in &options.axes {
        let generic = axis
            .names
            .iter()
            .find_map(|name| Some((name, generics.iter().position(|(ident, _)| name.parameter == **ident)?)));
        match generic {
            Some((name, _)) if axis.is_zipped => {
                return refuse(
                    &name.parameter,
                    "types and constants cannot be zipped: give this one its own axis, and `skip` the pairs you do not want",
                );
            }
            Some((_, position)) if is_named_list(axis, generics[position].1) => case.named_list = Some(axis),
            Some((name, position)) => {
                case.compiled.push(Compiled { name, position, values: compiled_values(axis, generics[position].1)? })
            }
            None => case.runtime.push(runtime(axis, &case.parameters)?),
        }
    }
    let variants = case.compiled.iter().fold(1usize, |product, axis| product.saturating_mul(axis.values.len()));
    if variants > MAX_VARIANTS {
        return refuse(
            &signature.generics,
            format!("these axes need {variants} copies of the function, and the limit is {MAX_VARIANTS}: shorten them"),
        );
    }
    if case.named_list.is_none() {
        case.baseline = baseline(&options.baseline, &case)?;
    }
    Ok(case)
}

fn baseline<'a>(choices: &'a [Choice], case: &Case<'a>) -> Result<Vec<Baseline<'a>>> {
    let check = |(index, Choice { parameter, value }): (usize, &'a Choice)| {
        let is_it = |other: &Ident| other.unraw() == parameter.unraw();
        if choices[..index].iter().any(|earlier| is_it(&earlier.parameter)) {
            return refuse(parameter, format!("`{parameter}` is given twice: keep one"));
        }
        if let Some(axis) = case.compiled.iter().find(|axis| is_it(&axis.name.parameter)) {
            let values = match &axis.values {
                // A type's label depends on the types beside it.
                CompiledValues::Types(all) => {
                    CompiledValues::Types([&[syn::parse2(value.clone())?], &all[..]].concat())
                }
                CompiledValues::Constants(ty, _) => {
                    CompiledValues::Constants(ty.clone(), vec![syn::parse2(value.clone())?])
                }
            };
            return Ok(Baseline::Compiled(Compiled { values, ..*axis }));
        }
        match case.parameters.iter().position(|known| is_it(&known.name.parameter)) {
            Some(parameter) => Ok(Baseline::Runtime { parameter, value }),
            None => refuse(parameter, format!("`{parameter}` is not an axis: name one from `axes = (...)`")),
        }
    };
    choices.iter().enumerate().map(check).collect()
}

fn check_function(kind: Kind, Function { attributes, signature }: &Function) -> Result<()> {
    if let Some(keyword) = &signature.asyncness {
        return refuse(keyword, "this function cannot be `async`: block on the future inside it");
    }
    if let Safety::Unsafe(keyword) = &signature.safety {
        return refuse(keyword, "this function cannot be `unsafe`: put an `unsafe` block inside it");
    }
    let is_for_libtest = |attribute: &&syn::Attribute| {
        ["test", "ignore", "should_panic"].iter().any(|name| attribute.path().is_ident(name))
    };
    match attributes.iter().find(is_for_libtest) {
        Some(attribute) if kind == Kind::Test => refuse(
            attribute,
            "remove this: `#[gpu_test]` makes the test, and `requires = [...]` says where it is ignored",
        ),
        _ => Ok(()),
    }
}

fn check_keys(kind: Kind, options: &Options) -> Result<()> {
    let is_for_benchmarks = |key: &&Ident| ["tags", "on_request", "baseline"].iter().any(|name| *key == name);
    match options.keys.iter().find(is_for_benchmarks) {
        Some(key) if kind == Kind::Test => refuse(key, format!("only a benchmark has `{key}`: remove it")),
        _ => Ok(()),
    }
}

fn generic_name(generic: &GenericParam) -> Option<&Ident> {
    match generic {
        GenericParam::Type(generic) => Some(&generic.ident),
        GenericParam::Const(generic) => Some(&generic.ident),
        GenericParam::Lifetime(_) => None,
    }
}

type Generics<'a> = [(&'a Ident, &'a GenericParam)];

/// The first parameter's type, and the names and types of the rest.
fn inputs(kind: Kind, signature: &Signature, generics: &Generics) -> Result<(Type, Vec<(Ident, Type)>)> {
    let mut typed = Vec::new();
    for input in &signature.inputs {
        let FnArg::Typed(input) = input else {
            return refuse(input, "this attribute goes on a free function, not on a method");
        };
        let is_generic = |ident: &Ident| ident == "impl" || generics.iter().any(|(generic, _)| *generic == ident);
        if let Some(ident) = find_ident(input.ty.to_token_stream(), &is_generic) {
            return refuse(
                ident,
                "a parameter's type cannot be generic: name one type, and convert inside the function",
            );
        }
        let mut ty = (*input.ty).clone();
        StaticLifetimes.visit_type_mut(&mut ty);
        typed.push((&input.pat, ty));
    }
    if typed.is_empty() {
        let first = if kind == Kind::Test { "gpu: &OpenCl" } else { "bench: &mut Bench<Cuda>" };
        return refuse(
            &signature.ident,
            format!("the first parameter says where this runs: write `{first}`, or the same for another backend"),
        );
    }
    let (_, subject) = typed.remove(0);
    let named = typed.into_iter().map(|(pattern, ty)| match &**pattern {
        Pat::Ident(pattern) => Ok((pattern.ident.clone(), ty)),
        _ => refuse(pattern, "give this parameter a plain name, so that an axis can be named after it"),
    });
    Ok((subject, named.collect::<Result<_>>()?))
}

/// The function's own lifetimes mean nothing outside it, and every argument is `'static`.
struct StaticLifetimes;

impl VisitMut for StaticLifetimes {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        *lifetime = Lifetime::new("'static", lifetime.span());
    }
}

fn find_ident(tokens: TokenStream, wanted: &dyn Fn(&Ident) -> bool) -> Option<Ident> {
    tokens.into_iter().find_map(|token| match token {
        TokenTree::Ident(ident) if wanted(&ident) => Some(ident),
        TokenTree::Group(group) => find_ident(group.stream(), wanted),
        _ => None,
    })
}

/// An unused parameter may start with `_` while its axis does not.
fn is_named(parameter: &Ident, axis: &Ident) -> bool {
    parameter.unraw() == axis.unraw() || parameter.unraw() == format!("_{}", axis.unraw())
}

fn check_names<'a>(options: &'a Options, generics: &Generics, declared: &[(Ident, Type)]) -> Result<Vec<&'a AxisName>> {
    let known: Vec<_> =
        generics.iter().map(|(ident, _)| *ident).chain(declared.iter().map(|(ident, _)| ident)).collect();
    let names: Vec<_> = options.axes.iter().flat_map(|axis| &axis.names).collect();
    for (index, name) in names.iter().enumerate() {
        let ident = &name.parameter;
        if !known.iter().any(|known| is_named(known, ident)) {
            let known: Vec<_> = known.iter().map(|known| format!("`{known}`")).collect();
            let choice = if known.is_empty() {
                String::new()
            } else {
                format!(", or name the axis after one of {}", known.join(", "))
            };
            return refuse(ident, format!("the function has no parameter `{ident}` after its first: add it{choice}"));
        }
        let is_repeated = |earlier: &&&AxisName| {
            is_named(&earlier.parameter, ident)
                || is_named(ident, &earlier.parameter)
                || earlier.shown() == name.shown()
        };
        if let Some(earlier) = names[..index].iter().find(is_repeated) {
            return refuse(ident, format!("there is already an axis `{}`: keep one", earlier.shown()));
        }
        if let Some(display) =
            name.display.as_ref().filter(|display| display.value().is_empty() || display.value().contains('='))
        {
            return refuse(
                display,
                "an axis's name cannot be empty or hold `=`, because `-a NAME=VALUES` could not select it",
            );
        }
    }
    Ok(names)
}

fn is_named_list(axis: &Axis, generic: &GenericParam) -> bool {
    matches!(generic, GenericParam::Type(_)) && syn::parse2::<syn::Path>(axis.values.clone()).is_ok()
}

fn compiled_values(axis: &Axis, generic: &GenericParam) -> Result<CompiledValues> {
    let example = if matches!(generic, GenericParam::Const(_)) { "[4, 8]" } else { "[f32, f64]" };
    let help = format!("these values are compiled in, so list them: `{} = {example}`", axis.names[0].parameter);
    let mut tokens = axis.values.clone().into_iter();
    let (Some(TokenTree::Group(list)), None) = (tokens.next(), tokens.next()) else {
        return refuse(&axis.values, help);
    };
    let values = match generic {
        GenericParam::Const(generic) => Punctuated::<Expr, Token![,]>::parse_terminated
            .parse2(list.stream())
            .map(|values| CompiledValues::Constants(Box::new(generic.ty.clone()), values.into_iter().collect())),
        _ => Punctuated::<Type, Token![,]>::parse_terminated
            .parse2(list.stream())
            .map(|types| CompiledValues::Types(types.into_iter().collect())),
    };
    match values {
        Ok(values) if values.len() > 0 => Ok(values),
        _ => refuse(&axis.values, help),
    }
}

fn runtime<'a>(axis: &'a Axis, parameters: &[Parameter]) -> Result<Runtime<'a>> {
    let position = |name: &AxisName| parameters.iter().position(|parameter| std::ptr::eq(parameter.name, name));
    let parameters = axis.names.iter().filter_map(position).collect();
    let (values, is_pow2) = match syn::parse2(axis.values.clone())? {
        Expr::Call(call) if matches!(&*call.func, Expr::Path(path) if path.path.is_ident("pow2")) => {
            if axis.is_zipped || call.args.len() != 1 {
                return refuse(
                    call,
                    "`pow2` takes the exponents of one axis: write `n = pow2(10..=20)` or `n = pow2([10, 20])`",
                );
            }
            (call.args[0].clone(), true)
        }
        Expr::Array(array) if array.elems.is_empty() => return refuse(array, "an axis needs at least one value"),
        Expr::Lit(literal) => {
            return refuse(&literal, format!("an axis is a list: write `[{}]`", literal.to_token_stream()));
        }
        values => (values, false),
    };
    if let (Expr::Array(rows), true) = (&values, axis.is_zipped) {
        let count = axis.names.len();
        let is_wrong = |row: &&Expr| {
            matches!(row, Expr::Lit(_)) || matches!(row, Expr::Tuple(tuple) if tuple.elems.len() != count)
        };
        if let Some(row) = rows.elems.iter().find(is_wrong) {
            return refuse(
                row,
                format!("this axis zips {count} parameters, so each of its values is a tuple of {count}"),
            );
        }
    }
    Ok(Runtime { axis, parameters, values, is_pow2 })
}
