import { afterAll, expect, test } from 'vitest';
import { dockerHost } from '../../../backends/docker/index.js';
import { checkHost } from '../../../verify/testing/conformance/index.js';
import { startEngine } from './engine.js';
import { answer, dropAnswer, dropRequest, type Fault, startProxy } from './proxy.js';

const engine = await startEngine();
const proxy = await startProxy(engine);
afterAll(async () => {
  proxy.stop();
  await engine.stop();
});

const disruption = (on: RegExp, fault: Fault) => ({ start: () => proxy.on(on, fault, Infinity), end: proxy.heal });

test('the container host keeps every rule of the host contract', async () => {
  const conformance = await checkHost(dockerHost({ dockerHost: proxy.dockerHost }), {
    params: { image: engine.image },
    outage: disruption(/./, dropRequest),
    denial: disruption(/./, answer(404)),
    failDeletes: disruption(/^DELETE/, answer(500)),
    loseCreateAnswers: disruption(/^POST \/containers\/create/, dropAnswer),
  });
  conformance.assert();
  expect(conformance.summary).not.toMatch(/does not apply; (the host|"listFiles")/);
});
