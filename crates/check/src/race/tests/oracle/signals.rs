//! The oracle's fences, releases and acquires.

use engine::Thread;
use ir::{Fence, FenceKind, MemoryScope};

use super::news::News;
use super::{Oracle, State};

impl State {
    /// Adds its past to what `news` has fenced for the scopes up to `level`.
    fn fenced(&self, mut news: News, level: usize) -> News {
        for [past, read] in &mut news.fenced[..=level] {
            past.add(&self.own);
            past.add(&self.heard.past);
            read.add(&self.heard.read);
        }
        news
    }
}

impl Oracle {
    pub(super) fn fence(&mut self, thread: Thread, fence: Fence) {
        let level = self.level(fence.scope);
        let is_private = self.is_strict && fence.kind != FenceKind::Sequential;
        let state = self.state(thread);
        if fence.acquires() {
            let observed = if is_private { &state.private.observed } else { &state.heard.observed };
            observed[..=level].iter().for_each(|accesses| state.heard.past.add(accesses));
        }
        if fence.releases() && is_private {
            state.private = state.fenced(state.private.clone(), level);
        } else if fence.releases() {
            state.heard = state.fenced(state.heard.clone(), level);
        }
    }

    /// What a strong write of the thread has to offer.
    pub(super) fn carried(&mut self, thread: Thread, release: Option<MemoryScope>) -> News {
        let level = release.map(|scope| self.level(scope));
        let state = self.state(thread);
        let mut news = state.heard.clone();
        news.add(&state.private);
        match level {
            Some(level) => state.fenced(news, level),
            None => news,
        }
    }

    pub(super) fn acquire(&mut self, thread: Thread, news: &News) {
        let fenced = if self.is_strict { Default::default() } else { news.fenced.clone() };
        self.state(thread).heard.add(&News { fenced, ..news.clone() });
    }

    /// The strong accesses of one request: all stores replace, then all writes release, then all reads acquire.
    pub(super) fn communicate(&mut self, first: usize, is_store: bool) {
        let accesses = self.accesses[first..].to_vec();
        for step in 0..3 {
            for access in &accesses {
                let Some(widest) = access.scope else { continue };
                let thread = access.thread;
                let word = access.bytes[0] / 4;
                for scope in 0..=if access.memory.is_some() { widest.min(1) } else { widest } {
                    let key = (scope, self.group(thread, scope), access.memory, word);
                    match step {
                        0 if is_store => drop(self.released.remove(&key)),
                        1 if access.writes => {
                            let release = access.order.released_scope();
                            let mut news = self.carried(thread, release);
                            let earlier = self.own_releases.entry((thread, access.memory, word)).or_default();
                            if release.is_some() {
                                earlier.add(&news);
                            }
                            news.add(earlier);
                            self.released.entry(key).or_default().add(&news.released(scope));
                        }
                        2 if access.observes => {
                            let news = self.released.get(&key).cloned().unwrap_or_default();
                            if access.order.acquires() || !self.is_strict {
                                self.acquire(thread, &news);
                            } else {
                                let State { heard, private, .. } = self.state(thread);
                                heard.observed[scope].add(&news.past);
                                private.observed[scope].add(&news.past);
                            }
                        }
                        _ => {}
                    }
                }
            }
        }
    }
}
