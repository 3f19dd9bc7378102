// Usage: node with_node_redis.js PORT. node-redis with its default settings.
import assert from "node:assert/strict";
import { createClient } from "redis";

const client = await createClient({ url: `redis://127.0.0.1:${process.argv[2]}` }).connect();
const keys = Array.from({ length: 50 }, (_, i) => `key${i}`);
await Promise.all(keys.map((key) => client.set(key, key)));
assert.deepEqual(await client.mGet([...keys, "none"]), [...keys, null]);
const scanned = [];
for await (const page of client.scanIterator()) scanned.push(...page);
assert.deepEqual(scanned.sort(), [...keys].sort());
await client.hSet("hash", { f: "1" });
assert.deepEqual({ ...(await client.hGetAll("hash")) }, { f: "1" });
await client.watch("{u}a");
assert.deepEqual(await client.multi().incr("{u}a").incr("{u}b").exec(), [1, 1]);

const other = await client.duplicate().connect();
const job = other.blPop("jobs", 0);
await client.rPush("jobs", "a");
assert.equal((await job).element, "a");
let hear;
const message = new Promise((resolve) => (hear = resolve));
await other.subscribe("news", hear);
assert.equal(await client.publish("news", "hello"), 1);
assert.equal(await message, "hello");
await Promise.all([other.quit(), client.quit()]);
