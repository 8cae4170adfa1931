// Usage: node socketio_streams.js PORT
// A user of server a is away while b broadcasts, and comes back to b.
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";
import { createAdapter } from "@socket.io/redis-streams-adapter";
import { Server } from "socket.io";
import { io as connectClient } from "socket.io-client";
import { connectors } from "./libraries.js";

async function startServer(library) {
  const client = await connectors[library](Number(process.argv[2]));
  const http = createServer().listen(0, "127.0.0.1");
  await once(http, "listening");
  const io = new Server(http, { adapter: createAdapter(client), connectionStateRecovery: {} });
  return { io, client, url: `http://127.0.0.1:${http.address().port}` };
}

const a = await startServer("ioredis");
const b = await startServer("node-redis");
const user = connectClient(a.url, { transports: ["websocket"], reconnection: false });
await once(user, "connect");

// The adapter does not say when it has begun to read.
let isHeard = false;
user.once("hello", () => (isHeard = true));
for (; !isHeard; await setTimeout(50)) b.io.emit("hello");
b.io.emit("news", "first");
console.log("broadcast", (await once(user, "news"))[0]);

user.io.engine.close();
while ((await a.client.keys("sio:session:*")).length === 0) await setTimeout(20);
b.io.emit("news", "missed");
user.io.uri = b.url;
user.connect();
console.log("recovered", (await once(user, "news"))[0], user.recovered);
process.exit(0);
