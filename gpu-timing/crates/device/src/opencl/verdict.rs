//! How far a device's timestamps can be believed.

use base::{Error, Result, bail};

use super::marks::Kind;
use super::scale::Scale;

/// Whether marks of one kind are stamped after the work before them, and before the work after them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Bracketing {
    Holds,
    Fails,
    /// The trials proved nothing: the device kept up with the host, so even a mark that is stamped when it is queued
    /// would have looked right.
    Unproven,
}

/// The result of a check: the timestamps' unit, and which kinds of mark are reliable.
pub(super) struct Verdict {
    pub scale: Result<Scale>,
    pub markers: Bracketing,
    pub fills: Bracketing,
    /// What a reader of the times should know, as a clause about the device.
    pub caution: Option<String>,
}

impl Verdict {
    /// The verdict when the check could not run: timestamps are assumed to be nanoseconds, with a caution.
    pub fn unchecked(cause: &Error) -> Self {
        let caution = Some(format!("the driver's timestamps could not be checked against the host's clock: {cause}"));
        Self { scale: Ok(Scale::Nanoseconds), markers: Bracketing::Unproven, fills: Bracketing::Fails, caution }
    }

    /// Whether marks would be used that no trial has tested.
    pub fn is_unproven(&self) -> bool {
        self.kind().is_ok() && self.markers != Bracketing::Holds && self.fills != Bracketing::Holds
    }

    /// The kind of mark to queue. A marker is the cheaper, and a fill the likelier to be right.
    pub fn kind(&self) -> Result<Kind> {
        let prefers_markers = self.markers == Bracketing::Holds || self.fills == Bracketing::Fails;
        let kind = if prefers_markers { Kind::Marker } else { Kind::Fill };
        self.scale_of(kind).map(|_| kind)
    }

    /// How to read a mark of this kind, or why it cannot be believed.
    pub fn scale_of(&self, kind: Kind) -> Result<Scale> {
        let scale = self.scale.clone()?;
        match (kind, self.markers, self.fills) {
            (Kind::Marker, Bracketing::Fails, _) | (Kind::Fill, Bracketing::Fails, Bracketing::Fails) => bail!(
                "this OpenCL driver's markers do not bracket the work between them, and nor do small commands: return \
                 the work's events from a benchmark, or `track` them in a region"
            ),
            (Kind::Fill, _, Bracketing::Fails) => {
                bail!("the span began before the device's timestamps had been checked")
            }
            _ => Ok(scale),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_is_used_where_it_is_proven_or_all_that_is_left() {
        use Bracketing::{Fails, Holds, Unproven};
        let kind =
            |markers, fills| Verdict { scale: Ok(Scale::Nanoseconds), markers, fills, caution: None }.kind().ok();
        assert_eq!([kind(Holds, Holds), kind(Holds, Fails), kind(Unproven, Fails)], [Some(Kind::Marker); 3]);
        assert_eq!([kind(Fails, Holds), kind(Fails, Unproven), kind(Unproven, Holds)], [Some(Kind::Fill); 3]);
        assert_eq!(kind(Fails, Fails), None);
    }
}
