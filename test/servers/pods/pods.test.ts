import { afterAll, describe } from 'vitest';
import { hostedSuite } from '../../hosted/suite.js';
import { openAccount } from './account.js';
import { execTests, proxyTests } from './exec.js';
import { lossTests, preemptionTests } from './losses.js';
import { startClusterWithNode } from './node.js';
import { specTests } from './specs.js';

// The namespaces have room for one node, so all these tests are one file's. They mostly wait for the kubelet.
const cluster = await startClusterWithNode();
afterAll(cluster.stop);

describe.concurrent('a Pod as a host', () => {
  hostedSuite((t) => openAccount(cluster, t));
  specTests(cluster);
  lossTests(cluster);
  execTests(cluster);
});
// These change the environment, or what fits on the node.
describe('alone', () => {
  proxyTests(cluster);
  preemptionTests(cluster);
});
