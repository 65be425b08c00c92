//! What an expression can ask of whoever runs the code.

/// One lane, in one frame that is not inlined.
pub trait InspectedThread {
    /// The bits of a PTX register such as `%r5`, and 0 or 1 for a predicate. None if it has not been written.
    fn register(&self, name: &str) -> Option<u64>;

    /// When this lane last wrote a register, by any clock that grows with each instruction. None if it has not.
    ///
    /// It is asked only where paths with different assignments to a variable have met.
    fn written_at(&self, register: &str) -> Option<u64>;

    /// The generic address of a PTX variable or parameter.
    fn symbol(&self, name: &str) -> Option<u64>;

    /// The generic address for one within a space.
    fn generic(&self, space: Space, address: u64) -> u64;

    /// Fills `bytes` from a generic address.
    fn read(&self, address: u64, bytes: &mut [u8]) -> ReadResult;

    fn builtin(&self, which: Builtin) -> [u32; 3];
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Local,
    Constant,
    Parameter,
}

/// What a read has found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadResult {
    Written,
    /// At least one of the bytes has never been written.
    Unwritten,
    Unreadable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Builtin {
    ThreadIdx,
    BlockIdx,
    BlockDim,
    GridDim,
}

impl Builtin {
    /// Each with its name in C and its name in PTX.
    pub(crate) const ALL: [(Builtin, &str, &str); 4] = [
        (Builtin::ThreadIdx, "threadIdx", "%tid"),
        (Builtin::BlockIdx, "blockIdx", "%ctaid"),
        (Builtin::BlockDim, "blockDim", "%ntid"),
        (Builtin::GridDim, "gridDim", "%nctaid"),
    ];
}

/// Up to sixteen bytes as one number, or else why there is none.
pub(crate) fn load(thread: &dyn InspectedThread, address: u64, bytes: u64) -> Result<u128, ReadResult> {
    let mut buffer = [0; 16];
    let wanted = buffer.get_mut(..bytes as usize).ok_or(ReadResult::Unreadable)?;
    match thread.read(address, wanted) {
        ReadResult::Written => Ok(u128::from_le_bytes(buffer)),
        other => Err(other),
    }
}
