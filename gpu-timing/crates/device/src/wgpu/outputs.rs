//! What timed work may return on wgpu.

use std::any::TypeId;

use super::handle::Wgpu;
use super::wgpu::{CommandBuffer, SubmissionIndex};
use crate::api::{self, Output, Returned, Take};

// What `submit` returns, in one version or another.
impl Output<Wgpu> for () {}
impl Output<Wgpu> for SubmissionIndex {}
impl Output<Wgpu> for Option<SubmissionIndex> {}

macro_rules! recorded {
    ($([$($generics:tt)*] $type:ty => |$value:ident| $buffers:expr,)*) => {$(
        impl<$($generics)*> Output<Wgpu> for $type {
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

pub(crate) fn take(output: TypeId) -> Option<Take> {
    api::take::<Wgpu, CommandBuffer>(output).or_else(|| api::take::<Wgpu, Vec<CommandBuffer>>(output))
}
