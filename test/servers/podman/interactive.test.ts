import { afterAll, afterEach, expect } from 'vitest';
import { dockerBackend, dockerHost } from '../../../backends/docker/index.js';
import { interactiveSuite, killedAgentTest } from '../../embed/interactive-suite.js';
import { blameSuite } from '../../local/session-suite.js';
import { startEngine } from './engine.js';

const engine = await startEngine();
afterAll(engine.stop);
afterEach(async () => expect(await engine.containers()).toEqual([]));

const options = { dockerHost: engine.dockerHost, image: engine.image };
interactiveSuite((root) => dockerBackend({ ...options, root }), 500);
killedAgentTest((root) => dockerBackend({ ...options, root }), options);

// An engine kills a container before it removes it, and a report that falls between the two says "killed". So here no
// report is given from a read that overlaps the removal.
blameSuite(() => {
  const host = dockerHost(options);
  let removal: Promise<unknown> | undefined;
  return {
    ...host,
    delete(...args) {
      const answer = host.delete(...args);
      removal = answer;
      return answer;
    },
    async report(...args) {
      const report = await host.report(...args);
      return removal?.then(() => host.report(...args)) ?? report;
    },
  };
});
