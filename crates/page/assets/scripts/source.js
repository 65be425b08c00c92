// The source view: a listing in which a line is chosen, and a panel that answers.

import { run } from "./data.js";
import { fill, html, legend, step } from "./dom.js";
import { inspect } from "./inspector.js";
import { factsByFile, firstLine } from "./lines.js";
import { lineAddress, lineName } from "./links.js";
import { listing } from "./listing.js";
import { badge, explanation, remarkCard, remarkList } from "./remarks.js";
/** @import { LineFacts } from "./lines.js" */
/** @import { View } from "./main.js" */

const MAX_SHORTCUTS = 6;

/** Under `profile` the panel has a line's costs. @param {HTMLElement} panel */
function costPanel(panel) {
  return (/** @type {LineFacts} */ facts) => {
    const remarks = [...new Set(facts.remarks.map(({ remark }) => remark))];
    const kinds = [...new Set(remarks.map(({ kind }) => kind))];
    // A line with accesses has its picture to make the point.
    const words =
      facts.accesses.length > 0
        ? kinds.map((kind) => explanation(kind))
        : remarks.map((remark, index) => remarkCard(remark, index === 0));
    fill(panel, inspect(facts), words);
    panel.scrollTop = 0;
  };
}

/** Otherwise it has all the findings, with those of the line picked out. @param {HTMLElement} panel */
function findingPanel(panel) {
  const { element, cards } = remarkList();
  fill(panel, element);
  return (/** @type {LineFacts} */ facts) => {
    const here = new Set(facts.remarks.map(({ remark }) => remark));
    cards.forEach((card, index) => card.classList.toggle("chosen", here.has(run.remarks[index])));
    if (!panel.matches(":hover, :focus-within")) panel.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
  };
}

function shortcuts() {
  const placed = run.remarks.filter(({ locations }) => locations[0]?.file != null);
  const distinct = Map.groupBy(placed, ({ kind, locations }) => kind + lineAddress(locations[0]));
  return [...distinct.values()].slice(0, MAX_SHORTCUTS).map(
    ([
      {
        severity,
        kind,
        locations: [place],
      },
    ]) =>
      html("a", { href: lineAddress(place), title: lineName(place) }, badge(severity, `${kind}, line ${place.line}`)),
  );
}

/** @returns {View} */
export function sourceView() {
  const isProfile = run.mode === "profile";
  const panel = html("aside", { class: "panel", "aria-label": "The chosen line" });
  const answer = isProfile ? costPanel(panel) : findingPanel(panel);
  const lines = html("div", { class: isProfile ? "listing hot" : "listing", onclick, onkeydown });
  const options = run.files.map(({ path }) => html("option", {}, path));
  const picker = /** @type {HTMLSelectElement} */ (html("select", { "aria-label": "Source file", onchange }, options));
  let shownFile = -1;
  /** @type {ReturnType<typeof listing>} */
  let shown;
  let chosen = -1;

  /** @param {number} line */
  function go(line) {
    location.replace(lineAddress({ file: shownFile, line }));
  }

  /** @param {MouseEvent} event */
  function onclick(event) {
    const row = /** @type {Element} */ (event.target).closest("[data-line]");
    if (row) go(Number(row.getAttribute("data-line")));
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const next = step(event, chosen, shown.choosable.length, ["ArrowUp", "ArrowDown"]);
    if (next !== null) go(shown.choosable[next]);
  }

  function onchange() {
    location.hash = lineAddress({ file: picker.selectedIndex, line: 0 });
  }

  /** @param {number[]} address A file and a line; with none, the chosen line stays. */
  function show([file, line]) {
    if (!run.files[file]) {
      const first = firstLine();
      if (shownFile < 0 && first?.file != null) show([first.file, first.line]);
      return;
    }
    if (file !== shownFile) {
      shown = listing((picker.selectedIndex = shownFile = file));
      fill(lines, shown.parts);
    }
    lines.querySelector("[aria-current]")?.removeAttribute("aria-current");
    lines.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
    chosen = Math.max(0, shown.choosable.indexOf(line));
    const facts = factsByFile[file].get(shown.choosable[chosen]);
    if (!facts) return;
    const row = shown.rowOf(facts.line);
    row.setAttribute("aria-current", "true");
    const button = /** @type {HTMLElement} */ (row.querySelector(".number"));
    button.tabIndex = 0;
    // The arrow keys work from the start, but the focus shows only once the reader has moved it.
    const focusVisible = document.activeElement === document.body ? false : undefined;
    if (document.activeElement !== picker) button.focus({ preventScroll: true, focusVisible });
    const [inner, outer] = [row.getBoundingClientRect(), lines.getBoundingClientRect()];
    if (inner.top < outer.top || inner.bottom > outer.bottom)
      lines.scrollTop += inner.top - outer.top - outer.height / 3;
    answer(facts);
  }

  const toolbar = html(
    "div",
    { class: "toolbar" },
    options.length > 1 && picker,
    html("nav", { "aria-label": "First remarks" }, shortcuts()),
  );
  const key = isProfile && legend({ useful: "estimated time in memory", wasted: "of which wasted" });
  const footer = html(
    "footer",
    {},
    key,
    html("span", {}, "Choose a line: click, or ", html("kbd", {}, "↑"), html("kbd", {}, "↓")),
  );
  return {
    element: html("div", { class: "split" }, html("section", { class: "code" }, toolbar, lines, footer), panel),
    show,
  };
}
