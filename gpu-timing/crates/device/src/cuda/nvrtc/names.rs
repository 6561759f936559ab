//! The names of a program's kernels, as its source spells them.

use base::sorted;

/// A kernel that a compiled program holds.
#[derive(Debug, Clone, PartialEq)]
pub(in crate::cuda) struct Kernel {
    /// What the driver knows it by.
    pub symbol: String,
    /// With its namespaces, and with `<...>` for a template's arguments.
    pub name: String,
}

pub(super) fn kernels_in(ptx: &str) -> Vec<Kernel> {
    let symbol_in = |line: &str| {
        let mut words = line.split([' ', '\t', '(']).filter(|word| !word.is_empty());
        words.by_ref().take_while(|word| word.starts_with('.')).find(|&word| word == ".entry")?;
        words.next().map(String::from)
    };
    let kernel = |symbol: String| Kernel { name: demangled(&symbol).unwrap_or_else(|| symbol.clone()), symbol };
    // A kernel that another launches is declared before it is defined.
    sorted::distinct(ptx.lines().filter_map(symbol_in)).into_iter().map(kernel).collect()
}

/// Reads only as far as the name, in which each part follows its length: `_ZN2my5twiceEPf` is `my::twice`.
fn demangled(symbol: &str) -> Option<String> {
    let rest = symbol.strip_prefix("_Z")?;
    let (is_nested, mut rest, mut parts) = (rest.starts_with('N'), rest.trim_start_matches(['N', 'L']), Vec::new());
    while parts.is_empty() || (is_nested && rest.starts_with(|c: char| c.is_ascii_digit())) {
        let (length, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (part, after) = after.split_at_checked(length.parse().ok()?)?;
        parts.push(part);
        rest = after.strip_prefix('L').unwrap_or(after);
    }
    // A name in an unnamed namespace is written without it.
    parts.retain(|part| !part.starts_with("_GLOBAL__N") && !part.starts_with("_INTERNAL_"));
    Some(parts.join("::") + if rest.starts_with('I') { "<...>" } else { "" })
}

/// A template that nothing instantiates leaves no trace in the program, so these are looked for in its text.
fn templates_in(source: &str) -> impl Iterator<Item = String> {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    source.split([';', '{', '}']).filter_map(move |declaration| {
        let (_, rest) = declaration.split_once("template")?.1.split_once("__global__")?;
        let mut before_brackets = rest.split('(').filter_map(|text| text.trim_end().rsplit(|c| !is_in_name(c)).next());
        // Attributes, such as `__launch_bounds__`, have brackets too.
        before_brackets.find(|name| !name.is_empty() && !name.starts_with("__")).map(|name| format!("{name}<...>"))
    })
}

/// Says which names there are to choose from.
pub(in crate::cuda) fn choices(kernels: &[Kernel], source: &str) -> String {
    let mut names: Vec<_> = kernels.iter().map(|kernel| kernel.name.clone()).chain(templates_in(source)).collect();
    tiny_sort::stable::sort(&mut names);
    names.dedup();
    if names.is_empty() { "it has no `__global__` function".into() } else { format!("it has `{}`", names.join("`, `")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_are_listed_as_the_source_spells_them() {
        let ptx = "// .entry comment(\n.visible .entry plain(\n.func _Z6helperv(\n.visible .entry _Z5twicePf(\n\
                   .entry _ZN2my4deep1kEv()\n.weak .entry _Z4tileILi4EEvPf(\n.entry _ZN12_GLOBAL__N_16hiddenEv(";
        let source = "template <int N> __global__ void __launch_bounds__(64) unused (int *x) {}\n\
                      template <class T> T helper(T x) { return x; } __global__ void twice(float *x) {}\n\
                      template <int N>\n__global__ void tile(float *x) {}";
        assert_eq!(kernels_in(&[ptx; 2].join("\n")).iter().filter(|kernel| kernel.symbol == "_Z5twicePf").count(), 1);
        assert_eq!(
            choices(&kernels_in(ptx), source),
            "it has `hidden`, `my::deep::k`, `plain`, `tile<...>`, `twice`, `unused<...>`"
        );
        assert_eq!(choices(&[], "int x;"), "it has no `__global__` function");
    }

    #[test]
    fn a_symbol_that_is_cut_short_is_not_demangled() {
        assert_eq!(["_Z", "_Z9k", "_ZN2my9k", "_Zplv"].map(demangled), [const { None }; 4]);
    }
}
