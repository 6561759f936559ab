//! Answers requests in this process.

use std::collections::HashMap;

use super::protocol::{Job, Outline, Reply, Request, VERSION};
use crate::error::{Result, error};
use crate::measure::{Finished, SIBLINGS};
use crate::registry::{Call, Dimension, Entry, Kind, catalog};
use crate::results::Status;

#[derive(Default)]
pub(in crate::runner) struct Executor {
    /// The functions used so far, with their compiled axes.
    known: HashMap<(Kind, String, String), (&'static Entry, Vec<Dimension>)>,
}

impl Executor {
    pub(super) fn answer(&mut self, request: Request) -> Reply {
        match request {
            Request::Hello => Reply::Hello { protocol: VERSION, release: env!("CARGO_PKG_VERSION").into() },
            Request::Outline => {
                Reply::Outline(catalog(Kind::Benchmark).map(|it| Outline::of(&it)).map_err(|it| it.to_string()))
            }
            Request::Discover(backend) => Reply::Found(crate::device::discover(&backend)),
            Request::Run(job) => {
                let (finished, poisoned) = self.run(*job);
                Reply::Ran { finished, poisoned }
            }
        }
    }

    /// Also returns whether the device is now unusable.
    pub fn run(&mut self, job: Job) -> (Finished, bool) {
        self.try_run(job).unwrap_or_else(|error| (Status::Failed(error.to_string()).into(), false))
    }

    fn try_run(&mut self, job: Job) -> Result<(Finished, bool)> {
        SIBLINGS.store(job.siblings, std::sync::atomic::Ordering::Relaxed);
        let missing = || error!("this build of the program has no such state of `{}`", job.name);
        let key = (job.kind, job.name.clone(), job.backend.clone());
        if !self.known.contains_key(&key) {
            let is_it = |entry: &&Entry| {
                (entry.kind, entry.backend) == (job.kind, &job.backend) && entry.full_name() == job.name
            };
            let entry = inventory::iter::<Entry>().find(is_it).ok_or_else(missing)?;
            self.known.insert(
                key.clone(),
                (entry, (entry.dimensions)().into_iter().filter(Dimension::is_compiled).collect()),
            );
        }
        let (entry, compiled) = &self.known[&key];
        let variant = compiled.iter().try_fold(0, |variant, dimension| {
            let at = job.point.iter().find(|at| at.axis == dimension.axes[0].name)?;
            Some(variant * dimension.rows.len() + dimension.rows.iter().position(|row| row[0] == at.value)?)
        });
        let mut call = Call {
            variant: variant.ok_or_else(missing)?,
            device_index: job.device_index,
            point: job.point,
            mode: job.mode,
            settings: job.settings,
            is_optimised: (entry.is_optimised)(),
            finished: None,
            poisoned: false,
        };
        (entry.run)(&mut call)?;
        Ok((call.finished.expect("a call that returns has finished"), call.poisoned))
    }
}
