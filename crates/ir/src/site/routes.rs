//! Sites for code that was really called, made while the kernel runs.
//!
//! Inlining gives each way to an instruction a site of its own. For the calls that stay calls (recursion, function
//! pointers, virtual functions), a *route* does the same: it is a copy of a site whose chain goes on into the call. So
//! whoever remembers a [`SiteId`] remembers the whole stack.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Site, Sites};
use crate::SiteId;

/// Above every site of the code.
const FIRST_ROUTE: usize = 1 << 30;

#[derive(Debug, Default)]
pub(super) struct Routes {
    sites: boxcar::Vec<Site>,
    known: Mutex<KnownRoutes>,
}

/// Routes by a site of the code, and the call that it is reached by.
type KnownRoutes = FxHashMap<(SiteId, SiteId), SiteId>;

impl Routes {
    pub fn site(&self, id: SiteId) -> &Site {
        &self.sites[id.index() - FIRST_ROUTE]
    }
}

impl Sites {
    /// `site` with a chain that goes on into these `calls`, outermost first. The result may lie beyond [`Sites::len`].
    ///
    /// A function that has called itself is in the chain once. Otherwise a tree's walk would make a route for each node.
    pub fn reached_by(&self, site: SiteId, calls: impl Iterator<Item = SiteId>) -> SiteId {
        let known = &mut *self.routes.known.lock().unwrap_or_else(PoisonError::into_inner);
        let mut previous = None;
        let steps = calls.chain([site]).filter(|&step| previous.replace(step) != Some(step));
        steps.reduce(|call, step| self.route(step, call, known)).unwrap_or(site)
    }

    fn route(&self, site: SiteId, call: SiteId, known: &mut KnownRoutes) -> SiteId {
        if let Some(&route) = known.get(&(site, call)) {
            return route;
        }
        let links: SmallVec<[&Site; 8]> = self.chain(site).collect();
        let function = links.last().and_then(|outermost| outermost.function);
        let first_turn = self.chain(call).filter(|link| function.is_some() && link.function == function).last();
        let route = match first_turn {
            Some(turn) => turn.caller.map_or(site, |first_call| self.route(site, first_call, known)),
            None => links.into_iter().rev().fold(call, |caller, link| {
                SiteId::new(FIRST_ROUTE + self.routes.sites.push(Site { caller: Some(caller), ..*link }))
            }),
        };
        known.insert((site, call), route);
        route
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Place;
    use crate::site::FunctionSymbol;

    #[test]
    fn every_depth_of_a_recursion_has_the_same_route() {
        let mut sites = Sites::default();
        let file = sites.intern_file("tree.cu");
        let [kernel, walk] = ["kernel", "walk"].map(|name| sites.add_function(FunctionSymbol::Spelt(name.into())));
        let [first, second, left, right, load] =
            [(20, kernel), (21, kernel), (5, walk), (6, walk), (4, walk)].map(|(line, function)| {
                sites.add(Site {
                    place: Some(Place { file, line, column: 0 }),
                    function: Some(function),
                    ..Site::default()
                })
            });
        let route = |calls: &[SiteId]| sites.reached_by(load, calls.iter().copied());
        let lines = |site| sites.places(site).map(|place| place.line).collect::<Vec<_>>();
        assert_eq!(route(&[]), load);
        assert_eq!(lines(route(&[first])), [4, 20]);
        assert_eq!(lines(route(&[second, left])), [4, 21]);
        assert_eq!(route(&[first, left, right, right, left]), route(&[first]));
    }
}
