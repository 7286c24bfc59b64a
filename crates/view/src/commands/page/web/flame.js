// Flame graphs on a canvas, with the outermost call at the top.

import { LEFT_OUT, addUp, change, weightOf } from "./calls.js";
import { amount, counted, find, make, show } from "./format.js";

/** @typedef {import("./calls.js").Call} Call */

const ROW = 20;
/** Browsers refuse a canvas that is much taller. Zooming in shows what lies deeper. */
const MAX_ROWS = 300;
/** Above a call that is zoomed in on. */
const MAX_ANCESTORS = 4;
const LETTER = 7.3;

export class Flames {
  /** @type {Slices} */
  range = [0, Infinity];
  /** @type {Map<number, Call>} */
  calls = new Map();
  /** @type {{call: Call, x: number, row: number, width: number}[]} */
  boxes = [];
  zoomed = 0;
  selected = 0;
  canvas = find("flame", HTMLCanvasElement);
  search = find("flame-search", HTMLInputElement);
  invert = find("invert", HTMLInputElement);
  unzoom = find("unzoom", HTMLButtonElement);
  dark = matchMedia("(prefers-color-scheme: dark)");

  /** @param {RecordingPage | ComparisonPage} page */
  constructor(page) {
    this.page = page;
    this.comparison = "comparison" in page ? page.comparison : undefined;
    this.flame = page.flames[0];
    this.buttons = page.flames.map((flame) => make("button", "", flame.title));
    this.buttons.forEach((button, index) => button.addEventListener("click", () => this.open(page.flames[index].name)));
    show("flames");
    show("flame-kinds", ...this.buttons);
    this.invert.addEventListener("change", () => this.open(this.flame.name));
    this.search.addEventListener("input", () => this.draw());
    this.unzoom.addEventListener("click", () => this.zoom(0));
    this.canvas.addEventListener("pointermove", (event) => this.describe(this.callAt(event)));
    this.canvas.addEventListener("pointerleave", () => this.describe(undefined));
    this.canvas.addEventListener("click", (event) => this.zoom(this.callAt(event)?.id ?? this.zoomed));
    this.canvas.addEventListener("keydown", (event) => this.move(event));
    this.canvas.addEventListener("focus", () => this.draw());
    this.dark.addEventListener("change", () => this.draw());
    addEventListener("resize", () => this.draw());
  }

  /** @param {string} name */
  open(name) {
    this.flame = this.page.flames.find((flame) => flame.name === name) ?? this.flame;
    this.buttons.forEach((button, index) => (button.ariaPressed = `${this.page.flames[index] === this.flame}`));
    this.zoomed = this.selected = 0;
    this.filter(this.range);
  }

  /** @param {Slices} range */
  filter(range) {
    this.range = range;
    const tree = this.flame.trees[this.invert.checked ? 1 : 0];
    this.calls = addUp(tree, this.page.texts, this.flame.name === "live" ? [0, Infinity] : range, this.comparison);
    this.draw();
  }

  /** The call with this id if it has samples in the range, or else the root. @param {number} id */
  call(id) {
    return /** @type {Call} */ (this.calls.get(this.calls.get(id)?.samples ? id : 0));
  }

  /** @param {number} id */
  zoom(id) {
    this.zoomed = this.selected = id;
    this.draw();
  }

  /** @param {MouseEvent} event */
  callAt({ offsetX, offsetY }) {
    return this.boxes.find(({ x, row, width }) => row === Math.floor(offsetY / ROW) && offsetX >= x && offsetX < x + width)?.call;
  }

  /** @param {KeyboardEvent} event */
  move(event) {
    const call = this.call(this.selected);
    const row = this.boxes.filter((box) => box.call.depth === call.depth).toSorted((one, other) => one.x - other.x);
    const place = row.findIndex((box) => box.call === call);
    /** @type {Record<string, Call | undefined>} */
    const moves = { ArrowUp: call.parent, ArrowDown: call.children[0], ArrowLeft: row[place - 1]?.call, ArrowRight: row[place + 1]?.call, Enter: call, Escape: this.call(0) };
    if (!Object.hasOwn(moves, event.key)) return;
    event.preventDefault();
    const next = moves[event.key] ?? call;
    const box = this.boxes.find((other) => other.call === next);
    if (!box || !event.key.startsWith("Arrow")) return this.zoom(next.id);
    this.selected = next.id;
    this.draw();
    const frame = find("flame-frame", HTMLElement);
    frame.scrollTop = Math.max(Math.min(frame.scrollTop, box.row * ROW), (box.row + 1) * ROW - frame.clientHeight);
  }

  /** @param {Call} call */
  measure(call) {
    const [root, { unit, name }] = [this.call(0), this.flame];
    if (this.comparison) {
      const grown = change(call, root, this.comparison);
      const verdict = grown ? `${grown > 0 ? "up" : "down"} by ${amount(Math.abs(grown), unit)}` : "no clear change";
      return `${amount(call.sides[0], unit)} before, ${amount(call.sides[1], unit)} after: ${verdict}`;
    }
    const share = call === root ? "" : `, ${amount(call.weight / root.weight || 0, "share")}`;
    const basis = unit === "bytes" ? ` (an estimate from ${counted(call.samples, "sample")})` : name === "lock" ? ` in ${counted(call.samples, "wait")}` : "";
    return `${amount(call.weight, unit)}${basis}${share}`;
  }

  /** @param {Call | undefined} hovered */
  describe(hovered) {
    const call = hovered ?? this.call(this.selected);
    const hint = "Point at a call for its figures, and click to zoom in. With the keyboard: arrows, Enter and Escape.";
    show("flame-detail", call.parent || hovered ? `${call.name}  ${call.place}\n${this.measure(call)}` : hint);
  }

  /** @param {Call} call @param {boolean} isMatch */
  colour(call, isMatch) {
    const isDark = this.dark.matches;
    const grown = this.comparison ? change(call, this.call(0), this.comparison) : 0;
    if (isMatch) return isDark ? "#8e3fb0" : "#e3a6ff";
    if (grown) {
      const strength = Math.abs(grown) / Math.max(...call.sides);
      return `hsl(${grown > 0 ? 6 : 212} 70% ${isDark ? 26 + 16 * strength : 88 - 20 * strength}%)`;
    }
    if (this.comparison || !call.parent || call.name.startsWith("(")) return isDark ? "#3a424c" : "#dfe3e8";
    const hash = [...call.name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 997, 0);
    /** @type {Record<string, number>} */
    const hues = { alloc: 165, live: 95, cpu: 15, lock: 205 };
    return `hsl(${hues[this.flame.name] + (hash % 36)} ${isDark ? "40% 29%" : "62% 77%"})`;
  }

  /** @param {number} fullWidth */
  layOut(fullWidth) {
    const zoomed = this.call(this.zoomed);
    const top = Math.min(zoomed.depth, MAX_ANCESTORS);
    this.boxes = [];
    for (let call = zoomed.parent, row = top - 1; call && row >= 0; call = call.parent, row--) this.boxes.push({ call, x: 0, row, width: fullWidth });
    for (let waiting = [{ call: zoomed, x: 0, row: top, width: fullWidth }], box; (box = waiting.pop()); ) {
      this.boxes.push(box);
      let x = box.x;
      for (const call of box.row + 1 < MAX_ROWS ? box.call.children : []) {
        const width = (fullWidth * call.weight) / zoomed.weight;
        if (width >= 0.5) waiting.push({ call, x, row: box.row + 1, width });
        x += width;
      }
    }
  }

  draw() {
    const [root, pen, wanted] = [this.call(0), this.canvas.getContext("2d"), this.search.value.toLowerCase()];
    if (!pen) return;
    /** @param {Call} call */
    const isMatch = (call) => wanted !== "" && call.parent !== undefined && `${call.name} ${call.place}`.toLowerCase().includes(wanted);
    const fullWidth = this.canvas.clientWidth;
    this.layOut(fullWidth);
    const height = ROW * this.boxes.reduce((rows, box) => Math.max(rows, box.row + 1), 0);
    [this.canvas.width, this.canvas.height, this.canvas.style.height] = [fullWidth * devicePixelRatio, height * devicePixelRatio, `${height}px`];
    pen.scale(devicePixelRatio, devicePixelRatio);
    [pen.font, pen.lineWidth] = ["12px ui-monospace, monospace", 2];
    const ink = getComputedStyle(this.canvas).color;
    for (const { call, x, row, width } of this.boxes) {
      pen.fillStyle = this.colour(call, isMatch(call));
      pen.fillRect(x, row * ROW, Math.max(width - 1, 0.5), ROW - 1);
      pen.fillStyle = pen.strokeStyle = ink;
      const letters = Math.floor((width - 8) / LETTER);
      if (letters >= 3) pen.fillText(call.name.length > letters ? `…${call.name.slice(1 - letters)}` : call.name, x + 4, row * ROW + 14, width - 8);
      if (call.id === this.selected && document.activeElement === this.canvas) pen.strokeRect(x + 1, row * ROW + 1, width - 3, ROW - 3);
    }
    const leftOut = weightOf(root, (call) => call.name === LEFT_OUT);
    const holders = "holders" in this.page ? this.page.holders : 0;
    const notes = [
      `${this.flame.title}: ${this.measure(root)}.`,
      this.comparison && "Red grew and blue shrank. Width is the mean of both recordings.",
      this.flame.name === "live" && !this.comparison && "It is as of the end, whatever the range.",
      this.flame.name === "live" && holders > 1 && `It adds up ${holders} processes, and a forked one holds what it inherited.`,
      this.flame.name === "cpu" && "hasSleepers" in this.page && this.page.hasSleepers && "Sleeping threads were sampled too, so this is elapsed time.",
      leftOut > 0 && `To keep the page small, ${amount(leftOut / root.weight, "share")} ends in calls that are left out; tailcone export has them all.`,
      wanted && `${amount(weightOf(root, isMatch) / root.weight || 0, "share")} matches the search.`,
    ];
    show("flame-total", notes.filter(Boolean).join(" ")).dataset.weight = `${root.weight}`;
    this.unzoom.disabled = this.call(this.zoomed) === root;
    this.describe(undefined);
  }
}
