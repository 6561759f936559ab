//! The flags and their help.

use std::path::PathBuf;

use base::{Result, bail};
use clap::{Arg, ArgAction, Command, value_parser};
use measure::stopping::Criterion;
use results::settings::{FLAGS, OPTIONAL_SECONDS};

const AXIS_SYNTAX: &str = "\
Axis values (-a):
  n=5   n=[1,2,4]   n=1, 2, 4     One value, or a list
  n=[1:9]   n=[1:9:2]             A range that includes its end, with a stride of 1 or as given
  n[pow2]=[10:20]                 Exponents, in any of those forms
  n=1e6,2^20,1_000,64Ki           Numbers as people type them
  name='a, b',c                   Quotes keep a comma or a bracket in a string
  T=[F32,F64]   layout=Row        Types and enums: some of those that were compiled
  m=64                            One of zipped axes: the rows that have these values
  (m,n)=[(64,128),(32,8)]         All of zipped axes: new rows

Exit status: 0 if no state failed, 1 if one did, 2 if the command was refused, 130 if interrupted.
With --baseline or --against: 0 if there is no regression, 1 for a regression or a new failure, 2 on an error
or for missing evidence.";

/// Every criterion's parameters, with their help. Criteria may share one.
pub(super) fn parameters() -> Result<Vec<(&'static str, String)>> {
    let (mut parameters, taken) = (Vec::<(&str, String)>::new(), command(&[]));
    for criterion in Criterion::all() {
        for parameter in criterion.parameters {
            let name = parameter.name;
            let is_taken = |flag: &Arg| {
                flag.get_id() == name
                    || flag.get_long() == Some(name)
                    || flag.get_all_aliases().is_some_and(|all| all.contains(&name))
            };
            let is_word =
                name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '-');
            if !is_word || ["help", "version"].contains(&name) || taken.get_arguments().any(is_taken) {
                bail!(
                    "the stopping criterion `{}` cannot have a parameter `{name}`: give it an unused name of letters, digits and hyphens",
                    criterion.name
                );
            }
            let help = format!("{}: {} [default: {}]", criterion.name, parameter.help, parameter.default);
            match parameters.iter_mut().find(|(known, _)| *known == name) {
                Some((_, known)) => *known += &format!("\n{help}"),
                None => parameters.push((name, help)),
            }
        }
    }
    Ok(parameters)
}

fn switch(long: &'static str, help: &'static str) -> Arg {
    Arg::new(long).long(long).action(ArgAction::SetTrue).help(help)
}

fn valued(long: &'static str, value_name: &'static str, help: impl Into<String>) -> Arg {
    Arg::new(long)
        .long(long)
        .value_name(value_name)
        .action(ArgAction::Append)
        .allow_negative_numbers(true)
        .help(help.into())
}

fn output(long: &'static str, help: &'static str) -> Arg {
    valued(long, "PATH", help).value_parser(value_parser!(PathBuf))
}

pub(super) fn command(parameters: &[(&'static str, String)]) -> Command {
    let settings = FLAGS.iter().map(|flag| {
        let default = flag.default.trim_matches('"').rsplit("::").next().unwrap_or_default().to_lowercase();
        let default =
            if ["none", "false", ""].contains(&&*default) { String::new() } else { format!(" [default: {default}]") };
        let argument = Arg::new(flag.field)
            .long(flag.long())
            .action(ArgAction::Append)
            .help(format!("{}{default}", flag.help.trim()));
        match flag.value_name {
            Some(OPTIONAL_SECONDS) => {
                argument.value_name("SECONDS").num_args(0..=1).require_equals(true).default_missing_value("true")
            }
            Some(name) => argument.value_name(name).allow_negative_numbers(true),
            None => argument.num_args(0).default_missing_value("true"),
        }
    });
    let command = Command::new("gpu-timing")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Measures this program's benchmarks.")
        .after_help(AXIS_SYNTAX)
        .args_override_self(true)
        .max_term_width(120)
        .next_help_heading("Selection")
        .args([
            Arg::new("filter").value_name("FILTER").action(ArgAction::Append).help("Run benchmarks whose names match any of these regular expressions"),
            switch("exact", "Take each filter as a whole name"),
            valued("benchmark", "NAME", "Run this benchmark, by name or index. It may be repeated").short('b'),
            valued("tag", "TAG", "Run benchmarks that have any of these tags").value_delimiter(','),
            valued("shard", "K/N", "Run the Kth of N equal shares of the states, counting from 1").action(ArgAction::Set),
            switch("list", "List the devices and benchmarks").short('l'),
            switch("jsonlist-benches", "List the benchmarks as JSON"),
            switch("jsonlist-devices", "List the devices as JSON"),
        ])
        .next_help_heading("For all benchmarks, or after a -b for that one")
        .args([
            valued("devices", "LIST", "Ids, `cuda`, `opencl`, `wgpu`, `host`, part of a name, or `all` [default: each backend's GPUs, or else its CPUs]")
                .short('d')
                .alias("device"),
            valued("axis", "NAME=VALUES", "Replace an axis's values; see below").short('a'),
        ])
        .args(settings)
        .args(parameters.iter().map(|(name, help)| valued(name, "NUMBER", help)))
        .next_help_heading("Output (a PATH may be `stdout` or `stderr`)")
        .args([
            output("json", "Write nvbench's JSON, and save it as the run goes"),
            output("jsonbin", "The same, with the samples in binary files beside it"),
            output("csv", "Write CSV"),
            output("markdown", "Write Markdown").visible_alias("md"),
            output("html", "Write one page of charts and tables that works offline"),
            switch("quiet", "Print no tables").short('q'),
            valued("color", "WHEN", "Colour the tables [default: on a terminal, unless NO_COLOR is set]")
                .action(ArgAction::Set)
                .value_parser(["always", "auto", "never"])
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("always"),
        ]);
    super::comparing::add_flags(command).next_help_heading("Running").args([
        switch("resume", "Keep the states that the JSON file already has, and measure the rest"),
        switch("no-isolate", "Run in this process, for a debugger. A crash then ends the run"),
        switch("bench", "Measure, in a program that would run tests"),
        switch("test", "Run every test, and every benchmark once, with libtest's flags"),
        switch("one-of-many", "").hide(true),
        switch("nocapture", "").alias("no-capture").hide(true),
        switch("help-axes", "").alias("help-axis").action(ArgAction::Help).hide(true),
        valued("pm", "MODE", "").alias("persistence-mode").hide(true),
        valued("lgc", "RATE", "").alias("lock-gpu-clocks").hide(true),
    ])
}
