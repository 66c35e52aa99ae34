//! Policies: small plug-ins that a component calls directly.

use crate::config::Kind;
use crate::{CounterInfo, Error, Parameter, ParameterInfo, Reader, Report, Result, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::any::{Any, TypeId};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// The supertrait of every slot's trait. Any `Send` type has it.
pub trait AnyPolicy: Any + Send {
    #[doc(hidden)]
    fn as_any(&self) -> &dyn Any;
    #[doc(hidden)]
    fn as_any_mut(&mut self) -> &mut dyn Any;
}

impl<T: Any + Send> AnyPolicy for T {
    fn as_any(&self) -> &dyn Any {
        self
    }
    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }
}

/// A kind of slot. Implement it for `dyn YourTrait`, where `YourTrait: AnyPolicy`.
pub trait SlotKind: AnyPolicy {
    /// What listings call the slot, such as `replacement`.
    const NAME: &str;
    /// What the component tells a new policy, such as the cache's geometry.
    type Setup;
}

/// A policy for slots of kind `S`. Its serde state goes into checkpoints.
///
/// ```
/// use heddle_engine::{AnyPolicy, Choice, Policy, Result, SlotKind, register_policy};
///
/// trait Arbiter: AnyPolicy {
///     fn pick(&mut self) -> usize;
/// }
/// impl SlotKind for dyn Arbiter {
///     const NAME: &str = "arbiter";
///     type Setup = usize;
/// }
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct InTurn { last: usize, inputs: usize }
/// impl Policy<dyn Arbiter> for InTurn {
///     type Parameters = ();
///     fn build(_: (), &inputs: &usize) -> Result<Self> {
///         Ok(InTurn { last: 0, inputs })
///     }
/// }
/// impl Arbiter for InTurn {
///     fn pick(&mut self) -> usize {
///         self.last = (self.last + 1) % self.inputs;
///         self.last
///     }
/// }
/// register_policy!(InTurn as dyn Arbiter, "Serves each input in turn.");
///
/// let mut arbiter = Choice::<dyn Arbiter>::named("InTurn").build(&2)?;
/// assert_eq!([arbiter.pick(), arbiter.pick()], [1, 0]);
/// # Ok::<(), heddle_engine::Error>(())
/// ```
pub trait Policy<S: SlotKind + ?Sized>: Serialize + DeserializeOwned + Send + 'static {
    /// A struct of [`parameters!`](crate::parameters), or `()`.
    type Parameters: Parameter + Default;

    /// Makes the policy, or says what is wrong with its parameters.
    fn build(parameters: Self::Parameters, setup: &S::Setup) -> Result<Self>;

    /// The definitions of the policy's own counters.
    fn counters() -> Vec<CounterInfo> {
        Vec::new()
    }

    /// Reports those counters.
    fn statistics(&mut self, _report: &mut Report) {}
}

/// Registers a [`Policy`] under its type's name, with a line that says what it does.
#[macro_export]
macro_rules! register_policy {
    ($policy:ident as $slot:ty, $summary:expr $(,)?) => {
        $crate::inventory::submit! {
            $crate::PolicyType::new::<$slot, $policy>(
                stringify!($policy),
                $summary,
                &$crate::PolicyMaker::<$slot, $policy>(|policy| Box::new(policy)),
            )
        }
    };
}

/// A registered policy.
pub struct PolicyType {
    /// Its name in a topology.
    pub name: &'static str,
    /// The name of the slot that it fills.
    pub slot: &'static str,
    /// What it does.
    pub summary: &'static str,
    slot_type: TypeId,
    maker: &'static dyn Maker,
}

inventory::collect!(PolicyType);

impl PolicyType {
    #[doc(hidden)]
    pub const fn new<S: SlotKind + ?Sized, P: Policy<S>>(
        name: &'static str,
        summary: &'static str,
        maker: &'static PolicyMaker<S, P>,
    ) -> PolicyType {
        PolicyType { name, slot: S::NAME, summary, slot_type: TypeId::of::<S>(), maker }
    }

    /// Every registered policy, by slot and name.
    pub fn all() -> Vec<&'static PolicyType> {
        let mut policies: Vec<_> = inventory::iter::<PolicyType>.into_iter().collect();
        policies.sort_by_key(|policy| (policy.slot, policy.name));
        policies
    }

    /// Its parameters, with their defaults.
    pub fn parameters(&self) -> Vec<ParameterInfo> {
        self.maker.fields(None).unwrap_or_default()
    }

    /// Its counters.
    pub fn counters(&self) -> Vec<CounterInfo> {
        self.maker.counters()
    }

    fn find<S: SlotKind + ?Sized>(name: &str) -> Result<&'static PolicyType> {
        let of_slot =
            || inventory::iter::<PolicyType>.into_iter().filter(|policy| policy.slot_type == TypeId::of::<S>());
        let mut named = of_slot().filter(|policy| policy.name == name);
        match (named.next(), named.next()) {
            (Some(policy), None) => Ok(policy),
            (Some(_), Some(_)) => Err(format!("two {} policies are registered as `{name}`", S::NAME).into()),
            _ => Err(Error::unknown(&format!("{} policy", S::NAME), name, of_slot().map(|policy| policy.name))),
        }
    }
}

/// What the registry does with a policy whose type it doesn't know. Parameters travel as postcard bytes, `None` for
/// the defaults, and policies as a `Box<S>` within a `Box<dyn Any>`.
trait Maker: Sync {
    fn read(&self, value: &Value, reader: Reader, base: Option<&[u8]>) -> Result<Vec<u8>>;
    fn fields(&self, parameters: Option<&[u8]>) -> Result<Vec<ParameterInfo>>;
    fn counters(&self) -> Vec<CounterInfo>;
    fn build(&self, parameters: Option<&[u8]>, setup: &dyn Any) -> Result<Box<dyn Any>>;
    fn save(&self, policy: &dyn Any) -> Result<Vec<u8>>;
    fn restore(&self, state: &[u8]) -> Result<Box<dyn Any>>;
    fn statistics(&self, policy: &mut dyn Any, report: &mut Report);
}

#[doc(hidden)]
pub struct PolicyMaker<S: ?Sized, P>(pub fn(P) -> Box<S>);

const REGISTERED_FOR_SLOT: &str = "a policy is only found for the slot that it registered for";

fn decode<P: Parameter + Default>(parameters: Option<&[u8]>) -> Result<P> {
    parameters.map_or_else(|| Ok(P::default()), |bytes| Ok(postcard::from_bytes(bytes)?))
}

impl<S: SlotKind + ?Sized, P: Policy<S>> Maker for PolicyMaker<S, P> {
    fn read(&self, value: &Value, reader: Reader, base: Option<&[u8]>) -> Result<Vec<u8>> {
        let mut parameters: P::Parameters = decode(base)?;
        parameters.update(value, reader)?;
        Ok(postcard::to_stdvec(&parameters)?)
    }
    fn fields(&self, parameters: Option<&[u8]>) -> Result<Vec<ParameterInfo>> {
        Ok(decode::<P::Parameters>(parameters)?.fields())
    }
    fn counters(&self) -> Vec<CounterInfo> {
        P::counters()
    }
    fn build(&self, parameters: Option<&[u8]>, setup: &dyn Any) -> Result<Box<dyn Any>> {
        let policy = P::build(decode(parameters)?, setup.downcast_ref().expect(REGISTERED_FOR_SLOT))?;
        Ok(Box::new(self.0(policy)))
    }
    fn save(&self, policy: &dyn Any) -> Result<Vec<u8>> {
        Ok(postcard::to_stdvec(policy.downcast_ref::<P>().expect(REGISTERED_FOR_SLOT))?)
    }
    fn restore(&self, state: &[u8]) -> Result<Box<dyn Any>> {
        Ok(Box::new(self.0(postcard::from_bytes(state)?)))
    }
    fn statistics(&self, policy: &mut dyn Any, report: &mut Report) {
        policy.downcast_mut::<P>().expect(REGISTERED_FOR_SLOT).statistics(report);
    }
}

/// A parameter that picks a policy for a slot: `Lru`, or `Srrip(bits: 3)`.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Choice<S: ?Sized> {
    name: String,
    parameters: Option<Vec<u8>>,
    slot: PhantomData<fn(&S)>,
}

impl<S: SlotKind + ?Sized> Choice<S> {
    /// The policy called `name`, with its default parameters.
    pub fn named(name: &str) -> Self {
        Choice { name: name.to_owned(), parameters: None, slot: PhantomData }
    }

    /// The policy's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Makes an instance of the policy.
    pub fn build(&self, setup: &S::Setup) -> Result<Slot<S>> {
        let kind = PolicyType::find::<S>(&self.name)?;
        let policy = kind.maker.build(self.parameters.as_deref(), setup).map_err(|error| error.about(kind.name))?;
        Ok(Slot::new(kind, policy))
    }
}

impl<S: ?Sized> Clone for Choice<S> {
    fn clone(&self) -> Self {
        Choice { name: self.name.clone(), parameters: self.parameters.clone(), slot: PhantomData }
    }
}

impl<S: SlotKind + ?Sized> fmt::Debug for Choice<S> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.show(""))
    }
}

impl<S: SlotKind + ?Sized> Parameter for Choice<S> {
    fn type_name() -> String {
        format!("{} policy", S::NAME)
    }

    fn read(value: &Value, reader: Reader) -> Result<Self> {
        let value = reader.scope.resolve(value);
        let (name, fields) = value.variant()?;
        let mut choice = Choice::named(name);
        choice.update(&value.with(Kind::Record(None, fields.to_vec())), reader)?;
        Ok(choice)
    }

    fn update(&mut self, value: &Value, reader: Reader) -> Result<()> {
        if matches!(value.kind, Kind::Record(None, _)) {
            let kind = PolicyType::find::<S>(&self.name).map_err(|error| error.at(&value.origin))?;
            self.parameters = Some(kind.maker.read(value, reader, self.parameters.as_deref())?);
        } else {
            *self = Self::read(value, reader)?;
        }
        Ok(())
    }

    fn show(&self, _: &str) -> String {
        let fields = PolicyType::find::<S>(&self.name).and_then(|kind| kind.maker.fields(self.parameters.as_deref()));
        let fields: Vec<_> = fields.iter().flatten().map(|field| format!("{}: {}", field.name, field.value)).collect();
        if fields.is_empty() { self.name.clone() } else { format!("{}({})", self.name, fields.join(", ")) }
    }
}

/// A policy in its slot: a `Box<S>` that serde can save.
pub struct Slot<S: ?Sized> {
    policy: Box<S>,
    kind: &'static PolicyType,
}

impl<S: SlotKind + ?Sized> Slot<S> {
    fn new(kind: &'static PolicyType, policy: Box<dyn Any>) -> Self {
        Slot { policy: *policy.downcast().expect(REGISTERED_FOR_SLOT), kind }
    }

    /// Reports the policy's own counters.
    pub fn report(&mut self, report: &mut Report) {
        self.kind.maker.statistics(S::as_any_mut(&mut self.policy), report);
    }
}

impl<S: ?Sized> Deref for Slot<S> {
    type Target = S;
    #[inline]
    fn deref(&self) -> &S {
        &self.policy
    }
}

impl<S: ?Sized> DerefMut for Slot<S> {
    #[inline]
    fn deref_mut(&mut self) -> &mut S {
        &mut self.policy
    }
}

impl<S: ?Sized> fmt::Debug for Slot<S> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.kind.name)
    }
}

impl<S: SlotKind + ?Sized> Serialize for Slot<S> {
    fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
        let state = self.kind.maker.save(S::as_any(&self.policy)).map_err(serde::ser::Error::custom)?;
        (self.kind.name, state).serialize(serializer)
    }
}

impl<'de, S: SlotKind + ?Sized> Deserialize<'de> for Slot<S> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (name, state) = <(String, Vec<u8>)>::deserialize(deserializer)?;
        let restored = PolicyType::find::<S>(&name).and_then(|kind| Ok(Slot::new(kind, kind.maker.restore(&state)?)));
        restored.map_err(serde::de::Error::custom)
    }
}
