// Usage: node tls_ioredis.js PORT CA_FILE, with the password in REDIS_PASSWORD
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Redis } from "ioredis";

const [port, caFile] = process.argv.slice(2);
const options = { password: process.env.REDIS_PASSWORD, tls: { ca: readFileSync(caFile) } };
const subscriber = new Redis(Number(port), "127.0.0.1", options);
const publisher = subscriber.duplicate();

await subscriber.subscribe("news");
const arrival = once(subscriber, "message");
console.log("published", await publisher.publish("news", "hello"));
console.log("message", ...(await arrival));
await Promise.all([subscriber.quit(), publisher.quit()]);
