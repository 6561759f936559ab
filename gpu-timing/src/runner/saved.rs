//! `--save-baseline` and `--baseline`: results kept under a name.
//!
//! Each benchmark has its own file, so saving a selection, or from another program, keeps the rest.

use std::path::{Path, PathBuf};

use crate::error::{Result, bail, error};
use crate::render::sink::Sink;
use crate::results::{Run, file};
use crate::sorted;
use crate::suite::Definition;
use crate::suite::plan::Selection;
use crate::suite::suggest;

const HOME_VARIABLE: &str = "GPU_TIMING_HOME";
/// Stands for `/` in the name of a baseline's folder.
const SLASH: &str = "%2F";

/// The folder that holds all the baselines.
fn root() -> PathBuf {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    // Cargo tags its target folder, and inside that, the folder of each `--target`.
    let built_in = || {
        let program = std::env::current_exe().ok()?;
        program.ancestors().find(|folder| folder.join("CACHEDIR.TAG").is_file()).map(Path::to_owned)
    };
    let target = || built_in().or_else(|| variable("CARGO_TARGET_DIR")).unwrap_or_else(|| "target".into());
    variable(HOME_VARIABLE).unwrap_or_else(|| target().join("gpu-timing")).join("baselines")
}

/// The folder for one crate's benchmarks. A program's own name will not do, as Cargo adds a hash to it.
fn crate_folder(baseline: &str, entry: &Definition) -> PathBuf {
    root().join(baseline.replace('/', SLASH)).join(entry.crate_name)
}

/// Readable, and by its FNV-1a hash distinct for any name on any file system.
fn file_name(benchmark: &str) -> String {
    let plain = benchmark.chars().take(60).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    let hash = benchmark.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{}-{hash:08x}.json", plain.collect::<String>())
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The saved results of the selected benchmarks, and of those that the program no longer has.
pub(super) fn load(name: &str, catalog: &[Vec<Definition>], selections: &[Selection]) -> Result<Vec<Run>> {
    let entries_here = || catalog.iter().map(|parts| &parts[0]);
    let folders = sorted::distinct(entries_here().map(|entry| crate_folder(name, entry)));
    let mut paths = sorted::distinct(folders.iter().flat_map(|folder| entries(folder)));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    if paths.is_empty() {
        let names = entries(&root()).filter_map(|path| Some(path.file_name()?.to_str()?.replace(SLASH, "/")));
        let others = suggest::nearest(name, sorted::distinct(names.filter(|other| other != name)));
        bail!(
            "this program has no baseline `{name}` in {}: make it with `--save-baseline {name}`.\nOf other baselines, {others}",
            root().display()
        );
    }
    for entry in entries_here().filter(|entry| selections.iter().all(|selection| selection.name() != entry.name)) {
        let unselected = crate_folder(name, entry).join(file_name(&entry.name));
        paths.retain(|path| *path != unselected);
    }
    if paths.is_empty() {
        bail!("the baseline `{name}` has none of the selected benchmarks: add them with `--save-baseline {name}`");
    }
    let read = |path: &PathBuf| {
        let mut run = file::read(path)?;
        run.drop_samples();
        Ok(run)
    };
    paths.iter().map(read).collect()
}

/// The files that a run will be saved to, each with its benchmark's name.
pub(super) struct Saving(Vec<(String, Sink)>);

impl Saving {
    /// Refuses a folder that cannot be written, before anything is measured.
    pub fn new(name: &str, selections: &[Selection]) -> Result<Self> {
        let sink = |selection: &Selection| {
            let path = crate_folder(name, &selection.parts[0]).join(file_name(selection.name()));
            let sink =
                Sink::new(&path, [].iter()).map_err(|cause| error!("{cause}; {HOME_VARIABLE} chooses another folder"));
            Ok((selection.name().to_owned(), sink?))
        };
        selections.iter().map(sink).collect::<Result<_>>().map(Self)
    }

    /// Returns the baseline's folder. A benchmark that had no device keeps what was saved before.
    pub fn write(&self, name: &str, run: &Run) -> Result<PathBuf> {
        for (benchmark, sink) in &self.0 {
            let own = run.benchmarks.iter().filter(|it| it.name == *benchmark && !it.states.is_empty());
            let (argv, meta, devices) = (run.argv.clone(), run.meta.clone(), run.devices.clone());
            let part = Run { argv, meta, devices, benchmarks: own.cloned().collect() };
            if !part.benchmarks.is_empty() {
                sink.write(|to| file::write(&part, None, to))?;
            }
        }
        Ok(root().join(name.replace('/', SLASH)))
    }
}
