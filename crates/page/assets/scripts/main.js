// The frame of the page: its header, and the view that the address names.

import { baselineView } from "./baseline.js";
import { run } from "./data.js";
import { fill, html } from "./dom.js";
import { counted, number } from "./format.js";
import { kernelsView } from "./kernels.js";
import { followLink } from "./links.js";
import { mismatchesView } from "./mismatches.js";
import { badge, remarkList } from "./remarks.js";
import { sourceView } from "./source.js";
import { offerThemes } from "./theme.js";
import { timelineView } from "./timeline.js";
/** @import { Remark } from "./data.js" */

/** @typedef {{element: HTMLElement, show?: (address: number[]) => void}} View */

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Each is built when it is first shown. @type {{name: string, title: string, make: () => View, view?: View}[]} */
const TABS = [
  { name: "source", title: "Source", make: sourceView, exists: run.files.length > 0 },
  {
    name: "findings",
    title: run.mode === "profile" ? "Findings and hints" : "Findings",
    make: findingsView,
    exists: true,
  },
  { name: "mismatches", title: "Wrong values", make: mismatchesView, exists: run.mismatches.length > 0 },
  { name: "kernels", title: "Kernels", make: kernelsView, exists: run.kernels.length > 0 },
  {
    name: "timeline",
    title: "Timeline",
    make: timelineView,
    exists: run.timeline.spans.length + run.transfers.length > 0,
  },
  { name: "baseline", title: "Before and after", make: baselineView, exists: run.baseline !== null },
].filter((tab) => tab.exists);

/** @returns {View} */
function findingsView() {
  return { element: html("div", { class: "sheet narrow" }, remarkList().element) };
}

/** Each badge leads to the view that says more. */
function verdictLinks() {
  const { mode, observed_launch_count: observed, program_exit_code: exitCode } = run;
  const severities = /** @type {Remark["severity"][]} */ (["error", "warning", "hint"]).filter(
    (one) => run.severities[one] > 0,
  );
  const sawNothing = mode !== "run" && observed === 0 && exitCode !== null;
  const hasWrongValues = run.mismatches.length > 0;
  const isQuiet = severities.length === 0 && !sawNothing && !exitCode && run.is_whole;
  // Only `check` has looked for bugs, so only its silence is green.
  const silence = {
    run: html("span", { class: "badge neutral" }, "not checked for races"),
    profile: html("span", { class: "badge neutral" }, "no hints"),
    check: html("span", { class: "badge clean" }, "✓ no findings"),
  }[mode];
  const badges = [
    ...severities.map((severity) => badge(severity, counted(run.severities[severity], severity))),
    sawNothing && badge("warning", "no launch was seen"),
    !hasWrongValues && Boolean(exitCode) && badge("warning", `the program exited with ${exitCode}`),
    !run.is_whole && badge("warning", "not all was checked"),
    isQuiet && silence,
  ];
  return [
    ...badges.map((one) => one && html("a", { href: "#findings" }, one)),
    hasWrongValues &&
      html("a", { href: "#mismatches" }, badge("error", counted(run.mismatches.length, "wrong buffer"))),
  ];
}

function drawHeader() {
  const { launch_count, observed_launch_count: observed } = run;
  const isPart = run.mode !== "run" && observed < launch_count;
  const launches = `${isPart ? `${number(observed)} of ` : ""}${counted(launch_count, "launch")}`;
  document.title = `${run.title} · Warpglass ${run.mode}`;
  fill(byId("title"), run.title);
  fill(
    byId("subtitle"),
    `${run.mode} on a virtual ${run.gpu} · ${launches}${run.suppressed ? ` · ${number(run.suppressed)} allowed` : ""}`,
  );
  fill(byId("verdict"), verdictLinks());
  fill(
    byId("tabs"),
    TABS.map(({ name, title }) => html("a", { href: `#${name}` }, title)),
  );
  byId("caveat").hidden = run.mode !== "profile";
}

/** An error that has no line would go unseen in the source. With nothing to fix, the comparison is the news. */
function openingTab() {
  // A finding of an error may well explain the wrong values.
  const mismatches = run.severities.error === 0 && TABS.find((tab) => tab.name === "mismatches");
  if (mismatches) return mismatches;
  const isUnplaced = run.remarks.some(
    ({ severity, locations }) => severity === "error" && locations.every(({ file }) => file === null),
  );
  const wanted = isUnplaced ? "findings" : run.remarks.length === 0 ? "baseline" : "source";
  return TABS.find((tab) => tab.name === wanted) ?? TABS[0];
}

function route() {
  const [name, ...address] = location.hash.slice(1).split("/");
  const tab = TABS.find((one) => one.name === name) ?? openingTab();
  if (!tab.view) byId("views").append((tab.view = tab.make()).element);
  TABS.forEach((one, index) => {
    byId("tabs").children[index].setAttribute("aria-current", String(one === tab));
    if (one.view) one.view.element.hidden = one !== tab;
  });
  // The address alone says what is shown, so a tab keeps its place by its link.
  const link = byId("tabs").children[TABS.indexOf(tab)];
  link.setAttribute("href", `#${[tab.name, ...(tab.name === name ? address : [])].join("/")}`);
  tab.view.show?.(tab.name === name ? address.map(Number) : []);
}

fill(byId("views"));
offerThemes(byId("theme"));
drawHeader();
route();
addEventListener("click", followLink);
addEventListener("hashchange", route);
