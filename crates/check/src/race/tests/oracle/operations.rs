//! The oracle's asynchronous operations. Their accesses belong to no thread's past until it has waited for them.

use std::collections::HashMap;

use engine::{
    AccessKind, AsyncTransfer, AsyncTransferKind, At, Completion, Operand, Thread, WARP, WARPGROUP, WgmmaProduct,
};
use ir::{Async, AsyncGroup, MemoryOrder, Proxy, Space};

use super::news::{News, Set};
use super::{Access, Manner, Oracle, State, threads};

#[derive(Default)]
pub struct Operations {
    /// The accesses of each group, and last those of none yet. A warpgroup's belong to its first thread.
    groups: HashMap<(Thread, AsyncGroup), Vec<Vec<usize>>>,
    /// By cluster and address: what has come in the phase under way, and in those before.
    mbarriers: HashMap<(u64, u64), [News; 2]>,
}

fn set_of(numbers: impl IntoIterator<Item = usize>) -> Set {
    let mut set = Set::default();
    numbers.into_iter().for_each(|number| set.insert(number));
    set
}

impl Oracle {
    fn groups(&mut self, mut thread: Thread, group: AsyncGroup) -> &mut Vec<Vec<usize>> {
        if group == AsyncGroup::Products {
            thread.thread -= thread.thread % (WARPGROUP * WARP as u32);
        }
        self.operations.groups.entry((thread, group)).or_insert_with(|| vec![Vec::new()])
    }

    fn join_group(&mut self, thread: Thread, group: AsyncGroup, numbers: &[usize]) {
        self.groups(thread, group).last_mut().unwrap().extend(numbers);
    }

    fn mbarrier(&mut self, thread: Thread, address: u64) -> &mut [News; 2] {
        self.operations.mbarriers.entry((self.group(thread, 1), address)).or_default()
    }

    fn signal(&mut self, thread: Thread, address: u64, news: &News, ends_phase: bool) {
        let [arriving, completed] = self.mbarrier(thread, address);
        arriving.add(news);
        if ends_phase {
            completed.add(arriving);
        }
    }

    pub(super) fn start_copy(&mut self, thread: Thread, number: usize) {
        self.join_group(thread, AsyncGroup::Copies, &[number]);
    }

    pub(super) fn arrive_at_mbarrier(&mut self, thread: Thread, number: usize, ends_phase: bool) {
        let mut news = self.carried(thread, self.accesses[number].order.released_scope()).released(0);
        news.add(&News::of_completed(&set_of([number])));
        self.signal(thread, self.accesses[number].bytes[0], &news, ends_phase);
    }

    pub(super) fn test_mbarrier(&mut self, thread: Thread, address: u64) {
        let news = self.mbarrier(thread, address)[1].clone();
        self.acquire(thread, &news);
    }

    fn access_by_proxy(&mut self, at: &At, manner: Manner, space: Space, bytes: Vec<u64>, kind: AccessKind) -> usize {
        let thread = at.thread(at.lanes.first());
        let memory = (space == Space::Shared).then(|| self.group(thread, 1));
        let scope = (kind == AccessKind::Atomic).then_some(2);
        let writes = kind != AccessKind::Load;
        self.access(Access {
            thread,
            site: at.site,
            memory,
            bytes,
            writes,
            scope,
            observes: false,
            order: MemoryOrder::Plain,
            is_read_only: false,
            manner,
        })
    }

    pub(super) fn transfer(&mut self, at: &At, transfer: &AsyncTransfer<'_>) {
        let reduces = transfer.kind == AsyncTransferKind::Reduce;
        let kind = if reduces { AccessKind::Atomic } else { AccessKind::Store };
        let mut numbers = Vec::new();
        for piece in transfer.pieces {
            let bytes = |start: u64| (start..start + u64::from(piece.bytes)).collect();
            if let Some((space, from)) = transfer.from.zip(piece.from).filter(|_| !transfer.is_repeat) {
                numbers.push(self.access_by_proxy(at, Manner::Bulk, space, bytes(from), AccessKind::Load));
            }
            numbers.push(self.access_by_proxy(at, Manner::Bulk, transfer.to, bytes(piece.to), kind));
            let (write, earlier) = self.accesses.split_last_mut().unwrap();
            for access in earlier.iter_mut().filter(|access| access.memory == write.memory && !reduces) {
                access.bytes.retain(|byte| !write.bytes.contains(byte));
            }
        }
        numbers.iter().for_each(|&number| self.visit(number));
        let thread = at.thread(at.lanes.first());
        match transfer.completion {
            Completion::Group => self.join_group(thread, AsyncGroup::Bulk, &numbers),
            Completion::Barrier { address, ends_phase } => {
                self.signal(thread, address.into(), &News::of_completed(&set_of(numbers)), ends_phase);
            }
        }
    }

    pub(super) fn multiply(&mut self, at: &At, product: &WgmmaProduct<'_>) {
        self.meet(&threads(at), true);
        let mut bytes: Vec<u64> =
            product.strips.iter().flat_map(|strip| strip.address..strip.address + strip.bytes).map(u64::from).collect();
        bytes.sort_unstable();
        bytes.dedup();
        let number = self.access_by_proxy(at, Manner::Product, Space::Shared, bytes, AccessKind::Load);
        self.join_group(at.thread(0), AsyncGroup::Products, &[number]);
    }

    pub(super) fn order_async(&mut self, at: &At, op: Async, operands: &[Operand<'_>]) {
        // Lanes that fence together vouch for each other's stores.
        let mut fenced = Set::default();
        threads(at).into_iter().for_each(|thread| fenced.add(&self.state(thread).own));
        for lane in at.lanes {
            let thread = at.thread(lane);
            match op {
                Async::Commit(AsyncGroup::Products) if !thread.thread.is_multiple_of(WARPGROUP * WARP as u32) => {}
                Async::Commit(group) => self.groups(thread, group).push(Vec::new()),
                Async::Await { group, pending, reads_only } => self.wait(thread, group, pending, reads_only),
                Async::SignalCopies => {
                    let copies = set_of(self.groups(thread, AsyncGroup::Copies).concat());
                    self.signal(thread, operands[0].lane(lane), &News::of_completed(&copies), false);
                }
                Async::ProxyFence(proxy @ (Proxy::Shared | Proxy::Global)) => {
                    let News { past, proxied, .. } = &mut self.state(thread).heard;
                    proxied[usize::from(proxy == Proxy::Global)].add(past);
                    proxied[usize::from(proxy == Proxy::Global)].add(&fenced);
                }
                _ => {}
            }
        }
    }

    fn wait(&mut self, thread: Thread, group: AsyncGroup, pending: u32, reads_only: bool) {
        let groups = self.groups(thread, group);
        let completed = groups[..groups.len().saturating_sub(1 + pending as usize)].concat();
        let reads = set_of(completed.iter().copied().filter(|&number| !self.accesses[number].writes));
        let State { own, heard, .. } = self.state(thread);
        if group == AsyncGroup::Copies {
            return own.add(&set_of(completed));
        }
        heard.add(&News::of_completed(&reads));
        if !reads_only {
            heard.past.add(&set_of(completed));
        }
    }
}
