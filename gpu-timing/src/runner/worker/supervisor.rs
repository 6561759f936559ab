//! Keeps one worker going, and replaces it when it crashes, hangs or loses its device.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::link::{Heard, Link};
use super::protocol::{Job, Outline, Reply, Request, VERSION};
use crate::device::Discovery;
use crate::error::{Result, bail};
use crate::measure::Finished;
use crate::results::{Report, Status};

const TICK: Duration = Duration::from_millis(50);
/// How long another program has to show that it is a worker.
const GREETING_TIMEOUT_S: f64 = 10.0;

/// Called every tick while a worker is busy. `Break` gives up on the request.
pub(in crate::runner) type Waiting<'a> = &'a mut dyn FnMut() -> ControlFlow<()>;

pub(in crate::runner) struct Supervisor {
    isolate: bool,
    /// Another build to run in place of this one.
    program: Option<PathBuf>,
    link: Option<Link>,
    /// Whether the worker has run anything on a device. It means nothing while there is no link.
    used_device: bool,
}

enum Answer {
    Reply(Reply),
    Lost(String),
    Abandoned,
}

impl Supervisor {
    pub fn new(isolate: bool) -> Self {
        Self { isolate, program: None, link: None, used_device: false }
    }

    pub fn of_program(program: &Path) -> Self {
        Self { program: Some(program.to_owned()), ..Self::new(true) }
    }

    /// Ends a worker process, so that the next request starts another.
    pub fn dismiss(&mut self) {
        self.link.take_if(|_| self.isolate);
    }

    pub fn has_context(&self) -> bool {
        self.link.is_some() && self.used_device
    }

    /// Another build's release of gpu-timing, and its benchmarks. An error reads on from the program's name.
    pub fn introduce(&mut self) -> Result<(String, Vec<Outline>)> {
        let patient = &mut || ControlFlow::Continue(());
        let release = match self.ask(Request::Hello, GREETING_TIMEOUT_S, patient) {
            Ok(Answer::Reply(Reply::Hello { protocol: VERSION, release })) => release,
            Ok(Answer::Reply(Reply::Hello { protocol, release })) => bail!(
                "was built with gpu-timing {release}, whose workers speak protocol {protocol}, and this program's \
                 speak {VERSION}: build both with one release, or compare their `--json` files with `gpu-timing compare`"
            ),
            Ok(_) => bail!("did not answer as a worker: give a benchmark executable that has `gpu_timing::main!()`"),
            Err(cause) => bail!("cannot be used. {cause}"),
        };
        match self.ask(Request::Outline, crate::Settings::default().hang_timeout, patient)? {
            Answer::Reply(Reply::Outline(Ok(outlines))) => Ok((release, outlines)),
            Answer::Reply(Reply::Outline(Err(cause))) | Answer::Lost(cause) => {
                bail!("cannot list its benchmarks: {cause}")
            }
            _ => bail!("did not list its benchmarks"),
        }
    }

    /// [`Supervisor::run`], for a job that measures.
    pub fn measure(&mut self, job: Job, waiting: Waiting) -> Result<Option<Report>> {
        Ok(self.run(job, waiting)?.map(|finished| match finished {
            Finished::Report(report) => *report,
            Finished::Passed(_) => Status::Failed("the worker ran it as a test".into()).into(),
        }))
    }

    /// A driver that crashes or hangs here hides only its own backend.
    pub fn discover(&mut self, backend: &str, hang_timeout_s: f64) -> Result<Discovery> {
        Ok(
            match self.ask(Request::Discover(backend.to_owned()), hang_timeout_s, &mut || ControlFlow::Continue(()))? {
                Answer::Reply(Reply::Found(found)) => found,
                Answer::Lost(cause) => Discovery::none(format!("while its devices were being listed, {cause}")),
                _ => Discovery::none("the worker did not list its devices"),
            },
        )
    }

    /// `None` if `waiting` gave up.
    pub fn run(&mut self, job: Job, waiting: Waiting) -> Result<Option<Finished>> {
        let hang_timeout_s = job.settings.hang_timeout;
        self.used_device = self.has_context() || job.backend != "host";
        Ok(match self.ask(Request::Run(Box::new(job)), hang_timeout_s, waiting)? {
            Answer::Reply(Reply::Ran { finished, poisoned }) => {
                if poisoned {
                    self.link = None;
                }
                Some(finished)
            }
            Answer::Reply(_) => Some(Status::Failed("the worker answered another question".into()).into()),
            Answer::Lost(cause) => Some(Status::Failed(cause).into()),
            Answer::Abandoned => None,
        })
    }

    fn ask(&mut self, request: Request, hang_timeout_s: f64, waiting: Waiting) -> Result<Answer> {
        let mut link = match self.link.take() {
            Some(link) => link,
            None if self.isolate => Link::process(self.program.as_deref())?,
            None => Link::thread()?,
        };
        link.send(request);
        // Counted in ticks that were really waited, so that a suspended job has not hung.
        let mut silence = Duration::ZERO;
        loop {
            let began = Instant::now();
            match link.listen(TICK) {
                Heard::Reply(Reply::Progress) => silence = Duration::ZERO,
                Heard::Reply(reply) => {
                    self.link = Some(link);
                    return Ok(Answer::Reply(reply));
                }
                // A worker that has only just started dies of the signal that interrupts the run.
                Heard::Ended(_) if waiting().is_break() => return Ok(Answer::Abandoned),
                Heard::Ended(how) => {
                    return Ok(Answer::Lost(format!(
                        "the process crashed ({how}); `--no-isolate` runs it for a debugger"
                    )));
                }
                Heard::Nothing => silence += began.elapsed().min(2 * TICK),
            }
            // A thread cannot be killed, and may be standing at a breakpoint.
            if self.isolate && silence.as_secs_f64() > hang_timeout_s {
                return Ok(Answer::Lost(format!(
                    "the process hung: it made no progress in {hang_timeout_s} s (`--hang-timeout`)"
                )));
            }
            if waiting().is_break() {
                return Ok(Answer::Abandoned);
            }
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_worker_that_ends_as_the_run_is_interrupted_has_not_crashed() {
        let answer = |flow| Supervisor::of_program("true".as_ref()).ask(Request::Hello, 60.0, &mut || flow).unwrap();
        assert!(matches!(answer(ControlFlow::Break(())), Answer::Abandoned));
        assert!(matches!(answer(ControlFlow::Continue(())), Answer::Lost(_)));
    }
}
