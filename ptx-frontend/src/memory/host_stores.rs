//! A list of where kernels have stored in memory that the host can see, for a journal of all that the host is shown.

use super::Memory;

impl Memory {
    /// Starts the list, for every device of the address space.
    pub fn list_host_visible_stores(&self) {
        self.space.host_visible_stores.lock().get_or_insert_default();
    }

    /// Adds to the list, if there is one.
    pub(crate) fn note_host_visible_store(&self, address: u64, bytes: usize) {
        if let Some(stores) = &mut *self.space.host_visible_stores.lock() {
            stores.push((address, bytes as u64));
        }
    }

    /// The address and length of each range that was stored to since the last call, in order of address.
    pub fn take_host_visible_stores(&self) -> Vec<(u64, u64)> {
        let mut stores = self.space.host_visible_stores.lock().as_mut().map(std::mem::take).unwrap_or_default();
        stores.sort_unstable();
        stores.dedup_by(|next, last| {
            let touches = next.0 <= last.0 + last.1 && self.allocation(next.0) == self.allocation(last.0);
            if touches {
                last.1 = last.1.max(next.0 + next.1 - last.0);
            }
            touches
        });
        stores
    }
}
