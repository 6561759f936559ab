//! Picks the benchmarks that the command line asks for, and applies its flags to them.

use regex_lite::Regex;

use super::overrides::{self, Override};
use super::relative;
use crate::error::{Result, bail, error};
use crate::measure::stopping::Criterion;
use crate::registry::Listed;
use crate::runner::devices::Choice;
use crate::runner::flags::{Options, Scope};
use crate::runner::suggest;

/// One benchmark as this run will measure it.
pub(in crate::runner) struct Selection {
    /// Its position in the catalog, which `-b` takes.
    pub index: usize,
    /// The functions that share its name, one for each backend.
    pub parts: Vec<Listed>,
    pub devices: Choice,
}

impl Selection {
    pub fn name(&self) -> &'static str {
        self.parts[0].entry.name
    }
}

pub(in crate::runner) fn select(catalog: &[Vec<Listed>], options: &Options) -> Result<Vec<Selection>> {
    let no_flags = Scope::default();
    let mut picked: Vec<(usize, &Scope)> = match options.benchmarks.as_slice() {
        [] => (0..catalog.len()).map(|index| (index, &no_flags)).collect(),
        named => named.iter().map(|(name, scope)| Ok((find(catalog, name)?, scope))).collect::<Result<_>>()?,
    };
    filter(catalog, options, &mut picked)?;
    let left_out = left_out(catalog, options);
    picked.retain(|(index, _)| !left_out.contains(&catalog[*index][0].entry.name));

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
        let name = parts[0].entry.name;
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

/// The benchmarks that run only on request, when nothing was requested. If that is all of them, they run.
pub(in crate::runner) fn left_out(catalog: &[Vec<Listed>], options: &Options) -> Vec<&'static str> {
    let is_plain = options.benchmarks.is_empty()
        && options.filters.is_empty()
        && options.tags.is_empty()
        && options.list.is_none();
    let on_request = catalog.iter().filter(|parts| is_plain && parts.iter().any(|part| part.entry.on_request));
    let names: Vec<_> = on_request.map(|parts| parts[0].entry.name).collect();
    if names.len() == catalog.len() { Vec::new() } else { names }
}

fn names(catalog: &[Vec<Listed>]) -> impl Iterator<Item = &'static str> {
    catalog.iter().map(|parts| parts[0].entry.name)
}

fn find(catalog: &[Vec<Listed>], name: &str) -> Result<usize> {
    match (names(catalog).position(|known| known == name), name.parse::<usize>()) {
        (Some(index), _) => Ok(index),
        (None, Ok(index)) if index < catalog.len() => Ok(index),
        (None, Ok(index)) => {
            bail!("there is no benchmark {index}: `--list` numbers them from 0 to {}", catalog.len() - 1)
        }
        (None, Err(_)) => bail!("there is no benchmark `{name}`: {}", suggest::nearest(name, names(catalog))),
    }
}

fn filter(catalog: &[Vec<Listed>], options: &Options, picked: &mut Vec<(usize, &Scope)>) -> Result<()> {
    let tags = |index: usize| catalog[index].iter().flat_map(|part| part.entry.tags.iter().copied());
    let all_tags = || (0..catalog.len()).flat_map(tags);
    if let Some(tag) = options.tags.iter().find(|tag| !all_tags().any(|known| known == *tag)) {
        bail!("no benchmark has the tag `{tag}`: {}", suggest::nearest(tag, all_tags()));
    }
    let compile = |filter: &String| {
        let pattern = if options.exact { format!("^{}$", regex_lite::escape(filter)) } else { filter.clone() };
        let regex = Regex::new(&pattern)
            .map_err(|cause| error!("the filter `{filter}` is not a regular expression: {cause}"))?;
        if !names(catalog).any(|name| regex.is_match(name)) {
            bail!("the filter `{filter}` matches no benchmark: {}", suggest::nearest(filter, names(catalog)));
        }
        Ok(regex)
    };
    let filters = options.filters.iter().map(compile).collect::<Result<Vec<_>>>()?;
    picked.retain(|&(index, _)| {
        (filters.is_empty() || filters.iter().any(|regex| regex.is_match(catalog[index][0].entry.name)))
            && (options.tags.is_empty() || tags(index).any(|tag| options.tags.iter().any(|wanted| wanted == tag)))
    });
    if picked.is_empty() {
        bail!("no benchmark matches `-b`, the filter and `--tag` together: give fewer of them");
    }
    Ok(())
}

/// Refuses an override that names an axis which none of `benchmarks` has.
fn require_axes<'a>(overrides: &[Override], benchmarks: impl Iterator<Item = &'a Listed>, lacks: &str) -> Result<()> {
    let axes: Vec<_> = benchmarks.flat_map(|listed| &listed.dimensions).flat_map(|dimension| &dimension.axes).collect();
    match overrides.iter().find(|each| !axes.iter().any(|axis| each.is_for(axis))) {
        Some(Override { names, .. }) => {
            bail!("{lacks} `{}`: {}", names[0], suggest::nearest(&names[0], axes.iter().map(|axis| axis.name)))
        }
        None => Ok(()),
    }
}
