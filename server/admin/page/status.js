// Polls status.json, turns its counters into rates, and draws the page.
/* global document, getSelection, location, performance, setInterval, setTimeout */

import { SPAN_MS, chart } from "./chart.js";
import { age, amount, bytes, count, element, figure } from "./format.js";
import { judge, listNodes } from "./health.js";
import { patch } from "./patch.js";
import { SignInNeeded, fetchStatus } from "./poll.js";
import * as tables from "./tables.js";

const POLL_MS = 1000;
// A poll that is still under way counts as failed once the figures are this old.
const STALE_MS = 5000;
const MOST_NAMED = 5;
const CHARTS = [
  { series: { messages_published_total: "Published" }, format: amount },
  { series: { messages_delivered_total: "Delivered" }, format: amount },
  { series: { received_bytes_total: "In", sent_bytes_total: "Out" }, format: bytes, base: 1024 },
  { series: { jobs_pushed_total: "Jobs pushed", jobs_popped_total: "Popped" }, format: amount },
];
const RATES = CHARTS.flatMap(({ series }) => Object.keys(series));

let history = [];
let earlierNodes = [];
let shownAt;
let failure;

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

// A screen reader announces every write.
function showText(id, text) {
  if (part(id).textContent !== text) part(id).textContent = text;
}

function showBadge(id, { text, tone }) {
  part(id).className = `badge ${tone}`;
  part(id).hidden = !text;
  showText(id, text);
}

function showHealth({ cluster, store }) {
  showBadge("health", cluster);
  showBadge("store-health", store);
  document.title = `fanbus: ${cluster.text}`;
}

function totals(nodes, queues) {
  const total = (key) => count(sum(nodes, (node) => node.stats?.[key]));
  return element(
    "dl",
    "",
    figure("Clients", count(sum(nodes, (node) => node.clients))),
    figure("Subscribers", total("subscribers")),
    figure("Subscriptions", total("subscriptions")),
    figure("Jobs waiting", queues ? count(queues.jobs) : "–"),
    figure("Clients cut off", total("disconnects_total")),
    figure("Memory", bytes(sum(nodes, (node) => node.memory_bytes))),
  );
}

// Goes with every figure that is gathered from all nodes.
function lacking(nodes) {
  const names = nodes.filter((node) => !node.stats).map((node) => node.name);
  if (names.length === 0) return [];
  const others = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
  const node = element("p", "lacking", `Without ${names.slice(0, MOST_NAMED).join(", ")}${others}`);
  node.dataset.key = "lacking";
  return [node];
}

function showGathered(status, nodes, queues) {
  const isWhole = lacking(nodes).length === 0;
  const none = (text) => (isWhole ? text : "None on the nodes that answered.");
  const answered = nodes.filter((node) => node.resume);
  const sections = {
    totals: [totals(nodes, queues)],
    charts: CHARTS.map((definition) => chart(definition, history)),
    channels: tables.channelTable(status.top_channels, none("Nothing is being published.")),
    publishers: tables.publisherTable(status.top_publishers, none("Nobody is publishing.")),
    topics: tables.topicTable(status.topics, none("Nobody is subscribed.")),
    slow: tables.slowTable(status.slow_subscribers, none("Every subscriber is keeping up.")),
    cuts: tables.cutTable(status.cuts, none("No client has been cut off.")),
    resumes: tables.resumeTable(answered, none("No subscriber has come back yet.")),
  };
  for (const [id, parts] of Object.entries(sections))
    patch(part(id), [...parts, ...lacking(nodes)]);
}

function show(status) {
  const { self, store } = status;
  const nodes = listNodes(status);
  // A former leader reports queues too, until it learns that it has been replaced.
  const queues = nodes.find((node) => node.queues && node.name === store?.leader)?.queues;
  const [oldest] = nodes.filter((node) => node.resume).sort((a, b) => b.uptime_us - a.uptime_us);
  record(nodes);
  showHealth(judge(nodes, status, queues));
  showText("viewpoint", `Seen from ${nodes.find(({ id }) => id === self).name}`);
  showGathered(status, nodes, queues);
  patch(part("nodes"), tables.nodeTable(nodes, self));
  patch(part("copies"), tables.copyTable(store));
  patch(part("queues"), tables.longestQueueTable(queues));
  patch(part("growing"), tables.growingQueueTable(queues));
  patch(part("streams"), tables.streamTable(queues));
  patch(part("absent"), tables.absentTable(oldest));
}

function showStaleness() {
  const ageMs = Date.now() - shownAt;
  const isStale = Boolean(failure) || ageMs > STALE_MS;
  document.body.classList.toggle("stale", isStale);
  part("trouble").hidden = !isStale;
  if (!isStale) return;
  const isSignedOut = failure instanceof SignInNeeded;
  const reason = failure?.message ?? "this node is slow to answer";
  showText("reason", `${shownAt ? "These figures are out of date" : "No figures"}: ${reason}.`);
  showText("age", shownAt ? `They are ${age(1000 * ageMs)} old.` : "");
  part("sign-in").hidden = !isSignedOut;
  showHealth({ cluster: { text: isSignedOut ? "Signed out" : "No answer", tone: "bad" },
    store: { text: "" } });
}

async function poll() {
  try {
    show(await fetchStatus());
    shownAt = Date.now();
    failure = undefined;
  } catch (error) {
    failure = error;
  }
  showStaleness();
  // More polls would only be more wrong guesses.
  if (!(failure instanceof SignInNeeded)) setTimeout(poll, POLL_MS);
}

// Loading the page opens the browser's dialog, which waits for as long as it takes.
part("sign-in").addEventListener("click", () => location.reload());
document.addEventListener("selectionchange", () => {
  part("held").hidden = getSelection().isCollapsed;
});
setInterval(showStaleness, POLL_MS);
poll();
