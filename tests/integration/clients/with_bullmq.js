// Usage: node with_bullmq.js PORT. BullMQ, with a hash tag as each queue's name.
import assert from "node:assert/strict";
import { Queue, QueueEvents, Worker } from "bullmq";

const connection = { host: "127.0.0.1", port: Number(process.argv[2]) };

async function work(name) {
  const queue = new Queue(name, { connection });
  const events = new QueueEvents(name, { connection });
  const worker = new Worker(name, async (job) => 2 * job.data.n, { connection });
  await events.waitUntilReady();
  const jobs = await queue.addBulk([1, 2, 3].map((n) => ({ name: "double", data: { n } })));
  jobs.push(await queue.add("double", { n: 4 }, { delay: 50 }));
  const results = await Promise.all(jobs.map((job) => job.waitUntilFinished(events)));
  assert.deepEqual(results, [2, 4, 6, 8]);
  assert.equal(await queue.getCompletedCount(), 4);
  await Promise.all([worker.close(), events.close(), queue.close()]);
}

await Promise.all(Array.from({ length: 8 }, (_, i) => work(`{queue${i}}`)));
