// Numbers as people read them, and elements. Recorded text only ever becomes a text node.

/** @param {number} value */
const threeDigits = (value) => value.toFixed(Math.abs(value) >= 99.95 ? 0 : Math.abs(value) >= 9.995 ? 1 : 2);

/** @param {number} value */
export const grouped = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 1 });

/** @param {number} count @param {string} thing */
export const counted = (count, thing) => `${grouped(count)} ${thing}${count === 1 ? "" : "s"}`;

/** @param {number} value @param {Unit} unit @returns {string} */
export function amount(value, unit) {
  const size = Math.abs(value);
  switch (unit) {
    case "bytes": {
      const power = Math.min(6, Math.floor(Math.log2(Math.max(size, 1)) / 10));
      return `${power ? threeDigits(value / 1024 ** power) : Math.round(value)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power]}`;
    }
    case "nanoseconds": {
      /** @type {[number, string][]} */
      const scales = [[3.6e12, "h"], [6e10, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
      const scale = scales.find(([nanos]) => size >= (nanos > 1e9 ? 2 * nanos : nanos));
      return scale ? `${threeDigits(value / scale[0])} ${scale[1]}` : size ? `${Math.round(value)} ns` : "0 s";
    }
    case "bytes/s":
      return `${amount(value, "bytes")}/s`;
    case "share":
      return `${(100 * value).toFixed(1)}%`;
    case "samples":
      return counted(value, "sample");
    case "samples/s":
      return `${grouped(value)} samples/s`;
  }
}

/** @param {number} seconds */
export const span = (seconds) => amount(seconds * 1e9, "nanoseconds");

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {(Node | string)[]} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * An element of `page.html`.
 * @template {HTMLElement} Kind
 * @param {string} id @param {new () => Kind} kind
 */
export function find(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no ${id}`);
  return element;
}

/** Shows an element, with this content if any is given. @param {string} id @param {(Node | string)[]} children */
export function show(id, ...children) {
  const element = find(id, HTMLElement);
  element.hidden = false;
  if (children.length) element.replaceChildren(...children);
  return element;
}
