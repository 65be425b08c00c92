// The run, as `data.rs` embeds it. Fields keep the names that they have in the JSON report.

/**
 * @typedef {{file: number | null, line: number}} Line `file` indexes {@link Run.files}. Line 0 is an unknown one.
 * @typedef {Line & {function: string}} Frame
 * @typedef {Line & {label: string, mark?: [number, number], stack?: Frame[]}} Place `mark` is the part of the line to
 *   underline. `stack` starts with the place itself.
 * @typedef {{path: string, excerpts: {first: number, lines: string[]}[], length: number}} SourceFile
 * @typedef {[number, number, number]} Dimensions
 *
 * @typedef {object} Remark A finding, a hint, or a reason why Warpglass gave up.
 * @property {"error" | "warning" | "hint"} severity
 * @property {string} kind
 * @property {string} message
 * @property {string} help
 * @property {string[]} notes
 * @property {Place[]} locations
 * @property {Place | null} launched_at
 * @property {boolean} is_fixed_at_launch Whether the help is about that line.
 * @property {boolean} has_remedy Whether the help lies in host code.
 *
 * @typedef {object} Sample One request that really happened.
 * @property {number} block
 * @property {number} warp
 * @property {number} bytes
 * @property {string} variable
 * @property {(number | null)[]} addresses
 * @property {number} cost
 * @property {number} ideal
 *
 * @typedef {"requests" | "active_lanes" | "sectors" | "ideal_sectors" | "cache_lines" | "wavefronts"} Counter
 * @typedef {Line & Record<Counter | "ideal_wavefronts" | "estimated_seconds", number> & AccessKind} Access
 * @typedef {{space: string, op: string, sample?: Sample, parts?: AccessPart[]}} AccessKind
 * @typedef {Record<Counter, number> & {variable?: string, column: number, calls?: Line[]}} AccessPart
 * @typedef {"shared_read_bytes" | "shared_write_bytes" | "remote_bytes" | "l2_bytes" | "dram_bytes"} AsyncBytes
 * @typedef {Line & Record<AsyncBytes | "requests" | "estimated_seconds", number> & {kind: string}} AsyncWork
 *
 * @typedef {object} Residency
 * @property {number} sms
 * @property {number} blocks_per_sm
 * @property {number} warps_per_sm
 * @property {number} max_warps_per_sm
 * @property {string} limiter
 * @property {number} l1_bytes
 * @property {number[]} warps_by_block_size
 *
 * @typedef {object} Launch
 * @property {Place} launched_at
 * @property {number} count
 * @property {boolean} varied
 * @property {Dimensions} grid
 * @property {Dimensions} block
 * @property {number} occupancy
 * @property {number} estimated_seconds
 * @property {string} bottleneck
 *
 * @typedef {object} Costs
 * @property {string} kernel
 * @property {number} registers
 * @property {number} spill_bytes
 * @property {number} shared_bytes
 * @property {Residency} residency
 * @property {number} l1_hit_rate
 * @property {number} l2_hit_rate
 * @property {number} dram_bytes
 * @property {{resource: string, seconds: number}[]} bounds
 * @property {Record<string, number>} traffic
 * @property {Record<string, number>} operations
 * @property {Access[]} accesses
 * @property {AsyncWork[]} asynchronous
 * @property {(Line & {executed: number, divergent: number})[]} branches
 * @property {(Line & {warp_instructions: number, lane_instructions: number})[]} lines
 * @property {Place[]} optimised_away
 *
 * @typedef {Launch & Costs} Profile All the launches of a kernel, in the shape of those that took longest.
 * @typedef {{of: string, fraction: number} | null} Share Of a peak.
 * @typedef {Profile & {total_seconds: number, shares: {bandwidth: Share, arithmetic: Share}}} Group
 * @typedef {Group & {label: string, kinds: Group[], launches: Launch[], before: Profile | null}} Kernel `label` is
 *   a brief name. `kinds` is empty unless its launches are unlike.
 *
 * @typedef {Record<"copies" | "migrations" | "zero_copy" | "kernels" | "libraries" | "total", number>} TimeSplit
 * @typedef {Record<"launches" | "sectors" | "wavefronts" | "spill_bytes" | "estimated_seconds", number>} Totals
 *
 * @typedef {object} Change A kernel of this run or of its baseline.
 * @property {string} kernel
 * @property {string} label
 * @property {Totals | null} before
 * @property {Totals | null} after
 * @property {string} verdict
 * @property {string[]} reasons
 *
 * @typedef {{seconds_before: TimeSplit, launches_before: number, launches_after: number, verdict: string}} WholeRun
 *
 * @typedef {object} Transfer
 * @property {string} kind
 * @property {string} from
 * @property {string} to
 * @property {number} bytes
 * @property {number} count
 * @property {number} faults
 * @property {boolean} pageable
 * @property {number} estimated_seconds
 * @property {Place} location
 *
 * @typedef {{start: number, end: number, fault_seconds?: number}} Interval
 * @typedef {Interval & {kind: string, name: string, device: number, stream: number | null}} Span
 * @typedef {"dram_bandwidth" | "l2_bandwidth" | "fp16" | "fp32" | "fp64" | "tensor" | "integer"} Peak
 *
 * @typedef {{name: string, domain: string}} Named
 * @typedef {Named & {operations: number, device_seconds: number}} NamedWork
 *
 * @typedef {object} Annotations
 * @property {(NamedWork & {depth: number, start: number, end: number})[]} ranges In the order of their starts.
 * @property {number} omitted_ranges
 * @property {(NamedWork & {count: number})[]} totals
 * @property {number} omitted_totals
 * @property {(Named & {time: number})[]} marks
 * @property {number} omitted_marks
 * @property {[number, string][]} stream_names
 *
 * @typedef {object} Mismatch
 * @property {string} buffer
 * @property {number[]} shape
 * @property {number} first
 * @property {string} message
 * @property {string[]} notes
 * @property {string} [pattern]
 * @property {{columns: number, cell: [number, number], wrong: number[][], elements: number[][]}} map
 * @property {string} [debug_command]
 *
 * @typedef {object} Run
 * @property {string} title
 * @property {string} mode
 * @property {string} gpu
 * @property {Record<Peak, number> | null} peaks
 * @property {number | null} program_exit_code
 * @property {number} launch_count
 * @property {number} observed_launch_count
 * @property {number} suppressed
 * @property {Record<Remark["severity"], number>} severities
 * @property {string} compiler_output
 * @property {string[]} notices
 * @property {Remark[]} remarks
 * @property {Mismatch[]} mismatches
 * @property {boolean} is_whole Whether nothing was left unchecked.
 * @property {Remark[]} unchecked Each has its reason for a kind.
 * @property {Record<string, {what: string, why: string, diff: string} | undefined>} explanations By kind.
 * @property {Kernel[]} kernels The one that took longest comes first.
 * @property {TimeSplit} seconds
 * @property {WholeRun | null} baseline
 * @property {Change[]} changes The greatest comes first.
 * @property {Transfer[]} transfers
 * @property {{seconds: number, spans: Span[], omitted_spans: number, nvtx: Annotations}} timeline
 * @property {SourceFile[]} files
 */

/** @type {Run} */
export const run = JSON.parse(document.getElementById("run")?.textContent ?? "");

export const WARP = 32;

/** The parts of a {@link TimeSplit}, under the terminal's names. @type {[keyof TimeSplit, string][]} */
export const TIME_PARTS = [
  ["copies", "copies"],
  ["migrations", "migrations"],
  ["zero_copy", "zero-copy"],
  ["kernels", "kernels"],
  ["libraries", "libraries"],
];

/** The line to look at first: where the help applies. @param {Remark} remark @returns {Place | undefined} */
export const leadingPlace = (remark) => (remark.is_fixed_at_launch && remark.launched_at) || remark.locations[0];

/** @type {<T>(items: T[], value: (item: T) => number) => number} */
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

/** @type {<T>(items: T[], value: (item: T) => number) => number} */
export const most = (items, value) => items.reduce((best, item) => Math.max(best, value(item)), 0);

/** The first of the items with the highest value. @type {<T>(items: T[], value: (item: T) => number) => T} */
export const highest = (items, value) => items.toSorted((a, b) => value(b) - value(a))[0];

/** @param {number} length */
export const range = (length) => Array.from({ length }, (_, index) => index);

/** @param {Dimensions} dimensions */
export const volume = ([x, y, z]) => x * y * z;

/** Where the thread or block with this number lies. @type {(index: number, dimensions: Dimensions) => Dimensions} */
export const coordinates = (index, [x, y]) => [index % x, Math.floor(index / x) % y, Math.floor(index / (x * y))];

/** @param {Access} access */
export const costOf = (access) => access.sectors + access.wavefronts;

/** @param {Access} access */
export const idealOf = (access) => access.ideal_sectors + access.ideal_wavefronts;

/** How many times its ideal an access costs. @param {Access} access */
export const excessOf = (access) => costOf(access) / Math.max(1, idealOf(access));

/** The time that it would save at its ideal cost. @param {Access} access */
export const wastedSeconds = (access) => access.estimated_seconds * (1 - 1 / Math.max(1, excessOf(access)));

/** The most wasteful access, or with no waste the costliest, has the highest. @param {Access} access */
export const badness = (access) => wastedSeconds(access) + access.estimated_seconds / 1000;

/** @param {Access} access */
export const unitOf = (access) => (["shared", "constant"].includes(access.space) ? "wavefront" : "sector");
