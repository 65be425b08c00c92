// Findings and hints: as a card, as a note under their line, and as a list.

import { run } from "./data.js";
import { html, prose } from "./dom.js";
import { lineLink } from "./links.js";
/** @import { Place, Remark } from "./data.js" */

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

/** @param {Remark} remark */
export function remarkCard({ severity, kind, message, help, notes, locations }) {
  const places = locations.map((place) => html("li", {}, lineLink(place), " ", prose(place.label)));
  return html(
    "article",
    { class: `remark ${severity}` },
    html("h3", {}, badge(severity, kind), " ", prose(message)),
    html(
      "ul",
      {},
      places,
      notes.map((note) => html("li", { class: "muted" }, prose(note))),
    ),
    advice(help),
  );
}

/** The guilty line gets the whole message; a line that explains it gets its label. @param {{remark: Remark, place: Place}} at */
export function remarkInPlace({ remark, place }) {
  const isGuilty = place === remark.locations[0];
  const words = isGuilty || !place.label ? remark.message : place.label;
  return html(
    "div",
    { class: `remark in-place ${remark.severity}${isGuilty ? "" : " related"}` },
    html("p", {}, badge(remark.severity, remark.kind), " ", prose(words)),
    isGuilty && place.label && html("p", { class: "muted" }, prose(place.label)),
    isGuilty && advice(remark.help),
  );
}

/** What is said in place of findings. A clean report must mean that something ran. */
function verdict() {
  if (run.mode !== "run" && run.observed_launch_count === 0)
    return "No kernel launch was seen, so this says nothing of the kernels.";
  return run.mode === "profile" ? "No findings and no hints." : "No findings.";
}

/** Every remark, then the notices and the compiler's output. @returns {{element: HTMLElement, cards: HTMLElement[]}} */
export function remarkList() {
  const cards = run.remarks.map(remarkCard);
  const element = html(
    "div",
    { class: "remarks" },
    cards.length ? cards : html("p", { class: "empty" }, verdict()),
    run.notices.map((notice) => html("p", { class: "muted" }, "Note: ", prose(notice))),
    run.compiler_output && [
      html("h3", {}, "What the compiler said"),
      html("pre", { tabindex: 0 }, run.compiler_output),
    ],
  );
  return { element, cards };
}
