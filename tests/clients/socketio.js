// Usage: node socketio.js classic|sharded ioredis|node-redis PORT
// Servers a, b and c share nothing but the broker. Each has two clients, such as "a-red" and
// "a-blue", in the room of that colour.
import { once } from "node:events";
import { createServer } from "node:http";
import { setImmediate } from "node:timers/promises";
import { createAdapter, createShardedAdapter } from "@socket.io/redis-adapter";
import { Server } from "socket.io";
import { io as connectClient } from "socket.io-client";
import { connectors } from "./libraries.js";

const [adapterName, library, port] = process.argv.slice(2);
const adapter = { classic: createAdapter, sharded: createShardedAdapter }[adapterName];
const NEWS = Buffer.from("00ff0d0a", "hex");
const hearers = [];

async function startClient(server, name, room) {
  const socket = connectClient(`http://127.0.0.1:${server.address().port}`, {
    auth: { name, room }, transports: ["websocket"], forceNew: true, reconnection: false,
  });
  socket.on("news", (bytes) => hearers.push(bytes.equals(NEWS) ? name : "garbled"));
  socket.on("question", (answer) => answer(name));
  await once(socket, "connect");
}

async function startServer(name) {
  const publisher = await connectors[library](Number(port));
  const subscriber = await connectors[library](Number(port));
  const http = createServer().listen(0, "127.0.0.1");
  await once(http, "listening");
  const io = new Server(http, { adapter: adapter(publisher, subscriber) });
  io.on("connection", (socket) => socket.join(socket.handshake.auth.room));
  io.on("question", (answer) => answer(name));
  for (const room of ["red", "blue"]) {
    await startClient(http, `${name}-${room}`, room);
  }
  // The adapter does not wait for its subscriptions, and this reply comes after theirs.
  await subscriber.ping();
  return { io, publisher, subscriber };
}

const ask = async (io) => (await io.timeout(10000).emitWithAck("question")).sort();

const fetchNames = async (target) =>
  (await target.fetchSockets()).map((socket) => socket.handshake.auth.name).sort();

async function whoHears({ io, publisher }, target) {
  target.emit("news", NEWS);
  // The sharded adapter serves its own clients only once its publish is answered.
  await publisher.ping();
  await setImmediate();
  // The question follows the news, so whoever has answered has heard all there is.
  await ask(io);
  return hearers.splice(0).sort();
}

async function survey(server) {
  const { io } = server;
  return {
    broadcast: await whoHears(server, io),
    room: await whoHears(server, io.to("red")),
    fetchSockets: await fetchNames(io),
    fetchSocketsInRoom: await fetchNames(io.in("red")),
    acknowledgements: await ask(io),
    otherServers: (await io.serverSideEmitWithAck("question")).sort(),
  };
}

const [a, b, c] = [await startServer("a"), await startServer("b"), await startServer("c")];
const seen = { fromA: await survey(a), fromB: await survey(b), fromC: await survey(c) };

await c.io.close();
await c.subscriber.quit();
await c.publisher.quit();
seen.afterCLeft = await survey(a);

process.stdout.write(JSON.stringify(seen), () => process.exit());
