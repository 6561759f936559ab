//! `gpu-timing devices`.

use clap::{ArgMatches, Command};

use crate::device::{BACKENDS, discover};
use crate::error::Result;
use crate::runner::listing;
use crate::suite::devices::Inventory;

#[inline]
pub(super) fn command() -> Command {
    Command::new("devices").about("List the devices and their capabilities, and say why a backend has none")
}

#[inline]
pub(super) fn run(_: &ArgMatches) -> Result<u8> {
    let inventory = Inventory::discover(BACKENDS.len(), |backend| Ok(discover(backend)))?;
    super::print(&listing::devices(&inventory))?;
    Ok(0)
}
