//! Contexts: each device's primary one, and those that a program creates.

use std::collections::{BTreeMap, BTreeSet};

use heddle_ptx::texture::TextureBindings;

use super::stream::Tail;
use super::{Host, State, StreamId, ThreadKey};
use crate::error::{Code, Error, Result, require};
use crate::handle::{Handle, Kind, Resource};
use crate::module::CachePreference;

pub(crate) type ContextId = Handle<Context>;

/// A set of modules, allocations, streams and events on one device, which fail and end together.
pub(crate) struct Context {
    pub device: usize,
    /// `CU_CTX_*` flags. None changes what is simulated.
    pub flags: u32,
    pub cache_preference: CachePreference,
    /// Its texture and surface objects.
    pub textures: TextureBindings,
    /// A primary context is inactive before it is retained, and after a reset.
    pub is_active: bool,
    /// The runtime keeps a primary context that it has used active, whoever else releases it.
    pub is_used_by_runtime: bool,
    pub(super) failure: Option<Error>,
    pub(super) legacy_stream: StreamId,
    pub(super) per_thread_streams: BTreeMap<ThreadKey, StreamId>,
    /// The last task of each stream that may be busy, destroyed streams included.
    pub(super) tails: BTreeMap<StreamId, Tail>,
    limits: [u64; 7],
    peers: BTreeSet<usize>,
    /// How often the driver API has retained it, if it is primary.
    retains: u32,
}

impl Resource for Context {
    const KIND: Kind = Kind::Context;
    const INVALID: Code = Code::InvalidContext;
}

/// A `CUlimit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Limit(u32);

impl Limit {
    pub(crate) const STACK_BYTES: Self = Self(0);
    pub(crate) const HEAP_BYTES: Self = Self(2);
    /// Kernels cannot wait for their children, so this one can be set, for old programs' sake, but not read.
    const SYNCHRONIZATION_DEPTH: Self = Self(3);
    /// The stack, the `printf` buffer, the heap, the depth and number of device-side launches, the L2's fetch size and
    /// its persisting part.
    const DEFAULTS: [u64; 7] = [1024, 8_650_752, 8 << 20, 2, 2048, 64, 0];
    const MAX_STACK_BYTES: u64 = 512 << 10;
}

impl Context {
    pub(crate) fn limit(&self, limit: Limit) -> Result<u64> {
        Code::UnsupportedLimit.unless(limit != Limit::SYNCHRONIZATION_DEPTH)?;
        self.limits.get(limit.0 as usize).copied().ok_or_else(|| Code::InvalidValue.into())
    }

    pub(crate) fn set_limit(&mut self, limit: Limit, mut value: u64) -> Result {
        if limit == Limit::STACK_BYTES {
            require(value <= Limit::MAX_STACK_BYTES)?;
            value = value.next_multiple_of(16);
        }
        *self.limits.get_mut(limit.0 as usize).ok_or(Code::InvalidValue)? = value;
        Ok(())
    }
}

impl State {
    pub(crate) fn create_context(&mut self, device: usize, flags: u32) -> ContextId {
        let context = Context { flags, is_active: true, ..self.fresh_context(self.contexts.next_handle(), device) };
        self.contexts.insert(context)
    }

    pub(super) fn add_primary_context(&mut self, device: usize) -> ContextId {
        let context = self.fresh_context(self.contexts.next_handle(), device);
        self.contexts.insert(context)
    }

    fn fresh_context(&mut self, id: ContextId, device: usize) -> Context {
        Context {
            device,
            flags: 0,
            cache_preference: CachePreference::default(),
            textures: TextureBindings::default(),
            is_active: false,
            is_used_by_runtime: false,
            failure: None,
            legacy_stream: self.create_stream(id, true, 0),
            per_thread_streams: BTreeMap::new(),
            tails: BTreeMap::new(),
            limits: Limit::DEFAULTS,
            peers: BTreeSet::new(),
            retains: 0,
        }
    }

    pub(crate) fn is_primary(&self, context: ContextId) -> bool {
        self.devices.iter().any(|device| device.primary == context)
    }

    /// Makes a device's primary context usable.
    pub(crate) fn activate_primary(&mut self, device: usize) -> Result<ContextId> {
        let primary = self.devices[device].primary;
        self.contexts.get_mut(primary)?.is_active = true;
        Ok(primary)
    }

    pub(crate) fn retain_primary(&mut self, device: usize) -> Result<ContextId> {
        let primary = self.activate_primary(device)?;
        self.contexts.get_mut(primary)?.retains += 1;
        Ok(primary)
    }

    /// Lets the kernels of `context` use the memory of device `peer`, or stops them.
    pub(crate) fn set_peer_access(&mut self, context: ContextId, peer: usize, enabled: bool) -> Result {
        let Context { device, peers, .. } = self.contexts.get_mut(context)?;
        if enabled {
            Code::PeerAccessUnsupported.unless(peer != *device)?;
            Code::PeerAccessAlreadyEnabled.unless(peers.insert(peer))?;
        } else {
            Code::PeerAccessNotEnabled.unless(peers.remove(&peer))?;
        }
        self.devices[*device].memory.set_peer_access(peer, enabled)?;
        Ok(())
    }
}

impl Host<'_> {
    /// Drops one user of a primary context, and resets it with the last.
    pub(crate) fn release_primary(&mut self, device: usize) -> Result {
        let primary = self.devices[device].primary;
        let Context { retains, is_used_by_runtime, .. } = self.contexts.get_mut(primary)?;
        *retains = retains.checked_sub(1).ok_or(Code::InvalidContext)?;
        if *retains == 0 && !*is_used_by_runtime { self.reset_primary(device) } else { Ok(()) }
    }

    /// Empties a primary context. Its handle stays valid.
    pub(crate) fn reset_primary(&mut self, device: usize) -> Result {
        let primary = self.devices[device].primary;
        if self.contexts.get(primary)?.is_active {
            self.empty_context(primary)?;
            let fresh = self.fresh_context(primary, device);
            let context = self.contexts.get_mut(primary)?;
            *context = Context { retains: context.retains, ..fresh };
        }
        Ok(())
    }

    pub(crate) fn destroy_context(&mut self, context: ContextId) -> Result {
        Code::InvalidContext.unless(!self.is_primary(context))?;
        self.empty_context(context)?;
        self.contexts.remove(context).map(drop)
    }

    fn empty_context(&mut self, context: ContextId) -> Result {
        self.drain(context)?;
        for peer in self.contexts.get(context)?.peers.clone() {
            self.set_peer_access(context, peer, false)?;
        }
        self.abandon_captures_of(context);
        self.streams.retain(|stream| stream.context != context);
        self.events.retain(|event| event.context != context);
        self.textures.forget(context);
        self.buffers.retain(|buffer| buffer.context != context);
        self.unload_modules_of(context);
        self.free_allocations_of(context);
        Ok(())
    }

    /// Waits for all the work of a context, whether it fails or not.
    pub(crate) fn drain(&mut self, context: ContextId) -> Result {
        let tails: Vec<_> = self.contexts.get(context)?.tails.values().map(|tail| tail.ticket.clone()).collect();
        for ticket in &tails {
            self.wait(ticket);
        }
        Ok(())
    }

    /// Waits for the work of every context.
    pub(crate) fn drain_all(&mut self) -> Result {
        self.contexts.select(|_| true).into_iter().try_for_each(|context| self.drain(context))
    }

    pub(crate) fn synchronize_context(&mut self, context: ContextId) -> Result {
        self.refuse_if_capturing(Code::CaptureUnsupported, |stream| stream.context == context)?;
        self.drain(context)?;
        self.trim_pools();
        self.status_of(context)
    }
}
