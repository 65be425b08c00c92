// Colours for CUDA C++, a line at a time.

import { html } from "./dom.js";

/** Tried in this order. An unfinished `/*` runs to the end of its line. */
const TOKENS = {
  comment: /\/\/.*|\/\*.*?(?:\*\/|$)/,
  string: /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])+'|(?<=^\s*#\s*include\s*)<[^>]*>/,
  cuda: /<<<|>>>|\b(?:__\w+|threadIdx|blockIdx|blockDim|gridDim|warpSize|cuda[A-Z]\w*|atomic[A-Z]\w*)/,
  keyword: new RegExp(
    "^\\s*#\\s*\\w+|\\b(?:alignas|asm|auto|bool|break|case|catch|char|class|const|constexpr|continue|default|delete|dim3|" +
      "do|double|else|enum|extern|false|for|goto|if|inline|long|namespace|new|nullptr|operator|private|public|return|" +
      "short|signed|size_t|sizeof|static|struct|switch|template|this|throw|true|try|typedef|typename|union|unsigned|" +
      "using|virtual|void|volatile|while|(?:float|int)[234]?|u?int\\d+_t|\\w+_cast)\\b",
  ),
  literal: /\b\d[\w.']*/,
};
const TOKEN = new RegExp(
  Object.entries(TOKENS)
    .map(([name, { source }]) => `(?<${name}>${source})`)
    .join("|"),
  "g",
);

/** @param {string} text @param {boolean} inComment Whether an earlier line has left a comment open. */
function tokensOf(text, inComment) {
  const opening = inComment ? "/*" : "";
  return [...(opening + text).matchAll(TOKEN)].map(({ 0: token, index, groups = {} }) => ({
    style: Object.keys(groups).find((name) => groups[name]),
    from: Math.max(0, index - opening.length),
    to: index + token.length - opening.length,
    isOpen: token.startsWith("/*") && !token.slice(2).endsWith("*/"),
  }));
}

/** Whether the next line starts inside a comment. @param {string} text @param {boolean} inComment */
export const leavesCommentOpen = (text, inComment) =>
  (inComment || text.includes("/*")) && !!tokensOf(text, inComment).at(-1)?.isOpen;

/** @param {string} text @param {[number, number]} [mark] The part to underline. */
export function highlight(text, inComment = false, mark) {
  const styles = Array(text.length).fill("");
  for (const { style, from, to } of tokensOf(text, inComment)) styles.fill(style, from, to);
  const styleAt = (/** @type {number} */ at) => styles[at] + (mark && at >= mark[0] && at < mark[1] ? " marked" : "");
  const pieces = [];
  for (let from = 0, to = 1; from < text.length; to++) {
    if (to < text.length && styleAt(to) === styleAt(from)) continue;
    pieces.push(styleAt(from) ? html("span", { class: styleAt(from) }, text.slice(from, to)) : text.slice(from, to));
    from = to;
  }
  return pieces;
}
