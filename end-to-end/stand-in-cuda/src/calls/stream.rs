//! Streams, and what makes them wait.

use std::ffi::{c_int, c_uint};

use crate::driver::{Attribute, Record, Role, driver, wait};
use crate::ffi::Out;
use crate::folder::misuse;
use crate::model::work::Work;
use crate::personality::PERSONALITY;
use crate::status::{NOT_READY, NOT_SUPPORTED, Result, STREAM_CAPTURE_ISOLATION, STREAM_CAPTURE_UNSUPPORTED};
use crate::table::Handle;

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: c_uint) -> Result {
    let mut driver = driver();
    let context = driver.current()?;
    stream.set(driver.add_stream(context, if flags & 1 == 0 { Role::Blocking } else { Role::NonBlocking })?)
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Result {
    let mut driver = driver();
    driver.streams.remove(stream)?;
    driver.timeline.close(stream);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) -> Result {
    context.set(driver().resolve(stream)?.1)
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: Handle) -> Result {
    let mut driver = driver();
    let (stream, context) = driver.resolve(stream)?;
    driver.refuse_in_capture(stream, STREAM_CAPTURE_UNSUPPORTED)?;
    driver.check_capture_modes()?;
    let last = driver.timeline.last(stream);
    wait(driver, context, &[last])
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamQuery(stream: Handle) -> Result {
    let mut driver = driver();
    let (stream, _) = driver.resolve(stream)?;
    driver.refuse_in_capture(stream, STREAM_CAPTURE_UNSUPPORTED)?;
    driver.check_capture_modes()?;
    if driver.timeline.has_ended(&driver.timeline.last(stream)) { Ok(()) } else { Err(NOT_READY) }
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: c_uint) -> Result {
    let mut driver = driver();
    let (stream, _) = driver.resolve(stream)?;
    match driver.events.get(event)?.record.clone() {
        Record::Never => Ok(()),
        Record::Captured(position) => driver.join_capture(stream, position),
        Record::Queued(ticket) => {
            driver.refuse_in_capture(stream, STREAM_CAPTURE_ISOLATION)?;
            driver.queue(stream, Work::Nothing, vec![ticket]).map(drop)
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamWaitValue32_v2(stream: Handle, address: u64, value: u32, flags: c_uint) -> Result {
    if !PERSONALITY.has_stream_waits {
        return Err(NOT_SUPPORTED);
    }
    if flags != 0 {
        return Err(misuse(NOT_SUPPORTED, format_args!("only a wait for at least a value is modelled")));
    }
    let mut driver = driver();
    let (stream, context) = driver.resolve(stream)?;
    driver.refuse_in_capture(stream, STREAM_CAPTURE_UNSUPPORTED)?;
    let opened = driver.timeline.gate(context, address, value);
    driver.queue(stream, Work::Nothing, vec![opened]).map(drop)
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetAttribute(stream: Handle, attribute: c_int, value: Out<Attribute>) -> Result {
    let mut driver = driver();
    let (stream, _) = driver.resolve(stream)?;
    value.set(driver.streams.get(stream)?.attributes.get(&attribute).copied().unwrap_or([0; _]))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSetAttribute(stream: Handle, attribute: c_int, value: &Attribute) -> Result {
    let mut driver = driver();
    let (stream, _) = driver.resolve(stream)?;
    driver.streams.get(stream)?.attributes.insert(attribute, *value);
    Ok(())
}
