// Before and after: each kernel beside its self in the `--baseline` report.

import { badness, excessOf, highest, run, sum } from "./data.js";
import { card, html, meter, table } from "./dom.js";
import { bytes, number, percent, seconds, short } from "./format.js";
import { kernelBrowser } from "./kernels.js";
import { lineLink } from "./links.js";
import { memoryChart, widestLink } from "./memory.js";
import { requestFigure } from "./request.js";
/** @import { Access, Kernel, Profile } from "./data.js" */

/** @typedef {Kernel & {before: Profile}} Compared */

/** @type {(counter: "sectors" | "wavefronts") => (kernel: Profile) => number} */
const perLaunch = (counter) => (kernel) =>
  sum(kernel.accesses, (access) => access[counter]) / Math.max(1, kernel.count);

/** @type {{name: string, of: (kernel: Profile) => number, shown: (value: number) => string, moreIsBetter?: boolean}[]} */
const MEASURES = [
  { name: "time, estimated", of: (kernel) => kernel.estimated_seconds, shown: seconds },
  { name: "sectors", of: perLaunch("sectors"), shown: number },
  { name: "wavefronts", of: perLaunch("wavefronts"), shown: number },
  { name: "DRAM bytes, estimated", of: (kernel) => kernel.dram_bytes, shown: bytes },
  { name: "spills", of: (kernel) => kernel.spill_bytes, shown: bytes },
  { name: "registers", of: (kernel) => kernel.registers, shown: number },
  { name: "occupancy", of: (kernel) => kernel.occupancy, shown: percent, moreIsBetter: true },
];

/**
 * What an access was in the baseline. Lines move, so accesses of one sort are paired in order, if as many are left.
 * @param {Kernel} kernel
 * @param {Access} access
 */
export function earlierAccess({ accesses, before }, access) {
  const isAlike = (/** @type {Access} */ other) => other.space === access.space && other.op === access.op;
  const [now, then] = [accesses.filter(isAlike), before?.accesses.filter(isAlike) ?? []];
  return now.length === then.length ? then[now.indexOf(access)] : undefined;
}

/** @param {number} before @param {number} after */
function change(before, after, moreIsBetter = false) {
  if (Math.abs(after - before) <= 1e-9 * before) return html("span", { class: "muted" }, "same");
  const verdict = after > before === moreIsBetter ? "better" : "worse";
  const size =
    before === 0 ? "" : after >= 2 * before ? `×${short(after / before)}` : percent(Math.abs(after / before - 1));
  return html("span", { class: verdict }, `${after > before ? "▲" : "▼"} ${size} ${verdict}`);
}

/** The access whose cost changed most; failing that, the worst one on each side. @param {Compared} kernel */
function changedPair(kernel) {
  const pairs = kernel.accesses.flatMap((after) => {
    const before = earlierAccess(kernel, after);
    return before && Math.abs(excessOf(before) - excessOf(after)) > 0.01 ? [{ before, after }] : [];
  });
  const changed = highest(pairs, ({ before, after }) => Math.abs(before.estimated_seconds - after.estimated_seconds));
  if (changed) return { ...changed, title: "The access that changed most" };
  return {
    before: highest(kernel.before.accesses, badness),
    after: highest(kernel.accesses, badness),
    title: "The worst access",
  };
}

/** @param {Compared} kernel */
function comparisonSheet(kernel) {
  const rows = MEASURES.map(({ name, of, shown, moreIsBetter }) => {
    const [before, after] = [of(kernel.before), of(kernel)];
    const larger = Math.max(before, after) || 1;
    return [
      name,
      shown(before),
      meter(before / larger),
      shown(after),
      meter(after / larger),
      change(before, after, moreIsBetter),
    ];
  });
  const { before, after, title } = changedPair(kernel);
  const widest = Math.max(widestLink(kernel.before), widestLink(kernel));
  const charts = [memoryChart(kernel.before, widest), memoryChart(kernel, widest)];
  /** @type {(heading: string, profile: Profile, access: Access | undefined, place: Node | string) => HTMLElement} */
  const side = (heading, profile, access, place) =>
    card(
      heading,
      "",
      access && [
        html("p", { class: "muted" }, `${title}: ${access.space} ${access.op}, `, place),
        requestFigure(profile, access),
      ],
    );
  return [
    card("For one launch", "", table("<><><<", ["", "before", "", "after", "", "change"], rows)),
    html(
      "div",
      { class: "columns" },
      side("Before", kernel.before, before, `then on line ${before?.line}`),
      side("After", kernel, after, after && lineLink(after)),
    ),
    ...(charts[0].isEqualNode(charts[1])
      ? [card("Memory", "The same before and after.", charts[1])]
      : [card("Memory before", "", charts[0]), card("Memory after", "", charts[1])]),
  ];
}

export function baselineView() {
  const compared = /** @type {Compared[]} */ (run.kernels.filter((kernel) => kernel.before));
  const difference = (/** @type {Compared} */ kernel) =>
    Math.abs(kernel.estimated_seconds - kernel.before.estimated_seconds) * kernel.count;
  return kernelBrowser(
    "baseline",
    compared.toSorted((a, b) => difference(b) - difference(a)),
    (kernel) => [change(kernel.before?.estimated_seconds ?? 0, kernel.estimated_seconds)],
    (kernel) => comparisonSheet(/** @type {Compared} */ (kernel)),
  );
}
