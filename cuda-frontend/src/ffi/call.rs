//! A call in progress, and what its handles mean on this thread.

use std::ops::{Deref, DerefMut};

use super::status::Face;
use super::thread::{thread_key, with_thread};
use crate::driver::{ContextId, EventId, Host, StreamId};
use crate::error::{Code, Result};

/// `cudaStreamLegacy` and `cudaStreamPerThread`. Stream 0 is one or the other.
const LEGACY_STREAM: u64 = 1;
const PER_THREAD_STREAM: u64 = 2;

/// A call that holds the driver.
pub(crate) struct Call {
    pub(super) host: Host<'static>,
    pub symbol: &'static str,
    pub face: Face,
}

/// The thread's current context, which may since have been destroyed.
pub(crate) fn current_context() -> Option<ContextId> {
    with_thread(|thread| thread.contexts.last().copied())
}

/// Replaces the top of the thread's stack of contexts.
pub(crate) fn set_current_context(context: Option<ContextId>) {
    with_thread(|thread| {
        thread.contexts.pop();
        thread.contexts.extend(context);
    });
}

impl Call {
    /// The device that the runtime would use on this thread.
    pub(crate) fn current_device(&self) -> usize {
        let context = current_context().and_then(|context| self.contexts.get(context).ok());
        context.map_or_else(|| with_thread(|thread| thread.device), |context| context.device)
    }

    /// The thread's context, whether it has failed or not. The runtime falls back on a primary one, and revives it.
    pub(crate) fn any_context(&mut self) -> Result<ContextId> {
        let device = match (current_context(), self.face) {
            (None, Face::Driver) => return Err(Code::InvalidContext.into()),
            (None, Face::Runtime) => self.current_device(),
            (Some(id), _) => {
                let context = self.contexts.get(id).map_err(|_| Code::ContextIsDestroyed)?;
                if context.is_active
                    && (context.is_used_by_runtime || self.face == Face::Driver || !self.is_primary(id))
                {
                    return Ok(id);
                }
                Code::ContextIsDestroyed.unless(self.face == Face::Runtime)?;
                context.device
            }
        };
        self.use_primary(device)
    }

    /// Makes a device's primary context the runtime's on this thread.
    pub(crate) fn use_primary(&mut self, device: usize) -> Result<ContextId> {
        let primary = self.activate_primary(device)?;
        self.contexts.get_mut(primary)?.is_used_by_runtime = true;
        set_current_context(Some(primary));
        with_thread(|thread| thread.device = device);
        Ok(primary)
    }

    /// The thread's context, or its sticky error.
    pub(crate) fn context(&mut self) -> Result<ContextId> {
        let context = self.any_context()?;
        self.status_of(context).map(|()| context)
    }

    /// The context that a call names, or the thread's if it names none.
    pub(crate) fn context_or_current(&mut self, context: ContextId) -> Result<ContextId> {
        match context.non_null() {
            Some(context) => self.contexts.get(context).map(|_| context),
            None => self.context(),
        }
    }

    /// The thread's context, for a call that a capture could not repeat.
    pub(crate) fn context_outside_capture(&mut self) -> Result<ContextId> {
        let context = self.context()?;
        self.outside_capture().map(|()| context)
    }

    /// Refuses a call that a capture could not repeat, if one is under way that minds.
    pub(crate) fn outside_capture(&mut self) -> Result {
        self.refuse_unsafe_call(thread_key(), with_thread(|thread| thread.capture_mode))
    }

    /// A stream, for a call that is unsafe during a capture unless it is itself captured.
    pub(crate) fn stream_outside_capture(&mut self, handle: StreamId) -> Result<StreamId> {
        let stream = self.stream(handle)?;
        if self.streams.get(stream)?.frontier.is_none() {
            self.outside_capture()?;
        }
        Ok(stream)
    }

    /// The stream that a handle stands for, or the sticky error of its context.
    pub(crate) fn stream(&mut self, handle: StreamId) -> Result<StreamId> {
        if handle.bits() > PER_THREAD_STREAM {
            return self.status_of(self.streams.get(handle)?.context).map(|()| handle);
        }
        let context = self.context()?;
        let is_per_thread_variant = self.symbol.ends_with("_ptsz") || self.symbol.ends_with("_ptds");
        if handle.bits() == LEGACY_STREAM || (handle == StreamId::NULL && !is_per_thread_variant) {
            self.legacy_stream(context)
        } else {
            self.per_thread_stream(context, thread_key())
        }
    }

    /// The stream of the calls that take none.
    pub(crate) fn default_stream(&mut self) -> Result<StreamId> {
        self.stream(StreamId::NULL)
    }

    /// An event, or the sticky error of its context.
    pub(crate) fn event(&self, event: EventId) -> Result<EventId> {
        self.status_of(self.events.get(event)?.context).map(|()| event)
    }
}

impl Deref for Call {
    type Target = Host<'static>;

    fn deref(&self) -> &Self::Target {
        &self.host
    }
}

impl DerefMut for Call {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.host
    }
}
