//! What the registers of an interrupted thread say of its fault.

use libc::{REG_EFL, REG_ERR, REG_RIP, ucontext_t};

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
