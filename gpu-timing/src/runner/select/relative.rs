//! `--relative-to AXIS=VALUE`.

use base::{Result, bail, error};

use super::overrides::{self, Override};
use crate::suite::Definition;

pub(super) fn parse(texts: &[String]) -> Result<Vec<Override>> {
    let parse = |text: &String| {
        Override::parse(text).map_err(|_| error!("--relative-to `{text}`: write AXIS=VALUE, such as `variant=naive`"))
    };
    texts.iter().map(parse).collect()
}

/// Replaces the attribute's baseline, if any of `chosen` names one of the function's axes.
pub(super) fn apply<'a>(
    chosen: impl DoubleEndedIterator<Item = &'a Override> + Clone,
    definition: &mut Definition,
) -> Result<()> {
    let mut resolve = || {
        let mut narrowed = definition.dimensions.clone();
        overrides::apply(chosen.clone(), &mut narrowed)?;
        let mut wanted = Vec::new();
        for dimension in &narrowed {
            for (column, axis) in dimension.axes.iter().enumerate() {
                if chosen.clone().any(|each| each.is_for(axis)) {
                    match &dimension.rows[..] {
                        [first, rest @ ..] if rest.iter().all(|row| row[column] == first[column]) => {
                            wanted.push((axis.name.clone(), first[column].clone()));
                        }
                        _ => bail!("give one value of `{}`; for another axis, repeat the flag", axis.name),
                    }
                }
            }
        }
        if !wanted.is_empty() {
            definition.choose_baseline(&wanted)?;
        }
        Result::<()>::Ok(())
    };
    resolve().map_err(|cause| error!("--relative-to, for `{}`: {cause}", definition.name))
}
