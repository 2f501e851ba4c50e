//! Mapping files into memory.
#![expect(unsafe_code, reason = "mapped files")]

use std::fs::File;
use std::io;

use memmap2::Mmap;

pub(crate) fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: a mapped file must not change. Downloads and packed weights are only ever replaced by
    // renaming, which leaves the mapped one as it is; a model's own files are mapped just to pack them.
    unsafe { Mmap::map(file) }
}
