//! Passes a warp to machine code and takes it back. [`crate::protocol`] has the terms.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use ir::SiteId;

use crate::interpreter::code::DecodedKernel;
use crate::interpreter::machine::Machine;
use crate::interpreter::step::StepResult;
use crate::interpreter::{collective, vectorised};
use crate::protocol::{LoopStop, NOWHERE, Native, NativeHost, Ramp, Ramps, SHORTEST_ROW, SegmentId, WarpHeader, stop};
use crate::registers::{File, Registers, SlotForm};
use crate::{Fault, FaultKind, Lanes, PointKind, WARP, each_lane};

impl WarpHeader {
    /// Of the warp that the machine is attached to.
    #[inline(always)]
    pub(super) fn of(machine: &Machine<'_>, next: SegmentId) -> WarpHeader {
        use File::*;
        WarpHeader {
            files: [Scalars, Masks, Words, Doubles].map(|file| machine.registers.file(file)),
            local: machine.memory.local,
            thread_indices: machine.thread_indices,
            next,
            barrier: NOWHERE,
            number: machine.warp,
            live: machine.live,
        }
    }
}

/// A header, with its heads.
#[derive(Clone, Copy)]
pub(super) struct NativeWarp<'n> {
    header: *mut WarpHeader,
    ramps: &'n Ramps,
}

impl<'n> NativeWarp<'n> {
    /// # Safety
    /// `header` must have room for the ramps' heads, and be filled in before other use than [`NativeWarp::set`].
    /// The warp's files must stay in place, and the machine must be attached to its block.
    #[inline(always)]
    pub unsafe fn new(header: *mut WarpHeader, ramps: &'n Ramps) -> NativeWarp<'n> {
        NativeWarp { header, ramps }
    }

    #[inline(always)]
    pub fn get(self) -> WarpHeader {
        // SAFETY: as `new` demands.
        unsafe { *self.header }
    }

    #[inline(always)]
    pub fn live(self) -> Lanes {
        // SAFETY: as `new` demands.
        unsafe { (*self.header).live }
    }

    #[inline(always)]
    pub fn set(self, header: WarpHeader) {
        // SAFETY: as `new` demands.
        unsafe { self.header.write(header) }
    }

    #[inline(always)]
    pub fn restart(self, next: SegmentId, live: Lanes) {
        // SAFETY: as `new` demands.
        let header = unsafe { &mut *self.header };
        header.next = next;
        header.live = live;
    }

    /// Points the machine at this warp, for the lanes that are active.
    #[inline(always)]
    pub fn attach(self, machine: &mut Machine<'_>) {
        let WarpHeader { files: [scalars, masks, words, doubles], local, thread_indices, number, live, .. } =
            self.get();
        // SAFETY: the header was made from a machine that was attached to the warp.
        unsafe {
            machine.registers =
                Registers::new([scalars, masks, words, doubles, machine.scratch.at(0), machine.invariant]);
            machine.thread_indices = &*thread_indices;
        }
        machine.memory.local = local;
        machine.warp = number;
        machine.select_lanes(machine.active, live);
    }

    fn head(self, ramp: &Ramp, lane: usize) -> *mut u64 {
        self.header.wrapping_add(1).cast::<u64>().wrapping_add(ramp.first_head + (lane >> ramp.row.ilog2()))
    }

    #[inline(always)]
    fn values(self, ramp: &Ramp) -> [u64; WARP] {
        // SAFETY: the heads are in the room that `new` demands.
        let heads = [0, 1, 2, 3].map(|part| unsafe { *self.head(ramp, part * SHORTEST_ROW) });
        let width = match ramp.slot.form() {
            SlotForm::Pred => 1,
            SlotForm::B32 => u32::MAX.into(),
            SlotForm::B64 | SlotForm::Uniform => u64::MAX,
        };
        each_lane(|lane| heads[lane / SHORTEST_ROW].wrapping_add(ramp.offsets[lane]) & width)
    }

    #[inline(always)]
    fn live_ramps(self, segment: SegmentId, step: u32) -> impl Iterator<Item = &'n Ramp> {
        let (_, ramps) =
            self.ramps.live[segment as usize].iter().find(|point| point.0 == step).expect("code stops here");
        ramps.iter().map(|&ramp| &self.ramps.all[ramp])
    }

    /// Takes the heads of the ramps from the slots of the attached warp. False if a value is no ramp after all, as when
    /// an index has wrapped round between two lanes.
    #[inline(always)]
    pub fn lift(self, registers: &Registers, segment: SegmentId, lanes: Lanes) -> bool {
        self.live_ramps(segment, 0).all(|ramp| self.lift_one(registers, ramp, lanes))
    }

    fn lift_one(self, registers: &Registers, ramp: &Ramp, lanes: Lanes) -> bool {
        vectorised(
            #[inline(always)]
            || {
                let values = registers.get(ramp.slot).to_array();
                for start in (0..WARP).step_by(ramp.row) {
                    // A row without lanes takes another's head, which is likely to pass the same tests.
                    let in_row = lanes & Lanes(Lanes::lowest(ramp.row as u32).0 << start);
                    let lane = if in_row.is_empty() { lanes.first() } else { in_row.first() };
                    // SAFETY: the heads are in the room that `new` demands.
                    unsafe { *self.head(ramp, start) = values[lane].wrapping_sub(ramp.offsets[lane]) };
                }
                let expected = self.values(ramp);
                (lanes - Lanes::matching(|lane| values[lane] == expected[lane])).is_empty()
            },
        )
    }

    /// Writes the ramps that `lanes` need before a step to the slots of the attached warp.
    #[inline(always)]
    pub fn lower(self, registers: &mut Registers, (segment, step): (SegmentId, u32), lanes: Lanes) {
        self.live_ramps(segment, step).for_each(|ramp| self.lower_one(registers, ramp, lanes));
    }

    fn lower_one(self, registers: &mut Registers, ramp: &Ramp, lanes: Lanes) {
        vectorised(
            #[inline(always)]
            || {
                let values = self.values(ramp);
                registers.set(ramp.slot, lanes, |lane| values[lane]);
            },
        );
    }
}

/// Runs the attached warp's active lanes by machine code, unless their values do not suit it.
pub fn run_alone(
    machine: &mut Machine<'_>,
    code: &DecodedKernel,
    native: &Native,
    at: SegmentId,
    rejoin: SegmentId,
) -> Result<Option<(SegmentId, LoopStop)>, Box<Fault>> {
    if !native.admits(at, machine.active) {
        return Ok(None);
    }
    machine.handover.alone.reserve(WarpHeader::stride(native.ramps.heads));
    let header = machine.handover.alone.at(0).cast();
    // SAFETY: there is room, and the machine stays attached.
    let warp = unsafe { NativeWarp::new(header, &native.ramps) };
    warp.set(WarpHeader::of(machine, at));
    if !warp.lift(&machine.registers, at, machine.active) {
        return Ok(None);
    }
    machine.handover.warp = header;
    machine.handover.first = null_mut();
    machine.handover.rejoin = rejoin;
    let lanes = (machine.active, machine.live);
    let (at, stop) = run(machine, code, native)?.expect("only a formation finishes");
    let has_parted = machine.handover.waiting > 0 || (machine.active, machine.live) != lanes;
    Ok(Some((at, if has_parted { machine.handover.parted(stop) } else { stop })))
}

/// Runs what the handover has been given. Afterwards the machine is attached to the warp that stopped, and that warp's
/// values are in their slots. None if a formation has finished.
#[inline(always)]
pub(super) fn run(
    machine: &mut Machine<'_>,
    code: &DecodedKernel,
    native: &Native,
) -> Result<Option<(SegmentId, LoopStop)>, Box<Fault>> {
    native.guards.refresh(machine);
    let scratch = machine.scratch.at(0);
    let invariant = machine.invariant;
    let clearances = machine.handover.clearances.as_mut_ptr();
    let host = NativeHost {
        step: run_step,
        collective: run_collective,
        flush,
        keep,
        scratch,
        invariant,
        clearances,
        code: std::ptr::from_ref(code).cast(),
    };
    machine.handover.waiting = 0;
    // SAFETY: whoever installed the code promised that it does what the steps would.
    let outcome = unsafe { (native.entry)(std::ptr::from_mut(machine).cast(), &host) };
    let at = outcome as SegmentId;
    let (stop, step) = match (outcome >> 32) as u32 {
        stop::FINISHED => return Ok(None),
        stop::FAULT => return Err(machine.handover.fault.take().expect("a step faulted")),
        stop::ENDED => (LoopStop::Ended, None),
        // What lanes need at a rejoin point is as it was before they parted, or is no ramp.
        stop::REJOINED => (LoopStop::Rejoined, None),
        stop::LOOP_HEAD => (LoopStop::LoopHead, Some(0)),
        stop::EXIT => (LoopStop::Exit, Some(code.segment(at).sources.len() as u32)),
        reason => (LoopStop::Resume, Some(reason - stop::RESUME)),
    };
    // SAFETY: the code names one of the headers that it was given.
    let warp = unsafe { NativeWarp::new(machine.handover.warp, &native.ramps) };
    warp.attach(machine);
    if let Some(step) = step {
        let Machine { handover, registers, active, live, .. } = machine;
        handover.step = step;
        warp.lower(registers, (at, step), *active);
        let mut rest = *live - *active;
        for path in handover.paths[..handover.waiting as usize].iter().rev() {
            warp.lower(registers, (path.segment, 0), path.lanes & rest);
            rest -= path.lanes;
        }
    }
    Ok(Some((at, stop)))
}

/// Calls `work` for machine code, with the machine attached to the running warp.
///
/// # Safety
/// The pointers must be those that [`run`] gave the code.
#[inline(always)]
unsafe fn help<T>(
    machine: *mut u8,
    host: *const NativeHost,
    work: impl FnOnce(&mut Machine<'_>, &DecodedKernel) -> T,
) -> std::thread::Result<T> {
    // SAFETY: as the caller promises.
    let machine = unsafe { &mut *machine.cast::<Machine<'_>>() };
    // SAFETY: as above.
    let code = unsafe { &*(*host).code.cast::<DecodedKernel>() };
    // A panic cannot unwind through machine code.
    catch_unwind(AssertUnwindSafe(|| {
        let native = code.native().expect("machine code is running");
        // SAFETY: the code names one of the headers that it was given.
        unsafe { NativeWarp::new(machine.handover.warp, &native.ramps) }.attach(machine);
        let outcome = work(machine, code);
        native.guards.refresh(machine);
        outcome
    }))
}

unsafe extern "C" fn run_step(machine: *mut u8, host: *const NativeHost, segment: SegmentId, step: u32) -> u32 {
    // SAFETY: machine code passes on what `run` gave it.
    unsafe {
        let outcome = help(machine, host, |machine, code| code.segment(segment).steps[step as usize].run(machine));
        report(
            &mut *machine.cast::<Machine<'_>>(),
            outcome,
            (*(*host).code.cast::<DecodedKernel>()).segment(segment).site,
        )
    }
}

unsafe extern "C" fn run_collective(machine: *mut u8, host: *const NativeHost, segment: SegmentId, _: u32) -> u32 {
    let complete = |machine: &mut Machine<'_>, code: &DecodedKernel| {
        collective::complete_if_alone(machine, code.control(segment).0, code.segment(segment).site).unwrap_or(false)
    };
    // SAFETY: machine code passes on what `run` gave it. After a fault or a panic, the interpreter meets it again.
    u32::from(!unsafe { help(machine, host, complete) }.unwrap_or(false))
}

unsafe extern "C" fn flush(machine: *mut u8, host: *const NativeHost, segment: SegmentId, _: u32) -> u32 {
    // SAFETY: machine code passes on what `run` gave it.
    let machine = unsafe { &mut *machine.cast::<Machine<'_>>() };
    // SAFETY: as above.
    let code = unsafe { &*(*host).code.cast::<DecodedKernel>() };
    let outcome = catch_unwind(AssertUnwindSafe(|| machine.flush_trace()));
    report(machine, outcome.map(Ok), code.segment(segment).site)
}

unsafe extern "C" fn keep(machine: *mut u8, record: *const u64) -> u32 {
    // SAFETY: machine code passes on what `run` gave it.
    let machine = unsafe { &mut *machine.cast::<Machine<'_>>() };
    let Machine { trace, journal: Some(journal), .. } = machine else { return 0 };
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let record = trace.records_from(record).next().expect("it has been written");
        if let PointKind::Access { access, .. } = record.point.kind {
            journal.keep(record.values, record.lanes, access.bytes());
        }
    }));
    report(machine, outcome.map(Ok), SiteId::new(0))
}

/// Leaves a helper's fault for [`run`] to find, and gives machine code the sign of it.
#[inline(always)]
fn report(machine: &mut Machine<'_>, outcome: std::thread::Result<StepResult>, site: SiteId) -> u32 {
    let failed =
        |_| Err(machine.fault(FaultKind::Unsupported("an instruction at which Warpglass failed".into()), 0, site));
    let Err(fault) = outcome.unwrap_or_else(failed) else { return 0 };
    machine.handover.fault = Some(fault);
    1
}
