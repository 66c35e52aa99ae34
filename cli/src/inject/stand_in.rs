//! Writes the tiny shared libraries that answer to the names of NVIDIA's.
//!
//! A program asks for `libcudart.so.13` and for symbols of the version of that name, and rustc can't version symbols.
//! So a stand-in has the name and defines the version, but no symbol: the loader then accepts the unversioned ones of
//! the simulator's library. The stand-in depends on that library, which lets `dlsym` find them through its handle too.

const RUNTIME_VERSIONS: [&str; 16] =
    ["13", "12", "11.0", "10.2", "10.1", "10.0", "9.2", "9.1", "9.0", "8.0", "7.5", "7.0", "6.5", "6.0", "5.5", "5.0"];

const HEADER_BYTES: usize = 64;
const SEGMENT_HEADER_BYTES: usize = 56;
const SEGMENTS: usize = 3;
const SYMBOL_BYTES: usize = 24;
const MACHINE: u16 = if cfg!(target_arch = "aarch64") { 183 } else { 62 };

const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const PT_GNU_STACK: u32 = 0x6474_e551;
const READ_WRITE: u32 = 6;

const DT_NULL: usize = 0;
const DT_NEEDED: usize = 1;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_STRSZ: usize = 10;
const DT_SYMENT: usize = 11;
const DT_SONAME: usize = 14;
const DT_VERSYM: usize = 0x6fff_fff0;
const DT_VERDEF: usize = 0x6fff_fffc;
const DT_VERDEFNUM: usize = 0x6fff_fffd;

/// Every file name by which a program may ask for the runtime or the driver.
pub(super) fn names() -> impl Iterator<Item = String> {
    let runtimes = RUNTIME_VERSIONS.into_iter().map(|version| format!("libcudart.so.{version}"));
    runtimes.chain(["libcudart.so", "libcuda.so.1", "libcuda.so"].map(String::from))
}

/// An ELF library whose soname and only version are `name`, and which needs `neighbour` from its own folder.
pub(super) fn library(name: &str, neighbour: &str) -> Vec<u8> {
    let strings = format!("\0{name}\0$ORIGIN/{neighbour}\0");
    let (name_offset, neighbour_offset) = (1, name.len() + 2);

    // The whole file is one segment at address 0, so offsets and addresses are the same.
    let mut file = vec![0; HEADER_BYTES + SEGMENTS * SEGMENT_HEADER_BYTES];
    let mut append = |bytes: &[u8]| {
        let start = file.len().next_multiple_of(8);
        file.resize(start, 0);
        file.extend(bytes);
        start
    };
    let entries = [
        (DT_NEEDED, neighbour_offset),
        (DT_SONAME, name_offset),
        (DT_STRTAB, append(strings.as_bytes())),
        (DT_STRSZ, strings.len()),
        // The null symbol, its version, and a hash table with one empty bucket.
        (DT_SYMTAB, append(&[0; SYMBOL_BYTES])),
        (DT_SYMENT, SYMBOL_BYTES),
        (DT_VERSYM, append(&[0; 2])),
        (DT_HASH, append([1_u32, 1, 0, 0].map(u32::to_le_bytes).as_flattened())),
        (DT_VERDEF, append(&version_definitions(name, name_offset as u32))),
        (DT_VERDEFNUM, 2),
        (DT_NULL, 0),
    ];
    let dynamic = entries.map(|(tag, value)| [tag.to_le_bytes(), value.to_le_bytes()]);
    let dynamic_start = append(dynamic.as_flattened().as_flattened());

    let headers = [
        file_header(),
        segment(PT_LOAD, 0, file.len(), 1 << 16),
        segment(PT_DYNAMIC, dynamic_start, size_of_val(&dynamic), 8),
        // Without this the loader would make the program's stacks executable.
        segment(PT_GNU_STACK, 0, 0, 16),
    ]
    .concat();
    file[..headers.len()].copy_from_slice(&headers);
    file
}

fn file_header() -> Vec<u8> {
    const SHARED_OBJECT: u16 = 3;
    let mut header = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    header.extend([SHARED_OBJECT, MACHINE].map(u16::to_le_bytes).as_flattened());
    header.extend(1_u32.to_le_bytes());
    // The entry point, and the offsets of the segment and section tables; then the flags.
    header.extend([0, HEADER_BYTES, 0].map(usize::to_le_bytes).as_flattened());
    header.extend(0_u32.to_le_bytes());
    let sizes_and_counts = [HEADER_BYTES, SEGMENT_HEADER_BYTES, SEGMENTS, 0, 0, 0];
    header.extend(sizes_and_counts.map(|value| (value as u16).to_le_bytes()).as_flattened());
    header
}

fn segment(kind: u32, start: usize, size: usize, alignment: usize) -> Vec<u8> {
    let extent = [start, start, start, size, size, alignment].map(usize::to_le_bytes);
    [[kind, READ_WRITE].map(u32::to_le_bytes).as_flattened(), extent.as_flattened()].concat()
}

/// The definition that stands for the file, then the one that symbols refer to. Both have the file's name.
fn version_definitions(name: &str, name_offset: u32) -> Vec<u8> {
    const DEFINITION_BYTES: u32 = 20;
    const NAME_BYTES: u32 = 8;
    const IS_BASE: u16 = 1;
    let definition = |flags: u16, index: u16, next: u32| {
        let links = [object::elf::hash(name.as_bytes()), DEFINITION_BYTES, next, name_offset, 0];
        [[1, flags, index, 1].map(u16::to_le_bytes).as_flattened(), links.map(u32::to_le_bytes).as_flattened()].concat()
    };
    [definition(IS_BASE, 1, DEFINITION_BYTES + NAME_BYTES), definition(0, 2, 0)].concat()
}
