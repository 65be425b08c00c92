//! Accesses across a cluster, and `mbarrier`s that are misused or stuck.

use engine::{BadAccess, RemoteFault};
use ir::cluster::{offset_of, rank_of};
use ir::mbarrier::{CountOverflow, MOST_BYTES, MbarrierCounts};
use report::text::{counted, dimensions, number};
use report::{Finding, Kind};

use crate::Running;
use crate::findings::StuckMbarrier;

/// More barriers than this say no more.
const MOST_MBARRIERS: usize = 4;

impl Running<'_> {
    /// "`full[2]`", or "the mbarrier at byte 4096 of `shared`".
    pub fn mbarrier_name(&self, address: u32) -> String {
        let offset = offset_of(address);
        let layout = self.shared_layout();
        let Some((id, place)) = layout.variables.iter_enumerated().find(|(_, place)| place.contains(&offset)) else {
            return format!("the mbarrier at offset {offset} of shared memory");
        };
        let variable = &self.code().shared[id];
        let name = report::variable_name(&variable.name);
        let inside = offset - place.start;
        match variable.bytes {
            Some(8) => format!("mbarrier `{name}`"),
            // Larger variables are mostly structures.
            Some(..=256) => format!("mbarrier `{name}[{}]`", inside / 8),
            _ => format!("the mbarrier at byte {inside} of `{name}`"),
        }
    }

    /// `action` is such as "a thread reads 4 bytes".
    pub(super) fn remote_fault(&self, fault: RemoteFault, access: BadAccess, action: &str) -> Finding {
        let rank = rank_of(access.address as u32);
        let offset = offset_of(access.address as u32);
        let place = format!("{action} in the shared memory of the block of rank {rank}");
        let blocks = self.launch.cluster.map_or(1, |size| size.iter().product());
        match fault {
            RemoteFault::NoSuchBlock => {
                let message = format!("{place}, but its cluster has {}", counted(blocks.into(), "block"));
                Finding::new(Kind::OutOfBounds, message)
                    .help("a rank counts within the cluster: take it from `block_rank()`, modulo `num_blocks()`")
            }
            RemoteFault::OutOfBounds => {
                Finding::new(Kind::OutOfBounds, format!("{place}, at offset {offset}, outside it"))
                    .help("check the index: each block of a cluster has the same amount, and they do not adjoin")
            }
            RemoteFault::OutOfReach => {
                Finding::new(Kind::WrongSpace, format!("{place}, which this instruction cannot reach")).help(
                    "use `.shared::cluster` for an address from `mapa`; \
                     only an mbarrier's own block can initialise it or wait for it",
                )
            }
        }
    }

    pub(super) fn misused_mbarrier(&self, misuse: CountOverflow, address: u32, counts: MbarrierCounts) -> Finding {
        let name = self.mbarrier_name(address);
        let (what, help) = match misuse {
            CountOverflow::Arrivals if counts.expected == 0 => (
                format!("a thread arrives at {name}, which expects no arrivals at all"),
                "initialise it with a count of at least 1, and synchronise before its first use",
            ),
            CountOverflow::Arrivals => (
                format!("more threads arrive at {name} than the {} that it expects", number(counts.expected.into())),
                "initialise it with the number of arrivals in one phase. \
                 `arrive.expect_tx` is an arrival too, and is usually left to one thread",
            ),
            CountOverflow::Bytes => (
                format!("{name} is given more than {} bytes to keep track of", number(MOST_BYTES.into())),
                "expect only the bytes that the copies of one phase bring",
            ),
        };
        Finding::new(Kind::ApiError, format!("in kernel `{}`, {what}", self.launch.kernel.name())).help(help)
    }

    /// It has no locations yet. None if there are no such barriers.
    pub(super) fn stuck_mbarriers(&self, stuck: &[StuckMbarrier]) -> Option<Finding> {
        let mut clauses = stuck.iter().take(MOST_MBARRIERS).map(|&StuckMbarrier { block, address, counts }| {
            format!("{} of block {} {}", self.mbarrier_name(address), self.block(block), plight(counts))
        });
        let finding = Finding::new(Kind::Deadlock, clauses.next()?).help(remedy(stuck[0].counts));
        Some(Finding { notes: clauses.collect(), ..finding })
    }

    pub(super) fn stuck_cluster_barrier(&self, block: u64, warp: u32) -> Finding {
        let block = self.block(block);
        let message = format!("the cluster's barrier never opens: warp {warp} of block {block} does not arrive");
        Finding::new(Kind::Deadlock, message).help(
            "let every thread of every block reach `cluster.sync()`, outside any condition; \
             a `barrier_wait` needs the thread's own `barrier_arrive` before it",
        )
    }

    fn block(&self, number: u64) -> String {
        dimensions(engine::coordinates(number, self.launch.shape.grid))
    }
}

fn plight(counts: MbarrierCounts) -> String {
    let MbarrierCounts { pending, expected, bytes, parity, .. } = counts;
    let phase = format!("is stuck in a phase of parity {parity}");
    if expected == 0 {
        return format!("{phase}: it has no count of arrivals");
    }
    let arrivals = format!("{} of its {}", number(pending.into()), counted(expected.into(), "arrival"));
    let amount = counted(bytes.unsigned_abs().into(), "byte");
    match bytes {
        0.. => format!("{phase}: it still expects {arrivals} and {amount}"),
        _ => format!("{phase}: it still expects {arrivals}, and has received {amount} more than it was told to expect"),
    }
}

fn remedy(counts: MbarrierCounts) -> &'static str {
    match counts {
        MbarrierCounts { expected: 0, .. } => {
            "initialise it with a count of at least 1, and synchronise before its first use"
        }
        MbarrierCounts { pending: 0, bytes: 1.., .. } => {
            "give `expect_tx` exactly the bytes that this phase's copies bring, and make each copy name this mbarrier"
        }
        MbarrierCounts { pending: 0, .. } => {
            "give `expect_tx` all the bytes that this phase's copies bring: a tensor copy counts its whole box, and a \
             multicast counts in each block"
        }
        MbarrierCounts { pending, expected, bytes: 0, .. } if pending == expected => {
            "nobody has arrived in this phase. Check the parity that is waited for, which starts at 0 and changes with \
             each phase (a producer starts with 1 on an empty buffer); that no arrival comes only after this wait; and \
             that no phase goes by unseen, because the count is too small or a stage is refilled before all have waited"
        }
        _ => "initialise it with the number of arrivals that each phase really gets, or add the missing `arrive`",
    }
}
