//! nvbench's sample files: little-endian `f32`s in folders beside the JSON.

use std::collections::HashMap;
use std::io;
use std::path::{Component, Path, PathBuf};

use base::{Result, error};
use results::{Times, Value};

use super::schema::{COLD, HOST, Record, Summary};
use crate::Run;

const TIMES_HINT: &str = "file/sample_times";
const CLOCKS_HINT: &str = "file/sample_freqs";

struct Written {
    tag: String,
    hint: &'static str,
    /// Relative to the JSON file's folder.
    path: String,
    size: usize,
}

/// The sample files written so far for one JSON file.
pub struct SampleFiles {
    json: PathBuf,
    /// By the positions of the benchmark and the state, with the mean of the samples that they hold.
    written: HashMap<(usize, usize), (f64, Vec<Written>)>,
    /// No number is used twice, so the JSON that was last saved never points at newer samples.
    next_number: usize,
}

impl SampleFiles {
    pub fn beside(json: &Path) -> Self {
        Self { json: json.to_owned(), written: HashMap::new(), next_number: 0 }
    }

    /// Writes the files of the states that have none yet, or that were measured again.
    pub fn update(&mut self, run: &Run) -> Result<()> {
        for (index, benchmark) in run.benchmarks.iter().enumerate() {
            for (position, state) in benchmark.states.iter().enumerate() {
                let Some(measurement) = state.report.measurement() else { continue };
                let (key, mean_s) = ((index, position), measurement.cold.mean_s);
                if self.written.get(&key).is_some_and(|(written_s, _)| *written_s == mean_s) {
                    continue;
                }
                self.written.remove(&key);
                let prefix = if measurement.on_host { HOST[0] } else { COLD[0] };
                let times: Vec<_> = measurement.cold.samples_s.iter().map(|&time| time as f32).collect();
                let mut files = Vec::new();
                for (folder, what, hint, values) in [
                    ("bin", "sample_times", TIMES_HINT, &times),
                    ("freqs-bin", "sample_freqs", CLOCKS_HINT, &measurement.cold.sample_clocks_hz),
                ] {
                    if !values.is_empty() {
                        let path = self.write(folder, values).map_err(|cause| {
                            error!("the sample files of {} could not be written: {cause}", self.json.display())
                        })?;
                        files.push(Written {
                            tag: format!("nv/json/{folder}:{prefix}/{what}"),
                            hint,
                            path,
                            size: values.len(),
                        });
                    }
                }
                self.written.insert(key, (mean_s, files));
                self.next_number += 1;
            }
        }
        Ok(())
    }

    fn write(&self, suffix: &str, values: &[f32]) -> io::Result<String> {
        let folder = format!("{}-{suffix}", self.json.file_name().unwrap_or_default().to_string_lossy());
        let file = format!("{}.bin", self.next_number);
        let on_disk = self.json.with_file_name(&folder);
        std::fs::create_dir_all(&on_disk)?;
        std::fs::write(on_disk.join(&file), values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())?;
        Ok(format!("{folder}/{file}"))
    }

    pub(super) fn summaries<'a>(&self, benchmark: usize, state: usize) -> impl Iterator<Item = Summary<'a>> {
        self.written.get(&(benchmark, state)).into_iter().flat_map(|(_, files)| files).map(|file| Summary {
            tag: file.tag.clone(),
            name: Some("Sample File".into()),
            hint: Some(file.hint.into()),
            hide: Some("hidden".into()),
            data: vec![
                Record::new("filename", &Value::Text(file.path.clone())),
                Record::new("size", &file.size.into()),
            ],
        })
    }
}

/// The sample files that a state names.
pub(super) struct Named {
    times: Option<String>,
    clocks: Option<String>,
}

impl Named {
    pub fn by(summaries: &[Summary]) -> Self {
        let name = |hint| {
            let summary = summaries.iter().find(|summary| summary.hint.as_deref() == Some(hint))?;
            Some(summary.data.iter().find(|record| record.name == "filename")?.value.clone())
        };
        Self { times: name(TIMES_HINT), clocks: name(CLOCKS_HINT) }
    }
}

/// Reads the sample files of one JSON file, from that file's folder and nowhere else.
pub(super) struct Folder {
    /// It is canonical.
    path: Option<PathBuf>,
    bytes_left: u64,
}

impl Folder {
    pub fn of(json: &Path) -> Self {
        let path = std::path::absolute(json).ok().and_then(|json| json.parent()?.canonicalize().ok());
        Self { path, bytes_left: super::MAX_FILE_BYTES }
    }

    /// A file that is missing, out of bounds or from another run is left out: the JSON has the statistics.
    pub fn fill(&mut self, times: &mut Times, named: &Named) {
        let Some(values) = self.read(named.times.as_deref(), times.count) else { return };
        let samples_s: Vec<_> = values.into_iter().map(f64::from).collect();
        // A JSON file that was copied aside still names the files that the next run has overwritten.
        let mean_s = samples_s.iter().sum::<f64>() / samples_s.len() as f64;
        if (mean_s / times.mean_s - 1.0).abs() < 1e-5 {
            times.sample_clocks_hz = self.read(named.clocks.as_deref(), times.count).unwrap_or_default();
            if times.samples_s.is_empty() {
                times.samples_s = samples_s;
            }
        }
    }

    fn read(&mut self, name: Option<&str>, count: usize) -> Option<Vec<f32>> {
        let name = name?.replace('\\', "/");
        // Older releases of nvbench give the path from where the benchmark ran, which ends the same way.
        let ending = name.rmatch_indices('/').nth(1).map_or(&*name, |(slash, _)| &name[slash + 1..]);
        let path = self.inside(&name).or_else(|| self.inside(ending))?;
        let size = path.metadata().ok().filter(std::fs::Metadata::is_file)?.len();
        self.bytes_left = self.bytes_left.checked_sub(size).filter(|_| Some(size) == (count as u64).checked_mul(4))?;
        let bytes = std::fs::read(path).ok()?;
        Some(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
    }

    fn inside(&self, name: &str) -> Option<PathBuf> {
        let folder = self.path.as_ref()?;
        let descends =
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        // A link can still lead out.
        descends.then(|| folder.join(name))?.canonicalize().ok().filter(|path| path.starts_with(folder))
    }
}
