//! Getting the simulator into a CUDA program's process.
//!
//! The `heddle` executable carries a shared library. [`unpack`] writes it to disk beside a [`stand_in`] for each name
//! of NVIDIA's libraries, and has the dynamic loader preload it. Inside the program, [`loaded`] is told of each object
//! before its constructors run, looks in it for a copy of NVIDIA's runtime ([`linkage`]), and makes that copy's
//! functions jump to heddle's ([`redirect`]).

mod linkage;
mod loaded;
mod mapped_file;
mod redirect;
mod stand_in;
mod unpack;

pub(crate) use mapped_file::MappedFile;
pub(crate) use unpack::Library;
