//! nvbench's sample files: little-endian `f32`s in folders beside the JSON.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::schema::{COLD, HOST, Record, Summary};
use crate::results::{Run, Value};

struct Written {
    tag: String,
    hint: &'static str,
    /// Relative to the JSON file's folder.
    path: String,
    size: usize,
}

/// The sample files written so far for one JSON file.
pub(crate) struct SampleFiles {
    json: PathBuf,
    /// By the positions of the benchmark and the state.
    written: HashMap<(usize, usize), Vec<Written>>,
}

impl SampleFiles {
    pub fn beside(json: &Path) -> Self {
        Self { json: json.to_owned(), written: HashMap::new() }
    }

    /// Writes the files of the states that have none yet.
    pub fn update(&mut self, run: &Run) -> io::Result<()> {
        for (index, benchmark) in run.benchmarks.iter().enumerate() {
            for (position, state) in benchmark.states.iter().enumerate() {
                let Some(measurement) = state.report.measurement() else { continue };
                if self.written.contains_key(&(index, position)) {
                    continue;
                }
                let prefix = if measurement.on_host { HOST[0] } else { COLD[0] };
                let times: Vec<_> = measurement.cold.samples_s.iter().map(|&time| time as f32).collect();
                let mut files = Vec::new();
                for (folder, what, hint, values) in [
                    ("bin", "sample_times", "file/sample_times", &times),
                    ("freqs-bin", "sample_freqs", "file/sample_freqs", &measurement.cold.sample_clocks_hz),
                ] {
                    if !values.is_empty() {
                        let path = self.write(folder, values)?;
                        files.push(Written {
                            tag: format!("nv/json/{folder}:{prefix}/{what}"),
                            hint,
                            path,
                            size: values.len(),
                        });
                    }
                }
                self.written.insert((index, position), files);
            }
        }
        Ok(())
    }

    fn write(&self, suffix: &str, values: &[f32]) -> io::Result<String> {
        let folder = format!("{}-{suffix}", self.json.file_name().unwrap_or_default().to_string_lossy());
        let file = format!("{}.bin", self.written.len());
        let on_disk = self.json.with_file_name(&folder);
        std::fs::create_dir_all(&on_disk)?;
        std::fs::write(on_disk.join(&file), values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())?;
        Ok(format!("{folder}/{file}"))
    }

    pub(super) fn summaries<'a>(&self, benchmark: usize, state: usize) -> impl Iterator<Item = Summary<'a>> {
        self.written.get(&(benchmark, state)).into_iter().flatten().map(|file| Summary {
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
