//! Keeps one worker going, and replaces it when it crashes, hangs or loses its device.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::link::{Heard, Link};
use super::protocol::{Job, Reply, Request};
use crate::device::Discovery;
use crate::error::Result;
use crate::measure::Finished;
use crate::results::Status;

const TICK: Duration = Duration::from_millis(50);

/// Called every tick while a worker is busy. `Break` gives up on the request.
pub(in crate::runner) type Waiting<'a> = &'a mut dyn FnMut() -> ControlFlow<()>;

pub(in crate::runner) struct Supervisor {
    isolate: bool,
    link: Option<Link>,
}

enum Answer {
    Reply(Reply),
    Lost(String),
    Abandoned,
}

impl Supervisor {
    pub fn new(isolate: bool) -> Self {
        Self { isolate, link: None }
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
            None if self.isolate => Link::process()?,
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
