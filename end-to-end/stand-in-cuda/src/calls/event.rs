//! Events, on one stream or on a whole context.

use std::ffi::c_uint;

use crate::driver::{Driver, Event, Record, driver, same_context, wait};
use crate::ffi::Out;
use crate::model::timeline::Ticket;
use crate::model::work::Work;
use crate::personality::PERSONALITY;
use crate::status::{CAPTURED_EVENT, INVALID_HANDLE, NOT_READY, Result};
use crate::table::{Handle, fresh_handle};

/// The event's context, and its latest record if it has one.
fn recorded(driver: &mut Driver, event: Handle) -> Result<(Handle, Option<Ticket>)> {
    let Event { context, record, .. } = driver.events.get(event)?;
    driver.timeline.health(*context)?;
    match record {
        Record::Never => Ok((*context, None)),
        Record::Queued(ticket) => Ok((*context, Some(ticket.clone()))),
        Record::Captured(_) => Err(CAPTURED_EVENT),
    }
}

/// The command that records an event in `context`.
fn recording(driver: &mut Driver, event: Handle, context: Handle) -> Result<Work> {
    let event = driver.events.get(event)?;
    same_context(event.context, context, "an event and what it is recorded on")?;
    Ok(if event.is_timed { Work::Stamp } else { Work::Nothing })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: Out<Handle>, flags: c_uint) -> Result {
    const DISABLE_TIMING: c_uint = 2;
    let mut driver = driver();
    let context = driver.current()?;
    event.set(driver.events.add(Event { context, is_timed: flags & DISABLE_TIMING == 0, record: Record::Never }))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventDestroy_v2(event: Handle) -> Result {
    driver().events.remove(event).map(drop)
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Result {
    crate::tracing::tracing().begin_call();
    let mut driver = driver();
    let (stream, context) = driver.resolve(stream)?;
    let work = recording(&mut driver, event, context)?;
    driver.events.get(event)?.record = match driver.streams.get(stream)?.capture.clone() {
        Some(position) => Record::Captured(position),
        None => Record::Queued(driver.queue(stream, work, Vec::new())?),
    };
    let backlog = driver.timeline.backlog(stream);
    wait(driver, context, backlog.as_slice())
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxRecordEvent(context: Handle, event: Handle) -> Result {
    let mut driver = driver();
    let (device, work) = (driver.contexts.get(context)?.device, recording(&mut driver, event, context)?);
    driver.check_no_capture(context)?;
    // A queue of its own holds up no stream.
    let (queue, all) = (fresh_handle(), driver.timeline.last_of_all(context));
    driver.timeline.open(queue, context, device);
    driver.events.get(event)?.record = Record::Queued(driver.timeline.push(queue, work, all));
    driver.timeline.close(queue);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxWaitEvent(context: Handle, event: Handle) -> Result {
    let mut driver = driver();
    driver.check_no_capture(context)?;
    let (_, ticket) = recorded(&mut driver, event)?;
    driver.contexts.get(context)?.barriers.extend(ticket);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn cuEventQuery(event: Handle) -> Result {
    let mut driver = driver();
    driver.check_capture_modes()?;
    let (_, ticket) = recorded(&mut driver, event)?;
    if ticket.is_none_or(|ticket| driver.timeline.has_ended(&ticket)) { Ok(()) } else { Err(NOT_READY) }
}

#[unsafe(no_mangle)]
extern "C" fn cuEventSynchronize(event: Handle) -> Result {
    let mut driver = driver();
    driver.check_capture_modes()?;
    let (context, ticket) = recorded(&mut driver, event)?;
    wait(driver, context, ticket.as_slice())
}

fn elapsed_ms(start: Handle, end: Handle) -> Result<f32> {
    let mut driver = driver();
    same_context(driver.events.get(start)?.context, driver.events.get(end)?.context, "two events")?;
    let mut reading_ns = |event| {
        let is_timed = driver.events.get(event)?.is_timed;
        let ticket = recorded(&mut driver, event)?.1.filter(|_| is_timed).ok_or(INVALID_HANDLE)?;
        let span = ticket.get().filter(|_| driver.timeline.has_ended(&ticket)).ok_or(NOT_READY)?;
        Ok((span.start_ns - span.start_ns % PERSONALITY.tick_ns) as f64)
    };
    Ok(((reading_ns(end)? - reading_ns(start)?) / 1e6) as f32)
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> Result {
    milliseconds.set(elapsed_ms(start, end)?)
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle) -> Result {
    milliseconds.set(elapsed_ms(start, end)?)
}
