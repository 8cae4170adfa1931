// Usage: node load_bullmq.js work | enqueue COUNT, with the variables in README.md
import { appendFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { Queue, Worker } from "bullmq";

const { REDIS_URL, SENTINEL_PORT, RUNS_FILE, JOB_SECONDS, PAUSE_SECONDS } = process.env;
const connection = SENTINEL_PORT
  ? { name: "jobs", sentinels: [{ host: "127.0.0.1", port: Number(SENTINEL_PORT) }] }
  : { url: REDIS_URL };
const sleep = (seconds) => Number(seconds) > 0 && setTimeout(1000 * seconds);
const report = (error) => console.error(error.message);

async function run(job) {
  await sleep(JOB_SECONDS);
  appendFileSync(RUNS_FILE, `${job.data.number}\n`);
}

async function enqueue(count) {
  const queue = new Queue("load", { connection }).on("error", report);
  for (let number = 0; number < count; number++) {
    await queue.add("run", { number }).then(
      () => console.log("answered", number),
      () => sleep(0.1),
    );
    await sleep(PAUSE_SECONDS);
  }
  await queue.close();
}

if (process.argv[2] === "work") {
  const worker = new Worker("load", run, { connection, concurrency: 10 }).on("error", report);
  process.on("SIGTERM", () => worker.close());
} else {
  await enqueue(Number(process.argv[3]));
}
