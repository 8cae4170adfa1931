// Polls status.json, turns its counters into rates, and draws the page.
/* global AbortSignal, URL, document, fetch, location, performance, setTimeout */

import { SPAN_MS, chart } from "./chart.js";
import { amount, byName, bytes, count, figure } from "./format.js";
import {
  absentTable, copyTable, nodeTable, queueTable, resumeTable, slowTable, streamTable, topicTable,
} from "./tables.js";

const POLL_MS = 1000;
const PATIENCE_MS = 5000;
const CHARTS = [
  { series: { messages_published_total: "Published" }, format: amount },
  { series: { messages_delivered_total: "Delivered" }, format: amount },
  { series: { received_bytes_total: "In", sent_bytes_total: "Out" }, format: bytes, base: 1024 },
  { series: { jobs_pushed_total: "Jobs pushed", jobs_popped_total: "Popped" }, format: amount },
];
const RATES = CHARTS.flatMap(({ series }) => Object.keys(series));

let history = [];
let earlierNodes = [];

const part = (id) => document.getElementById(id);
const sum = (nodes, value) => nodes.reduce((total, node) => total + (value(node) ?? 0), 0);
const mapRates = (rate) => Object.fromEntries(RATES.map((key) => [key, rate(key)]));

// By each node's own clock, and only within one run of it, so a restart makes no spike.
function ratesOf(node) {
  const earlier = earlierNodes.find(({ id }) => id === node.id);
  if (!node.stats || !earlier?.stats) return undefined;
  const seconds = (node.uptime_us - earlier.uptime_us) / 1e6;
  if (seconds <= 0) return earlier.rates;
  return mapRates((key) => (node.stats[key] - earlier.stats[key]) / seconds);
}

function record(nodes) {
  const time = performance.now();
  for (const node of nodes) node.rates = ratesOf(node);
  earlierNodes = nodes;
  history = history.filter((sample) => time - sample.time <= SPAN_MS + 2 * POLL_MS);
  if (nodes.some((node) => node.rates))
    history.push({ time, ...mapRates((key) => sum(nodes, (node) => node.rates?.[key])) });
}

function showBadge(id, text, tone) {
  part(id).className = `badge ${tone}`;
  // A screen reader announces every write.
  if (part(id).textContent !== text) part(id).textContent = text;
}

function showHealth(text, tone) {
  showBadge("health", text, tone);
  document.title = `fanbus: ${text}`;
}

function showMembership(nodes) {
  const inStep = nodes.filter((node) => node.state === "in step");
  if (inStep.length < nodes.length)
    showHealth(`${inStep.length} of ${nodes.length} nodes in step`, "bad");
  else if (nodes.some((node) => node.members_in_step < nodes.length))
    showHealth("Some nodes do not see each other", "warning");
  else showHealth(nodes.length === 1 ? "1 node" : `${nodes.length} nodes in step`, "good");
}

// A store of one copy lists none, and is mentioned only when it is in trouble.
function showStoreHealth({ available, copies } = { available: true, copies: [] }) {
  const sound = copies.filter((copy) => copy.sound).length;
  const tally = `${sound} of ${copies.length} copies sound`;
  part("store-health").hidden = available && copies.length === 0;
  if (available) showBadge("store-health", tally, sound === copies.length ? "good" : "warning");
  else if (copies.length > 0 && 2 * sound <= copies.length)
    showBadge("store-health", `No majority: ${tally}`, "bad");
  else showBadge("store-health", "Queues unavailable", "bad");
}

function showTotals(nodes, queues) {
  const total = (key) => count(sum(nodes, (node) => node.stats?.[key]));
  part("totals").replaceChildren(
    figure("Clients", count(sum(nodes, (node) => node.clients))),
    figure("Subscribers", total("subscribers")),
    figure("Subscriptions", total("subscriptions")),
    figure("Jobs waiting", queues ? count(queues.jobs) : "–"),
    figure("Clients cut off", total("disconnects_total")),
    figure("Memory", bytes(sum(nodes, (node) => node.memory_bytes))),
  );
}

// Leaves alone what has not changed, so that a name can be selected and copied.
function showTable(id, table) {
  if (!table.isEqualNode(part(id).firstChild)) part(id).replaceChildren(table);
}

function show({ self, nodes, topics, slow_subscribers, store }) {
  nodes.sort(byName);
  // A former leader reports queues too, until it learns that it has been replaced.
  const queues = nodes.find((node) => node.queues && node.name === store?.leader)?.queues;
  record(nodes);
  showMembership(nodes);
  showStoreHealth(store);
  showTotals(nodes, queues);
  part("viewpoint").textContent = `Seen from ${nodes.find(({ id }) => id === self).name}`;
  part("charts").replaceChildren(...CHARTS.map((definition) => chart(definition, history)));
  showTable("nodes", nodeTable(nodes, self));
  showTable("topics", topicTable(topics));
  showTable("slow", slowTable(slow_subscribers));
  showTable("copies", copyTable(store));
  showTable("queues", queueTable(queues));
  showTable("streams", streamTable(queues));
  const holders = nodes.filter((node) => node.resume).sort((a, b) => b.uptime_us - a.uptime_us);
  showTable("absent", absentTable(holders[0]));
  showTable("resumes", resumeTable(holders));
}

function showTrouble(reason) {
  document.body.classList.toggle("stale", Boolean(reason));
  part("trouble").hidden = !reason;
  if (!reason) return;
  part("trouble").textContent = `These figures are out of date: ${reason}. Trying again.`;
  showHealth("No answer", "bad");
}

async function load() {
  // fetch() refuses a relative address on a page whose own address holds credentials.
  const address = new URL("status.json", location.origin + location.pathname);
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    throw new Error("this node does not answer");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

async function poll() {
  try {
    show(await load());
    showTrouble(null);
  } catch (error) {
    showTrouble(error.message);
  }
  setTimeout(poll, POLL_MS);
}

poll();
