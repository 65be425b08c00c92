//! One thread that runs the few instructions in the kernels here, so that its registers are what nvcc's code leaves.

use std::collections::HashMap;

use ptx::{Instruction, Module, Operand, Statement, Type};
use warpglass_inspect::{Builtin, InspectedThread, ReadResult, Space};

/// All spaces share one range of addresses, in which each variable has this much room.
const ROOM: u64 = 0x1_0000;

const BUILTINS: [[u32; 3]; 4] = [[3, 1, 0], [2, 0, 0], [8, 2, 1], [4, 1, 1]];

#[derive(Clone, Default)]
pub struct Machine {
    /// Of the innermost frame: each register's bits, and when they were written.
    registers: HashMap<String, (u64, u64)>,
    memory: HashMap<u64, u8>,
    symbols: Vec<String>,
    clock: u64,
}

/// Called as a thread comes to a line of the source, with its function, that line, and the line in the PTX.
pub type Watcher<'a> = &'a mut dyn FnMut(&Machine, &str, u32, u32);

impl Machine {
    pub fn allocate(&mut self, name: &str) -> u64 {
        if self.symbol(name).is_none() {
            self.symbols.push(name.to_owned());
        }
        self.symbol(name).unwrap()
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        self.memory.extend((address..).zip(bytes.iter().copied()));
    }

    pub fn buffer(&mut self, name: &str, bytes: &[u8]) -> u64 {
        let address = self.allocate(name);
        self.write(address, bytes);
        address
    }

    pub fn launch(&mut self, module: &Module, kernel: &str, arguments: &[&[u8]], watcher: Watcher<'_>) {
        for variable in module.variables.iter().chain(module.functions.iter().flat_map(|it| &it.statics)) {
            self.allocate(&variable.name);
        }
        for (index, bytes) in arguments.iter().enumerate() {
            self.buffer(&format!("{kernel}_param_{index}"), bytes);
        }
        self.run(module, kernel, watcher);
    }

    fn run(&mut self, module: &Module, name: &str, watcher: Watcher<'_>) {
        let body = module.body(module.functions.iter().find(|it| it.name == name && it.is_defined()).unwrap());
        let mut next = 0;
        let mut arrived_at = None;
        loop {
            match &body[next] {
                Statement::Location(location) => arrived_at = Some(location.point.line),
                Statement::Variable(variable) => drop(self.allocate(&variable.name)),
                Statement::Instruction(instruction) => {
                    if let Some(line) = arrived_at.take() {
                        watcher(self, name, line, instruction.position.line);
                    }
                    let is_on =
                        instruction.guard.is_none_or(|it| (self.register(it.predicate) == Some(1)) != it.negated);
                    match (instruction.opcode, &instruction.operands[..]) {
                        _ if !is_on => {}
                        ("ret", _) => return,
                        ("bra", [Operand::Name(label)]) => {
                            next = body.iter().position(|it| *it == Statement::Label(label)).unwrap();
                        }
                        ("call", [_, Operand::Name(callee), Operand::List(arguments)]) => {
                            for index in 0..arguments.len() {
                                self.copy(&format!("param{index}"), &format!("{callee}_param_{index}"));
                            }
                            let own = std::mem::take(&mut self.registers);
                            self.run(module, callee, watcher);
                            self.registers = own;
                            self.copy("func_retval0", "retval0");
                        }
                        _ => self.execute(instruction),
                    }
                }
                _ => {}
            }
            next += 1;
        }
    }

    fn copy(&mut self, from: &str, to: &str) {
        let mut bytes = [0; 8];
        let address = self.allocate(from);
        self.read(address, &mut bytes);
        self.buffer(to, &bytes);
    }

    fn execute(&mut self, instruction: &Instruction<'_>) {
        let types: Vec<Type> = instruction.modifiers.iter().filter_map(|it| Type::from_name(it)).collect();
        let to = types[0];
        let from = types[types.len() - 1];
        let inputs: Vec<i64> =
            instruction.operands[1..].iter().map(|it| extended(self.value(it, from), from)).collect();
        let float = |bits: i64| f32::from_bits(bits as u32);
        let result = match (instruction.opcode, &inputs[..]) {
            ("st", [value]) => {
                let address = self.value(&instruction.operands[0], from);
                return self.write(address, &value.to_le_bytes()[..to.bytes() as usize]);
            }
            ("ld", _) if matches!(instruction.operands[0], Operand::Name(_)) => {
                let address = self.value(&instruction.operands[1], from);
                let mut bytes = [0; 8];
                self.read(address, &mut bytes);
                i64::from_le_bytes(bytes)
            }
            // Only the padding of a structure is moved so.
            ("ld" | "prmt", _) => return,
            ("add", &[a, b]) if to.is_float() => (float(a) + float(b)).to_bits().into(),
            ("mul", &[a, b]) if to.is_float() => (float(a) * float(b)).to_bits().into(),
            ("cvt", &[a]) if to.is_float() => (a as f32).to_bits().into(),
            ("mov" | "cvt" | "cvta", &[a]) => a,
            ("add", &[a, b]) => a.wrapping_add(b),
            ("sub", &[a, b]) => a.wrapping_sub(b),
            ("mul", &[a, b]) => a.wrapping_mul(b),
            ("shl", &[a, b]) => a << b,
            ("and", &[a, b]) => a & b,
            ("not", &[a]) => a ^ 1,
            ("selp", &[a, b, condition]) => [b, a][condition as usize],
            ("setp", &[a, b]) => i64::from(match instruction.modifiers[0] {
                "eq" => a == b,
                "ne" => a != b,
                "lt" => a < b,
                "gt" => a > b,
                other => panic!("unknown comparison {other}"),
            }),
            _ => panic!("unknown instruction {}", instruction.text),
        };
        let Operand::Name(register) = instruction.operands[0] else { panic!("{}", instruction.text) };
        self.clock += 1;
        self.registers.insert(register.to_owned(), (extended(result as u64, to) as u64, self.clock));
    }

    fn value(&mut self, operand: &Operand<'_>, ty: Type) -> u64 {
        match *operand {
            Operand::Constant(constant) => constant.bits_as(ty).unwrap(),
            Operand::Name(name) if name.starts_with('%') => self.register(name).unwrap_or(0xbad),
            Operand::Name(name) => self.allocate(name),
            Operand::Part(name, axis) => {
                let which = ["%tid", "%ctaid", "%ntid", "%nctaid"].iter().position(|it| *it == name).unwrap();
                BUILTINS[which]["xyz".find(axis).unwrap()].into()
            }
            Operand::Address { base: Some(base), offset } => {
                self.value(&Operand::Name(base), ty).wrapping_add_signed(offset)
            }
            _ => 0,
        }
    }
}

fn extended(bits: u64, ty: Type) -> i64 {
    let unused = 64 - ty.bits();
    if ty.is_signed() { (bits << unused) as i64 >> unused } else { (bits << unused >> unused) as i64 }
}

impl InspectedThread for Machine {
    fn register(&self, name: &str) -> Option<u64> {
        self.registers.get(name).map(|&(bits, _)| bits)
    }

    fn written_at(&self, register: &str) -> Option<u64> {
        self.registers.get(register).map(|&(_, time)| time)
    }

    fn symbol(&self, name: &str) -> Option<u64> {
        self.symbols.iter().position(|it| it == name).map(|index| (index as u64 + 1) * ROOM)
    }

    fn generic(&self, _: Space, address: u64) -> u64 {
        address
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> ReadResult {
        if !(1..=self.symbols.len() as u64).contains(&(address / ROOM)) {
            return ReadResult::Unreadable;
        }
        let mut contents = ReadResult::Written;
        for (address, byte) in (address..).zip(bytes) {
            match self.memory.get(&address) {
                Some(written) => *byte = *written,
                None => contents = ReadResult::Unwritten,
            }
        }
        contents
    }

    fn builtin(&self, which: Builtin) -> [u32; 3] {
        BUILTINS[which as usize]
    }
}
