// Usage: node with_ioredis.js PORT. ioredis with its default settings.
import assert from "node:assert/strict";
import { once } from "node:events";
import Redis from "ioredis";

const client = new Redis(Number(process.argv[2]), "127.0.0.1");
const keys = Array.from({ length: 50 }, (_, i) => `key${i}`);
await client.mset(keys.flatMap((key) => [key, key]));
assert.deepEqual(await client.mget(keys), keys);
assert.deepEqual((await client.scanStream().toArray()).flat().sort(), [...keys].sort());

// ioredis resends a pipeline if it is disconnected, so a refusal must not close the connection.
const [counted, refused] = await client.pipeline().incr("n").wait(0, 0).exec();
assert.deepEqual([counted, await client.get("n")], [[null, 1], "1"]);
assert.match(refused[0].message, /not available/);
assert.deepEqual(await client.multi().incr("n").exec(), [[null, 2]]);

// It sends a script's text once per connection, and only its SHA afterwards.
client.defineCommand("fetch", { numberOfKeys: 1, lua: "return redis.call('get', KEYS[1])" });
assert.deepEqual(await Promise.all(keys.map((key) => client.fetch(key))), keys);

const listener = client.duplicate();
await listener.psubscribe("ne*");
const message = once(listener, "pmessage");
assert.equal(await client.publish("news", "hello"), 1);
assert.deepEqual(await message, ["ne*", "news", "hello"]);
await Promise.all([listener.quit(), client.quit()]);
