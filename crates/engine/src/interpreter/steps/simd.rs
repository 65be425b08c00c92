//! Code that is compiled once for each instruction set, of which this CPU runs the widest that it has.

/// Runs `body` as compiled for the widest instruction set that this CPU has. It must be marked as for a step.
#[inline(always)]
pub fn vectorised<T>(body: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx2<T>(body: impl FnOnce() -> T) -> T {
            body()
        }
        // SAFETY: the CPU has the features.
        return unsafe { with_avx2(body) };
    }
    body()
}

/// Asks the CPU for a cache line, without waiting for it.
#[inline(always)]
pub fn prefetch<T>(data: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(data.cast());
    }
    _ = data;
}

#[cfg(target_arch = "x86_64")]
#[inline]
pub fn has_avx2() -> bool {
    use std::arch::is_x86_feature_detected as has;
    static HAS_ALL: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt")
    });
    *HAS_ALL
}

/// A step from a closure over the machine, inlined into the code for each instruction set. The closure's body gives
/// a [`StepResult`](crate::interpreter::step::StepResult).
macro_rules! simd_step {
    (|$machine:ident| $body:expr) => {
        $crate::interpreter::step::Step::vectorised(
            #[inline(always)]
            move |$machine| $body,
        )
    };
}

pub(super) use simd_step;
