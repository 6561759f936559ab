//! `gpu-timing counters`.

use base::{Result, bail, suggest, units};
use clap::{Arg, ArgMatches, Command, value_parser};
use device::api::Metric;
use report::render::terminal::paragraph;

pub(super) fn command() -> Command {
    let device = Arg::new("device").long("device").value_name("INDEX").value_parser(value_parser!(usize));
    let chip = Arg::new("chip").long("chip").value_name("NAME").conflicts_with("device");
    Command::new("counters")
        .about("List the hardware counters that a benchmark's --counters can read")
        .arg(Arg::new("FILTER").help("Part of a name. A whole name also lists the suffixes that it can take"))
        .arg(device.help("The CUDA device whose counters to list [default: 0]"))
        .arg(chip.help("A chip, such as GH100, in place of a device. It needs CUPTI, and no GPU"))
}

pub(super) fn run(matches: &ArgMatches) -> Result<u8> {
    let typed = matches.get_one::<String>("FILTER").map_or("", String::as_str);
    let filter = typed.split('.').next().unwrap_or_default().to_lowercase();
    let (chip, device) = (matches.get_one::<String>("chip"), matches.get_one("device").copied().unwrap_or(0));
    let (chip, all) =
        match device::backends::metrics()?(chip.map(String::as_str), device, &|name| name.contains(&filter)) {
            Ok(listed) => listed,
            Err(cause) if chip.is_none() => bail!("the counters cannot be listed: {cause}. `--chip NAME` needs no GPU"),
            Err(cause) => bail!("the counters cannot be listed: {cause}"),
        };
    let mut chosen: Vec<&Metric> = all.iter().filter(|metric| metric.name.contains(&filter)).collect();
    if chosen.is_empty() {
        bail!("no counter of {chip} matches `{typed}`: {}", suggest::nearest(&filter, all.iter().map(|it| &it.name)));
    }
    tiny_sort::stable::sort_by(&mut chosen, |a, b| a.name.cmp(&b.name));
    let mut text = String::new();
    for metric in &chosen {
        text += &format!("{}{}\n{}\n", metric.name, metric.usual_suffix(), paragraph("    ", &metric.description));
        if metric.name == filter {
            text += &(paragraph("    Suffixes: ", &metric.suffixes.join(" ")) + "\n");
        }
    }
    let count = units::count(chosen.len(), "counter");
    super::print(&format!(
        "{text}\n{count} of {chip}. Each has other suffixes too: give its whole name to see them.\n"
    ))?;
    Ok(0)
}
