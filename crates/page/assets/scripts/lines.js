// All that the run says of each source line.

import { badness, highest, leadingPlace, run } from "./data.js";
/** @import { Access, Kernel, Launch, Line, Place, Remark, Transfer } from "./data.js" */

/** @typedef {{kernel: Kernel, access: Access}} KernelAccess */

export class LineFacts {
  /** @type {KernelAccess[]} */ accesses = [];
  /** @type {{remark: Remark, place: Place}[]} */ remarks = [];
  /** @type {Remark[]} The findings of the kernels that the line launches. */ launched = [];
  /** @type {{kernel: Kernel, launch: Launch}[]} */ launches = [];
  /** @type {Transfer[]} */ transfers = [];
  branches = { executed: 0, divergent: 0 };
  instructions = { warps: 0, lanes: 0 };
  optimisedAway = false;

  /** @param {Line} place */
  constructor({ file, line }) {
    this.file = file;
    this.line = line;
  }
}

/** By file, then by line. @type {Map<number, LineFacts>[]} */
export const factsByFile = run.files.map(() => new Map());

/** @param {Line} place */
function factsAt(place) {
  const lines = place.file === null ? new Map() : factsByFile[place.file];
  if (!lines.has(place.line)) lines.set(place.line, new LineFacts(place));
  return /** @type {LineFacts} */ (lines.get(place.line));
}

for (const remark of run.remarks) remark.locations.forEach((place) => factsAt(place).remarks.push({ remark, place }));
for (const remark of run.remarks) {
  for (const { stack = [] } of remark.locations) {
    stack.slice(1).forEach((frame, index) => {
      const { remarks } = factsAt(frame);
      const label = stack[index].function ? `in this call of \`${stack[index].function}\`` : "in this call";
      if (remarks.every((known) => known.remark !== remark)) remarks.push({ remark, place: { ...frame, label } });
    });
  }
}
for (const remark of run.remarks) {
  const place = remark.launched_at;
  if (!place) continue;
  const { launched, remarks } = factsAt(place);
  launched.push(remark);
  // One wrong launch makes many findings, with one help.
  const isTold = remarks.some((known) => known.remark.help === remark.help);
  if (remark.is_fixed_at_launch && !isTold) remarks.push({ remark, place });
}
for (const gap of run.unchecked) gap.locations.forEach(factsAt);
for (const transfer of run.transfers) factsAt(transfer.location).transfers.push(transfer);
for (const kernel of run.kernels) {
  for (const access of kernel.accesses) factsAt(access).accesses.push({ kernel, access });
  for (const launch of kernel.launches) factsAt(launch.launched_at).launches.push({ kernel, launch });
  for (const place of kernel.optimised_away) factsAt(place).optimisedAway = true;
  for (const branch of kernel.branches) {
    const { branches } = factsAt(branch);
    branches.executed += branch.executed;
    branches.divergent += branch.divergent;
  }
  for (const work of kernel.lines) {
    const { instructions } = factsAt(work);
    instructions.warps += work.warp_instructions;
    instructions.lanes += work.lane_instructions;
  }
}

/** Where the page opens: at the first finding or hint, or else at the worst access. @returns {Line | undefined} */
export function firstLine() {
  const isKnown = (/** @type {Line} */ place) => place.file !== null;
  const remarked = run.remarks.flatMap((remark) => [leadingPlace(remark) ?? [], remark.locations].flat()).find(isKnown);
  const worst = highest(run.kernels.flatMap((kernel) => kernel.accesses).filter(isKnown), badness);
  return remarked ?? worst ?? factsByFile[0]?.values().next().value;
}
