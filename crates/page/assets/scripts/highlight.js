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

/** Returns a function to which the lines of an excerpt are given in order. */
export function highlighter() {
  let inComment = false;

  /** @param {string} text @param {[number, number]} [mark] The part to underline. */
  return (text, mark) => {
    const opening = inComment ? "/*" : "";
    const styles = Array(text.length).fill("");
    inComment = false;
    for (const { 0: token, index, groups = {} } of (opening + text).matchAll(TOKEN)) {
      const style = Object.keys(groups).find((name) => groups[name]);
      styles.fill(style, Math.max(0, index - opening.length), index + token.length - opening.length);
      inComment = token.startsWith("/*") && !token.slice(2).endsWith("*/");
    }
    const styleAt = (/** @type {number} */ at) => styles[at] + (mark && at >= mark[0] && at < mark[1] ? " marked" : "");
    const pieces = [];
    for (let from = 0, to = 1; from < text.length; to++) {
      if (to < text.length && styleAt(to) === styleAt(from)) continue;
      pieces.push(styleAt(from) ? html("span", { class: styleAt(from) }, text.slice(from, to)) : text.slice(from, to));
      from = to;
    }
    return pieces;
  };
}
