// One real request, as a figure that can be explored lane by lane with the pointer or the arrow keys.

import { bankPicture } from "./banks.js";
import { constantPicture } from "./constant.js";
import { coordinates, most, volume, WARP } from "./data.js";
import { drawing, fill, html, legend, prose, step } from "./dom.js";
import { number, triple } from "./format.js";
import { sectorPicture } from "./sectors.js";
import { activeLanes, laneRow, PICTURE_WIDTH } from "./warp.js";
/** @import { Access, Kernel, Profile, Sample } from "./data.js" */

const INVITATION = "Point at a lane to follow it, or tab here and use the arrow keys.";

/** @param {Access} access @param {Sample} sample */
function pictureOf({ space, op }, sample) {
  if (space === "shared") return bankPicture(sample, op);
  return space === "constant" ? constantPicture(sample) : sectorPicture(sample, /** @type {"global"} */ (space));
}

/** What the addresses of a sample count from. @param {Access} access */
const originOf = ({ space }) => ({ shared: "shared memory", local: "its frame" })[space] ?? "the allocation";

/** @param {Profile | Kernel} kernel @param {Access} access */
export function requestFigure(kernel, access) {
  const { sample } = access;
  if (!sample) return html("p", { class: "empty" }, "No request of this access was kept.");
  const turns =
    access.op === "atomic"
      ? most([...Map.groupBy(activeLanes(sample), (one) => one.address).values()], (lanes) => lanes.length)
      : 1;
  const picture = pictureOf(access, sample);
  // The counts take an atomic for a store, so they would call this ideal.
  if (turns > 1) {
    picture.headline = `${turns} lanes update one address`;
    picture.lesson =
      "Atomics on one address take turns, which sectors and wavefronts do not show. For integers in global memory, the compiler can often combine those of a warp.";
  }
  // The sample does not say which launch it is from, so coordinates hold only if all launches have one shape.
  const launches = "launches" in kernel ? kernel.launches : [];
  const hasOneShape =
    kernel.count === 1 ||
    (launches.length > 0 &&
      launches.every((one) => !one.varied && `${one.grid};${one.block}` === `${kernel.grid};${kernel.block}`));
  const block = hasOneShape ? triple(coordinates(sample.block, kernel.grid)) : number(sample.block);
  const variable = sample.variable && ` of \`${sample.variable}\``;
  const overview = `${kernel.count > 1 ? "One launch's" : "Its"} worst request, by warp ${sample.warp} of block ${block}. Each lane ${access.op === "atomic" ? "update" : access.op}s ${sample.bytes} B${variable}.`;

  /** @param {number} lane */
  function describe(lane) {
    const [index, address] = [sample ? sample.warp * WARP + lane : 0, sample?.addresses[lane]];
    const thread =
      hasOneShape && index < volume(kernel.block) ? `, thread ${triple(coordinates(index, kernel.block))}` : "";
    if (address == null) return `Lane ${lane}${thread}: takes no part.`;
    return `Lane ${lane}${thread}: byte ${number(address)} of ${originOf(access)}, ${picture.targets.get(lane)?.where}.`;
  }

  const image = drawing(PICTURE_WIDTH, picture.height, picture.headline, laneRow(picture.targets), picture.shapes);
  const readout = html("p", { class: "readout", "aria-live": "polite" }, INVITATION);
  const lanesOf = (/** @type {Element | null} */ shape) =>
    shape?.getAttribute("data-lanes")?.split(" ").map(Number) ?? [];
  let chosen = -1;

  /** @param {number} lane None if negative. */
  function choose(lane) {
    if (lane === chosen) return;
    chosen = lane;
    image.classList.toggle("exploring", lane >= 0);
    for (const shape of image.querySelectorAll("[data-lanes]"))
      shape.classList.toggle("lit", lanesOf(shape).includes(lane));
    fill(readout, lane < 0 ? INVITATION : describe(lane));
  }

  const stage = html(
    "div",
    {
      class: "stage",
      tabindex: 0,
      role: "group",
      "aria-label": "The lanes of the request. The left and right arrows step through them.",
      onkeydown: (event) => choose(step(event, chosen, WARP) ?? chosen),
      onpointerover: (event) => choose(lanesOf(event.target.closest("[data-lanes]"))[0] ?? -1),
      onpointerleave: () => choose(-1),
      onblur: () => choose(-1),
    },
    image,
  );
  return html(
    "figure",
    { class: "request" },
    html("h3", { class: turns > 1 || sample.cost > sample.ideal ? "wasteful" : "ideal" }, picture.headline),
    html("p", { class: "overview" }, prose(overview)),
    stage,
    legend(picture.legend),
    readout,
    html("figcaption", { class: "muted" }, picture.lesson),
  );
}
