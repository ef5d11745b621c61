//! Keeps a small archive from taking more memory than there is.

use anyhow::{Result, ensure};
use bytesize::ByteSize;

use crate::run::Record;
use crate::sandbox::host::usable_memory;

/// The first memory is granted unasked, and the rest in steps of this size.
const STEP: u64 = 32 << 20;
/// What parsing may take for each object and each further value, with the slack of a growing array.
const PER_OBJECT: u64 = 2 * size_of::<Record>() as u64;
const PER_VALUE: u64 = 64;

#[derive(Default)]
pub(crate) struct Allowance {
    needed: u64,
    granted: u64,
}

impl Allowance {
    /// To be called before the memory is taken, since a failed allocation would abort the program.
    pub(crate) fn claim(&mut self, bytes: u64, what: &str) -> Result<()> {
        self.needed += bytes;
        if self.needed > self.granted + STEP {
            let is_there = self.needed < usable_memory()
                && Vec::<u8>::new().try_reserve_exact((self.needed + STEP) as usize).is_ok();
            ensure!(
                is_there,
                "reading {} could take {} of memory, which is more than this process may use",
                what.escape_debug(),
                ByteSize(self.needed)
            );
            self.granted = self.needed;
        }
        Ok(())
    }

    pub(crate) fn claim_for_parsing(&mut self, json: &[u8], what: &str) -> Result<()> {
        let cost = |byte: &u8| match byte {
            b'{' => PER_OBJECT,
            b',' | b'[' => PER_VALUE,
            _ => 1,
        };
        self.claim(json.iter().map(cost).sum(), what)
    }
}
