//! What timed work may return on wgpu.

use super::handle::Wgpu;
use super::wgpu::{CommandBuffer, SubmissionIndex};
use crate::device::command::{Returned, Sealed};

// What `submit` returns, in one version or another.
impl Sealed<Wgpu> for () {}
impl Sealed<Wgpu> for SubmissionIndex {}
impl Sealed<Wgpu> for Option<SubmissionIndex> {}

macro_rules! recorded {
    ($([$($generics:tt)*] $type:ty => |$value:ident| $buffers:expr,)*) => {$(
        impl<$($generics)*> Sealed<Wgpu> for $type {
            fn has_costly_drop() -> bool {
                false
            }

            fn split(self, commands: &mut Vec<Returned>) -> Option<Self> {
                let $value = self;
                commands.extend($buffers.into_iter().map(Returned::recorded));
                None
            }
        }
    )*};
}

recorded! {
    [] CommandBuffer => |buffer| [buffer],
    [] Vec<CommandBuffer> => |buffers| buffers,
    [const N: usize] [CommandBuffer; N] => |buffers| buffers,
}
