// Model-based tests of a service that embeds closeout. They need no test runner, and fit in any.
import assert from 'node:assert/strict';
import { createController } from 'closeout';
import { createChart } from 'closeout/core';
import { fakeBackend, virtualClock } from 'closeout/fake';
import { memoryStore } from 'closeout/memory';
import { checkService, coveringPaths, injectFaults, scenarioArbitrary } from 'closeout/testing';
import { simulate, verify } from 'closeout/verify';
import fc from 'fast-check';
import { createActor } from 'xstate';
import { conversationsUnderTest } from './conversation/under-test.js';
import { jobsUnderTest } from './service/under-test.js';

for (const start of [jobsUnderTest, conversationsUnderTest]) {
  const { ok, report } = await checkService(start, { seed: 1 });
  assert.ok(ok, report);
  console.log(`${start.name}: ${report}`);
}

// A service of another kind: it wraps a controller, and tags every run.
function myService(options) {
  const controller = createController(options);
  return { ...controller, run: (request, more) => controller.run({ ...request, tags: { team: 'ci' } }, more) };
}

const resources = { host: { idempotentCreate: true } };
const { paths, covered } = await coveringPaths({ resources });
for (const { title, steps, scenario } of paths) {
  // Your own driver of the machines, event by event.
  const actor = createActor(createChart([{ resource: 'host', kind: 'owned', dependsOn: [] }])).start();
  for (const { chartEvent, value } of steps) {
    actor.send({ type: chartEvent });
    assert.deepEqual(actor.getSnapshot().value, value, title);
  }
  // Your own service, through the same transition.
  const { mismatches, violations } = await simulate(scenario, { createController: myService });
  assert.deepEqual([...mismatches, ...violations], [], title);
}
console.log(`${paths.length} paths took ${covered.length} transitions`);

await fc.assert(
  fc.asyncProperty(scenarioArbitrary({ maxRuns: 3 }), async (scenario) => {
    const { violations } = await simulate(scenario, { createController: myService });
    assert.deepEqual(violations, []);
  }),
  { seed: 1, numRuns: 25 },
);
console.log('25 generated scenarios kept every invariant');

// Any backend will do here, a real one too.
const clock = virtualClock();
const backend = injectFaults(fakeBackend({ clock }), [{ on: 'host.delete', fault: 'ignored' }]);
const record = await myService({ backend, store: memoryStore(), clock }).run({ argv: ['true'], input: null });
assert.equal(record.cleanup.status, 'verified');
assert.equal(backend.calls()['host.delete'], 2);

const neverRests = {
  name: 'host-never-rests',
  statement: 'The host never needs an operator',
  check: ({ record }) => (record.cleanup.resources.host.resting ? 'the host rests' : undefined),
};
const { ok, counterexample } = await verify({ resources, invariants: [neverRests] });
console.log(counterexample.timeline.join('\n'));
assert.equal(ok, false);
