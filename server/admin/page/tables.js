// The page's tables. A column is a title, classes, and a function from a row to its cell. Each
// exported function returns the elements of one section.

import { age, amount, byName, bytes, count, element, latency, note } from "./format.js";
import { name } from "./names.js";

const STATE_TONES = { "in step": "good", "catching up": "warning", joining: "warning" };
const COPY_TONES = { leading: "good", following: "good", away: "bad", failed: "bad" };
const STREAM_ROWS = 25;
const OUTCOMES = [
  ["exact", "After a drain", "exact", "good"],
  ["overlap", "After a break", "with repeats", "good"],
  ["doubt", "After a node was lost", "in doubt", "warning"],
  ["window", "Away for too long", "failed", "bad"],
  ["size", "Backlog too large", "failed", "bad"],
  ["not_held", "No node held it all", "failed", "bad"],
];

// The first column tells which row is which from one refresh to the next.
function table(rows, columns, whenEmpty) {
  if (rows.length === 0) return whenEmpty ? [note(whenEmpty)] : [];
  const head = columns.map(([title, classes]) => element("th", classes, title));
  const line = (row) => {
    const cells = columns.map(([, classes, cell]) => element("td", classes, ...[cell(row)].flat()));
    const node = element("tr", "", ...cells);
    node.dataset.key = cells[0].textContent;
    return node;
  };
  const body = element("tbody", "", ...rows.map(line));
  return [element("table", "", element("thead", "", element("tr", "", ...head)), body)];
}

function bar(share, tone) {
  const node = element("span", `bar ${tone}`);
  node.style.setProperty("--share", `${100 * share || 0}%`);
  return node;
}

const known = (value, format) => (value === undefined ? "–" : format(value));
const remark = (text) => (text ? element("small", "", text) : "");
const badge = (text, tone) => element("span", `badge ${tone}`, text);

const topicCell = (topic) => [name(topic.name), remark(topic.kind !== "channel" && topic.kind)];
const keyCell = (key) => [name(key.name), remark(key.database && `db ${key.database}`)];

function clientCell({ name: label, id, address, user = "default", node }) {
  const who = [label && `id ${id}`, user !== "default" && `user ${user}`, address];
  const where = `${who.filter(Boolean).join(", ")} on ${node}`;
  return [name(label || `#${id}`), element("small", "below", where)];
}

export function nodeTable(nodes, self) {
  const state = ({ state = "joining", missing_us }) => [
    badge(state, STATE_TONES[state] ?? "bad"),
    remark(missing_us !== undefined && `for ${age(missing_us)}`),
  ];
  return table(nodes, [
    ["Name", "text", (node) => [name(node.name), remark(node.id === self && "this node")]],
    ["State", "left", state],
    ["Sees", "detail", (node) => known(node.members_in_step, (seen) => `${seen} in step`)],
    ["Clients", "", (node) => known(node.clients, count)],
    ["Published/s", "minor", (node) => known(node.rates?.messages_published_total, amount)],
    ["Delivered/s", "minor", (node) => known(node.rates?.messages_delivered_total, amount)],
    ["Round trip", "detail", (node) => known(node.stats && node.round_trip_us, latency)],
    ["Backlog", "minor", (node) => known(node.backlog_bytes, bytes)],
    ["Memory", "detail", (node) => known(node.memory_bytes, bytes)],
    ["Up", "detail", (node) => known(node.uptime_us, age)],
    ["Version", "detail", (node) => node.version ?? "–"],
  ]);
}

// The leaders by messages, and then those that lead only by bytes.
function trafficTable({ by_messages, by_bytes }, title, cell, whenEmpty) {
  const rows = new Map([...by_messages, ...by_bytes].map((row) => [JSON.stringify(row), row]));
  const rate = (key, [leader], format, tone) => (row) =>
    [format(row[key]), bar(row[key] / leader[key], `short minor ${tone}`)];
  const columns = [
    [title, "text", cell],
    ["Messages/s", "", rate("messages_per_second", by_messages, amount, "first")],
    ["Bytes/s", "", rate("bytes_per_second", by_bytes, bytes, "second")],
  ];
  return table([...rows.values()], columns, whenEmpty);
}

export const channelTable = (top, whenEmpty) => trafficTable(top, "Channel", topicCell, whenEmpty);
export const publisherTable = (top, whenEmpty) =>
  trafficTable(top, "Client", clientCell, whenEmpty);

export function topicTable(topics, whenEmpty) {
  const columns = [
    ["Channel", "text", topicCell],
    ["", "minor", (topic) => bar(topic.subscribers / topics[0].subscribers, "first")],
    ["Subscribers", "", (topic) => count(topic.subscribers)],
  ];
  return table(topics, columns, whenEmpty);
}

export function slowTable(subscribers, whenEmpty) {
  const fullness = (share) => bar(share, share > 0.75 ? "bad" : "warning");
  const columns = [
    ["Client", "text", clientCell],
    ["Of the limit", "minor", (each) => fullness(each.backlog_bytes / each.max_backlog_bytes)],
    ["Backlog", "", (client) => bytes(client.backlog_bytes)],
  ];
  return table(subscribers, columns, whenEmpty);
}

export function cutTable(cuts, whenEmpty) {
  const when = (cut) => [
    `${age(cut.age_us)} ago`,
    element("small", "below", new Date(cut.time_us / 1000).toTimeString().slice(0, 8)),
  ];
  const columns = [
    ["Client", "text", clientCell],
    ["Why", "text", (cut) => [cut.reason, element("small", "below", cut.detail)]],
    ["When", "", when],
  ];
  return table(cuts, columns, whenEmpty);
}

// `store` is missing when the cluster has no queue-node.
export function copyTable(store) {
  if (!store) return [note("No queue-node is set.")];
  const columns = [
    ["Node", "text", (copy) => [name(copy.name), remark(!copy.voter && "no vote")]],
    ["State", "left", ({ state }) => badge(state, COPY_TONES[state] ?? "warning")],
    ["Entries behind", "", (copy) => (store.available ? count(copy.lag_entries) : "–")],
  ];
  const parts = table([...store.copies].sort(byName), columns);
  if (!store.available) parts.push(note("Its commands wait, or are refused."));
  else if (parts.length === 0) parts.push(note("The only copy is on ", name(store.leader), "."));
  return parts;
}

function growth(rate) {
  const size = Math.abs(rate) < 0.05 ? "<0.1" : amount(Math.abs(rate));
  return rate === 0 ? "0" : `${rate > 0 ? "+" : "−"}${size}`;
}

// `store` is missing when its leader is not among the nodes that answered.
function queueTable(store, list, key, whenEmpty) {
  const queues = store?.[list] ?? [];
  const columns = [
    ["Queue", "text", keyCell],
    ["", "minor", (queue) => bar(queue[key] / queues[0][key], "second")],
    ["Jobs", "", (queue) => count(queue.length)],
    ["Growth/s", "", (queue) => known(queue.growth_per_second, growth)],
  ];
  return table(queues, columns, store ? whenEmpty : "No node in reach serves queues.");
}

export function longestQueueTable(store) {
  const parts = queueTable(store, "longest", "length", "No job is waiting.");
  if (!store) return parts;
  const use = `${bytes(store.store_bytes)} of ${bytes(store.max_store_bytes)}`;
  return [...parts, note(`The store takes ${use}.`)];
}

export const growingQueueTable = (store) =>
  queueTable(store, "growing", "growth_per_second", "No queue is growing.");

// A row for each group, and for each stream that has none. Those furthest behind come first.
export function streamTable(store) {
  const behind = ({ group }) => (group ? group.lag + group.pending : -1);
  const rows = (store?.streams ?? [])
    .flatMap((stream) => (stream.groups.length > 0 ? stream.groups : [undefined])
      .map((group) => ({ ...stream, group })))
    .sort((a, b) => behind(b) - behind(a) || b.length - a.length);
  const columns = [
    ["Stream", "text", keyCell],
    ["Entries", "", (row) => count(row.length)],
    ["Group", "text", (row) => known(row.group?.name, name)],
    ["Lag", "", (row) => known(row.group?.lag, count)],
    ["Pending", "", (row) => known(row.group?.pending, count)],
  ];
  const whenEmpty = store ? "There is no stream." : "No node in reach serves streams.";
  const parts = table(rows.slice(0, STREAM_ROWS), columns, whenEmpty);
  if (rows.length <= STREAM_ROWS) return parts;
  const more = `There are ${count(store.stream_count)} streams; status.json has more of them.`;
  return [...parts, note(more)];
}

// Every node records every resumable subscriber, so one `holder` speaks for all.
export function absentTable(holder) {
  if (!holder?.stats.resume_subscribers) return [note("Nobody asks to resume.")];
  const columns = [
    ["Client", "text", (each) => [name(each.name), remark(each.user !== "default" && each.user)]],
    ["Away", "", (each) => age(each.absent_us)],
    ["Subscriptions", "minor", (each) => count(each.subscriptions)],
    ["Held", "", (each) => bytes(each.held_bytes)],
  ];
  const { resume_subscribers: all, resume_absent_subscribers: away, resume_bytes } = holder.stats;
  const use = `${bytes(resume_bytes)} of ${bytes(holder.resume.max_bytes)}`;
  const summary = note(`${count(away)} of ${count(all)} away; ${use} held.`);
  return [...table(holder.resume.absent, columns), summary];
}

export function resumeTable(nodes, whenEmpty) {
  const total = (reason) => nodes.reduce((sum, node) => sum + node.resume.outcomes[reason], 0);
  const rows = OUTCOMES.map(([reason, ...words]) => [...words, total(reason)]);
  const columns = [
    ["How", "text", ([text]) => text],
    ["Result", "left", ([, result, tone]) => badge(result, tone)],
    ["Times", "", (row) => count(row.at(-1))],
  ];
  return table(rows.filter((row) => row.at(-1) > 0), columns, whenEmpty);
}
