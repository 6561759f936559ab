//! Runs states in this process.

use base::{Error, Result, error};
use device::api::Discovery;
use device::backends::discover;
use results::{Finished, Status};

use super::protocol::{Job, Outline, Reply, Request, VERSION};
use super::{Executor, Waiting};
use crate::suite::{Call, Function, Kind, function};

pub(crate) struct Here<'s, 'a>(pub &'s mut [Function<'a>]);

pub(crate) fn missing_state(job: &Job) -> Error {
    error!("this build of the program has no such state of `{}`", job.state.benchmark)
}

impl Here<'_, '_> {
    /// What a worker does with its supervisor's request.
    pub fn answer(&mut self, request: Request) -> Reply {
        match request {
            Request::Hello => Reply::Hello { protocol: VERSION, release: env!("CARGO_PKG_VERSION").into() },
            Request::Outline => {
                let catalog = function::catalog(self.0, Kind::Benchmark);
                Reply::Outline(catalog.map(|it| Outline::of(&it)).map_err(|it| it.to_string()))
            }
            Request::Discover(backend) => {
                let Discovery { devices, problems } = discover(&backend);
                Reply::Found { devices, problems }
            }
            Request::Run(job) => {
                let (finished, poisoned) = self.call(*job);
                Reply::Ran { finished, poisoned }
            }
        }
    }

    /// Also returns whether the device is now unusable.
    pub fn call(&mut self, job: Job) -> (Finished, bool) {
        self.try_call(job).unwrap_or_else(|error| (Status::Failed(error.to_string()).into(), false))
    }

    fn try_call(&mut self, job: Job) -> Result<(Finished, bool)> {
        let is_it = |Function { definition: it, .. }: &&mut Function| {
            it.kind == job.kind && it.backend == job.state.backend && it.name == job.state.benchmark
        };
        let function = self.0.iter_mut().find(is_it).ok_or_else(|| missing_state(&job))?;
        let mut call = Call::new(job);
        (function.body)(&mut call)?;
        Ok((call.finished.expect("a call that returns has finished"), call.poisoned))
    }
}

impl Executor for Here<'_, '_> {
    fn discover(&mut self, backend: &str, _: f64) -> Result<Discovery> {
        Ok(discover(backend))
    }

    fn run(&mut self, job: Job, _: Waiting) -> Result<Option<Finished>> {
        Ok(Some(self.call(job).0))
    }
}
