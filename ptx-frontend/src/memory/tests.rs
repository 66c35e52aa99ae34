use super::*;

const GIB: u64 = 1 << 30;

fn word_at(memory: &Memory, address: u64) -> u32 {
    let mut bytes = [0; 4];
    memory.read(address, &mut bytes).unwrap();
    u32::from_le_bytes(bytes)
}

#[test]
fn two_address_spaces_give_the_same_addresses_and_share_nothing() {
    let (first, second) = (Memory::new(GIB), Memory::new(GIB));
    for bytes in [1, 700, 3 * PAGE_BYTES, 12] {
        let address = first.allocate(bytes).unwrap();
        assert_eq!(second.allocate(bytes), Ok(address));
        assert_eq!(address % ALIGNMENT, 0);
        first.fill(address, &[7], bytes).unwrap();
        assert_eq!(second.region(address).unwrap().load::<u8>(address), 0);
    }
    let timing = |memory: &Memory| {
        let address = memory.allocate_as(Kind::Pinned, 64, ALIGNMENT).unwrap();
        let region = memory.region(address).unwrap();
        assert_eq!(region.host_pointer(address) as u64, address);
        region.timing_address(address)
    };
    assert_eq!(timing(&first), timing(&second));
}

#[test]
fn translation_tells_allocations_from_padding_and_holes() {
    let memory = Memory::new(GIB);
    for bytes in [100, PAGE_BYTES + 100] {
        let address = memory.allocate(bytes).unwrap();
        assert!(matches!(memory.translate(address + bytes - 4, 4), Translation::Allocated(_)));
        assert!(matches!(memory.translate(address + bytes - 4, 8), Translation::Padding(_)));
        assert!(matches!(memory.translate(address + bytes + 4096, 4), Translation::Padding(_)));
        assert!(matches!(memory.translate(address - 2048, 4), Translation::Padding(_)));
        assert!(matches!(memory.translate(address + 2 * PAGE_BYTES, 4), Translation::Unmapped));
        memory.free(address).unwrap();
        assert!(matches!(memory.translate(address - 2048, 4), Translation::Unmapped));
        assert!(matches!(memory.translate(address, 4), Translation::Unmapped));
        assert_eq!(memory.free(address), Err(MemoryError::NotAllocated(address)));
    }
    let on_stack = 0u32;
    for address in [0, u64::MAX, &raw const on_stack as u64] {
        assert!(matches!(memory.translate(address, 4), Translation::Unmapped));
    }
}

#[test]
fn freeing_everything_restores_the_capacity() {
    let memory = Memory::new(64 * PAGE_BYTES);
    assert_eq!(memory.allocate(65 * PAGE_BYTES), Err(MemoryError::OutOfMemory(65 * PAGE_BYTES)));
    assert!(memory.allocate(u64::MAX).is_err());
    let mut live: Vec<u64> = (1..60u64).map(|i| memory.allocate(i * i * 613).unwrap()).collect();
    live.sort_by_key(|address| address.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    for &address in &live {
        memory.free(address).unwrap();
    }
    assert_eq!(memory.available(), memory.capacity());
    assert_eq!(memory.allocate(64 * PAGE_BYTES), Ok(*live.iter().min().unwrap()));
}

#[test]
fn a_peer_is_reachable_only_once_enabled() {
    let first = Memory::new(GIB);
    let second = first.add_device(GIB).unwrap();
    let address = second.allocate(16).unwrap();
    first.fill(address, &[1, 2, 3, 4], 4).unwrap();
    assert!(first.region(address).is_none());
    assert_eq!(first.set_peer_access(1, true), Ok(false));
    assert_eq!(first.region(address).unwrap().load::<u32>(address + 12), 0x0403_0201);
}

#[test]
fn registered_memory_is_reachable_to_the_byte() {
    let memory = Memory::new(GIB);
    let mut host = [0u32; 8];
    let address = host.as_mut_ptr() as u64;
    // SAFETY: `host` outlives the registration.
    unsafe { memory.register(address, 16, false) }.unwrap();
    memory.region(address).unwrap().store(address + 12, 5u32);
    assert!(matches!(memory.translate(address + 16, 4), Translation::Unmapped));
    assert!(memory.has_host_visible());
    memory.unregister(address).unwrap();
    assert!(memory.region(address).is_none());
    assert_eq!(host[3], 5);
}

#[test]
fn mappings_alias_and_have_rights() {
    let memory = Memory::new(GIB);
    let address = memory.reserve(2 * PAGE_BYTES, 0, 0).unwrap();
    let physical = memory.create_physical(PAGE_BYTES).unwrap();
    memory.map(address, PAGE_BYTES, physical, 0).unwrap();
    memory.map(address + PAGE_BYTES, PAGE_BYTES, physical, 0).unwrap();
    memory.release_physical(physical).unwrap();
    assert_eq!(memory.rights(address), Rights::None);
    memory.set_rights(address, 2 * PAGE_BYTES, Rights::Read).unwrap();
    assert_eq!(memory.rights(address + PAGE_BYTES), Rights::Read);
    memory.write(address + PAGE_BYTES - 4, &[1, 0, 0, 0, 2, 0, 0, 0]).unwrap();
    assert_eq!(word_at(&memory, address), 2);
    assert_eq!(memory.unreserve(address, 2 * PAGE_BYTES), Err(MemoryError::InUse(address)));
    memory.unmap(address, 2 * PAGE_BYTES).unwrap();
    memory.unreserve(address, 2 * PAGE_BYTES).unwrap();
    assert_eq!(memory.available(), GIB);
}

#[test]
fn allocations_come_back_at_their_addresses() {
    let (recorded, replayed) = (Memory::new(GIB), Memory::new(GIB));
    let addresses = [900, PAGE_BYTES / 2, 5 * PAGE_BYTES, 40].map(|bytes| recorded.allocate(bytes).unwrap());
    recorded.free(addresses[0]).unwrap();
    for allocation in recorded.allocations().iter().rev() {
        replayed.allocate_at(allocation.start, allocation.bytes, allocation.kind).unwrap();
    }
    assert_eq!(replayed.allocations(), recorded.allocations());
    assert_eq!(replayed.allocate_at(addresses[3], 8, Kind::Device), Err(MemoryError::InUse(addresses[3])));
    assert_eq!(replayed.allocate(100), recorded.allocate(100));
}

#[test]
fn touched_ranges_hold_every_write() {
    let memory = Memory::new(GIB);
    let address = memory.allocate(GIB / 2).unwrap();
    memory.write(address + 7 * PAGE_BYTES + 5, &[1]).unwrap();
    let ranges = memory.touched_ranges(&memory.allocation(address).unwrap());
    assert!(ranges.iter().any(|range| range.contains(&(address + 7 * PAGE_BYTES + 5))));
}
