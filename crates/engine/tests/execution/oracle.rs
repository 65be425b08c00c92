//! Runs a generated program one thread at a time, with no notion of warps.

use crate::generator::{FUEL, INPUT_WORDS, Program, REGISTERS, Source, Statement, initial};

struct Thread {
    block: u32,
    flat: u32,
    at: usize,
    has_left: bool,
    fuel: u32,
    registers: [u32; REGISTERS],
    local: [u32; 4],
    repeats: Vec<u32>,
}

pub fn expected_output(program: &Program, input: &[u8]) -> Vec<u32> {
    let mut output = vec![0; program.output_words()];
    for block in 0..program.blocks {
        let mut threads: Vec<_> = (0..program.block_threads()).map(|flat| Thread::new(program, block, flat)).collect();
        let mut ring = vec![0; threads.len()];
        while !threads.is_empty() {
            threads.retain_mut(|thread| thread.run_to_barrier(program, input, &mut output));
            let exchange = |thread: &Thread| match program.statements[thread.at] {
                Statement::Exchange { register, distance } => {
                    (register, (thread.flat + distance) % program.block_threads())
                }
                _ => unreachable!(),
            };
            threads.iter().for_each(|thread| ring[thread.flat as usize] = thread.registers[exchange(thread).0]);
            for thread in &mut threads {
                let (register, other) = exchange(thread);
                thread.registers[register] = ring[other as usize];
                thread.at += 1;
            }
        }
    }
    output
}

impl Thread {
    fn new(program: &Program, block: u32, flat: u32) -> Thread {
        let repeats = vec![0; program.statements.len()];
        let mut thread = Thread {
            block,
            flat,
            at: 0,
            has_left: false,
            fuel: 0,
            registers: [0; REGISTERS],
            local: [1, 2, 3, 4],
            repeats,
        };
        thread.registers = std::array::from_fn(|register| thread.read(program, initial(register)));
        thread
    }

    fn id(&self, program: &Program) -> u32 {
        self.block * program.block_threads() + self.flat
    }

    fn read(&self, program: &Program, source: Source) -> u32 {
        match source {
            Source::Register(register) => self.registers[register],
            Source::Constant(value) => value,
            Source::Special("%ctaid.x") => self.block,
            Source::Special("%tid.x") => self.flat % program.block[0],
            Source::Special("%tid.y") => self.flat / program.block[0] % program.block[1],
            Source::Special("%laneid") => self.flat % 32,
            Source::Special("%flat") => self.flat,
            Source::Special(_) => self.id(program),
        }
    }

    /// False once the thread has ended.
    fn run_to_barrier(&mut self, program: &Program, input: &[u8], output: &mut [u32]) -> bool {
        let cell = |row: usize| row * program.threads() as usize + self.id(program) as usize;
        let cells: Vec<usize> = (0..=REGISTERS).map(cell).collect();
        while let Some(&statement) = program.statements.get(self.at) {
            match statement {
                Statement::Exchange { .. } => return true,
                Statement::Store(from) => output[cells[REGISTERS]] = self.registers[from],
                Statement::Count(from) => {
                    output[output.len() - 1] = output[output.len() - 1].wrapping_add(self.registers[from])
                }
                _ => {}
            }
            self.at = self.step(program, statement, input).unwrap_or(self.at + 1);
            if self.has_left {
                if let Statement::Leave { stores: Some(from), .. } = statement {
                    output[cells[REGISTERS]] = self.registers[from];
                }
                return false;
            }
        }
        cells.iter().zip(self.registers).for_each(|(&cell, value)| output[cell] = value);
        false
    }

    /// Gives the target of a jump that is taken.
    fn step(&mut self, program: &Program, statement: Statement, input: &[u8]) -> Option<usize> {
        let load = |at: u32, bytes: u32| {
            input[at as usize..][..bytes as usize].iter().rev().fold(0, |v, &b| v << 8 | u32::from(b))
        };
        let read = |source| self.read(program, source);
        match statement {
            Statement::Compute(op, to, a, b) => self.registers[to] = compute(op, read(a), read(b)),
            Statement::Float(to, from) => self.registers[to] = (self.registers[from] & 0xffff) / 2 + 1,
            Statement::Guarded(to, a, b) if read(a) < read(b) => self.registers[to] = read(a),
            Statement::Load { to, index, masked, offset, bytes } => {
                let index = if masked { read(index) % (INPUT_WORDS / 2) } else { read(index) };
                self.registers[to] = load((index + offset) * bytes, bytes);
            }
            Statement::LoadPair(a, b, index) => {
                let at = read(index) % 1024 * 8;
                self.registers[a] = load(at, 4);
                self.registers[b] = load(at + 4, 4);
            }
            Statement::LocalLoad(to, index) => self.registers[to] = self.local[read(index) as usize % 4],
            Statement::LocalStore(index, from) => self.local[read(index) as usize % 4] = self.registers[from],
            Statement::Call { to, argument, indirect } => {
                let x = self.registers[argument];
                self.registers[to] = if indirect && x & 4 == 0 { (0..=x & 3).sum() } else { (x & 255 | 1).ilog2() + 1 };
            }
            Statement::Jump { register, mask, limit, target } => {
                let is_backward = target <= self.at;
                self.fuel += u32::from(is_backward);
                return (self.registers[register] & mask < limit && (!is_backward || self.fuel <= FUEL))
                    .then_some(target);
            }
            Statement::Leave { register, mask, .. } => self.has_left = self.registers[register] & mask == 1,
            Statement::Repeat { target, times } => {
                self.repeats[self.at] += 1;
                return (self.repeats[self.at] <= times).then_some(target);
            }
            Statement::Guarded(..) | Statement::Store(_) | Statement::Count(_) | Statement::Exchange { .. } => {}
        }
        None
    }
}

fn compute(op: &str, a: u32, b: u32) -> u32 {
    match op {
        "add.u32" => a.wrapping_add(b),
        "sub.u32" => a.wrapping_sub(b),
        "mul.lo.u32" => a.wrapping_mul(b),
        "xor.b32" => a ^ b,
        "and.b32" => a & b,
        "shl.b32" => a.unbounded_shl(b),
        "shr.u32" => a.unbounded_shr(b),
        "min.s32" => (a as i32).min(b as i32) as u32,
        "div.u32" => a.checked_div(b).unwrap_or(u32::MAX),
        _ => unreachable!("{op}"),
    }
}
