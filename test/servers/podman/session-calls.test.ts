import { afterAll } from 'vitest';
import { dockerHost } from '../../../backends/docker/index.js';
import { callsSuite } from '../../sessions/calls-suite.js';
import { startEngine } from './engine.js';

const engine = await startEngine();
afterAll(engine.stop);
const options = { dockerHost: engine.dockerHost, image: engine.image, user: 'app' };

callsSuite(() => [dockerHost(options), dockerHost(options)], { finishSignal: 'SIGKILL' });
