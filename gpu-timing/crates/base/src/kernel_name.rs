//! Kernels' names, as people read them.

use cpp_demangle::{DemangleOptions, Symbol};

/// Past this, a short name loses its innermost template arguments.
const COMFORTABLE_CHARS: usize = 56;

fn demangled(symbol: &str, options: DemangleOptions) -> String {
    // The demangler would take a plain `f` for the type `float`.
    let parsed = Some(symbol).filter(|symbol| symbol.starts_with("_Z")).and_then(|symbol| Symbol::new(symbol).ok());
    parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok()).unwrap_or_else(|| symbol.to_owned())
}

/// With its parameters, so that overloads differ.
pub fn full(symbol: &str) -> String {
    demangled(symbol, DemangleOptions::new().no_return_type())
}

pub fn without_parameters(symbol: &str) -> String {
    demangled(symbol, DemangleOptions::new().no_params().no_return_type())
}

/// A demangled name without namespaces, and with only as many levels of template arguments as are easy to read.
pub fn short(name: &str) -> String {
    let plain = without_scopes(&name.replace("(anonymous namespace)", "anonymous").replace(" >", ">"));
    let fitting = (1..8).rev().map(|depth| down_to(&plain, depth)).find(|it| it.chars().count() <= COMFORTABLE_CHARS);
    // The first level stays, since it is often all that tells a library's kernels apart.
    fitting.unwrap_or_else(|| down_to(&plain, 1))
}

/// Cuts the middle out, since generated names differ at both ends.
pub fn within(name: &str, chars: usize) -> String {
    let all: Vec<_> = name.chars().collect();
    if all.len() <= chars {
        return name.to_owned();
    }
    let tail = chars / 3;
    all[..chars - tail - 1].iter().chain(&['…']).chain(&all[all.len() - tail..]).collect()
}

fn without_scopes(name: &str) -> String {
    let mut plain = String::new();
    for (index, part) in name.split("::").enumerate() {
        let kept = plain.trim_end_matches(|character: char| character.is_alphanumeric() || character == '_').len();
        match index > 0 && kept == plain.len() {
            // The scope is a template or a function, which says more than what is in it.
            true => plain += "::",
            false => plain.truncate(kept),
        }
        plain += part;
    }
    plain
}

fn down_to(name: &str, most: usize) -> String {
    let (mut kept, mut depth) = (String::new(), 0usize);
    for character in name.chars() {
        depth -= usize::from(character == '>' && depth > 0);
        kept.extend((depth <= most).then_some(character));
        depth += usize::from(character == '<');
        kept.extend((character == '<' && depth == most + 1).then_some('…'));
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_is_read_and_a_plain_name_is_kept() {
        assert_eq!(
            [without_parameters("_Z4axpyIfEvPT_"), full("_Z4axpyIfEvPT_")],
            ["axpy<float>", "axpy<float>(float*)"]
        );
        for name in ["f", "_Zbroken", "copy to the device", "a>b<"] {
            assert_eq!([short(&without_parameters(name)), full(name)], [name, name]);
        }
    }

    #[test]
    fn a_short_name_keeps_what_tells_kernels_apart() {
        for (name, expected) in [
            ("ns::(anonymous namespace)::scan<std::plus<int> >", "scan<plus<int>>"),
            (
                "at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, std::array<char*, 3> >",
                "vectorized_elementwise_kernel<4, CUDAFunctor_add<…>, array<…>>",
            ),
            (
                "cub::Reduce<cub::Policy<float, int>::Policy600, float*>",
                "Reduce<Policy<float, int>::Policy600, float*>",
            ),
        ] {
            assert_eq!(short(name), expected);
        }
        assert_eq!([within("abcdefghijklm", 9), within("語語語", 3)], ["abcde…klm", "語語語"]);
    }
}
