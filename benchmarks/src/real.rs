//! The floating-point types of the suite.

use std::fmt::Debug;
use std::ops::{Add, Mul};

use gpu_timing::{Capability, DeviceInfo};

gpu_timing::type_list!(Reals = [f32, f64]);

pub trait Real:
    bytemuck::Pod + Debug + PartialEq + From<u16> + From<f32> + Add<Output = Self> + Mul<Output = Self> + Send + Sync
{
    /// Its name in a kernel.
    const C: &str;

    fn mul_add(self, factor: Self, term: Self) -> Self;

    fn is_supported(device: &DeviceInfo) -> bool {
        size_of::<Self>() == 4 || device.supports(Capability::Fp64)
    }
}

impl Real for f32 {
    const C: &str = "float";

    fn mul_add(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }
}

impl Real for f64 {
    const C: &str = "double";

    fn mul_add(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }
}
