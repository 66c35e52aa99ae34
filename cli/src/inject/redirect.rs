//! Overwrites the start of each function of a linked-in runtime with a jump to heddle's.

use std::io;

use anyhow::{Context, Result, ensure};

/// `jmp [rip]`, which the target's address follows.
const FAR_JUMP: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];
const FAR_JUMP_BYTES: usize = FAR_JUMP.len() + size_of::<usize>();
/// `jmp`, which a 32-bit distance follows.
const NEAR_JUMP: u8 = 0xe9;
const NEAR_JUMP_BYTES: usize = 5;
const PAGE_BYTES: usize = 4096;

/// A function to replace.
#[derive(Clone, Copy, Debug)]
pub(super) struct Redirection {
    pub address: usize,
    pub size: usize,
    pub target: usize,
}

/// Bytes to write at an address.
type Patch = (usize, Vec<u8>);

/// Makes each function jump to its target.
///
/// # Safety
/// Each is a whole function of one loaded object, which no thread is running, and its target has its signature.
pub(super) unsafe fn apply(functions: &[Redirection]) -> Result<()> {
    ensure!(cfg!(target_arch = "x86_64"), "a static runtime can be redirected on x86-64 only");
    let patches = patches(functions)?;
    let Some(first) = patches.iter().map(|patch| patch.0).min() else { return Ok(()) };
    let end = patches.iter().map(|(address, bytes)| address + bytes.len()).max().unwrap_or(first);
    let start = first - first % PAGE_BYTES;
    let protect = |protection| {
        // SAFETY: the range is code of one object, and stays executable.
        let failed = unsafe { libc::mprotect(start as *mut _, end - start, protection | libc::PROT_EXEC) } != 0;
        if failed { Err(io::Error::last_os_error()).context("its code can't be made writable") } else { Ok(()) }
    };
    protect(libc::PROT_READ | libc::PROT_WRITE)?;
    for (address, bytes) in patches {
        // SAFETY: every patch lies within a function that the caller gave up, and its pages are now writable.
        unsafe { (address as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }
    protect(libc::PROT_READ)
}

/// A function too short for a far jump gets a near jump to one, placed in the dead body of a long function.
/// One too short even for that can only return, and is left to do so.
fn patches(functions: &[Redirection]) -> Result<Vec<Patch>> {
    let far_jump = |target: usize| [FAR_JUMP.as_slice(), &target.to_le_bytes()].concat();
    let mut spare_places = functions
        .iter()
        .filter(|function| function.size >= 2 * FAR_JUMP_BYTES)
        .map(|function| function.address + FAR_JUMP_BYTES);
    let mut patches = Vec::new();
    for &Redirection { address, size, target } in functions {
        if size >= FAR_JUMP_BYTES {
            patches.push((address, far_jump(target)));
        } else if size >= NEAR_JUMP_BYTES {
            let place = spare_places.next().context("it has no room for the jumps")?;
            let distance = i32::try_from(place as i64 - (address + NEAR_JUMP_BYTES) as i64)?;
            patches.push((place, far_jump(target)));
            patches.push((address, [[NEAR_JUMP].as_slice(), &distance.to_le_bytes()].concat()));
        }
    }
    Ok(patches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_function_jumps_through_the_body_of_a_long_one() {
        let short = Redirection { address: 0x2000, size: 10, target: 0x22 };
        let long = Redirection { address: 0x1000, size: 100, target: 0x11 };
        let far = |target| vec![0xff, 0x25, 0, 0, 0, 0, target, 0, 0, 0, 0, 0, 0, 0];
        let expected = [(0x100e, far(0x22)), (0x2000, vec![0xe9, 0x09, 0xf0, 0xff, 0xff]), (0x1000, far(0x11))];
        assert_eq!(patches(&[short, long]).unwrap(), expected);
        assert!(patches(&[short]).is_err());
    }
}
