//! Picks the benchmarks that the command line asks for, and applies its flags to them.

mod numbers;
mod overrides;
mod relative;

use base::{Result, bail, error, suggest};
use measure::stopping::Criterion;
use regex_lite::Regex;

use self::overrides::Override;
use crate::runner::flags::{Options, Scope};
use crate::suite::{Definition, Selection, on_request};

/// It selects something, unless the program is one of many.
pub(super) fn select(catalog: &[Vec<Definition>], options: &Options) -> Result<Vec<Selection>> {
    let no_flags = Scope::default();
    let mut picked: Vec<(usize, &Scope)> = match options.benchmarks.as_slice() {
        [] => (0..catalog.len()).map(|index| (index, &no_flags)).collect(),
        named => named.iter().map(|(name, scope)| Ok((find(catalog, name)?, scope))).collect::<Result<_>>()?,
    };
    filter(catalog, options, &mut picked)?;
    if picked.is_empty() {
        return Ok(Vec::new());
    }
    let left_out = left_out(catalog, options);
    picked.retain(|(index, _)| !left_out.contains(&catalog[*index][0].name.as_str()));

    let parse = |scope: &Scope| scope.axes.iter().map(|text| Override::parse(text)).collect::<Result<Vec<_>>>();
    let global = parse(&options.global)?;
    require_axes(&global, picked.iter().map(|&(index, _)| &catalog[index][0]), "no selected benchmark has an axis")?;
    let relative_to = relative::parse(&options.global.relative_to)?;
    require_axes(
        &relative_to,
        picked.iter().map(|&(index, _)| &catalog[index][0]),
        "no selected benchmark has an axis",
    )?;
    let select = |(index, scope): (usize, &Scope)| {
        let (own, mut parts) = (parse(scope)?, catalog[index].clone());
        let name = &catalog[index][0].name;
        require_axes(&own, [&parts[0]].into_iter(), &format!("`{name}` has no axis"))?;
        let own_relative_to = relative::parse(&scope.relative_to)?;
        require_axes(&own_relative_to, [&parts[0]].into_iter(), &format!("`{name}` has no axis"))?;
        for part in &mut parts {
            options.global.apply(&mut part.settings)?;
            scope.apply(&mut part.settings)?;
            Criterion::chosen(&part.settings).map_err(|cause| error!("`{name}`: {cause}"))?;
            overrides::apply(global.iter().chain(&own), &mut part.dimensions)
                .map_err(|cause| error!("`{name}`: {cause}"))?;
            relative::apply(relative_to.iter().chain(&own_relative_to), part)?;
        }
        Ok(Selection {
            index,
            parts,
            devices: scope.devices.clone().or(options.global.devices.clone()).unwrap_or_default(),
        })
    };
    picked.into_iter().map(select).collect()
}

/// The benchmarks that run only on request, when nothing was requested.
pub(super) fn left_out<'a>(catalog: &'a [Vec<Definition>], options: &Options) -> Vec<&'a str> {
    let is_plain = !options.chooses_benchmarks() && options.list.is_none();
    if is_plain { on_request(catalog) } else { Vec::new() }
}

fn names(catalog: &[Vec<Definition>]) -> impl Iterator<Item = &str> {
    catalog.iter().map(|parts| parts[0].name.as_str())
}

fn find(catalog: &[Vec<Definition>], name: &str) -> Result<usize> {
    match (names(catalog).position(|known| known == name), name.parse::<usize>()) {
        (Some(index), _) => Ok(index),
        (None, Ok(index)) if index < catalog.len() => Ok(index),
        (None, Ok(index)) => {
            bail!("there is no benchmark {index}: `--list` numbers them from 0 to {}", catalog.len() - 1)
        }
        (None, Err(_)) => bail!("there is no benchmark `{name}`: {}", suggest::nearest(name, names(catalog))),
    }
}

fn filter(catalog: &[Vec<Definition>], options: &Options, picked: &mut Vec<(usize, &Scope)>) -> Result<()> {
    let tags = |index: usize| catalog[index].iter().flat_map(|part| part.tags.iter().copied());
    let all_tags = || (0..catalog.len()).flat_map(tags);
    if let Some(tag) = options.tags.iter().find(|tag| !options.is_one_of_many && !all_tags().any(|known| known == *tag))
    {
        bail!("no benchmark has the tag `{tag}`: {}", suggest::nearest(tag, all_tags()));
    }
    let compile = |filter: &String| {
        let pattern = if options.exact { format!("^{}$", regex_lite::escape(filter)) } else { filter.clone() };
        let regex = Regex::new(&pattern)
            .map_err(|cause| error!("the filter `{filter}` is not a regular expression: {cause}"))?;
        if !options.is_one_of_many && !names(catalog).any(|name| regex.is_match(name)) {
            bail!("the filter `{filter}` matches no benchmark: {}", suggest::nearest(filter, names(catalog)));
        }
        Ok(regex)
    };
    let filters = options.filters.iter().map(compile).collect::<Result<Vec<_>>>()?;
    picked.retain(|&(index, _)| {
        (filters.is_empty() || filters.iter().any(|regex| regex.is_match(&catalog[index][0].name)))
            && (options.tags.is_empty() || tags(index).any(|tag| options.tags.iter().any(|wanted| wanted == tag)))
    });
    if picked.is_empty() && !options.is_one_of_many {
        bail!("no benchmark matches `-b`, the filter and `--tag` together: give fewer of them");
    }
    Ok(())
}

/// Refuses an override that names an axis which none of `benchmarks` has.
fn require_axes<'a>(
    overrides: &[Override],
    benchmarks: impl Iterator<Item = &'a Definition>,
    lacks: &str,
) -> Result<()> {
    let axes: Vec<_> =
        benchmarks.flat_map(|definition| &definition.dimensions).flat_map(|dimension| &dimension.axes).collect();
    match overrides.iter().find(|each| !axes.iter().any(|axis| each.is_for(axis))) {
        Some(Override { names, .. }) => {
            bail!("{lacks} `{}`: {}", names[0], suggest::nearest(&names[0], axes.iter().map(|axis| &axis.name)))
        }
        None => Ok(()),
    }
}
