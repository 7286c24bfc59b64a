// Logs and events as tables.

import { counted, find, grouped, make, show, span } from "./format.js";

const MAX_SHOWN = 200;

/** @param {HTMLElement} table @param {string[]} labels @param {string[][]} rows */
export function fillTable(table, labels, rows) {
  const head = make("thead", "", make("tr", "", ...labels.map((label) => make("th", "", label))));
  table.replaceChildren(head, make("tbody", "", ...rows.map((row) => make("tr", "", ...row.map((text) => make("td", "", text))))));
  return table;
}

/** @typedef {(time: number, duration?: number) => boolean} InRange */

/** It gives a function that filters them by time. @param {RecordingPage} page */
export function showLogs(page) {
  const logs = page.logs.map((log) => ({ ...log, element: make("details", "") }));
  const omitted = page.logCount - logs.length;
  if (logs.length) show("logs");
  show("log-list", ...logs.map((log) => log.element), omitted ? `${counted(omitted, "more log")} did not fit; tailcone view logs has all.` : "");
  /** @param {InRange} isInRange */
  return (isInRange) => {
    for (const { name, entries, element } of logs) {
      const rows = entries.filter(([time]) => isInRange(time)).map(([time, thread, text]) => [time.toFixed(3), thread, text]);
      const count = rows.length === entries.length ? `the last ${rows.length}` : `${rows.length} of the last ${entries.length}`;
      const table = make("div", "scroll", fillTable(make("table", ""), ["Seconds", "Thread", "Message"], rows));
      table.tabIndex = 0;
      element.replaceChildren(make("summary", "", name, make("span", "quiet", ` (${count})`)), table);
    }
  };
}

/** The same. @param {RecordingPage} page */
export function showEvents(page) {
  const [type, search, longest] = [find("event-type", HTMLSelectElement), find("event-search", HTMLInputElement), find("longest", HTMLInputElement)];
  const types = Object.entries(page.events);
  const all = types.flatMap(([name, { rows }]) =>
    rows.map(([time, duration, thread, fields, stack]) => ({ name, time, duration, thread, details: stack ? `${fields}\nat ${stack}`.trim() : fields })),
  );
  all.sort((one, other) => other.time - one.time);
  type.append(new Option("All types", ""), ...types.map(([name, { count }]) => new Option(`${name} (${grouped(count)})`, name)));
  /** @type {InRange} */
  let isInRange = Number.isFinite;
  const update = () => {
    const wanted = search.value.toLowerCase();
    const ofType = all.filter(({ name }) => ["", name].includes(type.value));
    const found = ofType.filter(({ name, time, duration, thread, details }) => isInRange(time, duration) && `${name} ${thread} ${details}`.toLowerCase().includes(wanted));
    if (longest.checked) found.sort((one, other) => other.duration - one.duration);
    const recorded = types.reduce((sum, [name, { count }]) => sum + (["", name].includes(type.value) ? count : 0), 0);
    const shown = found.length > MAX_SHOWN ? `, of which the ${longest.checked ? "longest" : "latest"} ${MAX_SHOWN} are shown` : "";
    const thinned = ` This page holds ${grouped(ofType.length)} of ${grouped(recorded)}: an even spread and the longest. tailcone print has all.`;
    show("event-count", `${counted(found.length, "event")}${shown}.${ofType.length < recorded ? thinned : ""}`);
    const rows = found.slice(0, MAX_SHOWN).map(({ name, time, duration, thread, details }) => [time.toFixed(3), duration ? span(duration) : "", name, thread, details]);
    fillTable(find("event-table", HTMLElement), ["Seconds", "Duration", "Type", "Thread", "Details"], rows);
  };
  for (const control of [type, search, longest]) control.addEventListener("input", update);
  show("events");
  /** @param {InRange} test */
  return (test) => {
    isInRange = test;
    update();
  };
}
