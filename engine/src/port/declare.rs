//! How a component declares its ports.

use super::{Duplex, Input, Message, Output, Payload};
use crate::Result;
use crate::config::one_line;
use std::any::{TypeId, type_name};

/// The type of the messages that a port carries in one direction.
#[derive(Clone, Copy, Debug)]
pub struct MessageType {
    pub(crate) id: TypeId,
    path: &'static str,
    /// Serialises a payload, which must be of this type.
    pub(crate) save: unsafe fn(&Payload) -> Result<Vec<u8>>,
    pub(crate) restore: fn(&[u8]) -> Result<Payload>,
}

impl MessageType {
    pub(crate) fn of<M: Message>() -> MessageType {
        /// # Safety
        /// The payload must have been made from an `M`.
        unsafe fn save<M: Message>(payload: &Payload) -> Result<Vec<u8>> {
            // SAFETY: the caller's promise is the one that `get` needs.
            Ok(postcard::to_stdvec(unsafe { payload.get::<M>() })?)
        }
        let restore = |bytes: &[u8]| Ok(Payload::new(postcard::from_bytes::<M>(bytes)?));
        MessageType { id: TypeId::of::<M>(), path: type_name::<M>(), save: save::<M>, restore }
    }

    /// The name of the Rust type, without its module.
    pub fn name(&self) -> &'static str {
        let outer = self.path.split('<').next().unwrap_or(self.path);
        outer.rsplit("::").next().unwrap_or(outer)
    }

    /// Whether this is `M`.
    pub fn is<M: Message>(&self) -> bool {
        self.id == TypeId::of::<M>()
    }
}

impl PartialEq for MessageType {
    fn eq(&self, other: &MessageType) -> bool {
        self.id == other.id
    }
}

/// The definition of one port.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PortInfo {
    /// Its name in a topology.
    pub name: &'static str,
    /// What it is for.
    pub meaning: String,
    /// What it sends.
    pub sends: Option<MessageType>,
    /// What it receives.
    pub receives: Option<MessageType>,
    /// Whether a topology may leave it open.
    pub optional: bool,
}

impl PortInfo {
    #[doc(hidden)]
    pub fn of<P: Port>(name: &'static str, doc: &str) -> PortInfo {
        PortInfo { name, meaning: one_line(doc), ..P::describe() }
    }

    /// What it sends and receives, in words.
    #[doc(hidden)]
    pub fn signature(&self) -> String {
        let directions = [("sends", self.sends), ("receives", self.receives)];
        let words =
            directions.iter().filter_map(|(verb, message)| Some(format!("{verb} {}", message.as_ref()?.name())));
        words.collect::<Vec<_>>().join(", ")
    }
}

/// Hands out a component's ports in the order of their declaration.
#[doc(hidden)]
pub struct PortBinder {
    wired: std::vec::IntoIter<bool>,
    inputs: usize,
    outputs: usize,
}

impl PortBinder {
    pub(crate) fn new(wired: Vec<bool>) -> PortBinder {
        PortBinder { wired: wired.into_iter(), inputs: 0, outputs: 0 }
    }

    pub fn next_port<P: Port>(&mut self) -> P {
        let port = P::bind(self.inputs, self.outputs, self.wired.next().unwrap_or(false));
        let info = P::describe();
        self.inputs += usize::from(info.receives.is_some());
        self.outputs += usize::from(info.sends.is_some());
        port
    }
}

/// A field of a struct of [`ports!`](crate::ports).
pub trait Port: Copy {
    #[doc(hidden)]
    fn describe() -> PortInfo;
    #[doc(hidden)]
    fn bind(input: usize, output: usize, wired: bool) -> Self;
}

impl<M: Message> Port for Input<M> {
    fn describe() -> PortInfo {
        PortInfo { receives: Some(MessageType::of::<M>()), ..PortInfo::default() }
    }
    fn bind(input: usize, _: usize, _: bool) -> Self {
        Input::new(input)
    }
}

impl<M: Message> Port for Output<M> {
    fn describe() -> PortInfo {
        PortInfo { sends: Some(MessageType::of::<M>()), ..PortInfo::default() }
    }
    fn bind(_: usize, output: usize, _: bool) -> Self {
        Output::new(output)
    }
}

impl<S: Message, R: Message> Port for Duplex<S, R> {
    fn describe() -> PortInfo {
        PortInfo { sends: Some(MessageType::of::<S>()), ..Input::<R>::describe() }
    }
    fn bind(input: usize, output: usize, _: bool) -> Self {
        Duplex { output: Output::new(output), input: Input::new(input) }
    }
}

impl<P: Port> Port for Option<P> {
    fn describe() -> PortInfo {
        PortInfo { optional: true, ..P::describe() }
    }
    fn bind(input: usize, output: usize, wired: bool) -> Self {
        wired.then(|| P::bind(input, output, wired))
    }
}

/// A struct declared by [`ports!`](crate::ports).
pub trait Ports {
    /// The definitions of its ports.
    #[doc(hidden)]
    fn describe() -> Vec<PortInfo>;
    #[doc(hidden)]
    fn bind(binder: &mut PortBinder) -> Self;
}

/// No ports.
impl Ports for () {
    fn describe() -> Vec<PortInfo> {
        Vec::new()
    }
    fn bind(_: &mut PortBinder) {}
}

/// Declares a component's ports. Each is an [`Input`], an [`Output`] or a [`Duplex`]; in an `Option`, a topology may
/// leave it open. The [crate's documentation](crate) has an example.
#[macro_export]
macro_rules! ports {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident { $($(#[doc = $doc:literal])+ $field:ident: $type:ty),+ $(,)? }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, $crate::serde::Serialize, $crate::serde::Deserialize)]
        #[serde(crate = "::heddle_engine::serde")]
        $visibility struct $name {
            $($(#[doc = $doc])+ pub $field: $type,)+
        }

        impl $crate::Ports for $name {
            fn describe() -> Vec<$crate::PortInfo> {
                vec![$($crate::PortInfo::of::<$type>(stringify!($field), concat!($($doc),+))),+]
            }
            fn bind(binder: &mut $crate::PortBinder) -> Self {
                Self { $($field: binder.next_port(),)+ }
            }
        }
    };
}
