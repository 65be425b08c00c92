//! A quick, seeded relative of the fuzz target `lower`. Instructions with each other's modifiers and operands may be
//! refused, but must never cause a panic or malformed IR.

use ir::{Program, Terminator};

use crate::table::{Source, TABLES, cases, kernel_text};

/// Forms that the tables, which run on one thread at a time, do not have.
const OTHERS: &str =
    "shfl.sync.up.b32 r|p, r0, 1, 0, -1; vote.sync.all.pred p, !p0, r1; match.all.sync.b64 r|p, d0, -1;
    redux.sync.min.f32 r, r0, -1; elect.sync _|p, -1; bar.red.popc.u32 r, 0, 64, p0; barrier.sync r0; fence.sc.gpu;
    cp.async.ca.shared.global [r0], [d0], 8, r1; cp.async.bulk.global.shared::cta.bulk_group.cp_mask [d0], [r0], r1, h0;
    mbarrier.arrive_drop.shared.b64 d, [r0], 2; mbarrier.try_wait.parity.b64 p, [d0], r0; isspacep.local p, d0;
    ld.param.v2.u16 {h0, h1}, [input0+4]; mov.u64 d, test; call (r), d0, (r0), shape; bra again; brx.idx r0, list; ret";

#[test]
fn scrambled_instructions_lower_to_sound_ir() {
    let code = TABLES.into_iter().flat_map(cases).map(|case| case.0).chain([OTHERS; 10]);
    let statements = code.flat_map(|code| code.split(';')).map(str::trim);
    let instructions =
        statements.filter(|text| text.starts_with(char::is_lowercase)).filter_map(|text| text.split_once(' '));
    let instructions: Vec<[Vec<&str>; 2]> =
        instructions.map(|(head, operands)| [head.split('.').collect(), operands.split(", ").collect()]).collect();

    let mut random = fastrand::Rng::with_seed(7);
    let mut accepted = 0;
    for _ in 0..100 {
        let mut body =
            String::from("again: list: .branchtargets again; shape: .callprototype (.reg .b32 _) _ (.reg .b32 _);");
        for _ in 0..40 {
            let mut instruction = random.choice(&instructions).unwrap().clone();
            let side = random.usize(..2);
            let part = *random.choice(&random.clone().choice(&instructions).unwrap()[side]).unwrap();
            let index = random.usize(..instruction[side].len());
            if !(part.contains(['{', '}']) || instruction[side][index].contains(['{', '}'])) {
                instruction[side][index] = part;
            }
            body += &format!("@p3 {} {};\n", instruction[0].join("."), instruction[1].join(", "));
        }
        let program = Program::from_text(&kernel_text(&body, Source::Memory, [0; 4])).unwrap();
        let mut kernel = program.lower(&program.kernels()[0]);
        assert_eq!(kernel.verify(), Ok(()), "{body}");
        let blocks = &kernel.functions[ir::Kernel::ENTRY].blocks;
        accepted += 40 - blocks.iter().filter(|block| matches!(block.terminator, Terminator::Unsupported(_))).count();
        ir::passes::optimise(&mut kernel);
        assert_eq!(kernel.verify(), Ok(()), "{body}");
    }
    assert!((500..3500).contains(&accepted), "{accepted} accepted: the scrambling tests too little");
}
