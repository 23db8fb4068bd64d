// The pure core with someone else's loop and storage, through a crash. It runs in Node and in a browser.
import { createPlan, recordOf } from 'closeout/core';
import { toyCloud } from './core-loop/cloud.js';
import { resume, start } from './core-loop/loop.js';

const rows = [];
const storage = {
  append: async (event) => rows.push(JSON.stringify(event)),
  read: async () => rows.map((row) => JSON.parse(row)),
};
// This clock skips the backoff. A real one would set a timer or an alarm.
let time = Date.now();
const clock = { now: () => time, waitUntil: async (at) => (time = at) };
const cloud = toyCloud();

const plan = createPlan({
  runId: 'run-1',
  owner: 'example',
  now: clock.now(),
  request: { phases: [{ name: 'test', argv: ['npm', 'test'] }] },
  resources: [{ resource: 'host' }],
});

// The first driver dies after its create has taken effect, and before it has stored the answer.
const crash = new Error('The driver died.');
const dying = (command) => cloud.call(command).then(() => Promise.reject(crash));
await start({ storage, clock, call: dying }, plan).catch((error) => error === crash || Promise.reject(error));

await resume({ storage, clock, call: cloud.call });
const record = recordOf(await storage.read());

const { status, errors } = record.cleanup.resources.host;
const { created, alive } = cloud.counts();
const summary = `${record.phase}: host ${status} after ${errors.length} errors, ${created} created, ${alive} alive`;
console.log(summary);
if (summary !== 'complete: host removed after 2 errors, 1 created, 0 alive') throw new Error('The result is wrong.');
