//! `gpu-timing against`: runs `--against` for each bench target of two builds, and gives one verdict.

mod cargo;
mod checkout;
mod flags;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::ArgMatches;

use self::cargo::{Target, Tree};
use self::checkout::Checkout;
pub(super) use self::flags::{command, with_shared_flags_first};
use base::{Claim, Result, Sink, bail, error, escape};
use gpu_timing::__private::verdict::{self, Files};
use gpu_timing::__private::{INTERRUPTED, console, interrupt};
use report::render::{Document, comparison, html};
use report::{Gate, Row, Run, compare_runs, file};

/// Each program would write over the last one's file, or take the place of this command's own use of the flag.
const NOT_FORWARDED: [&str; 8] =
    ["--json", "--jsonbin", "--csv", "--md", "--markdown", "--against", "--against-json", "--baseline"];

pub(super) fn run(matches: &ArgMatches) -> Result<u8> {
    interrupt::listen();
    let ended = compare(matches);
    if interrupt::has_come() {
        console::note("Interrupted, so there is no verdict.\n");
        return Ok(INTERRUPTED);
    }
    ended
}

fn compare(matches: &ArgMatches) -> Result<u8> {
    let output = |id| matches.get_one::<PathBuf>(id).map(PathBuf::as_path);
    let files = Files::new(output("markdown"), output("json"), &[])?;
    let page = output("html").map(|path| Sink::new(path, files.sinks())).transpose()?;
    let forwarded = flags::for_programs(matches);
    if let Some(flag) = forwarded.iter().find(|flag| NOT_FORWARDED.contains(&flag.split('=').next().unwrap_or(flag))) {
        bail!("`{flag}` cannot follow `--`: before it, `--md`, `--html` and `--json` write the whole comparison");
    }

    let revision = matches.get_one::<String>("revision").expect("it is required");
    let here = std::env::current_dir().map_err(|cause| error!("the current folder cannot be read: {cause}"))?;
    let path = |id| matches.get_one::<String>(id).map(|path| here.join(path));
    let new = Tree {
        manifest: path("manifest-path"),
        target_folder: path("target-dir"),
        folder: here.clone(),
        is_built_apart: false,
    };
    let metadata = new.metadata()?;
    let [workspace, target_folder] =
        ["workspace_root", "target_directory"].map(|key| Path::new(metadata[key].as_str().unwrap_or(".")));
    let work = target_folder.join("gpu-timing").join("against");
    let results = work.join("results");
    std::fs::create_dir_all(&work).map_err(|cause| error!("{} cannot be made: {cause}", work.display()))?;
    let _claim = Claim::new(&results, "wait for the other `gpu-timing against` to end")?;
    let _ = std::fs::remove_dir_all(&results);

    let checkout = Checkout::new(revision, workspace, &work.join("index"))?;
    let old = Tree {
        folder: Some(checkout.place_of(&here)).filter(|it| it.is_dir()).unwrap_or_else(|| checkout.place_of(workspace)),
        manifest: new.manifest.as_ref().map(|it| checkout.place_of(&it.canonicalize().unwrap_or_default())),
        // In one target folder, Cargo would take either tree's files for the other's.
        target_folder: Some(work.join("build")),
        is_built_apart: true,
    };
    let new_targets = new.build(matches).map_err(|cause| error!("the working tree does not build: {cause}"))?;
    if new_targets.iter().all(|target| target.benchmarks.is_none()) {
        bail!(
            "`cargo bench` builds no program with `gpu_timing::main!()` here: add a `[[bench]]` with `harness = false`, or choose one with `-p` or `--bench`"
        );
    }
    let old_targets = old.build(matches).map_err(|cause| error!("`{revision}` does not build: {cause}"))?;

    let gate = verdict::gate(matches);
    let mut found = Found::default();
    for target in &new_targets {
        let old = old_targets.iter().find(|old| old.name == target.name && old.benchmarks.is_some());
        match (&target.benchmarks, old) {
            _ if interrupt::has_come() => return Ok(INTERRUPTED),
            (Some(_), _) => found.measure(target, old, &results, &gate, &forwarded)?,
            (None, Some(_)) => {
                found.missing.push(format!("`{}` no longer starts as a program of gpu-timing's.", target.name))
            }
            (None, None) => {
                found.warnings.push(format!("`{}` is left out: it is not a program of gpu-timing's.", target.name))
            }
        }
    }
    found
        .old
        .iter_mut()
        .flat_map(|(_, run)| &mut run.meta)
        .for_each(|meta| meta.git_commit = Some(checkout.commit.clone()));
    drop(checkout);

    let ((old_names, old), (new_names, new)): ((Vec<_>, Vec<_>), (Vec<_>, Vec<_>)) =
        (found.old.into_iter().unzip(), found.new.into_iter().unzip());
    if new.is_empty() && found.missing.is_empty() {
        bail!("no benchmark of any target matches the filter and the tags");
    }
    let mut compared = compare_runs(&old, &new, &gate)
        .map_err(|cause| error!("{}", [vec![cause.to_string()], found.missing.clone()].concat().join("\n")))?;
    if !new.iter().any(|run| run.narrowed().benchmarks) {
        let has_benchmarks = |it: &&Target| it.benchmarks.as_ref().is_some_and(|all| !all.is_empty());
        let is_gone = |old: &&Target| new_targets.iter().filter(has_benchmarks).all(|new| new.name != old.name);
        compared.rows.extend(old_targets.iter().filter(is_gone).flat_map(removed));
    }
    compared.missing.extend(found.missing);
    compared.warnings.extend(found.warnings);

    let (old, new) = (old_names.iter().map(String::as_str).zip(&old), new_names.iter().map(String::as_str).zip(&new));
    let document = Document::of_sides(old.collect(), new.collect(), &compared);
    let paged = page.as_ref().map_or(Ok(()), |page| page.write(|to| html::write(&document, to)));
    if !files.take_stdout() && page != Some(Sink::Stdout) {
        super::print(&comparison::terminal(&compared))?;
    }
    files.write(&compared, |bytes| super::print(&String::from_utf8_lossy(bytes))).and(paged)?;
    Ok(verdict::exit_status(&compared))
}

/// What the targets gave. Each run has its target's name.
#[derive(Default)]
struct Found {
    old: Vec<(String, Run)>,
    new: Vec<(String, Run)>,
    missing: Vec<String>,
    warnings: Vec<String>,
}

impl Found {
    /// A target that the old build lacks is measured alone, so that a failure in it still shows.
    fn measure(
        &mut self,
        new: &Target,
        old: Option<&Target>,
        results: &Path,
        gate: &Gate,
        flags: &[String],
    ) -> Result<()> {
        console::note(&format!("Measuring {}\n", escape::terminal(&new.name)));
        let [old_file, new_file] = ["old.json", "new.json"].map(|name| results.join(&new.name).join(name));
        let mut program = Command::new(&new.executable);
        program.current_dir(&new.package_folder).env("CARGO_MANIFEST_DIR", &new.package_folder).stdout(Stdio::null());
        program.args(["--bench", "--quiet", "--one-of-many", &format!("--threshold={}%", gate.threshold * 100.0)]);
        program.arg("--json").arg(&new_file);
        if let Some(old) = old {
            program.arg("--against").arg(&old.executable).arg("--against-dir").arg(&old.package_folder);
            program
                .arg("--against-json")
                .arg(&old_file)
                .args(gate.times.iter().map(|it| format!("--gate-times={}", it.name())));
        }
        let status =
            program.args(flags).status().map_err(|cause| error!("`{}` could not be run: {cause}", new.name))?;
        let read = |path: &Path| {
            let mut run = file::read(path).ok().filter(|run| !run.is_unfinished())?;
            run.take_shard_as_meant();
            run.benchmarks.iter_mut().for_each(|benchmark| benchmark.program = Some(new.name.clone()));
            Some((new.name.clone(), run))
        };
        match (read(&old_file), read(&new_file)) {
            (old_run, Some(new_run)) if old_run.is_some() == old.is_some() => {
                self.old.extend(old_run);
                self.new.push(new_run);
            }
            // The filter is for other targets, or this one has only tests.
            (None, None) if status.success() => {}
            _ => self.missing.push(format!("`{}` did not finish ({status}). Its own error is above.", new.name)),
        }
        Ok(())
    }
}

fn removed(target: &Target) -> impl Iterator<Item = Row> {
    target.benchmarks.iter().flatten().map(|outline| Row::removed(&outline.name, &target.name, &outline.backend))
}

/// What a tool printed, if it succeeded.
fn output_of(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().map_err(|cause| error!("{name} could not be run: {cause}"))?;
    if !output.status.success() {
        bail!(
            "{}",
            format!("{name} failed ({}). {}", output.status, String::from_utf8_lossy(&output.stderr))
                .trim_end_matches(['.', ' ', '\n'])
        );
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
