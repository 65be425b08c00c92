// How a launch's threads fall into warps, its blocks onto an SM, and its grid over the GPU.

import { coordinates, range, volume, WARP } from "./data.js";
import { box, card, drawing, html, label } from "./dom.js";
import { counted, number, percent, triple } from "./format.js";
/** @import { Profile } from "./data.js" */

const PANEL_WIDTH = 360;

/** @param {Profile} kernel */
const warpsPerBlock = (kernel) => Math.ceil(volume(kernel.block) / WARP);

/** A row for each warp. The shade changes where `threadIdx.y` or `.z` does. @param {Profile} kernel */
function blockCard(kernel) {
  const [threads, warps] = [volume(kernel.block), warpsPerBlock(kernel)];
  const [left, pitch, height] = [44, 7, Math.min(18, 216 / warps)];
  const rows = range(warps).map((warp) => {
    const y = warp * height;
    const lanes = range(WARP).map((lane) => {
      const thread = warp * WARP + lane;
      const style = thread >= threads ? "wasted" : Math.floor(thread / kernel.block[0]) % 2 ? "useful pale" : "useful";
      return box(style, left + lane * pitch, y, pitch - 1, height - 1.5, 1);
    });
    const first = label(
      "start small muted",
      left + WARP * pitch + 6,
      y + height / 2,
      `from ${triple(coordinates(warp * WARP, kernel.block))}`,
    );
    return [
      ...lanes,
      ...(warp % Math.ceil(13 / height)
        ? []
        : [label("end small muted", left - 6, y + height / 2, `warp ${warp}`), first]),
    ];
  });
  const idle = warps * WARP - threads;
  const text = `A block of ${triple(kernel.block)} is cut along x, then y, then z into ${counted(warps, "warp")}${
    idle ? `, which leaves ${counted(idle, "lane")} empty` : ""
  }.${threads > kernel.block[0] ? " The shade changes with each row of the block." : ""}`;
  return card("Threads into warps", text, drawing(PANEL_WIDTH, warps * height + 4, text, rows));
}

/** A place for each warp that an SM can hold, numbered by the block that takes it. @param {Profile} kernel */
function smCard(kernel) {
  const { blocks_per_sm, warps_per_sm, max_warps_per_sm, limiter } = kernel.residency;
  const [columns, pitch, height] = [8, PANEL_WIDTH / 8, 27];
  const places = range(max_warps_per_sm).map((place) => {
    const [x, y, block] = [
      (place % columns) * pitch,
      Math.floor(place / columns) * height,
      Math.floor(place / warpsPerBlock(kernel)),
    ];
    const style = place >= warps_per_sm ? "wasted" : block % 2 ? "useful pale" : "useful";
    const name =
      place < warps_per_sm && label(block % 2 ? "small" : "small inverse", x + pitch / 2, y + height / 2 - 1, block);
    return [box(style, x + 1, y, pitch - 3, height - 3, 4), name];
  });
  const filled = `${warps_per_sm} of its ${max_warps_per_sm} places for warps (${percent(kernel.occupancy)})`;
  const text = `An SM can hold ${counted(blocks_per_sm, "block")}, in ${filled}, limited by ${limiter}. Each place shows its block.`;
  return card(
    "Blocks on one SM",
    text,
    drawing(PANEL_WIDTH, Math.ceil(max_warps_per_sm / columns) * height, text, places),
  );
}

/** A box for each SM, filled as far as the first wave of blocks fills it. @param {Profile} kernel */
function gridCard(kernel) {
  const { sms, blocks_per_sm } = kernel.residency;
  const [blocks, room] = [volume(kernel.grid), Math.max(1, sms * blocks_per_sm)];
  const columns = Math.ceil(Math.sqrt(sms * 1.7));
  const pitch = PANEL_WIDTH / columns;
  const boxes = range(sms).map((sm) => {
    const [x, y, side] = [(sm % columns) * pitch, Math.floor(sm / columns) * pitch, pitch - 3];
    const held = Math.min(blocks_per_sm, Math.ceil((blocks - sm) / sms));
    // One small block must still be seen.
    const part = held > 0 ? Math.max(0.15, held / blocks_per_sm) : 0;
    return [
      box("unit", x + 1, y + 1, side, side, 3),
      part > 0 && box("useful", x + 1, y + 1 + side * (1 - part), side, side * part, 2),
    ];
  });
  const waves = Math.ceil(blocks / room);
  const outcome =
    waves > 1
      ? `in ${number(waves)} waves of up to ${number(room)}; the last is ${percent((blocks - (waves - 1) * room) / room)} full`
      : `in one wave${blocks < sms ? `, and leave ${counted(sms - blocks, "SM")} idle` : ""}`;
  const text = `A grid of ${triple(kernel.grid)} is ${counted(blocks, "block")}. The ${sms} SMs take the grid ${outcome}.`;
  return card("The grid on the GPU", text, drawing(PANEL_WIDTH, Math.ceil(sms / columns) * pitch, text, boxes));
}

/** @param {Profile} kernel */
export const threadCards = (kernel) =>
  html("div", { class: "columns" }, blockCard(kernel), smCard(kernel), gridCard(kernel));
