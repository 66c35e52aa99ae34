//! User objects: resources of the program's that live as long as it or a graph refers to them.

use std::sync::Arc;

use super::streams::{HostFn, host_function};
use crate::error::{Code, Result, require};
use crate::ffi::arguments::Out;
use crate::ffi::call::Call;
use crate::graph::{Finalizer, GraphId, UserObject, UserObjectId};

impl Call {
    fn finalizer_of(&self, object: UserObjectId) -> Result<Arc<Finalizer>> {
        self.graphs.user_objects.get(object)?.finalizer.upgrade().ok_or_else(|| Code::InvalidValue.into())
    }

    fn release_references(&mut self, object: UserObjectId, count: u32) -> Result {
        let references = &mut self.graphs.user_objects.get_mut(object)?.references;
        references.truncate(references.len().checked_sub(count as usize).ok_or(Code::InvalidValue)?);
        self.graphs.user_objects.retain(|object| object.finalizer.strong_count() > 0);
        Ok(())
    }
}

entry_points! {
    fn cudaUserObjectCreate | cuUserObjectCreate(
        call, object: Out<UserObjectId>, data: usize, destroy: HostFn, count: u32, _flags: u32,
    ) {
        require(count > 0)?;
        object.with(|| {
            let finalizer = Arc::new(Finalizer(host_function(destroy, data)?));
            let object =
                UserObject { finalizer: Arc::downgrade(&finalizer), references: vec![finalizer; count as usize] };
            Ok(call.graphs.user_objects.insert(object))
        })
    }
    fn cudaUserObjectRetain | cuUserObjectRetain(call, object: UserObjectId, count: u32) {
        let references = vec![call.finalizer_of(object)?; count as usize];
        call.graphs.user_objects.get_mut(object).map(|object| object.references.extend(references))
    }
    fn cudaUserObjectRelease | cuUserObjectRelease(call, object: UserObjectId, count: u32) {
        call.release_references(object, count)
    }
    fn cudaGraphRetainUserObject | cuGraphRetainUserObject(
        call, graph: GraphId, object: UserObjectId, count: u32, flags: u32,
    ) {
        const MOVE: u32 = 1;
        let references = vec![call.finalizer_of(object)?; count as usize];
        call.graphs.graphs.get_mut(graph)?.resources.extend(references);
        if flags == MOVE { call.release_references(object, count) } else { Ok(()) }
    }
    fn cudaGraphReleaseUserObject | cuGraphReleaseUserObject(call, graph: GraphId, object: UserObjectId, count: u32) {
        let finalizer = call.finalizer_of(object)?;
        let resources = &mut call.graphs.graphs.get_mut(graph)?.resources;
        for _ in 0..count {
            resources
                .remove(resources.iter().position(|held| Arc::ptr_eq(held, &finalizer)).ok_or(Code::InvalidValue)?);
        }
        Ok(())
    }
}
