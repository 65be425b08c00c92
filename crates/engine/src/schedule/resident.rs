//! A cluster between two of its slices, and the probe that proves it stuck.

use crate::block::{Cluster, SliceEnd};
use crate::interpreter::{DecodedKernel, Machine};
use crate::{ClusterObserver, Failure};

/// A cluster that is to be proved stuck must come back to an earlier state within this many iterations.
const LONGEST_CYCLE: u32 = 64;
/// A cluster that reads the clock never comes back to an earlier state, and libcu++'s waits read it to choose how long to
/// sleep. One that has only polled for this many seconds of its own clock is taken to have no timeout.
const LONGEST_TIMEOUT: u64 = 10;
/// So many idle slices are as suspicious as a whole patience of busy ones.
const IDLE_SLICES: u64 = 4;

pub struct ResidentCluster<'a> {
    pub cluster: Box<Cluster>,
    /// While it is paused.
    pub observer: Option<Box<dyn ClusterObserver + 'a>>,
    pub busy_slices: u64,
    pub conduct: Conduct,
}

/// What a cluster has done in one lull: a stretch in which the launch has had no effect.
#[derive(Default)]
pub struct Conduct {
    pub lull: u64,
    /// Its slices, of which an idle one weighs more.
    weight: u64,
    /// The cluster's clock when it began to do nothing but poll.
    idle_since: Option<u64>,
    /// Its next slice is to be a probe.
    pub is_to_be_probed: bool,
    pub repeats: bool,
}

/// How the slice of a cluster that has not ended went.
pub struct SliceOutcome {
    pub is_idle: bool,
    pub had_effect: bool,
    pub instructions: u64,
    pub proof: Option<Proof>,
}

/// That a cluster will go on as it does, until its memory is changed.
pub struct Proof {
    /// An address in each region that it uses.
    pub addresses: Vec<u64>,
    /// Then it is only presumed.
    pub reads_clock: bool,
}

impl Conduct {
    pub fn in_lull(lull: u64) -> Conduct {
        Conduct { lull, ..Conduct::default() }
    }

    /// Takes a slice that ended at `cycles`, and says whether a probe is due. Those are costly, so the first comes after
    /// `patience` busy slices, and the others at doubling intervals.
    pub fn note(&mut self, is_idle: bool, cycles: u64, patience: u64) -> bool {
        let was_probed = std::mem::take(&mut self.is_to_be_probed);
        self.idle_since = (is_idle || was_probed).then(|| self.idle_since.unwrap_or(cycles));
        let doublings = |weight: u64| (weight / patience).checked_ilog2();
        let before = doublings(self.weight);
        self.weight += if is_idle { patience.div_ceil(IDLE_SLICES) } else { 1 };
        doublings(self.weight) > before && !self.repeats
    }
}

impl ResidentCluster<'_> {
    pub fn new(cluster: Box<Cluster>) -> Self {
        ResidentCluster { cluster, observer: None, busy_slices: 0, conduct: Conduct::default() }
    }

    /// Runs one loop iteration at a time, looking for a state that the cluster has been in before (Brent's method).
    pub fn probe(
        &mut self,
        machine: &mut Machine<'_>,
        code: &DecodedKernel,
    ) -> Result<(SliceEnd, Option<Proof>), Failure> {
        machine.memory.begin_to_list_regions();
        let clock_reads = machine.clock_reads;
        let cycle = self.seek_cycle(machine, code);
        let proof =
            Proof { addresses: machine.memory.listed_regions(), reads_clock: machine.clock_reads != clock_reads };
        Ok(match cycle? {
            Some(slice) => (slice, None),
            // Lanes that wait to rejoin may be the very ones that the others spin for.
            None => (SliceEnd::Idle, (!self.cluster.release_rejoining_lanes()).then_some(proof)),
        })
    }

    /// None if it has found one. Otherwise how the slice has ended.
    fn seek_cycle(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel) -> Result<Option<SliceEnd>, Failure> {
        let cluster = &mut self.cluster;
        let timeout = LONGEST_TIMEOUT * 1_000_000 * u64::from(machine.grid.launch.clock_mhz);
        let has_timed_out = self.conduct.idle_since.is_some_and(|since| cluster.cycles - since > timeout);
        let effects = machine.effects;
        let clock_reads = machine.clock_reads;
        let mut earlier = cluster.fingerprint();
        for iteration in 1..=LONGEST_CYCLE {
            let slice = cluster.run(machine, code, 0)?;
            if slice == SliceEnd::Finished || machine.effects != effects {
                return Ok(Some(slice));
            } else if machine.clock_reads != clock_reads {
                return Ok((!has_timed_out).then_some(slice));
            }
            let state = cluster.fingerprint();
            if state == earlier {
                return Ok(None);
            } else if iteration.is_power_of_two() {
                earlier = state;
            }
        }
        Ok(Some(SliceEnd::Busy))
    }
}
