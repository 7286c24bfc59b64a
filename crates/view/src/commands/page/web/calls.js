// A tree of calls, with its weights added up over a range of time.

/**
 * @typedef {object} Call
 * @property {number} id
 * @property {string} name
 * @property {string} place
 * @property {Call | undefined} parent
 * @property {Call[]} children Heaviest first.
 * @property {number} depth
 * @property {number} weight What its width stands for.
 * @property {number} samples
 * @property {[number, number]} sides Before and after, in a comparison.
 * @property {number} variance
 */

export const LEFT_OUT = "(smaller calls, left out of this page)";

/**
 * The calls by id, with the root at 0. In a comparison, a call weighs the mean of its two sides.
 * @param {Tree} tree @param {string[]} texts @param {Slices} range @param {Comparison} [comparison]
 */
export function addUp(tree, texts, [from, to], comparison) {
  /** @type {Map<number, Call>} */
  const calls = new Map();
  /** @param {number} id @param {string} name @param {string} place @param {Call | undefined} parent */
  const add = (id, name, place, parent) => {
    /** @type {Call} */
    const call = { id, name, place, parent, children: [], depth: parent ? parent.depth + 1 : 0, weight: 0, samples: 0, sides: [0, 0], variance: 0 };
    calls.set(id, call);
    return call;
  };
  add(0, "all", "", undefined);
  tree.nodes.forEach(([parent, name, file, line], id) => {
    const place = line ? (texts[file] ? `${texts[file]}:${line}` : `line ${line}`) : texts[file];
    if (id > 0) add(id, texts[name], place, calls.get(parent));
  });
  tree.cells.forEach(([id, slice, weight, samples], index) => {
    if (slice < from || slice >= to) return;
    const call = calls.get(id) ?? add(id, LEFT_OUT, "", calls.get(-1 - id));
    call.samples += samples;
    call.weight += comparison ? weight / comparison.divisors[slice] / 2 : weight;
    if (comparison) {
      call.sides[slice] += weight / comparison.divisors[slice];
      call.variance += tree.variances[index];
    }
  });
  for (const call of [...calls.values()].toReversed()) {
    call.children.sort((one, other) => other.weight - one.weight);
    if (!call.parent || !call.samples) continue;
    call.parent.children.push(call);
    call.parent.weight += call.weight;
    call.parent.samples += call.samples;
    call.parent.variance += call.variance;
    call.parent.sides[0] += call.sides[0];
    call.parent.sides[1] += call.sides[1];
  }
  return calls;
}

/** How much a call grew, or 0 if that is too little or could be chance. @param {Call} call @param {Call} root @param {Comparison} comparison */
export function change({ sides: [before, after], variance }, root, { noise, leastShare }) {
  return Math.abs(after - before) > Math.max(noise * Math.sqrt(variance), leastShare * Math.max(...root.sides)) ? after - before : 0;
}

/** The weight under the outermost calls that pass. @param {Call} root @param {(call: Call) => boolean} passes */
export function weightOf(root, passes) {
  let weight = 0;
  for (let waiting = [...root.children], call; (call = waiting.pop()); ) {
    if (passes(call)) weight += call.weight;
    else waiting.push(...call.children);
  }
  return weight;
}
