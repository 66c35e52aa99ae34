//! The trait that components implement, and their registry.

use crate::port::PortBinder;
use crate::{
    Clock, Context, CounterInfo, Counters, Cycle, Error, Graph, Node, Parameter, ParameterInfo, PortInfo, Ports,
};
use crate::{Reader, Report, Result, Services, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::any::{Any, TypeId};
use std::sync::Arc;

/// A part of the simulated machine. Its serde state goes into checkpoints.
///
/// It is woken at cycle 0, and after that by a message, by a credit that it waits for, or at a cycle that it asked
/// for. It may also be woken for nothing, and must then do no harm.
pub trait Component: Serialize + DeserializeOwned + Send + 'static {
    /// A struct of [`parameters!`](crate::parameters), or `()`.
    type Parameters: Parameter + Default;
    /// A struct of [`ports!`](crate::ports), or `()`.
    type Ports: Ports;

    /// Words by which other components can recognise this type in the graph.
    const TAGS: &[&str] = &[];

    /// Makes the component, or says what is wrong with its parameters or wiring. A
    /// [`reset`](crate::Simulation::reset) builds it afresh.
    fn build(parameters: &Self::Parameters, ports: Self::Ports, build: &Build) -> Result<Self>;

    /// Does what can be done at [`Context::now`].
    fn wake(&mut self, context: &mut Context);

    /// Lists the structs of counters that [`statistics`](Self::statistics) reports.
    fn counters(_catalog: &mut Catalog) {}

    /// Reports the component's counters. If it had none left, it is next asked after it has been woken or changed.
    fn statistics(&mut self, _report: &mut Report) {}

    /// What the component needs from others to finish its work, or `None` if it has none. If nothing is left to
    /// happen, this makes the run a deadlock, and appears in the report.
    fn waiting_for(&self) -> Option<String> {
        None
    }

    /// After a restore, takes the fields that serde skips from a newly built twin.
    fn restored(&mut self, _built: Self) {}
}

/// The definitions of a component's counters.
#[derive(Default)]
pub struct Catalog(Vec<CounterInfo>);

impl Catalog {
    /// Lists `C` under the name `part`, as [`Report::add`] reports it.
    pub fn add<C: Counters>(&mut self, part: &str) {
        let dot = if part.is_empty() { "" } else { "." };
        self.0.extend(
            C::describe().into_iter().map(|info| CounterInfo { name: format!("{part}{dot}{}", info.name), ..info }),
        );
    }
}

/// What a component can see while it is built.
#[non_exhaustive]
pub struct Build<'a> {
    /// The whole machine.
    pub graph: &'a Graph,
    /// The component's own place in it.
    pub node: &'a Node,
    /// What the simulation's owner shares.
    pub services: &'a Services,
}

impl Build<'_> {
    /// The component's clock.
    pub fn clock(&self) -> Clock {
        self.node.clock()
    }

    /// How many peers the port called `port` has.
    pub fn peers(&self, port: &str) -> usize {
        self.node.peers(port).len()
    }
}

/// A component whose type is known only at run time.
pub(crate) trait AnyComponent: Any + Send {
    /// Wakes the component at `context.now` and at each later event before the limit. Returns its next event.
    fn run(&mut self, context: &mut Context) -> Cycle;
    fn statistics(&mut self, report: &mut Report);
    fn waiting_for(&self) -> Option<String>;
    fn save(&self) -> Result<Vec<u8>>;
    fn restore(&mut self, state: &[u8]) -> Result<()>;
}

impl<C: Component> AnyComponent for C {
    fn run(&mut self, context: &mut Context) -> Cycle {
        let mut next = context.now;
        while next < context.limit {
            context.begin(next);
            self.wake(context);
            next = context.next_wake();
        }
        next
    }
    fn statistics(&mut self, report: &mut Report) {
        Component::statistics(self, report);
    }
    fn waiting_for(&self) -> Option<String> {
        Component::waiting_for(self)
    }
    fn save(&self) -> Result<Vec<u8>> {
        Ok(postcard::to_stdvec(self)?)
    }
    fn restore(&mut self, state: &[u8]) -> Result<()> {
        let built = std::mem::replace(self, postcard::from_bytes(state)?);
        self.restored(built);
        Ok(())
    }
}

/// A set of parameters whose type is known only at run time.
pub(crate) trait AnyParameters: Any + Send + Sync {
    fn list(&self) -> Vec<ParameterInfo>;
}

impl<P: Parameter> AnyParameters for P {
    fn list(&self) -> Vec<ParameterInfo> {
        self.fields()
    }
}

/// Reads a set of parameters of some type: its defaults, changed by a value if there is one.
pub(crate) type ReadParameters = fn(Option<(&Value, Reader)>) -> Result<Arc<dyn AnyParameters>>;

pub(crate) fn read_parameters<P: Parameter + Default>(
    value: Option<(&Value, Reader)>,
) -> Result<Arc<dyn AnyParameters>> {
    Ok(Arc::new(value.map_or_else(|| Ok(P::default()), |(value, reader)| P::read(value, reader))?))
}

/// A registered type of component.
pub struct ComponentType {
    /// Its name in a topology.
    pub name: &'static str,
    /// What it models.
    pub summary: &'static str,
    /// Its [`Component::TAGS`].
    pub tags: &'static [&'static str],
    pub(crate) id: TypeId,
    pub(crate) read: ReadParameters,
    pub(crate) build: fn(&Build) -> Result<Box<dyn AnyComponent>>,
    ports: fn() -> Vec<PortInfo>,
    counters: fn(&mut Catalog),
}

inventory::collect!(ComponentType);

impl ComponentType {
    #[doc(hidden)]
    pub const fn new<C: Component>(name: &'static str, summary: &'static str) -> ComponentType {
        fn build<C: Component>(build: &Build) -> Result<Box<dyn AnyComponent>> {
            let parameters = build.node.parameters().expect("a node has the parameters of its type");
            let mut binder = PortBinder::new(build.node.ports().map(|(_, peers)| !peers.is_empty()).collect());
            Ok(Box::new(C::build(parameters, C::Ports::bind(&mut binder), build)?))
        }
        ComponentType {
            name,
            summary,
            tags: C::TAGS,
            id: TypeId::of::<C>(),
            read: read_parameters::<C::Parameters>,
            build: build::<C>,
            ports: C::Ports::describe,
            counters: C::counters,
        }
    }

    /// Every registered type, by name.
    #[doc(hidden)]
    pub fn all() -> Vec<&'static ComponentType> {
        let mut types: Vec<_> = inventory::iter::<ComponentType>.into_iter().collect();
        types.sort_by_key(|kind| kind.name);
        types
    }

    /// The type called `name`.
    #[doc(hidden)]
    pub fn find(name: &str) -> Result<&'static ComponentType> {
        let mut named = inventory::iter::<ComponentType>.into_iter().filter(|kind| kind.name == name);
        match (named.next(), named.next()) {
            (Some(kind), None) => Ok(kind),
            (Some(_), Some(_)) => Err(format!("two components are registered as `{name}`").into()),
            _ => Err(Error::unknown("component", name, Self::all().iter().map(|kind| kind.name))),
        }
    }

    /// Its ports.
    #[doc(hidden)]
    pub fn ports(&self) -> Vec<PortInfo> {
        (self.ports)()
    }

    /// Its parameters, with their defaults.
    #[doc(hidden)]
    pub fn parameters(&self) -> Vec<ParameterInfo> {
        (self.read)(None).map(|defaults| defaults.list()).unwrap_or_default()
    }

    /// Its counters.
    #[doc(hidden)]
    pub fn counters(&self) -> Vec<CounterInfo> {
        let mut catalog = Catalog::default();
        (self.counters)(&mut catalog);
        catalog.0
    }
}

/// Registers a [`Component`] under its type's name, with a line that says what it models.
#[macro_export]
macro_rules! register_component {
    ($component:ident, $summary:expr $(,)?) => {
        $crate::inventory::submit! { $crate::ComponentType::new::<$component>(stringify!($component), $summary) }
    };
}

/// A registered top-level section of a topology: data for the simulation's owner.
pub struct SectionType {
    /// Its name in a topology.
    pub name: &'static str,
    /// What it holds.
    pub summary: &'static str,
    pub(crate) read: ReadParameters,
}

inventory::collect!(SectionType);

impl SectionType {
    #[doc(hidden)]
    pub const fn new<P: Parameter + Default>(name: &'static str, summary: &'static str) -> SectionType {
        SectionType { name, summary, read: read_parameters::<P> }
    }

    /// Every registered section, by name.
    pub fn all() -> Vec<&'static SectionType> {
        let mut sections: Vec<_> = inventory::iter::<SectionType>.into_iter().collect();
        sections.sort_by_key(|section| section.name);
        sections
    }

    /// Its fields, with their defaults.
    pub fn parameters(&self) -> Vec<ParameterInfo> {
        (self.read)(None).map(|defaults| defaults.list()).unwrap_or_default()
    }
}

/// Lets topologies have a top-level section `name: (..)`, read as a struct of [`parameters!`](crate::parameters).
/// [`Graph::section`] gives its value.
#[macro_export]
macro_rules! register_section {
    ($name:ident: $parameters:ty, $summary:expr $(,)?) => {
        $crate::inventory::submit! { $crate::SectionType::new::<$parameters>(stringify!($name), $summary) }
    };
}
