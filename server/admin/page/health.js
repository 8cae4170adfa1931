// What status.json says of the cluster's health: its nodes, present or not, and the badges.

import { byName } from "./format.js";

const TONES = ["good", "warning", "bad"];
// As in the alert rules.
const NEARLY_FULL = 0.8;

// One row for each member and each missing node. A missing member keeps the figures that it has.
export function listNodes({ nodes, missing }) {
  const rows = nodes.map((node) => ({ ...node }));
  for (const { reason, ...node } of missing) {
    const member = node.id && rows.find(({ id }) => id === node.id);
    if (!member) rows.push({ ...node, state: reason });
    else if (member.state === "lagging") member.missing_us = node.missing_us;
    else Object.assign(member, { state: reason, missing_us: node.missing_us });
  }
  const named = rows.filter((node) => node.name).sort(byName);
  const unnamed = rows.filter((node) => !node.name);
  return [...named, ...unnamed.map((node) => ({ ...node, name: node.bus_address }))];
}

// A node that was never met may be listed twice: by name from queue-node, by address from peers.
function countNodes(rows, missing) {
  const without = (key) => missing.filter((node) => !node[key]).length;
  return rows.length - Math.min(without("name"), without("bus_address"));
}

function judgeNodes(rows, missing) {
  const total = countNodes(rows, missing);
  const inStep = rows.filter((node) => node.state === "in step").length;
  if (inStep < total) return { text: `${inStep} of ${total} nodes in step`, tone: "bad" };
  if (rows.some((node) => node.members_in_step < total))
    return { text: "Some nodes do not see each other", tone: "warning" };
  if (rows.some((node) => !node.stats))
    return { text: "Some nodes give no figures", tone: "warning" };
  return { text: total === 1 ? "1 node" : `${total} nodes in step`, tone: "good" };
}

// A store of one copy lists none, and has a `text` only when it is in trouble.
function judgeStore({ available, copies } = { available: true, copies: [] }, queues) {
  const sound = copies.filter((copy) => copy.sound).length;
  const tally = copies.length > 0 ? `${sound} of ${copies.length} copies sound` : "";
  if (!available) {
    const isMinority = copies.length > 0 && 2 * sound <= copies.length;
    const text = isMinority ? `No majority: ${tally}` : "Queues unavailable";
    return { text, tone: "bad", brief: "store unavailable" };
  }
  if (sound < copies.length) return { text: tally, tone: "warning", brief: "store degraded" };
  if (queues && queues.store_bytes > NEARLY_FULL * queues.max_store_bytes)
    return { text: tally, tone: "warning", brief: "store nearly full" };
  return { text: tally, tone: "good" };
}

// Each badge's `text` and `tone`. The first speaks for the store too.
export function judge(rows, { missing, store }, queues) {
  const ofNodes = judgeNodes(rows, missing);
  const ofStore = judgeStore(store, queues);
  const text = [ofNodes.text, ofStore.brief].filter(Boolean).join(", ");
  const tone = TONES.findLast((each) => each === ofNodes.tone || each === ofStore.tone);
  return { cluster: { text, tone }, store: ofStore };
}
