// Each function returns a ready client. Left to itself, each library speaks RESP3.
export const connectors = {
  async ioredis(port, protocol) {
    const { Redis } = await import("ioredis");
    const options = { lazyConnect: true, connectionName: "test", db: 1 };
    const client = new Redis(port, "127.0.0.1", { ...options, ...(protocol && { protocol }) });
    await client.connect();
    return client;
  },

  async "node-redis"(port, RESP) {
    const { createClient } = await import("redis");
    const options = { url: `redis://127.0.0.1:${port}/1`, name: "test" };
    return createClient({ ...options, ...(RESP && { RESP }) }).connect();
  },
};
