// Usage: node jobs_bullmq.js PORT
import { once } from "node:events";
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";

const connection = { host: "127.0.0.1", port: Number(process.argv[2]) };
const queue = new Queue("jobs", { connection });
const events = new QueueEvents("jobs", { connection, lastEventId: "0" });
const order = [];

async function run(job) {
  order.push(job.name);
  if (job.name === "flaky" && job.attemptsMade < 2) throw new Error("on purpose");
  if (job.name === "parent") return Object.values(await job.getChildrenValues()).sort();
  return job.name === "flaky" ? job.attemptsMade : job.data.value;
}

const outcome = async (job) => (await job).waitUntilFinished(events);

await queue.add("low", {}, { priority: 9 });
await queue.add("high", {}, { priority: 1 });
const last = await queue.add("lowest", {}, { priority: 10 });
const worker = new Worker("jobs", run, { connection, stalledInterval: 200 });
await outcome(last);
console.log("priorities", order.join());

const started = Date.now();
await outcome(queue.add("late", {}, { delay: 500 }));
console.log("delay", Date.now() - started >= 500);
console.log("retries", await outcome(queue.add("flaky", {}, { attempts: 3, backoff: 50 })));

const children = [1, 2].map((value) => ({ name: "child", queueName: "jobs", data: { value } }));
const flow = await new FlowProducer({ connection }).add({ name: "parent", queueName: "jobs", children });
console.log("flow", (await outcome(flow.job)).join());

// The balancer spreads them over the nodes.
const workers = [worker, ...[1, 2].map(() => new Worker("jobs", run, { connection }))];
await Promise.all(workers.map((each) => each.waitUntilReady()));
console.log("workers", (await queue.getWorkers()).length);
await Promise.all(workers.map((each) => each.close()));

// This one takes a job, and never renews its lock.
const dead = new Worker("jobs", null, { connection, lockDuration: 200 });
const abandoned = await queue.add("abandoned", { value: "rescued" });
await dead.getNextJob("token");
const stalled = once(events, "stalled");
new Worker("jobs", run, { connection, stalledInterval: 200 });
console.log("stalled", (await stalled)[0].jobId === abandoned.id, await outcome(abandoned));
process.exit(0);
