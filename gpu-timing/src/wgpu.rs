//! Regions on an encoder, and for a pass.

use std::fmt::{self, Display};
use std::ops::{Deref, DerefMut};

use regions::{Region, guard};

use crate::encoder::{Lent, Opening};
use super::backend::{PassTimestamps, wgpu};
use super::backend::recorder::{Span, Stamp};

// These regions are named at run time, and a benchmark looks for regions only in a program that has some.
#[cfg(feature = "regions")]
inventory::submit!(guard::Site(""));

/// A region, and the mark that it closes with if it is timed.
struct Open(Option<Region>, Option<Stamp>);

impl Open {
    fn new(opening: Opening, is_pass: bool) -> (Self, Option<Span>) {
        let Some((name, label)) = opening.0 else { return (Self(None, None), None) };
        let (region, span) = Span::opening(is_pass, |target| guard::open(name, Some(target), label.as_ref().map(|it| it as _)));
        let stop = span.as_ref().map(|span| span.marks()).map(|[_, stop]| stop);
        (Self(Some(region), stop), span)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if let Some(stop) = self.1.take() {
            Span::closing(stop, || self.0 = None);
        }
    }
}

/// A region around the commands that an encoder is given while this lives. It dereferences to the encoder.
///
/// `#[gpu_region]` makes one for a function with a parameter `encoder: &mut wgpu::CommandEncoder`.
#[must_use = "the region closes when this is dropped: record through it"]
pub struct EncoderRegion<'a> {
    encoder: &'a mut wgpu::CommandEncoder,
    span: Option<Span>,
    _open: Open,
}

impl<'a> EncoderRegion<'a> {
    /// Opens it. `name` is made text only while regions are on.
    pub fn new(name: impl Display, encoder: &'a mut wgpu::CommandEncoder) -> Self {
        Lent(encoder).hold(Opening::named(&name))
    }

    #[doc(hidden)]
    pub fn lend(&mut self) -> &mut wgpu::CommandEncoder {
        self.encoder
    }
}

#[doc(hidden)]
#[allow(missing_docs)]
impl<'a> Lent<'a, wgpu::CommandEncoder> {
    pub fn hold(self, opening: Opening) -> EncoderRegion<'a> {
        let (_open, span) = Open::new(opening, false);
        if let Some(span) = &span { span.write_start(self.0); }
        EncoderRegion { encoder: self.0, span, _open }
    }
}

impl Drop for EncoderRegion<'_> {
    fn drop(&mut self) {
        if let Some(span) = self.span.take() { span.write_stop(self.encoder); }
    }
}

impl Deref for EncoderRegion<'_> {
    type Target = wgpu::CommandEncoder;

    fn deref(&self) -> &Self::Target {
        self.encoder
    }
}

impl DerefMut for EncoderRegion<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.encoder
    }
}

impl fmt::Debug for EncoderRegion<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EncoderRegion").finish_non_exhaustive()
    }
}

/// A region that is one pass. It dereferences to the timestamps for that pass's descriptor, which are `None` unless this
/// call is to be timed. Its time on the host lasts until it is dropped.
#[must_use = "give its timestamps to the pass"]
pub struct PassRegion {
    timestamps: PassTimestamps,
    _open: Open,
}

impl PassRegion {
    /// Opens it, for a pass of `encoder`. `name` is made text only while regions are on.
    pub fn new(name: impl Display, encoder: &wgpu::CommandEncoder) -> Self {
        let (_open, span) = Open::new(Opening::named(&name), true);
        Self { timestamps: PassTimestamps(span.map(|span| span.leave_to_pass(encoder))), _open }
    }
}

impl Deref for PassRegion {
    type Target = PassTimestamps;

    fn deref(&self) -> &PassTimestamps {
        &self.timestamps
    }
}

impl fmt::Debug for PassRegion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PassRegion").field(&self.timestamps).finish()
    }
}
