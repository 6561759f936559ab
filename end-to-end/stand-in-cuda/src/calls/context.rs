//! Contexts, and each thread's stack of them.

use std::ffi::{c_int, c_uint, c_void};

use super::device::ordinal;
use crate::driver::{Context, Driver, driver, wait_for_context};
use crate::ffi::Out;
use crate::folder;
use crate::status::{INVALID_CONTEXT, Result};
use crate::table::Handle;

fn create(driver: &mut Driver, device: usize) -> Handle {
    driver.announcements.entry(device).or_insert_with(|| folder::announce(device));
    driver.contexts.add(Context { device, ..Context::default() })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: c_int) -> Result {
    let (mut driver, device) = (driver(), ordinal(device)?);
    let (primary, retains) = driver.primaries.get(&device).copied().unwrap_or_else(|| (create(&mut driver, device), 0));
    driver.primaries.insert(device, (primary, retains + 1));
    context.set(primary)
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxGetState(device: c_int, flags: Out<c_uint>, is_active: Out<c_int>) -> Result {
    flags.set(0)?;
    is_active.set(driver().primaries.get(&ordinal(device)?).is_some_and(|&(_, retains)| retains > 0).into())
}

/// The last release resets nothing, so that what was leaked is still counted.
#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: c_int) -> Result {
    let mut driver = driver();
    let (_, retains) = driver.primaries.get_mut(&ordinal(device)?).ok_or(INVALID_CONTEXT)?;
    *retains = retains.checked_sub(1).ok_or(INVALID_CONTEXT)?;
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxCreate_v4(
    context: Out<Handle>,
    _parameters: *const c_void,
    _flags: c_uint,
    device: c_int,
) -> Result {
    let mut driver = driver();
    let created = create(&mut driver, ordinal(device)?);
    driver.thread().contexts.push(created);
    context.set(created)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxDestroy_v2(context: Handle) -> Result {
    let mut driver = driver();
    driver.contexts.remove(context)?;
    driver.thread().contexts.pop_if(|current| *current == context);
    driver.streams.retain(|stream| stream.context != context);
    driver.events.retain(|event| event.context != context);
    driver.modules.retain(|module| module.context != context);
    driver.timeline.abandon(context);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Result {
    context.set(driver().thread().contexts.last().copied().unwrap_or(0))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetId(context: Handle, id: Out<u64>) -> Result {
    driver().contexts.get(context)?;
    id.set(context as u64)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: Handle) -> Result {
    let mut driver = driver();
    let context = (context != 0).then(|| driver.contexts.get(context).map(|_| context)).transpose()?;
    let stack = &mut driver.thread().contexts;
    stack.pop();
    stack.extend(context);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> Result {
    let mut driver = driver();
    driver.contexts.get(context)?;
    let thread = driver.thread();
    thread.contexts.push(context);
    thread.pushes += 1;
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPopCurrent_v2(context: Out<Handle>) -> Result {
    let mut driver = driver();
    let thread = driver.thread();
    let popped = thread.contexts.pop().ok_or(INVALID_CONTEXT)?;
    thread.pushes = thread.pushes.saturating_sub(1);
    if context.is_null() { Ok(()) } else { context.set(popped) }
}

fn with_current<T>(action: impl FnOnce(&mut Context) -> T) -> Result<T> {
    let mut driver = driver();
    let context = driver.current()?;
    driver.contexts.get(context).map(action)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetDevice(device: Out<c_int>) -> Result {
    device.set(with_current(|context| context.device as c_int)?)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Result {
    let mut driver = driver();
    let context = driver.current()?;
    driver.check_no_capture(context)?;
    wait_for_context(driver)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetLimit(value: Out<usize>, limit: c_int) -> Result {
    value.set(with_current(|context| context.limits.get(&limit).copied().unwrap_or(0))?)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetLimit(limit: c_int, value: usize) -> Result {
    with_current(|context| context.limits.insert(limit, value)).map(drop)
}

/// The model has no cache.
#[unsafe(no_mangle)]
extern "C" fn cuCtxResetPersistingL2Cache() -> Result {
    with_current(|_| ())
}

#[unsafe(no_mangle)]
extern "C" fn cuProfilerStart() -> Result {
    with_current(|_| ())
}

#[unsafe(no_mangle)]
extern "C" fn cuProfilerStop() -> Result {
    with_current(|_| ())
}
