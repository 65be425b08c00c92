// Links within the page. All that is chosen lies in the address's fragment, so the browser's Back button works.

import { run } from "./data.js";
import { html } from "./dom.js";
import { fileName } from "./format.js";
/** @import { Kernel, Line } from "./data.js" */

/** @param {Line} place */
export const lineAddress = ({ file, line }) => `#source/${file}/${line}`;

/** @param {Line} place */
export const lineName = ({ file, line }) =>
  file === null ? "an unknown line" : `${fileName(run.files[file].path)}:${line}`;

/** @param {Line} place */
export const lineLink = (place) =>
  html(
    place.file === null ? "span" : "a",
    { class: "place", href: place.file !== null && lineAddress(place) },
    lineName(place),
  );

/** @param {Kernel} kernel */
export const kernelLink = (kernel, view = "kernels") =>
  html("a", { class: "name", href: `#${view}/${run.kernels.indexOf(kernel)}`, title: kernel.kernel }, kernel.kernel);
