// A request to constant memory, which is replayed for each distinct address.

import { box, label } from "./dom.js";
import { number } from "./format.js";
import { activeLanes, LEFT, MEMORY_TOP, ofLanes, rowName, SPAN } from "./warp.js";
/** @import { Sample } from "./data.js" */
/** @import { Picture } from "./warp.js" */

const TURN_HEIGHT = 40;

/** @param {Sample} sample @returns {Picture} */
export function constantPicture(sample) {
  const turns = [...Map.groupBy(activeLanes(sample), ({ address }) => address)].sort(([a], [b]) => a - b);
  const pitch = Math.min(SPAN / turns.length, 96);
  const [middle, below] = [MEMORY_TOP + TURN_HEIGHT / 2, MEMORY_TOP + TURN_HEIGHT + 12];
  /** @type {Picture["targets"]} */
  const targets = new Map();
  const shapes = turns.map(([address, sharers], index) => {
    const [x, lanes] = [LEFT + SPAN / 2 + (index - (turns.length - 1) / 2) * pitch, sharers.map(({ lane }) => lane)];
    for (const lane of lanes) targets.set(lane, { x, where: `turn ${index + 1}` });
    return ofLanes(
      lanes,
      box(
        index ? "late turn" : "useful turn",
        x - pitch / 2 + 1,
        MEMORY_TOP,
        pitch - 2,
        TURN_HEIGHT,
        index ? Math.min(pitch - 2, TURN_HEIGHT) / 2 : 2,
      ),
      label("small inverse", x, middle, index + 1),
      index % Math.ceil(40 / pitch) === 0 && label("small muted", x, below, number(address)),
    );
  });
  return {
    shapes: [...shapes, rowName(middle, "turn"), rowName(below, "byte")],
    height: below + 10,
    targets,
    headline:
      turns.length > 1
        ? `${turns.length} addresses take ${turns.length} turns, where 1 would do`
        : "One address for all lanes: 1 turn",
    lesson: "The constant cache serves one address a turn (a wavefront), to all the lanes that want it.",
    legend: turns.length > 1 ? { useful: "served at once", late: "had to wait" } : {},
  };
}
