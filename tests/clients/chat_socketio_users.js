// Usage: node chat_socketio_users.js LINES_PER_SECOND PORT...
// One user of the chat on each server. See README.md for what it prints.
import { setInterval } from "node:timers";
import { io } from "socket.io-client";

const [rate, ...ports] = process.argv.slice(2);
const monotonicSeconds = () => Number(process.hrtime.bigint()) / 1e9;

ports.forEach((port, user) => {
  const socket = io(`http://127.0.0.1:${port}`, { transports: ["websocket"], reconnection: false });
  let number = 0;
  socket.on("connect", () => {
    setInterval(() => socket.emit("say", `<${user}:${number++}>`), 1000 / Number(rate));
  });
  socket.on("line", (line) => console.log(`heard ${line} ${user} ${monotonicSeconds()}`));
  socket.on("disconnect", (reason) => {
    throw new Error(`user ${user} was disconnected: ${reason}`);
  });
});
