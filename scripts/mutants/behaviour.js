// Runs inside a bundle. It plays the corpus on the real controller, and says how that differs from the unmutated run.
// With no `expected` in the file that it is given, it prints what it saw.
import { readFileSync } from 'node:fs';
import { LiveWorld } from '../../fake-backend/live-world.js';
import { Monitor } from '../../verify/monitor.js';
import { simulate } from '../../verify/simulate.js';

const corpus = JSON.parse(readFileSync(process.argv[2], 'utf8'));
let current;
let calls;

function finish(result) {
  process.stdout.write(JSON.stringify(result), () => process.exit(0));
  return new Promise(() => {});
}

// The invariants have no say here, so the monitor only stops a run whose log grows for ever.
for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(Monitor.prototype))) {
  if (value && name !== 'constructor') Monitor.prototype[name] = () => {};
}
Monitor.prototype.committed = ({ seq }) => {
  if (seq > 20_000) throw Object.assign(new Error('the log grows without end'), { hangs: true });
};

const { call } = LiveWorld.prototype;
LiveWorld.prototype.call = function (resource, sent, ...rest) {
  // Output is read beside the run's own calls, so where it falls among them is only a matter of time.
  const sequence = sent.call === 'output' ? `${resource}.output` : resource;
  calls[sequence] ??= [];
  calls[sequence].push(sent.call);
  return call.call(this, resource, sent, ...rest);
};

/** What is compared, by name. The answers come before the calls, since a difference in them says more. */
async function observe(scenario) {
  calls = {};
  const { task, artifacts, cleanup, usage, phase, verdict } = (await simulate(scenario)).record;
  return Object.fromEntries([
    ...['outcome', 'reason', 'retryable'].map((name) => [`task.${name}`, task[name]]),
    ['artifacts.status', artifacts.status],
    ...artifacts.items.map(({ status }, index) => [`artifacts.items[${index}].status`, status]),
    ...Object.entries(cleanup.resources).map(([name, { status }]) => [`cleanup.resources.${name}.status`, status]),
    ['cleanup.status', cleanup.status],
    ['usage.status', usage.status],
    ['usage.reservation.status', usage.reservation.status],
    ['phase', phase],
    ...Object.entries(verdict).map(([name, value]) => [`verdict.${name}`, value]),
    ...Object.entries(calls).flatMap(([name, made]) => made.map((one, index) => [`calls.${name}[${index}]`, one])),
  ]);
}

const differ = (kind, what) => finish({ kind, what, scenario: current });
const crashed = (error) => differ(error?.hangs ? 'hang' : 'crash', String(error).slice(0, 200));
process.on('uncaughtException', crashed);
process.once('beforeExit', () => differ('hang', 'the controller waits for something that never comes'));

const seen = [];
for (const { name, scenario, expected } of corpus) {
  current = name;
  const actual = await observe(scenario).catch(crashed);
  seen.push(actual);
  if (expected === undefined) continue;
  const keys = Object.keys({ ...expected, ...actual });
  const key = keys.find((one) => expected[one] !== actual[one]);
  const show = (value) => (value === undefined ? 'nothing' : value);
  if (key)
    await differ(key.startsWith('calls.') ? 'call' : 'answer', `${key}: ${show(expected[key])} → ${show(actual[key])}`);
}
await finish(corpus[0].expected ? { kind: 'same' } : { kind: 'seen', seen });
