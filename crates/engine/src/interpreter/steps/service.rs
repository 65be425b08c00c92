//! `printf`, `assert`, `malloc`, `free` and the device runtime.

use ir::{RuntimeCall, Service, SiteId, Space};

use super::Decoded;
use crate::interpreter::machine::Machine;
use crate::interpreter::memory::COMMON_MEMO;
use crate::interpreter::spot::element;
use crate::interpreter::step::{Step, StepResult};
use crate::printf::{self, PrintfMemory};
use crate::registers::Slot;
use crate::{AccessKind, Assertion, At, BadAccess, Fault, FaultKind, KernelEvent, Lanes, RuntimeReply};

pub fn service(service: Service, decoded: Decoded<'_>) -> Step {
    let operands = decoded.operands.to_vec();
    let results = decoded.results.to_vec();
    let site = decoded.site;
    Step::new(move |machine| {
        machine.effects += 1;
        let mut assertions = Vec::new();
        for lane in machine.active {
            let mut call = ServiceCall { machine, operands: &operands, lane, site };
            let answer = match service {
                Service::Printf => RuntimeReply::of(&[call.printf()?]),
                Service::Malloc => RuntimeReply::of(&[call.malloc()]),
                Service::Free => call.free().map(|()| RuntimeReply::default())?,
                Service::AssertFailed => {
                    assertions.push(call.assertion()?);
                    RuntimeReply::default()
                }
                Service::Runtime(function) => call.runtime(function)?,
            };
            for (result, value) in results.iter().zip(answer.results) {
                machine.registers.set_lane(*result, lane, value);
            }
        }
        if service.frees() {
            machine.memory.forget_regions();
        }
        match assertions[..] {
            [] => Ok(()),
            _ => Err(machine.fault(FaultKind::Assertions(assertions), machine.active.first(), site)),
        }
    })
}

/// One lane's call.
struct ServiceCall<'m, 'a> {
    machine: &'m mut Machine<'a>,
    operands: &'m [Slot],
    lane: usize,
    site: SiteId,
}

impl ServiceCall<'_, '_> {
    fn operand(&self, position: usize) -> u64 {
        self.machine.registers.get(self.operands[position]).lane(self.lane)
    }

    /// Gives the number of arguments that the format asks for, as CUDA's does.
    fn printf(&mut self) -> Result<u64, Box<Fault>> {
        let format = self.operand(0);
        let arguments = self.operand(1);
        if format == 0 {
            return Ok(u64::from(-1i32 as u32));
        }
        let format = self.string(format, usize::MAX)?;
        let (text, count) = printf::format(&format, arguments, self)?;
        self.machine.grid.device.print(&text);
        Ok(count.into())
    }

    fn malloc(&mut self) -> u64 {
        let machine = &*self.machine;
        machine.grid.device.allocate(self.operand(0), machine.thread(self.lane), &machine.trail(self.site))
    }

    fn free(&mut self) -> StepResult {
        let pointer = self.operand(0);
        let machine = &mut *self.machine;
        if pointer == 0 || machine.grid.device.free(pointer, machine.thread(self.lane), &machine.trail(self.site)) {
            return Ok(());
        }
        Err(machine.fault(FaultKind::InvalidFree(pointer), self.lane, self.site))
    }

    fn runtime(&mut self, function: RuntimeCall) -> Result<RuntimeReply, Box<Fault>> {
        let arguments: Vec<_> = (0..self.operands.len()).map(|position| self.operand(position)).collect();
        let ServiceCall { machine, lane, site, .. } = self;
        let answer =
            machine.grid.device.call_runtime(function, &arguments, machine.thread(*lane), &machine.trail(*site));
        let Some(answer) = answer else {
            return Err(machine.fault(FaultKind::Unsupported("the device runtime".into()), *lane, *site));
        };
        if let Some(number) = answer.enqueued {
            let at = &At { lanes: Lanes::only(*lane), ..machine.at(*site) };
            machine.announce(KernelEvent::Enqueued { at, number });
        }
        Ok(answer)
    }

    fn assertion(&mut self) -> Result<Assertion, Box<Fault>> {
        let mut text = |position| match self.operand(position) {
            0 => Ok(String::new()),
            address => self.string(address, usize::MAX).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
        };
        let condition = text(0)?;
        let file = text(1)?;
        let function = text(3)?;
        Ok(Assertion {
            thread: self.machine.thread(self.lane),
            condition,
            file,
            line: self.operand(2) as u32,
            function,
        })
    }
}

impl PrintfMemory for ServiceCall<'_, '_> {
    type Error = Box<Fault>;

    fn read(&mut self, address: u64, bytes: u32) -> Result<u64, Box<Fault>> {
        let access = BadAccess { kind: AccessKind::Load, space: Space::Generic, address, bytes };
        match self.machine.memory.spot(access, self.lane, COMMON_MEMO) {
            Ok(spot) => Ok(element(&spot.read(), 0, 8)),
            Err(kind) => Err(self.machine.fault(kind, self.lane, self.site)),
        }
    }
}
