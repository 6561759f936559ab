//! What work returns, when its backend is not known until run time.

use crate::device::Command;
use crate::device::command::Sealed;

/// A [`Target`] says only at run time which backend it is, so what the work returns is told by its type.
pub(super) struct AnyBackend;

impl<W: 'static> Sealed<AnyBackend> for W {
    fn has_costly_drop() -> bool {
        #[cfg(feature = "opencl")]
        if events::are_in::<W>() {
            return false;
        }
        #[cfg(feature = "cuda")]
        return <W as Sealed<crate::Cuda>>::has_costly_drop();
        #[cfg(not(feature = "cuda"))]
        std::mem::needs_drop::<W>()
    }

    #[cfg_attr(not(feature = "opencl"), allow(unused))]
    fn split(self, commands: &mut Vec<Command>) -> Option<Self> {
        let mut value = Some(self);
        #[cfg(feature = "opencl")]
        events::take(&mut value, commands);
        value
    }
}

#[cfg(feature = "opencl")]
mod events {
    use std::any::{Any, TypeId};

    use opencl3::event::Event;

    use super::{Command, Sealed};

    macro_rules! holders {
        ($($type:ty),*) => {
            pub fn are_in<W: 'static>() -> bool {
                [$(TypeId::of::<$type>()),*].contains(&TypeId::of::<W>())
            }

            /// Moves the events out of an `Option` of one of these types.
            #[inline]
            pub fn take(value: &mut dyn Any, commands: &mut Vec<Command>) {
                $(if let Some(events) = value.downcast_mut::<Option<$type>>().and_then(Option::take) {
                    Sealed::<crate::OpenCl>::split(events, commands);
                })*
            }
        };
    }

    holders!(Event, Vec<Event>, Command, Vec<Command>);
}
