//! Follows a run for the person at the terminal: it saves, shows progress, prints tables and listens for Ctrl-C.

use std::ops::ControlFlow;

use base::{Result, escape};
use report::render::terminal::{self, paragraph};
use report::{Run, State};
use results::StateId;

use super::console::{self, Console};
use super::interrupt;
use super::outputs::Outputs;
use crate::suite::stepping::Stepper;
use crate::suite::{Observer, Sweep, contest};

pub(super) struct Watch<'a> {
    outputs: &'a mut Outputs,
    console: &'a mut Console,
    prints_tables: bool,
    /// Whether the results go elsewhere too, so that the run is worth finishing when nobody reads stdout.
    is_kept: bool,
    save_failed: bool,
}

impl<'a> Watch<'a> {
    pub fn new(outputs: &'a mut Outputs, console: &'a mut Console, prints_tables: bool, is_kept: bool) -> Self {
        Self { outputs, console, prints_tables, is_kept, save_failed: false }
    }

    /// `Break` if the run was cut short.
    pub fn follow(mut self, mut stepper: Stepper, sweeps: &[Sweep]) -> Result<ControlFlow<()>> {
        self.console.start_progress(stepper.total());
        let mut flow = stepper.repeat(sweeps, &mut self)?;
        for sweep in sweeps {
            if flow.is_continue() {
                flow = stepper.measure(sweep, &mut self)?;
            }
            let benchmark = &stepper.run.benchmarks[sweep.selection];
            if self.prints_tables && benchmark.states.iter().any(|state| state.device == sweep.device.id) {
                let table = terminal::benchmark(benchmark, sweep.device);
                self.console.print(&format!("{}\n{}\n", table.trim_end(), winners(sweep, &benchmark.states)))?;
            }
        }
        Ok(flow)
    }
}

impl Observer for Watch<'_> {
    fn starting(&mut self, state: &StateId, done: usize, _: usize) {
        self.console.show_progress(done, || state.to_string());
    }

    fn poll(&mut self, so_far: &Run) -> ControlFlow<()> {
        self.console.tick();
        // The results are still in memory, and the disk may have room by the end.
        if let Err(error) = self.outputs.save_if_due(so_far)
            && !std::mem::replace(&mut self.save_failed, true)
        {
            console::error(&error);
        }
        if interrupt::has_come() || (self.console.is_closed && !self.is_kept) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

/// A line for each point that names its fastest variant, or those that tie.
fn winners(sweep: &Sweep, states: &[State]) -> String {
    let mut text = String::new();
    for (point, variants) in contest::winners(sweep, states) {
        let place = if point.is_empty() { String::new() } else { format!(" at {}", State::label(&point)) };
        let names: Vec<_> = variants.iter().map(|variant| State::label(variant)).collect();
        let line = format!("{}{place}: {}", if names.len() == 1 { "Fastest" } else { "Tie" }, names.join(", "));
        text += &(paragraph("  ", &escape::terminal(&line)) + "\n");
    }
    text
}
