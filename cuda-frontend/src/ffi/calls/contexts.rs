//! Contexts: the thread's stack of them, primary ones, their settings, and waiting for them.

use crate::driver::{Context, ContextId, Limit, PRIORITIES, RangeKey};
use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Out, Word};
use crate::ffi::call::{Call, current_context, set_current_context};
use crate::ffi::thread::with_thread;
use crate::module::CachePreference;

/// `cudaDeviceMapHost`, which is always in force.
const MAP_HOST: u32 = 8;

/// What `cuCtxGetApiVersion` gives for every context of the 64-bit API.
const API_VERSION: u32 = 3020;

/// At most one of the low three bits says how a waiting thread is scheduled.
fn check_flags(flags: u32) -> Result {
    require(flags <= 0xff && (flags & 7).count_ones() <= 1)
}

impl Call {
    /// The settings of the thread's context.
    fn context_settings(&mut self) -> Result<&mut Context> {
        let context = self.context()?;
        self.contexts.get_mut(context)
    }

    fn primary_settings(&mut self, device: i32) -> Result<&mut Context> {
        let primary = self.device(device)?.primary;
        self.contexts.get_mut(primary)
    }

    fn push_new_context(&mut self, handle: Out<ContextId>, flags: u32, device: i32) -> Result {
        let device = self.ordinal(device)?;
        check_flags(flags)?;
        handle.with(|| {
            let context = self.create_context(device, flags);
            with_thread(|thread| thread.contexts.push(context));
            Ok(context)
        })
    }

    fn change_peer_access(&mut self, peer: usize, enabled: bool) -> Result {
        let context = self.context()?;
        self.set_peer_access(context, peer, enabled)
    }
}

entry_points! {
    fn cuCtxCreate | cuCtxCreate_v2 | cuGLCtxCreate | cuGLCtxCreate_v2(
        call, context: Out<ContextId>, flags: u32, device: i32,
    ) {
        call.push_new_context(context, flags, device)
    }
    fn cuCtxCreate_v3(call, context: Out<ContextId>, _affinities: Word, _count: i32, flags: u32, device: i32) {
        call.push_new_context(context, flags, device)
    }
    fn cuCtxCreate_v4(call, context: Out<ContextId>, _parameters: Word, flags: u32, device: i32) {
        call.push_new_context(context, flags, device)
    }
    fn cuCtxDestroy | cuCtxDestroy_v2 | cuCtxDetach(call, context: ContextId) {
        call.destroy_context(context.non_null().ok_or(Code::InvalidValue)?)?;
        if current_context() == Some(context) {
            set_current_context(None);
        }
        Ok(())
    }
    fn cuCtxPushCurrent | cuCtxPushCurrent_v2(call, context: ContextId) {
        call.contexts.get(context.non_null().ok_or(Code::InvalidValue)?)?;
        with_thread(|thread| thread.contexts.push(context));
        Ok(())
    }
    fn cuCtxPopCurrent | cuCtxPopCurrent_v2(_call, popped: Out<ContextId>) {
        popped.offer(with_thread(|thread| thread.contexts.pop()).ok_or(Code::InvalidContext)?);
        Ok(())
    }
    fn cuCtxSetCurrent(call, context: ContextId) {
        context.non_null().map(|context| call.contexts.get(context)).transpose()?;
        set_current_context(context.non_null());
        Ok(())
    }
    fn cuCtxGetCurrent(_call, context: Out<ContextId>) { context.set(current_context().unwrap_or_default()) }
    fn cuCtxGetDevice(call, device: Out<i32>) {
        let context = call.any_context()?;
        device.set(call.contexts.get(context)?.device as i32)
    }
    fn cuCtxGetDevice_v2(call, device: Out<i32>, context: ContextId) {
        let context = call.context_or_current(context)?;
        device.set(call.contexts.get(context)?.device as i32)
    }
    fn cuCtxGetId(call, context: ContextId, id: Out<u64>) { id.set(call.context_or_current(context)?.bits()) }
    fn cuCtxGetApiVersion(call, context: ContextId, version: Out<u32>) {
        version.with(|| call.context_or_current(context).map(|_| API_VERSION))
    }

    fn cuDevicePrimaryCtxRetain(call, context: Out<ContextId>, device: i32) {
        let device = call.ordinal(device)?;
        context.with(|| call.retain_primary(device))
    }
    fn cuDevicePrimaryCtxRelease | cuDevicePrimaryCtxRelease_v2(call, device: i32) {
        let device = call.ordinal(device)?;
        call.release_primary(device)
    }
    fn cuDevicePrimaryCtxReset | cuDevicePrimaryCtxReset_v2(call, device: i32) {
        let device = call.ordinal(device)?;
        call.reset_primary(device)
    }
    fn cudaDeviceReset | cudaThreadExit(call) {
        let device = call.current_device();
        call.reset_primary(device)
    }
    fn cuDevicePrimaryCtxGetState(call, device: i32, flags: Out<u32>, is_active: Out<i32>) {
        let primary = call.primary_settings(device)?;
        flags.set(primary.flags).and(is_active.set(primary.is_active.into()))
    }
    fn cuDevicePrimaryCtxSetFlags | cuDevicePrimaryCtxSetFlags_v2(call, device: i32, flags: u32) {
        check_flags(flags)?;
        call.primary_settings(device).map(|primary| primary.flags = flags)
    }

    fn cudaDeviceSynchronize | cudaThreadSynchronize | cuCtxSynchronize(call) {
        let context = call.context()?;
        call.synchronize_context(context)
    }
    fn cuCtxSynchronize_v2(call, context: ContextId) {
        let context = call.context_or_current(context)?;
        call.synchronize_context(context)
    }

    fn cudaGetDeviceFlags | cuCtxGetFlags(call, flags: Out<u32>) {
        flags.set(call.context_settings()?.flags | MAP_HOST)
    }
    fn cudaSetDeviceFlags | cuCtxSetFlags(call, flags: u32) {
        check_flags(flags)?;
        call.context_settings().map(|context| context.flags = flags)
    }
    fn cudaDeviceGetLimit | cudaThreadGetLimit | cuCtxGetLimit(call, value: Out<u64>, limit: Limit) {
        value.set(call.context_settings()?.limit(limit)?)
    }
    fn cudaDeviceSetLimit | cudaThreadSetLimit | cuCtxSetLimit(call, limit: Limit, value: u64) {
        call.context_settings()?.set_limit(limit, value)
    }
    fn cudaDeviceGetCacheConfig | cudaThreadGetCacheConfig | cuCtxGetCacheConfig(
        call, preference: Out<CachePreference>,
    ) {
        preference.set(call.context_settings()?.cache_preference)
    }
    fn cudaDeviceSetCacheConfig | cudaThreadSetCacheConfig | cuCtxSetCacheConfig(call, preference: CachePreference) {
        call.context_settings()?.cache_preference = preference.checked()?;
        Ok(())
    }
    fn cudaDeviceGetSharedMemConfig | cuCtxGetSharedMemConfig(call, config: Out<u32>) {
        const FOUR_BYTE_BANKS: u32 = 1;
        config.with(|| call.context().map(|_| FOUR_BYTE_BANKS))
    }
    fn cudaDeviceSetSharedMemConfig | cuCtxSetSharedMemConfig(call, config: u32) {
        call.context().and(require(config <= 2))
    }
    fn cudaDeviceGetStreamPriorityRange | cuCtxGetStreamPriorityRange(call, least: Out<i32>, greatest: Out<i32>) {
        least.offer(*PRIORITIES.end());
        greatest.offer(*PRIORITIES.start());
        call.context().map(drop)
    }
    // No line of the L2 is ever set aside.
    fn cudaCtxResetPersistingL2Cache | cuCtxResetPersistingL2Cache(call) { call.context().map(drop) }

    fn cudaDeviceEnablePeerAccess(call, peer: i32, flags: u32) {
        let peer = call.ordinal(peer)?;
        require(flags == 0).and_then(|()| call.change_peer_access(peer, true))
    }
    fn cudaDeviceDisablePeerAccess(call, peer: i32) {
        let peer = call.ordinal(peer)?;
        call.change_peer_access(peer, false)
    }
    fn cuCtxEnablePeerAccess(call, peer: ContextId, flags: u32) {
        let peer = call.contexts.get(peer)?.device;
        require(flags == 0).and_then(|()| call.change_peer_access(peer, true))
    }
    fn cuCtxDisablePeerAccess(call, peer: ContextId) {
        let peer = call.contexts.get(peer)?.device;
        call.change_peer_access(peer, false)
    }

    fn cudaProfilerStart | cuProfilerStart(call) {
        call.open_range(RangeKey::Profiler, "cudaProfilerStart".to_owned());
        Ok(())
    }
    fn cudaProfilerStop | cuProfilerStop(call) {
        call.close_range(RangeKey::Profiler);
        Ok(())
    }
}
