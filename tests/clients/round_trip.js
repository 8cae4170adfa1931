// Usage: node round_trip.js ioredis|node-redis PROTOCOL PORT
import { connectors } from "./libraries.js";

const [library, protocol, port] = process.argv.slice(2);
const connect = () => connectors[library](Number(port), Number(protocol));
const messages = [];
const note = (...words) => messages.push(words.join(" "));

const subscriber = await connect();
if (library === "ioredis") {
  subscriber.on("message", (...words) => note("message", ...words));
  subscriber.on("pmessage", (...words) => note("pmessage", ...words));
  await subscriber.subscribe("news");
  await subscriber.psubscribe("n*");
} else {
  await subscriber.subscribe("news", (payload, channel) => note("message", channel, payload));
  await subscriber.pSubscribe("n*", (payload, channel) => note("pmessage n*", channel, payload));
}

for (let i = 0; i < 3; i++) {
  const publisher = await connect();
  console.log("published", await publisher.publish("news", `hello-${i}`));
  await publisher.quit();
}

// The confirmation comes after every message that was published before.
await subscriber.unsubscribe();
await subscriber.quit();
console.log(messages.join("\n"));
