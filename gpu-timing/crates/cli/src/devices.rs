//! `gpu-timing devices`.

use base::Result;
use clap::{ArgMatches, Command};
use device::backends::{self, discover};
use gpu_timing::__private::{Inventory, listing};

pub(super) fn command() -> Command {
    Command::new("devices").about("List the devices and their capabilities, and say why a backend has none")
}

pub(super) fn run(_: &ArgMatches) -> Result<u8> {
    let inventory = Inventory::discover(backends::ALL.len(), |backend| Ok(discover(backend)))?;
    super::print(&listing::devices(&inventory))?;
    Ok(0)
}
