// The page's tables. A column is a title, classes, and a function from a row to its cell.

import { age, amount, byName, bytes, count, element, latency, name } from "./format.js";

const STATE_TONES = { "in step": "good", "catching up": "warning", lagging: "bad" };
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

function table(rows, columns, whenEmpty) {
  if (rows.length === 0) return element("p", "note", whenEmpty);
  const head = columns.map(([title, classes]) => element("th", classes, title));
  const cells = (row) =>
    columns.map(([, classes, cell]) => element("td", classes, ...[cell(row)].flat()));
  return element(
    "table",
    "",
    element("thead", "", element("tr", "", ...head)),
    element("tbody", "", ...rows.map((row) => element("tr", "", ...cells(row)))),
  );
}

function bar(share, tone) {
  const node = element("span", `bar ${tone}`);
  node.style.setProperty("--share", `${100 * share}%`);
  return node;
}

const known = (value, format) => (value === undefined ? "–" : format(value));
const remark = (text) => (text ? element("small", "", text) : "");

export function nodeTable(nodes, self) {
  const badge = ({ state = "joining" }) =>
    element("span", `badge ${STATE_TONES[state] ?? ""}`, state);
  return table(nodes, [
    ["Name", "", (node) => [name(node.name), remark(node.id === self && "this node")]],
    ["State", "left", badge],
    ["Sees", "detail", (node) => known(node.members_in_step, (seen) => `${seen} in step`)],
    ["Clients", "", (node) => known(node.clients, count)],
    ["Published/s", "minor", (node) => known(node.rates?.messages_published_total, amount)],
    ["Delivered/s", "minor", (node) => known(node.rates?.messages_delivered_total, amount)],
    ["Round trip", "minor", (node) => known(node.stats && node.round_trip_us, latency)],
    ["Backlog", "", (node) => known(node.backlog_bytes, bytes)],
    ["Memory", "detail", (node) => known(node.memory_bytes, bytes)],
    ["Up", "detail", (node) => known(node.uptime_us, age)],
    ["Version", "detail", (node) => node.version ?? "–"],
  ]);
}

export function topicTable(topics) {
  const columns = [
    ["Channel", "", (topic) => [name(topic.name), remark(topic.kind !== "channel" && topic.kind)]],
    ["", "minor", (topic) => bar(topic.subscribers / topics[0].subscribers, "first")],
    ["Subscribers", "", (topic) => count(topic.subscribers)],
  ];
  return table(topics, columns, "Nobody is subscribed.");
}

export function slowTable(subscribers) {
  const fullness = (share) => bar(share, share > 0.75 ? "bad" : "warning");
  const columns = [
    ["Client", "", (client) => [name(client.name || `#${client.id}`), remark(client.address)]],
    ["Node", "left", (client) => name(client.node)],
    ["Of the limit", "minor", (each) => fullness(each.backlog_bytes / each.max_backlog_bytes)],
    ["Backlog", "", (client) => bytes(client.backlog_bytes)],
  ];
  return table(subscribers, columns, "Every subscriber is keeping up.");
}

// `store` is missing when the cluster has no queue-node.
export function copyTable(store) {
  if (!store) return element("p", "note", "No queue-node is set.");
  const badge = ({ state }) => element("span", `badge ${COPY_TONES[state] ?? "warning"}`, state);
  const columns = [
    ["Node", "", (copy) => [name(copy.name), remark(!copy.voter && "no vote")]],
    ["State", "left", badge],
    ["Entries behind", "", (copy) => (store.available ? count(copy.lag_entries) : "–")],
  ];
  const copies = [...store.copies].sort(byName);
  const parts = copies.length > 0 ? [table(copies, columns)] : [];
  if (!store.available) parts.push(element("p", "note", "Its commands wait, or are refused."));
  else if (copies.length === 0)
    parts.push(element("p", "note", "The only copy is on ", name(store.leader), "."));
  return element("div", "", ...parts);
}

// `store` is missing when its leader is not among the nodes that answered.
export function queueTable(store) {
  const queues = store?.longest ?? [];
  const columns = [
    ["Queue", "", (queue) => [name(queue.name), remark(queue.database && `db ${queue.database}`)]],
    ["", "minor", (queue) => bar(queue.length / queues[0].length, "second")],
    ["Jobs", "", (queue) => count(queue.length)],
  ];
  if (queues.length === 0)
    return element("p", "note", store ? "No job is waiting." : "No node in reach serves queues.");
  const use = `The store takes ${bytes(store.store_bytes)} of ${bytes(store.max_store_bytes)}.`;
  return element("div", "", table(queues, columns), element("p", "note", use));
}

// A row for each group, and for each stream that has none. Those furthest behind come first.
export function streamTable(store) {
  const behind = ({ group }) => (group ? group.lag + group.pending : -1);
  const rows = (store?.streams ?? [])
    .flatMap((stream) => (stream.groups.length > 0 ? stream.groups : [undefined])
      .map((group) => ({ ...stream, group })))
    .sort((a, b) => behind(b) - behind(a) || b.length - a.length);
  const columns = [
    ["Stream", "", (row) => [name(row.name), remark(row.database && `db ${row.database}`)]],
    ["Entries", "", (row) => count(row.length)],
    ["Group", "left", (row) => known(row.group?.name, name)],
    ["Lag", "", (row) => known(row.group?.lag, count)],
    ["Pending", "", (row) => known(row.group?.pending, count)],
  ];
  const whenEmpty = store ? "There is no stream." : "No node in reach serves streams.";
  const shown = table(rows.slice(0, STREAM_ROWS), columns, whenEmpty);
  if (rows.length <= STREAM_ROWS) return shown;
  const more = `There are ${count(store.stream_count)} streams; status.json has more of them.`;
  return element("div", "", shown, element("p", "note", more));
}

// Every node records every resumable subscriber, so one `holder` speaks for all.
export function absentTable(holder) {
  const absent = holder?.resume.absent ?? [];
  const columns = [
    ["Client", "", (each) => [name(each.name), remark(each.user !== "default" && each.user)]],
    ["Away", "", (each) => age(each.absent_us)],
    ["Subscriptions", "minor", (each) => count(each.subscriptions)],
    ["Held", "", (each) => bytes(each.held_bytes)],
  ];
  if (!holder?.stats.resume_subscribers) return element("p", "note", "Nobody asks to resume.");
  const { resume_subscribers: all, resume_absent_subscribers: away, resume_bytes } = holder.stats;
  const use = `${bytes(resume_bytes)} of ${bytes(holder.resume.max_bytes)}`;
  const note = element("p", "note", `${count(away)} of ${count(all)} away; ${use} held.`);
  return absent.length === 0 ? note : element("div", "", table(absent, columns), note);
}

export function resumeTable(nodes) {
  const total = (reason) => nodes.reduce((sum, node) => sum + node.resume.outcomes[reason], 0);
  const rows = OUTCOMES.map(([reason, ...words]) => [...words, total(reason)]);
  const columns = [
    ["How", "", ([text]) => text],
    ["Result", "left", ([, result, tone]) => element("span", `badge ${tone}`, result)],
    ["Times", "", (row) => count(row.at(-1))],
  ];
  return table(rows.filter((row) => row.at(-1) > 0), columns, "No subscriber has come back yet.");
}
