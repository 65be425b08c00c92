// Findings and hints: as a card, as a note under their line, and as a list.

import { run } from "./data.js";
import { html, prose } from "./dom.js";
import { highlight } from "./highlight.js";
import { lineLink } from "./links.js";
/** @import { Frame, Place, Remark } from "./data.js" */

/** Shapes tell the severities apart where colours do not. */
export const SIGNS = { error: "✕", warning: "▲", hint: "◆" };

/** @type {(severity: Remark["severity"], text: string) => HTMLElement} */
export const badge = (severity, text) =>
  html(
    "span",
    { class: `badge ${severity}` },
    html("span", { role: "img", "aria-label": severity }, SIGNS[severity]),
    text,
  );

/** @type {(help: string) => HTMLElement | false} */
const advice = (help) => help !== "" && html("p", { class: "help" }, prose(help));

/**
 * What `warpglass explain` says of a kind. It starts closed: its example is another program, whose fix may well hide
 * the reader's bug.
 * @param {string} kind
 */
export function explanation(kind, hasExample = true) {
  const { what, why, diff } = run.explanations[kind] ?? {};
  if (!what || !why || !diff) return false;
  const row = (/** @type {string} */ line) =>
    html({ "-": "del", "+": "ins" }[line[0]] ?? "span", {}, line.slice(0, 1), " ", highlight(line.slice(1)));
  const summary = html("summary", {}, "About ", html("code", {}, kind));
  // A list may have thousands of these, so the body waits until it is wanted.
  const complete = () => {
    if (details.childElementCount > 1) return;
    details.append(html("p", {}, prose(what)), html("p", {}, prose(why)));
    if (!hasExample) return;
    details.append(
      html("p", { class: "muted" }, "Another program: wrong with the lines marked -, right with those marked +."),
      html("pre", { tabindex: 0 }, diff.trimEnd().split("\n").map(row)),
    );
  };
  const details = html("details", { class: "explanation", ontoggle: complete }, summary);
  return details;
}

/** The calls that lead to a place, innermost first. @param {Place} place */
function callers({ stack = [] }) {
  const call = (/** @type {Frame} */ frame) =>
    html("li", {}, "called from ", lineLink(frame), frame.function && [" in ", html("code", {}, frame.function)]);
  return stack.length > 1 && html("ol", { class: "stack muted" }, stack.slice(1).map(call));
}

/** @param {Remark} remark */
export function remarkCard(remark) {
  const { severity, kind, message, help, notes, locations, launched_at, is_fixed_at_launch } = remark;
  const item = (/** @type {Place} */ place) => html("li", {}, lineLink(place), " ", prose(place.label), callers(place));
  const launch = launched_at && item(launched_at);
  return html(
    "article",
    { class: `remark ${severity}` },
    html("h3", {}, badge(severity, kind), " ", prose(message)),
    is_fixed_at_launch && [html("ul", {}, launch), advice(help)],
    html(
      "ul",
      {},
      locations.map(item),
      !is_fixed_at_launch && launch,
      notes.map((note) => html("li", { class: "muted" }, prose(note))),
    ),
    !is_fixed_at_launch && advice(help),
    explanation(kind, !remark.has_remedy),
  );
}

/** The guilty line gets the whole message; a line that explains it gets its label. @param {{remark: Remark, place: Place}} at */
export function remarkInPlace({ remark, place }) {
  if (place === remark.launched_at) {
    const title = html("p", {}, badge(remark.severity, remark.kind), " ", prose(remark.message));
    return html("div", { class: `remark in-place ${remark.severity}` }, title, advice(remark.help));
  }
  const isGuilty = place === remark.locations[0];
  const words = isGuilty || !place.label ? remark.message : place.label;
  return html(
    "div",
    { class: `remark in-place ${remark.severity}${isGuilty ? "" : " related"}` },
    html("p", {}, badge(remark.severity, remark.kind), " ", prose(words)),
    isGuilty && place.label && html("p", { class: "muted" }, prose(place.label)),
    // Under `check` the help stands beside the source already.
    isGuilty && run.mode === "profile" && advice(remark.help),
  );
}

/** What is said in place of findings. A clean report must mean that something ran. */
function verdict() {
  if (run.mode !== "run" && run.observed_launch_count === 0)
    return "No kernel launch was seen, so this says nothing of the kernels.";
  if (!run.is_whole) return "No findings in what was checked.";
  if (run.mode === "check") return "No findings.";
  const result = run.mode === "profile" ? "No hints." : "Nothing to report.";
  return `${result} \`${run.mode}\` does not look for races, unset values or most overruns: \`warpglass check\` does.`;
}

/** Every remark, then what was not checked, the notices and the compiler's output. @returns {{element: HTMLElement, cards: HTMLElement[]}} */
export function remarkList() {
  const cards = run.remarks.map(remarkCard);
  const element = html(
    "div",
    { class: "remarks" },
    cards.length ? cards : html("p", { class: "empty" }, prose(verdict())),
    run.unchecked.length > 0 &&
      html("section", { class: "remarks unchecked" }, html("h3", {}, "Not checked"), run.unchecked.map(remarkCard)),
    run.notices.map((notice) => html("p", { class: "muted" }, "Note: ", prose(notice))),
    run.compiler_output && [
      html("h3", {}, "What the compiler said"),
      html("pre", { tabindex: 0 }, run.compiler_output),
    ],
  );
  return { element, cards };
}
