//! What the owner of a simulation shares with its components.

use crate::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::any::{Any, type_name};
use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;

/// Shared objects, one of each type. A clone refers to the same set.
///
/// Components of different islands run at the same time, so whatever one can change in a service must stay
/// invisible to the others until the [`EpochHook`](crate::EpochHook) publishes it.
#[derive(Clone, Default)]
pub struct Services(Arc<Mutex<Vec<Arc<dyn Any + Send + Sync>>>>);

thread_local! {
    /// The services of the simulation that this thread is restoring.
    static RESTORING: RefCell<Option<Services>> = const { RefCell::new(None) };
}

impl Services {
    /// Adds a service, in place of any other of its type.
    pub fn insert<T: Any + Send + Sync>(&self, service: Arc<T>) {
        let mut services = self.0.lock();
        services.retain(|other| !other.is::<T>());
        services.push(service);
    }

    /// The service of type `T`.
    pub fn get<T: Any + Send + Sync>(&self) -> Result<Service<T>> {
        let found = self.0.lock().iter().find_map(|service| service.clone().downcast().ok());
        found.map(Service).ok_or_else(|| format!("this simulation has no `{}`", type_name::<T>()).into())
    }

    /// The service of type `T`, made by whoever asks first: a table that many components derive from the graph.
    pub fn get_or_build<T: Any + Send + Sync>(&self, build: impl FnOnce() -> Result<T>) -> Result<Service<T>> {
        self.get().or_else(|_| {
            self.insert(Arc::new(build()?));
            self.get()
        })
    }

    /// Runs `restore`, during which a deserialised [`Service`] is one of these.
    #[doc(hidden)]
    pub fn restoring<R>(&self, restore: impl FnOnce() -> R) -> R {
        let outer = RESTORING.replace(Some(self.clone()));
        let result = restore();
        RESTORING.set(outer);
        result
    }
}

/// A handle to a service. A checkpoint leaves it out, and a restored component gets the new simulation's.
pub struct Service<T>(Arc<T>);

impl<T> From<Arc<T>> for Service<T> {
    fn from(service: Arc<T>) -> Self {
        Service(service)
    }
}

impl<T> Clone for Service<T> {
    fn clone(&self) -> Self {
        Service(self.0.clone())
    }
}

impl<T> Deref for Service<T> {
    type Target = T;
    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Serialize for Service<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_unit()
    }
}

impl<'de, T: Any + Send + Sync> Deserialize<'de> for Service<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <()>::deserialize(deserializer)?;
        RESTORING.with_borrow(|services| services.clone().unwrap_or_default().get()).map_err(serde::de::Error::custom)
    }
}
