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
blameSuite(() => dockerHost(options));
