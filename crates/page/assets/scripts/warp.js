// What the pictures of a request share: a row of 32 lanes, and a wire from each to the memory that it asks for.

import { range, WARP } from "./data.js";
import { box, label, path, svg } from "./dom.js";
/** @import { Sample } from "./data.js" */

/**
 * @typedef {object} Picture The memory's side of a request.
 * @property {SVGElement[]} shapes Those with `data-lanes` light up with any of these lanes.
 * @property {number} height Of the whole drawing.
 * @property {Map<number, {x: number, where: string}>} targets By lane: where its wire ends, and that place in words.
 * @property {string} headline
 * @property {string} lesson
 * @property {Record<string, string>} legend
 */

export const PITCH = 18;
export const LEFT = 46;
export const SPAN = WARP * PITCH;
export const PICTURE_WIDTH = LEFT + SPAN + 2;
/** Where the wires end. */
export const MEMORY_TOP = 88;
const LANE_HEIGHT = 20;

/** @param {Sample} sample */
export const activeLanes = (sample) =>
  sample.addresses.flatMap((address, lane) => (address === null ? [] : [{ lane, address }]));

/** @type {(lanes: number[], ...shapes: (SVGElement | false)[]) => SVGElement} */
export const ofLanes = (lanes, ...shapes) => svg("g", { "data-lanes": lanes.join(" ") }, shapes);

/** The name of a row of the picture, in its margin. @type {(y: number, text: string) => SVGElement} */
export const rowName = (y, text) => label("end muted", LEFT - 6, y, text);

/** @param {Picture["targets"]} targets */
export function laneRow(targets) {
  const bend = (LANE_HEIGHT + MEMORY_TOP) / 2;
  const lanes = range(WARP).map((lane) => {
    const [x, target] = [LEFT + (lane + 0.5) * PITCH, targets.get(lane)];
    const group = ofLanes(
      [lane],
      !!target && path("wire", `M${x} ${LANE_HEIGHT}C${x} ${bend} ${target.x} ${bend} ${target.x} ${MEMORY_TOP}`),
      box(target ? "useful" : "idle", x - PITCH / 2 + 1, 1, PITCH - 2, LANE_HEIGHT - 1, 4),
      label(target ? "small inverse" : "small muted", x, LANE_HEIGHT / 2 + 0.5, lane),
    );
    group.classList.add("lane", target ? "active" : "inactive");
    return group;
  });
  return [rowName(LANE_HEIGHT / 2, "lane"), ...lanes];
}
