// A request to global, local or texture memory: the cache lines that it touches, and the bytes used of each sector.

import { range, sum } from "./data.js";
import { box, label, path, svg } from "./dom.js";
import { counted, number, percent } from "./format.js";
import { activeLanes, LEFT, MEMORY_TOP, ofLanes, rowName, SPAN } from "./warp.js";
/** @import { Sample } from "./data.js" */
/** @import { Picture } from "./warp.js" */

const SECTOR = 32;
const CACHE_LINE = 128;
/** More cache lines than this stand upright, so that a single word can still be seen. */
const MAX_LYING = 8;

const SECTOR_LESSONS = {
  global:
    "Memory moves in aligned 32-byte sectors, four to a cache line. A sector moves whole, however little of it the lanes use.",
  local:
    "Local memory is interleaved: each cache line holds one word of all 32 lanes. Lanes with different indices scatter.",
  texture: "Only each lane's first texel is drawn, and the layout of a texture is an estimate.",
};

/**
 * The bytes that lanes ask for, each piece once.
 * @param {Sample} sample
 * @param {string} space
 */
function piecesOf(sample, space) {
  const asked = activeLanes(sample).flatMap(({ lane, address }) => {
    if (space !== "local") return [{ lane, address }];
    const interleaved = (/** @type {number} */ word) =>
      (Math.floor(address / 4) + word) * CACHE_LINE + 4 * lane + (address % 4);
    return range(Math.ceil(sample.bytes / 4)).map((word) => ({ lane, address: interleaved(word) }));
  });
  const size = space === "local" ? Math.min(4, sample.bytes) : sample.bytes;
  return [...Map.groupBy(asked, ({ address }) => address)].map(([address, sharers]) => ({
    line: Math.floor(address / CACHE_LINE),
    offset: address % CACHE_LINE,
    size: Math.min(size, CACHE_LINE - (address % CACHE_LINE)),
    lanes: sharers.map(({ lane }) => lane),
  }));
}

/** Lays `count` cache lines side by side. @param {number} count */
function lineLayout(count) {
  const isUpright = count > MAX_LYING;
  const [pitch, gap, height] = [SPAN / count, count > 32 ? 1 : isUpright ? 2 : count > 1 ? 6 : 0, isUpright ? 224 : 56];
  /** The rectangle of some bytes of a line. @type {(index: number, offset: number, size: number) => [number, number, number, number]} */
  const place = (index, offset, size) => {
    const [x, width, from, part] = [
      LEFT + index * pitch + gap / 2,
      pitch - gap,
      offset / CACHE_LINE,
      size / CACHE_LINE,
    ];
    return isUpright
      ? [x, MEMORY_TOP + from * height, width, part * height]
      : [x + from * width, MEMORY_TOP, part * width, height];
  };
  return { isUpright, pitch, height, place };
}

/** @param {Sample} sample @param {"global" | "local" | "texture"} space @returns {Picture} */
export function sectorPicture(sample, space) {
  const pieces = piecesOf(sample, space);
  const lines = [...new Set(pieces.map((piece) => piece.line))].sort((a, b) => a - b);
  const touched = new Set(pieces.map(({ line, offset }) => 4 * line + Math.floor(offset / SECTOR)));
  const { isUpright, pitch, height, place } = lineLayout(lines.length);
  const bottom = MEMORY_TOP + height;
  /** @type {Picture["targets"]} */
  const targets = new Map();

  /** @type {(style: (isTouched: boolean) => string) => SVGElement[]} */
  const sectors = (style) =>
    lines.flatMap((line, index) =>
      range(4).map((at) => box(style(touched.has(4 * line + at)), ...place(index, at * SECTOR, SECTOR), 0)),
    );
  const used = pieces.map(({ line, offset, size, lanes }) => {
    const [x, y, width, tall] = place(lines.indexOf(line), offset, size);
    const where = `sector ${Math.floor(offset / SECTOR)} of cache line ${number(line)}`;
    for (const lane of lanes) if (!targets.has(lane)) targets.set(lane, { x: x + width / 2, where });
    const text = lanes.length > 1 ? `×${lanes.length}` : lanes[0];
    return ofLanes(
      lanes,
      box("useful piece", x, y, width, tall, 0),
      width > 15 && tall > 11 && label("tiny inverse", x + width / 2, y + tall / 2, text),
    );
  });
  // Where sectors lie flat, those that move are counted off beneath.
  const tally =
    isUpright || space === "texture"
      ? []
      : [...touched]
          .sort((a, b) => a - b)
          .flatMap((sector, index) => {
            const [x, , width] = place(lines.indexOf(Math.floor(sector / 4)), (sector % 4) * SECTOR, SECTOR);
            return [
              path("brace", `M${x + 1.5} ${bottom + 3}v4h${width - 3}v-4`),
              label("small strong", x + width / 2, bottom + 16, index + 1),
            ];
          });
  const ruler = bottom + (tally.length > 0 ? 32 : 12);
  const every = Math.ceil(64 / pitch);
  const starts = lines.flatMap((line, index) => {
    const isNamed = index % every === 0 && index + every <= lines.length;
    return isNamed ? [label("start small muted", place(index, 0, 0)[0], ruler, number(line * CACHE_LINE))] : [];
  });
  const names = isUpright
    ? range(4).map((at) => rowName(MEMORY_TOP + ((at + 0.5) * height) / 4, at ? String(at) : "sector 0"))
    : [rowName(MEMORY_TOP + height / 2, "sectors")];

  const [wanted, moved] = [sum(pieces, (piece) => piece.size), touched.size * SECTOR];
  const [cost, spread] = [
    counted(sample.cost, "sector"),
    space === "texture" ? "" : `, in ${counted(lines.length, "cache line")}`,
  ];
  const praise = pieces.length === 1 && pieces[0].lanes.length > 1 ? "One address for all lanes" : "Coalesced";
  const usage =
    space === "texture"
      ? ""
      : `Of the ${number(moved)} bytes that move, ${number(wanted)} are used: ${percent(wanted / moved)}. `;
  return {
    shapes: [
      svg(
        "g",
        {},
        sectors((isTouched) => (isTouched ? "wasted sector" : "vacant")),
      ),
      ...used,
      svg(
        "g",
        {},
        sectors((isTouched) => (isTouched ? "outline busy" : "outline")),
      ),
      ...starts,
      ...names,
      ...tally,
      ...(tally.length > 0 ? [rowName(bottom + 16, "moved")] : []),
      rowName(ruler, "byte"),
    ],
    height: ruler + 10,
    targets,
    headline:
      sample.cost > sample.ideal ? `${cost} where ${sample.ideal} would do${spread}` : `${praise}: ${cost}${spread}`,
    lesson: `${usage}${SECTOR_LESSONS[space]}${isUpright ? " Each column is a cache line." : ""}`,
    legend: { useful: "used by a lane", wasted: "moved for nothing", vacant: "not moved" },
  };
}
