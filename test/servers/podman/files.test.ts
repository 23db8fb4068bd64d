import { afterAll } from 'vitest';
import { dockerBackend } from '../../../backends/docker/index.js';
import { filesSuite } from '../../files/suite.js';
import { startEngine } from './engine.js';

const engine = await startEngine();
afterAll(engine.stop);

filesSuite(() => dockerBackend({ dockerHost: engine.dockerHost, image: engine.image, user: 'app' }), { trees: 6 });
