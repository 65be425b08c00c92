//! What the registers of an interrupted thread say of its fault, on each processor.

pub use processor::{CAN_STEP, instruction, is_write, set_stepping};

#[cfg(target_arch = "x86_64")]
mod processor {
    use libc::{REG_EFL, REG_ERR, REG_RIP, ucontext_t};

    pub const CAN_STEP: bool = true;

    pub fn instruction(context: &ucontext_t) -> u64 {
        context.uc_mcontext.gregs[REG_RIP as usize] as u64
    }

    pub fn is_write(context: &ucontext_t) -> bool {
        context.uc_mcontext.gregs[REG_ERR as usize] & 2 != 0
    }

    /// Sets whether the thread traps after its next instruction, and says whether it would have.
    pub fn set_stepping(context: &mut ucontext_t, stepping: bool) -> bool {
        const TRAP_FLAG: i64 = 1 << 8;
        let flags = &mut context.uc_mcontext.gregs[REG_EFL as usize];
        let was_stepping = *flags & TRAP_FLAG != 0;
        *flags = if stepping { *flags | TRAP_FLAG } else { *flags & !TRAP_FLAG };
        was_stepping
    }
}

#[cfg(target_arch = "aarch64")]
mod processor {
    use libc::ucontext_t;

    /// Only a debugger can.
    pub const CAN_STEP: bool = false;

    pub fn instruction(context: &ucontext_t) -> u64 {
        context.uc_mcontext.pc
    }

    /// The fault's syndrome is among the records that follow the registers.
    pub fn is_write(context: &ucontext_t) -> bool {
        const SYNDROME: u32 = 0x4553_5201;
        // SAFETY: the kernel ends the context with aligned records of a magic number and a size, the last of size 0.
        unsafe {
            let mut record = (&raw const context.uc_mcontext.pstate).add(2).cast::<u32>();
            while *record != SYNDROME && *record.add(1) != 0 {
                record = record.byte_add(*record.add(1) as usize);
            }
            *record == SYNDROME && *record.add(2) & 1 << 6 != 0
        }
    }

    pub fn set_stepping(_: &mut ucontext_t, _: bool) -> bool {
        false
    }
}
