//! A CUDA context as regions see it, and the cost of their events.

use std::sync::Mutex;
use std::time::Duration;

use base::{DeviceInfo, Result, bail, error, lock};
use litemap::LiteMap;

use super::discover::Device;
use super::empty_kernel;
use super::stream::{Context, Event, Stream};
use super::tools::Tools;
use crate::api::{Calibration, Mark, Target, Timebase, process, typical_s};

/// The overhead takes some tens of milliseconds to measure, once the device is idle.
const LONGEST_MEASURING: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct CudaTimebase {
    context: Context,
    device: Device,
}

impl CudaTimebase {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self { context: context.clone(), device: Device::of(context)? })
    }

    /// What events read for an empty kernel in a busy stream, less the time that the kernel really takes.
    fn measure_overhead_ns(&self) -> Result<f64> {
        const ROUNDS: usize = 7;
        const DEPTH: usize = 32;
        let mut tools = Tools::new(&self.context)?;
        let (kernel_s, side) = (empty_kernel::seconds(&tools, None)?, tools.side.clone());
        let events = (0..2 * DEPTH).map(|_| Event::new(&self.context)).collect::<Result<Vec<_>>>()?;
        let mut means_s = Vec::new();
        for _ in 0..ROUNDS {
            let queued = tools.gate.hold(&side, Duration::from_millis(100)).and_then(|_| {
                events.chunks(2).try_for_each(|pair| {
                    pair[0].record(&side)?;
                    tools.launch_empty(&side)?;
                    pair[1].record(&side)
                })
            });
            let lapsed = tools.gate.lapsed();
            tools.gate.open();
            queued?;
            events[events.len() - 1].wait()?;
            if lapsed {
                bail!("launches do not queue up, as under a debugger or CUDA_LAUNCH_BLOCKING");
            }
            let times_s = events.chunks(2).map(|pair| pair[1].seconds_since(&pair[0])).collect::<Result<Vec<_>>>()?;
            means_s.push(typical_s(&times_s));
        }
        // Other work on the device can only lengthen a round, and then the rounds disagree.
        tiny_sort::stable::sort_by(&mut means_s, f64::total_cmp);
        if means_s[ROUNDS / 2] > 1.5 * means_s[0] {
            bail!("other work kept the device busy");
        }
        Ok((means_s[ROUNDS / 2] - kernel_s).max(0.0) * 1e9)
    }
}

impl Timebase for CudaTimebase {
    fn device(&self) -> usize {
        self.device.ordinal()
    }

    fn describe(&self) -> Result<DeviceInfo> {
        self.device.info()
    }

    fn span_cost_ns(&self) -> f64 {
        5_000.0
    }

    fn reading(&self, read: &mut dyn FnMut()) {
        let mut has_read = false;
        let _ = self.context.beside_captures(|_| {
            read();
            has_read = true;
            Ok(())
        });
        // In a context that has failed, each read gives that failure as its reason.
        if !has_read {
            read();
        }
    }

    fn side_queue(&self) -> Result<Target> {
        Stream::aside(&self.context).map(Target::from)
    }

    fn calibration(&self, may_wait: bool) -> Calibration {
        static OVERHEADS_NS: Mutex<LiteMap<usize, f64>> = Mutex::new(LiteMap::new());
        if let Some(&overhead_ns) = lock(&OVERHEADS_NS).get(&self.device()) {
            return Calibration::Overhead(overhead_ns);
        }
        // Loading a kernel can wait for the device.
        let measured = match may_wait {
            true => {
                let this = self.clone();
                let measure = move || this.context.beside_captures(|_| Ok(this.measure_overhead_ns())).flatten();
                process::within(LONGEST_MEASURING, Box::new(measure))
                    .unwrap_or_else(|| Err(error!("the device stayed busy")))
            }
            false => Err(error!("it is measured when the profile finishes")),
        };
        match measured {
            Ok(overhead_ns) => Calibration::Overhead(*lock(&OVERHEADS_NS).entry(self.device()).or_insert(overhead_ns)),
            Err(cause) => {
                Calibration::Doubtful(error!("spans include their events' overhead of a few microseconds: {cause}"))
            }
        }
    }
}
