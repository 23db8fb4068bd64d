import { afterAll, beforeAll, beforeEach, describe } from 'vitest';
import { startCluster } from './cluster.js';
import { failureTests } from './failures.js';
import { newNamespace } from './namespace.js';
import { objectTests } from './objects.js';
import { runTests } from './runs.js';

// The servers take seconds to start, so every group of tests shares one set, each test in a namespace of its own.
let cluster: Awaited<ReturnType<typeof startCluster>>;

beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster?.stop());
beforeEach(async (test) => {
  Object.assign(test, { cluster, space: await newNamespace(cluster) });
});

describe('objects', objectTests);
describe('failures', failureTests);
describe('whole runs', runTests);
