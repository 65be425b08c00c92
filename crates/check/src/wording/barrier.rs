//! A barrier or a warp primitive that not all of its threads reach: where each group of them stands.

use engine::{Activity, Lanes, Standing, WARP};
use report::text::counted;
use report::{Action, Evidence, Finding, Kind, Location};

use crate::barrier::{BarrierMistake, Incident};
use crate::scene::{Scene, is_same_line};

/// A list of numbers is cut short after this many ranges.
const MOST_RANGES: usize = 4;

pub fn findings(incidents: &[Incident], scene: &Scene<'_>) -> Vec<Finding> {
    let mut findings: Vec<(BarrierMistake, Finding)> = Vec::new();
    for incident in incidents {
        let finding = finding(incident, scene);
        let is_on = |place: &Location, other: &Finding| other.locations.iter().any(|shown| is_same_line(shown, place));
        // Threads that are one barrier behind the others stay so, and a wrong mask is wrong wherever the others wait.
        let follows = |(mistake, earlier): &&mut (BarrierMistake, Finding)| match incident.mistake {
            _ if *mistake != incident.mistake => false,
            BarrierMistake::DifferentBarriers => finding.locations.iter().any(|place| is_on(place, earlier)),
            _ => finding.locations.first().is_some_and(|place| is_on(place, earlier)),
        };
        match findings.iter_mut().find(follows) {
            Some((_, earlier)) => earlier.count += finding.count,
            None => findings.push((incident.mistake, finding)),
        }
    }
    findings.into_iter().map(|(_, finding)| finding).collect()
}

fn finding(incident: &Incident, scene: &Scene<'_>) -> Finding {
    let (message, help) = match incident.mistake {
        BarrierMistake::DifferentBarriers => (
            "threads of one block wait at different `__syncthreads()`",
            "all threads of a block must reach the same barrier: move it out of the `if`, or give the loop the same \
             number of turns in every thread",
        ),
        BarrierMistake::AbsentLanes => (
            "the mask of a warp primitive names lanes that do not take part",
            "let all the lanes in the mask make the call, or name only those that do: `__ballot_sync` before the branch \
             gives that mask",
        ),
        BarrierMistake::UnnamedLanes => (
            "lanes call a warp primitive with a mask that leaves them out",
            "every lane that makes the call must be in its own mask: widen the mask, or keep the other lanes from calling",
        ),
        BarrierMistake::DifferentMasks => (
            "lanes of one warp primitive give different masks",
            "all the lanes that a mask names must give that same mask",
        ),
    };
    let finding = Finding::new(Kind::BarrierDivergence, message).help(help).context(scene.context());
    let site = |standing: &Standing| standing.trail.user_site(&scene.code.sites);
    let labels: Vec<_> = match incident.mistake {
        BarrierMistake::DifferentBarriers => {
            let mut sites: Vec<_> = incident.standings.iter().map(site).collect();
            sites.sort_by_key(|&site| (scene.location(site), site));
            sites.dedup();
            let group = |wanted| incident.standings.iter().filter(move |standing| site(standing) == wanted);
            sites.into_iter().map(|site| (site, at_barrier(group(site), scene))).collect()
        }
        _ => {
            let standings = incident.standings.iter().enumerate();
            standings
                .map(|(index, standing)| (site(standing), in_warp(incident, standing, index == 0, scene)))
                .collect()
        }
    };
    let lines: Vec<_> = labels.iter().map(|&(site, _)| scene.location(site)).collect();
    let mut evidence = Evidence::of(Action::Synchronise).in_kernel(scene.kernel_name());
    let mut groups: Vec<_> = incident.standings.iter().collect();
    if incident.mistake == BarrierMistake::DifferentBarriers {
        groups.sort_by_key(|group| (labels.iter().position(|label| label.0 == site(group)), group.first_thread()));
        groups.dedup_by_key(|group| site(group));
    }
    evidence.threads.extend(groups.into_iter().map(|group| scene.witness(group.first_thread())));
    let mut finding = finding.times(incident.count).evidence(evidence);
    for ((site, label), line) in labels.into_iter().zip(&lines) {
        let Some(location) = line else {
            let ptx_line = scene.code.sites[site].ptx_line;
            finding = finding.note(label.replace("here", &format!("at line {ptx_line} of the PTX")));
            continue;
        };
        // Groups that stand on one line are told apart by the calls that led there.
        let is_shared = lines
            .iter()
            .flatten()
            .filter(|other| is_same_line(other, location) && other.column == location.column)
            .count()
            > 1;
        let calls = if is_shared { callers(site, scene) } else { Vec::new() };
        let route: String = calls.iter().map(|call| format!(", called from {call}")).collect();
        finding = finding.at(location.clone().labelled(label + &route));
        finding.locations.extend(calls.into_iter().take(1).map(|call| call.labelled("some come by this call")));
    }
    finding
}

/// The user's calls that lead to a site, innermost first.
fn callers(site: ir::SiteId, scene: &Scene<'_>) -> Vec<Location> {
    let sites = &scene.code.sites;
    let places = sites.places(site).filter(|place| !sites[place.file].is_library()).skip(1);
    places.map(|place| Location::new(&*sites[place.file].path, place.line, place.column)).collect()
}

fn at_barrier<'a>(standings: impl Iterator<Item = &'a Standing> + Clone, scene: &Scene<'_>) -> String {
    let block = standings.clone().next().map_or(0, |standing| standing.block);
    let numbers =
        |standing: &'a Standing| standing.lanes.into_iter().map(|lane| standing.warp * WARP as u32 + lane as u32);
    let mut threads: Vec<u32> = standings.flat_map(numbers).collect();
    threads.sort_unstable();
    let how_many = counted(threads.len() as u64, "thread");
    let which = ranges(&threads, |thread| scene.thread_index(thread));
    format!("{how_many} of {} {} here: {which}", scene.block(block), if threads.len() == 1 { "waits" } else { "wait" })
}

fn in_warp(incident: &Incident, standing: &Standing, is_guilty: bool, scene: &Scene<'_>) -> String {
    let who = lanes(standing.lanes);
    let ending = if standing.lanes.len() == 1 { "s" } else { "" };
    let whose = if is_guilty {
        format!(" of warp {} of {}", standing.warp, scene.block(standing.block))
    } else {
        String::new()
    };
    let what = match (incident.mistake, standing.activity) {
        (BarrierMistake::AbsentLanes, Activity::AtCollective { missing }) if is_guilty && !missing.is_empty() => {
            format!("wait{ending} here for {}", lanes(missing))
        }
        (BarrierMistake::AbsentLanes, Activity::AtCollective { .. }) if !is_guilty => {
            format!("wait{ending} here, at a primitive of another kind")
        }
        (BarrierMistake::AbsentLanes, _) => format!("wait{ending} here"),
        _ if is_guilty => format!("give{ending} the mask {:?} here", incident.mask),
        _ => format!("give{ending} another here"),
    };
    format!("{who}{whose} {what}")
}

fn lanes(lanes: Lanes) -> String {
    let numbers: Vec<u32> = lanes.into_iter().map(|lane| lane as u32).collect();
    format!("{} {}", if numbers.len() == 1 { "lane" } else { "lanes" }, ranges(&numbers, |lane| lane.to_string()))
}

/// "0 to 15, 17, 19, 21, ..." of numbers that rise.
fn ranges(numbers: &[u32], name: impl Fn(u32) -> String) -> String {
    let ranges = numbers.chunk_by(|a, b| a + 1 == *b).enumerate().take(MOST_RANGES + 1);
    let range = |(index, range): (usize, &[u32])| match range {
        [only] if index < MOST_RANGES => name(*only),
        [first, .., last] if index < MOST_RANGES => format!("{} to {}", name(*first), name(*last)),
        _ => "...".to_owned(),
    };
    ranges.map(range).collect::<Vec<_>>().join(", ")
}
