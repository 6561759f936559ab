//! A user event that holds commands back.

use std::time::Duration;

use gpu_timing::opencl3::error_codes::ClError;
use gpu_timing::opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};
use gpu_timing::opencl3::types::cl_event;
use gpu_timing::{OpenCl, Outcome};

use crate::Rig;

/// Long enough for a small command that is not held to run.
pub(crate) const HOLD: Duration = Duration::from_millis(20);

/// Opens when dropped. Declare it after the memory that its commands use, whose drop waits for them.
pub(crate) struct Gate(Event);

impl Gate {
    pub fn new(gpu: &OpenCl) -> Outcome<Self> {
        Ok(Self(Event::new(create_user_event(gpu.context().get()).map_err(ClError)?)))
    }

    pub fn wait_list(&self) -> [cl_event; 1] {
        [self.0.get()]
    }

    pub fn open(&self) {
        // Only the first call succeeds.
        let _ = set_user_event_status(self.0.get(), CL_COMPLETE);
    }

    /// Gives `command` time to run, and says whether it is still waiting.
    pub fn holds(&self, rig: &Rig, command: &Event) -> Outcome<bool> {
        rig.queue().flush()?;
        if rig.breaks("wait list") {
            self.open();
            command.wait()?;
        }
        std::thread::sleep(HOLD);
        Ok(command.command_execution_status()?.0 > CL_COMPLETE)
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open();
    }
}
