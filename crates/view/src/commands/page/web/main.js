// Puts the page together from its data.

import { Flames } from "./flame.js";
import { find, make, show, span } from "./format.js";
import { fillTable, showEvents, showLogs } from "./tables.js";
import { showTimeline } from "./timeline.js";

/** @param {RecordingPage} page @param {Flames | undefined} flames */
function showFindings(page, flames) {
  const articles = page.findings.map(({ title, evidence, look }) => {
    const article = make("article", "", make("h3", "", title), make("ul", "", ...evidence.map((line) => make("li", "", line))));
    if (look && flames && page.flames.some((flame) => flame.name === look[0])) {
      article.appendChild(make("button", "", "Show in the flame graph")).addEventListener("click", () => {
        flames.search.value = look[1];
        flames.open(look[0]);
        show("flames").scrollIntoView();
        flames.canvas.focus({ preventScroll: true });
      });
    }
    return article;
  });
  if (articles.length) show("findings", ...articles);
  else if (!page.verdict) show("findings", make("p", "quiet", "Nothing stands out in what was recorded of memory, locks and pauses."));
}

/** @param {RecordingPage} page @param {Flames | undefined} flames */
function showRecording(page, flames) {
  show("about", `tailcone: ${span(page.seconds)}${page.started ? `, recorded from ${page.started}` : ""}`);
  if (page.verdict) show("verdict", page.verdict);
  showFindings(page, flames);
  show("report");
  show("report-text", page.report);
  find("report-details", HTMLDetailsElement).open = page.death !== null;
  const tables = [showLogs(page), showEvents(page)];
  // Who held the memory says more about a death than who allocated it.
  flames?.open(page.death !== null || page.findings.some(({ look }) => look?.[0] === "live") ? "live" : "");
  showTimeline(page, (range) => {
    const [from, to] = range.map((slice) => (slice === 0 ? -Infinity : slice === page.slices ? Infinity : (slice * page.seconds) / page.slices));
    flames?.filter(range);
    for (const filter of tables) filter((time, duration = 0) => time + duration >= from && time < to);
  });
}

/** @type {RecordingPage | ComparisonPage} */
const content = JSON.parse(find("data", HTMLScriptElement).text);
const graphs = content.flames.length ? new Flames(content) : undefined;
document.title = content.headline;
show("headline", content.headline);
if ("comparison" in content) {
  show("comparison");
  show("comparison-remark", content.comparison.remark);
  fillTable(find("comparison-table", HTMLElement), content.comparison.labels, content.comparison.rows);
  graphs?.open("");
} else {
  showRecording(content, graphs);
}
