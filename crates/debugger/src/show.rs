//! Views of more than one thread: a value across the warp, and where every warp of the block stands.

use engine::{Lanes, WARP};
use remote::lane_ranges;
use report::text::{dimensions, table};

use crate::DebugResult;
use crate::examination::{Examination, evaluate};
use crate::state::Warp;
use crate::view::{Now, lane_of};

const WIDTH: usize = 100;

impl Examination {
    pub fn lanes(&mut self, expression: &str, frame: usize) -> DebugResult<String> {
        let own = lane_of(self.thread);
        evaluate(expression, &self.frame(frame)?)?;
        let now = self.now()?;
        // Frames are matched from the outside, since a lane that is not active may be deeper in its calls.
        let from_outside = now.frames(own).len() - frame - 1;
        let threads = now.subject.kept.plan().block_threads() - now.warp * WARP as u32;
        let value = |lane: usize| {
            let frame = now.frames(lane).into_iter().rev().nth(from_outside);
            let value = frame.and_then(|frame| Some(evaluate(expression, &frame).ok()?.summary(&frame.view)));
            let value = value.unwrap_or_else(|| "?".to_owned());
            if now.lanes.contains(lane) { value } else { format!("({value})") }
        };
        let values: Vec<String> = Lanes::lowest(threads).into_iter().map(value).collect();
        let widest = values.iter().map(|value| value.chars().count()).max().unwrap_or(0);
        let columns = [8, 4, 2].into_iter().find(|columns| columns * (widest + 2) + 10 <= WIDTH).unwrap_or(1);
        let row = |(row, values): (usize, &[String])| {
            let lanes = Lanes::lowest(values.len() as u32).0 << (row * columns);
            [&[format!("{}:", lane_ranges(lanes))], values].concat()
        };
        let rows: Vec<_> = values.chunks(columns).enumerate().map(row).collect();
        let block = dimensions(now.subject.coordinates(now.thread(0))[0]);
        let mut text = format!("{expression} in warp {} of block {block}, mask {:#010x}\n", now.warp, now.lanes.0);
        text += &table("  ", &">".repeat(columns + 1), &rows);
        if now.lanes != Lanes::lowest(threads) {
            text += "A lane in brackets is not active here: it stands elsewhere, or has ended.\n";
        }
        Ok(text)
    }

    pub fn warps(&mut self) -> DebugResult<String> {
        if self.moment.is_none() {
            return Err("The launch has ended, and so has every warp.".to_owned());
        }
        let now = self.scene_as_it_is()?;
        let plan = now.subject.kept.plan();
        let standings: Vec<_> = (0..plan.block_warps()).map(|number| (number, standing(&now, number))).collect();
        let mut rows = Vec::new();
        for alike in standings.chunk_by(|a, b| a.1 == b.1) {
            let title = match alike {
                [(first, _), .., (last, _)] => format!("warps {first}-{last}"),
                _ => format!("warp {}", alike[0].0),
            };
            for (position, (place, lanes)) in alike[0].1.iter().enumerate() {
                let title = if position == 0 { title.clone() } else { String::new() };
                rows.push(vec![title, format!("lanes {}", lane_ranges(lanes.0)), place.clone()]);
            }
        }
        let block = dimensions(now.subject.coordinates(now.thread(0))[0]);
        Ok(format!(
            "Block {block}, number {} of {}\n{}",
            now.block.number + 1,
            now.subject.kept.launch.shape.blocks(),
            table("  ", "<<<", &rows)
        ))
    }
}

/// Each place at which some of the warp's lanes stand.
fn standing(now: &Now<'_>, number: u32) -> Vec<(String, Lanes)> {
    let threads = now.subject.kept.plan().block_threads() - number * WARP as u32;
    let warp: Option<&Warp> = now.block.warps.get(&number);
    let mut places: Vec<(String, Lanes)> = Vec::new();
    for lane in Lanes::lowest(threads) {
        let probe = Now { warp: number, ..*now }.shown_probe(lane);
        let place = match warp.zip(probe.map(|probe| now.code().place(probe))) {
            None => "not started".to_owned(),
            Some((warp, _)) if warp.ended.contains(lane) => "ended".to_owned(),
            Some((_, place)) if number == now.warp && now.lanes.contains(lane) => format!("{place}, stopped here"),
            Some((warp, place)) if warp.at_barrier.contains(lane) => format!("{place}, waiting at a barrier"),
            Some((_, place)) => place,
        };
        match places.iter_mut().find(|(known, _)| *known == place) {
            Some((_, lanes)) => *lanes |= Lanes::only(lane),
            None => places.push((place, Lanes::only(lane))),
        }
    }
    places
}
