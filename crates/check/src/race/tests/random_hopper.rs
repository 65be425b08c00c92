//! Random kernels of clusters, bulk copies and products, each with some of the waits and fences that it needs.

use fastrand::Rng;

use super::Program;
use super::random::compare;

/// They lie after the data, which is the first 64 bytes of each memory. Each serves for one phase.
const MBARRIERS: u32 = 24;

/// A block, and a thread of it.
type Actor = (u32, u32);

struct Writer {
    random: Rng,
    blocks: u32,
    threads: u32,
    cluster: u32,
    /// Of ten waits and fences, how many are kept.
    care: u32,
    lines: Vec<String>,
    mbarriers: u32,
}

fn only((block, thread): Actor) -> String {
    format!("setp.eq.u32 %p, %t, {thread}; setp.eq.and.u32 %p, %b, {block}, %p;")
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn is_careful(&mut self) -> bool {
        self.random.u32(..10) < self.care
    }

    fn thread_of(&mut self, block: u32) -> Actor {
        (block, self.pick(&[0, 0, 1, 33, 100]) % self.threads)
    }

    /// Mostly the first block of the actor's cluster, so that accesses meet often.
    fn owner_for(&mut self, (block, _): Actor) -> u32 {
        if self.random.u32(..4) == 0 { block } else { block - block % self.cluster }
    }

    /// Puts the block's shared memory in `%r5`.
    fn map(&self, block: u32) -> String {
        format!("mapa.shared::cluster.u32 %r5, %s, {};", block % self.cluster)
    }

    fn fresh_mbarrier(&mut self) -> u32 {
        self.mbarriers += 1;
        1024 + 8 * (self.mbarriers - 1)
    }

    fn wait(&mut self, waiter: Actor, mbarrier: u32) {
        let test = format!("mbarrier.try_wait.parity.shared.b64 %q, [%s+{mbarrier}], 0");
        self.lines.push(format!(
            "{} @!%p bra D{mbarrier}; W{mbarrier}: {test}; @!%q bra W{mbarrier}; D{mbarrier}:",
            only(waiter)
        ));
    }

    fn access(&mut self, actor: Actor) {
        let owner = self.owner_for(actor);
        let offset = self.pick(&[0, 4, 16]);
        let place = match self.random.u32(..4) {
            0 => format!("global.b32 [%g+{offset}]"),
            _ => format!("shared::cluster.b32 [%r5+{offset}]"),
        };
        let op = match self.random.u32(..7) {
            0 => format!("red.{}.or.{place}, 1", self.pick(&["cta", "cluster", "gpu"])),
            1..4 => format!("st.{place}, %t"),
            _ => format!("ld.{}", place.replace(" [", " %r1, [")),
        };
        self.lines.push(format!("{} {} @%p {op};", only(actor), self.map(owner)));
    }

    /// Gives the thread that waits for it.
    fn bulk_load(&mut self, actor: Actor) -> Actor {
        let owner = self.owner_for(actor);
        let mbarrier = self.fresh_mbarrier();
        let offset = self.pick(&[0, 16]);
        let bytes = self.pick(&[16, 32]);
        let prefix = format!("{} {}", only(actor), self.map(owner));
        self.lines
            .push(format!("{prefix} @%p mbarrier.arrive.expect_tx.shared::cluster.b64 _, [%r5+{mbarrier}], {bytes};"));
        self.lines.push(format!(
            "@%p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%r5+{offset}], [%g], {bytes}, [%r5+{mbarrier}];"
        ));
        let waiter = self.thread_of(owner);
        if self.is_careful() {
            self.wait(waiter, mbarrier);
        }
        waiter
    }

    fn bulk_store(&mut self, actor: Actor) {
        let op = self.pick(&[
            "async.bulk.global.shared::cta.bulk_group",
            "reduce.async.bulk.global.shared::cta.bulk_group.add.u32",
        ]);
        let offset = self.pick(&[0, 16]);
        self.lines.push(format!("{} @%p cp.{op} [%g+{offset}], [%s], 16;", only(actor)));
        let manner = self.pick(&["", "", ".read"]);
        self.complete("@%p cp.async.bulk.commit_group", &format!("@%p cp.async.bulk.wait_group{manner}"));
    }

    /// Gives the thread that waits for it.
    fn copy(&mut self, actor: Actor) -> Actor {
        let offset = self.pick(&[0, 4, 16]);
        self.lines.push(format!("{} @%p cp.async.ca.shared.global [%s+{offset}], [%g+4], 4;", only(actor)));
        if self.random.bool() {
            self.lines.push("@%p cp.async.wait_all;".to_owned());
            return actor;
        }
        let mbarrier = self.fresh_mbarrier();
        let waiter = self.thread_of(actor.0);
        self.lines.push(format!("@%p cp.async.mbarrier.arrive.noinc.shared.b64 [%s+{mbarrier}];"));
        if self.is_careful() {
            self.wait(waiter, mbarrier);
        }
        waiter
    }

    /// Both descriptors have no strides, and so name the first 128 bytes.
    fn product(&mut self, block: u32) {
        if self.random.bool() {
            self.lines.push(format!("setp.eq.u32 %p, %b, {block}; @%p wgmma.fence.sync.aligned;"));
        }
        let operands = "{%r6, %r7, %r8, %r9}, 0, 0, 0, 1, 1, 0, 0";
        self.lines.push(format!(
            "setp.eq.u32 %p, %b, {block}; @%p wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {operands};"
        ));
        self.complete("@%p wgmma.commit_group.sync.aligned", "@%p wgmma.wait_group.sync.aligned");
    }

    fn complete(&mut self, commit: &str, wait: &str) {
        if self.is_careful() || self.is_careful() {
            self.lines.push(format!("{commit};"));
        }
        if self.is_careful() || self.is_careful() {
            let pending = u32::from(!self.is_careful());
            self.lines.push(format!("{wait} {pending};"));
        }
    }

    fn proxy_fence(&mut self, actor: Actor) {
        if self.is_careful() {
            let guard = self.pick(&["@%p", "@%p", ""]);
            let space = self.pick(&["", "", ".shared::cta", ".global"]);
            self.lines.push(format!("{} {guard} fence.proxy.async{space};", only(actor)));
        }
    }

    fn hand_over(&mut self, from: Actor, to: Actor) {
        const RELAXED: &str = "barrier.cluster.arrive.relaxed; barrier.cluster.wait;";
        let line = match self.random.u32(..8) {
            0 => "bar.sync 0;".to_owned(),
            1 => RELAXED.to_owned(),
            2 => format!("{} @%p fence.acq_rel.{}; {RELAXED}", only(from), self.pick(&["cta", "cluster"])),
            3..6 if from.0 / self.cluster == to.0 / self.cluster => {
                let mbarrier = self.fresh_mbarrier();
                let order = self.pick(&["release", "release", "relaxed"]);
                let arrive = format!("mbarrier.arrive.{order}.cluster.shared::cluster.b64 _, [%r5+{mbarrier}]");
                self.lines.push(format!("{} {} @%p {arrive};", only(from), self.map(to.0)));
                return self.wait(to, mbarrier);
            }
            _ => "barrier.cluster.arrive; barrier.cluster.wait;".to_owned(),
        };
        self.lines.push(line);
    }

    fn kernel(seed: u64) -> Program {
        let mut random = Rng::with_seed(seed);
        let cluster = random.u32(1..4);
        let blocks = cluster * if random.u32(..6) == 0 { 2 } else { 1 };
        let threads = [40, 128][random.usize(..2)];
        let care = random.u32(5..11);
        let start = format!(
            "setp.lt.u32 %p, %t, {MBARRIERS}; mad.lo.u32 %r0, %t, 8, %s; @%p mbarrier.init.shared.b64 [%r0+1024], 1; \
             barrier.cluster.arrive; barrier.cluster.wait;"
        );
        let mut writer = Writer { random, blocks, threads, cluster, care, lines: vec![start], mbarriers: 0 };
        let mut actor = writer.thread_of(0);
        for _ in 0..writer.random.u32(2..7) {
            match writer.random.u32(..10) {
                0 | 1 => actor = writer.bulk_load(actor),
                2 | 3 => writer.bulk_store(actor),
                4 => actor = writer.copy(actor),
                5 if threads == 128 => writer.product(actor.0),
                _ => writer.access(actor),
            }
            let block = if writer.random.bool() { actor.0 } else { writer.random.u32(..writer.blocks) };
            let next = writer.thread_of(block);
            let fences_first = writer.random.bool();
            if fences_first {
                writer.proxy_fence(actor);
            }
            if writer.is_careful() {
                writer.hand_over(actor, next);
            }
            if !fences_first {
                writer.proxy_fence(next);
            }
            actor = next;
        }
        Program { cluster, ..Program::new(blocks, threads, &writer.lines.join("\n")) }
    }
}

#[test]
fn the_detector_agrees_with_the_oracle_on_clusters_and_asynchronous_operations() {
    compare(Writer::kernel, false);
}
