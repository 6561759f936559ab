//! What work returns, when its backend is not known until run time.

use std::any::{Any, TypeId};

use crate::device::command::{Returned, Sealed};

/// A [`Target`](crate::Target) says only at run time which backend it is, so what the work returns is told by its type.
pub(super) struct AnyBackend;

impl<W: 'static> Sealed<AnyBackend> for W {
    fn has_costly_drop() -> bool {
        !holds_commands(TypeId::of::<W>())
            && cfg_select! {
                feature = "cuda" => <W as Sealed<crate::Cuda>>::has_costly_drop(),
                _ => std::mem::needs_drop::<W>(),
            }
    }

    fn split(self, commands: &mut Vec<Returned>) -> Option<Self> {
        let mut value = Some(self);
        take(&mut value, commands);
        value
    }
}

macro_rules! holders {
    ($($feature:literal, $backend:ty: $($type:ty),*;)*) => {
        #[inline]
        #[allow(unused_variables)]
        fn holds_commands(id: TypeId) -> bool {
            $(#[cfg(feature = $feature)]
            if [$(TypeId::of::<$type>(), TypeId::of::<Vec<$type>>()),*].contains(&id) {
                return true;
            })*
            false
        }

        /// Moves the commands out of an `Option` of one of these types, or of a `Vec` of one.
        #[inline]
        #[allow(unused_variables, clippy::ptr_arg)]
        fn take(value: &mut dyn Any, commands: &mut Vec<Returned>) {
            $(#[cfg(feature = $feature)]
            {
                $(take_as::<$backend, $type>(value, commands);
                take_as::<$backend, Vec<$type>>(value, commands);)*
            })*
        }
    };
}

holders! {
    "opencl", crate::OpenCl: opencl3::event::Event, crate::Command;
    "wgpu-30", crate::device::wgpu::v30::backend::Wgpu: wgpu30::CommandBuffer;
    "wgpu-31", crate::device::wgpu::v31::backend::Wgpu: wgpu31::CommandBuffer;
}

#[cfg(any(feature = "opencl", feature = "__wgpu"))]
#[inline]
fn take_as<B, T: Sealed<B> + 'static>(value: &mut dyn Any, commands: &mut Vec<Returned>) {
    value.downcast_mut::<Option<T>>().and_then(Option::take).and_then(|held| held.split(commands));
}
