//! Which states a run has, without making them until they are needed.

mod numbers;
mod overrides;
mod points;
mod relative;
mod select;

pub(super) use points::{axes, count, points};
pub(super) use select::{Selection, left_out, select};

use super::devices::Inventory;
use crate::error::{Result, bail};
use crate::registry::{Listed, MAX_STATES};
use crate::results::Device;

/// One function on one device, over all the points of its axes.
pub(super) struct Leg<'a> {
    /// The position of its [`Selection`].
    pub selection: usize,
    pub listed: &'a Listed,
    pub device: &'a Device,
}

/// The legs in the order in which they run.
pub(super) fn legs<'a>(selections: &'a [Selection], inventory: &'a Inventory) -> Result<Vec<Leg<'a>>> {
    let mut legs = Vec::new();
    for (index, selection) in selections.iter().enumerate() {
        for device in inventory.pick(&selection.devices)? {
            let listed = selection.parts.iter().find(|part| part.entry.backend == device.info.backend);
            legs.extend(listed.map(|listed| Leg { selection: index, listed, device }));
        }
    }
    check_size(legs.iter().map(|leg| count(&leg.listed.dimensions)))?;
    Ok(legs)
}

pub(super) fn check_size(counts: impl Iterator<Item = usize>) -> Result<()> {
    if counts.fold(0, usize::saturating_add) > MAX_STATES {
        bail!(
            "the plan has more than a million states, which is the limit: choose fewer with `-b`, `-a` or `--devices`"
        );
    }
    Ok(())
}
