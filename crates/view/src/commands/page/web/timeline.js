// Readings over time, and the choice of a range.

import { amount, find, make, show, span } from "./format.js";

const SVG = "http://www.w3.org/2000/svg";
/** A limit this many times the peak would flatten the line, so it is only named. */
const FAR_LIMIT = 10;

/** @param {Lane} lane @param {RecordingPage} page */
function drawLane({ title, unit, bars, points, limit }, page) {
  const peak = Math.max(...points.map(([, value]) => value));
  const shownLimit = limit !== null && limit <= FAR_LIMIT * peak ? limit : 0;
  const top = 1.05 * Math.max(peak, shownLimit) || 1;
  /** @param {number} value */
  const y = (value) => 1 - value / top;
  const picture = document.createElementNS(SVG, "svg");
  const summary = `peak ${amount(peak, unit)}${limit === null ? "" : `, limit ${amount(limit, unit)}`}`;
  picture.setAttribute("viewBox", `0 0 ${page.slices} 1`);
  picture.setAttribute("preserveAspectRatio", "none");
  picture.setAttribute("role", "img");
  picture.setAttribute("aria-label", `${title}: ${summary}`);
  /** @param {string} kind @param {string} steps */
  const draw = (kind, steps) => {
    const path = picture.appendChild(document.createElementNS(SVG, "path"));
    path.setAttribute("class", kind);
    path.setAttribute("d", steps);
  };
  if (bars) {
    draw("bars", points.map(([slice, value]) => `M${slice} 1V${y(value)}h0.85V1z`).join(""));
  } else {
    const line = points.map(([slice, value]) => `${slice + 0.5} ${y(value)}`).join("L");
    draw("area", `M${points[0][0] + 0.5} 1L${line}V1z`);
    draw("course", `M${line}h0`);
  }
  if (shownLimit) draw("limit", `M0 ${y(shownLimit)}H${page.slices}`);
  if (page.death !== null) draw("death", `M${Math.min(1, page.death / page.seconds) * page.slices} 0V1`);
  const reading = make("span", "quiet", summary);
  /** @param {number | null} slice */
  const read = (slice) => {
    const point = slice === null ? undefined : points.findLast(([own]) => (bars ? own === slice : own <= slice));
    reading.textContent = point ? `${amount(point[1], unit)} at ${span((point[0] * page.seconds) / page.slices)}` : summary;
  };
  return { element: make("div", "lane", make("p", "", title, reading), picture), read };
}

/** @param {RecordingPage} page @param {(range: Slices) => void} onRange */
export function showTimeline(page, onRange) {
  const lanes = page.lanes.map((lane) => drawLane(lane, page));
  const [from, to] = ["from", "to"].map((id) => find(id, HTMLInputElement));
  const [before, after, whole] = [make("div", "veil"), make("div", "veil"), find("whole", HTMLButtonElement)];
  const end = page.death === null ? make("span", "", span(page.seconds)) : make("span", "death", `died at ${span(page.death)}`);
  const axis = make("div", "axis quiet", make("span", "", "0 s"), make("span", "", span(page.seconds / 2)), end);
  const area = show("lanes", ...lanes.map((lane) => lane.element), axis, before, after);
  [from.max, to.max] = [`${page.slices - 1}`, `${page.slices}`];

  /** @param {number} first @param {number} last */
  const choose = (first, last) => {
    const [start, stop] = [first, last].map((slice) => span((slice * page.seconds) / page.slices));
    [from.valueAsNumber, to.valueAsNumber, from.ariaValueText, to.ariaValueText] = [first, last, start, stop];
    before.style.cssText = `left: 0; width: ${(100 * first) / page.slices}%`;
    after.style.cssText = `right: 0; width: ${100 - (100 * last) / page.slices}%`;
    whole.disabled = last - first === page.slices;
    show("range", whole.disabled ? "Drag over a range to filter all that follows." : `Showing ${start} to ${stop}.`);
    onRange([first, last]);
  };
  /** @param {PointerEvent} event */
  const sliceAt = (event) => {
    const { left, width } = area.getBoundingClientRect();
    return Math.max(0, Math.min(page.slices - 1, Math.floor(((event.clientX - left) / width) * page.slices)));
  };
  let anchor = 0;
  area.addEventListener("pointerdown", (event) => {
    anchor = sliceAt(event);
    area.setPointerCapture(event.pointerId);
  });
  area.addEventListener("pointermove", (event) => {
    const slice = sliceAt(event);
    for (const lane of lanes) lane.read(slice);
    if (area.hasPointerCapture(event.pointerId) && slice !== anchor) choose(Math.min(anchor, slice), Math.max(anchor, slice) + 1);
  });
  area.addEventListener("pointerleave", () => lanes.forEach((lane) => lane.read(null)));
  from.addEventListener("input", () => choose(from.valueAsNumber, Math.max(to.valueAsNumber, from.valueAsNumber + 1)));
  to.addEventListener("input", () => choose(Math.min(from.valueAsNumber, to.valueAsNumber - 1), to.valueAsNumber));
  whole.addEventListener("click", () => choose(0, page.slices));
  if (lanes.length) show("timeline");
  choose(0, page.slices);
}
