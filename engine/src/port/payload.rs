//! Messages with their type erased, so that one kind of queue serves them all.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::mem::MaybeUninit;

/// The most host bytes that a message may take. With its address, it fills one line of the host's cache.
pub const MAX_MESSAGE_SIZE: usize = 48;

/// What travels between components: plain data of at most [`MAX_MESSAGE_SIZE`] bytes.
pub trait Message: Copy + Send + Sync + Serialize + DeserializeOwned + 'static {
    /// Its simulated size, up to 65,535, which a link's width turns into time.
    fn wire_bytes(&self) -> u32;
}

#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(crate) struct Payload(MaybeUninit<[u8; MAX_MESSAGE_SIZE]>);

impl Payload {
    #[inline(always)]
    pub fn new<M: Message>(message: M) -> Payload {
        const { assert!(size_of::<M>() <= MAX_MESSAGE_SIZE, "a message may take 48 bytes at most") };
        const { assert!(align_of::<M>() <= align_of::<Payload>(), "a message may be aligned to 8 bytes at most") };
        let mut payload = Payload(MaybeUninit::uninit());
        // SAFETY: the assertions above show that the buffer is large enough and aligned for an `M`.
        unsafe { payload.0.as_mut_ptr().cast::<M>().write(message) };
        payload
    }

    /// # Safety
    /// The payload must have been made from an `M`.
    #[inline(always)]
    pub unsafe fn get<M: Message>(&self) -> &M {
        // SAFETY: `new` wrote an `M` here, as the caller promises, and an `M` may be copied bytewise.
        unsafe { &*self.0.as_ptr().cast::<M>() }
    }
}
