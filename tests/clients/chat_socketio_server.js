// Usage: node chat_socketio_server.js classic|sharded ioredis|node-redis BROKER_PORT NAME PORT
// One server of a chat. See README.md for what it prints.
import { createServer } from "node:http";
import { createAdapter, createShardedAdapter } from "@socket.io/redis-adapter";
import { Server } from "socket.io";

const [adapterName, library, brokerPort, name, port] = process.argv.slice(2);
const adapter = { classic: createAdapter, sharded: createShardedAdapter }[adapterName];
const url = `redis://127.0.0.1:${brokerPort}`;

const connectors = {
  async ioredis() {
    const { Redis } = await import("ioredis");
    const publisher = new Redis(url, { connectionName: name });
    return [publisher, publisher.duplicate()];
  },

  async "node-redis"() {
    const { createClient } = await import("redis");
    // It rejects the publishes that a closed connection left unanswered, and the classic adapter
    // does not catch that.
    process.on("unhandledRejection", (error) => console.error(`rejected: ${error}`));
    const publisher = createClient({ url, name });
    return Promise.all([publisher.connect(), publisher.duplicate().connect()]);
  },
};

// The adapter tells nobody which publishes were answered, and the test needs to know.
function reportAnswers(publisher, method) {
  const publish = publisher[method].bind(publisher);
  publisher[method] = async (channel, payload) => {
    const count = await publish(channel, payload);
    console.log(`answered ${Buffer.from(payload).toString("latin1").match(/<\d+:\d+>/)}`);
    return count;
  };
}

const [publisher, subscriber] = await connectors[library]();
for (const client of [publisher, subscriber]) {
  client.on("error", (error) => console.error(`${error}`));
}
for (const method of ["publish", "spublish", "sPublish"].filter((each) => each in publisher)) {
  reportAnswers(publisher, method);
}

const http = createServer().listen(Number(port), "127.0.0.1", () => console.log("listening"));
const io = new Server(http, { adapter: adapter(publisher, subscriber) });
io.on("connection", (socket) => {
  socket.join("chat");
  socket.on("say", (line) => io.to("chat").emit("line", line));
});
