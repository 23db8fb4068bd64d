import { expect, test } from 'vitest';
import { cloudflareStaging } from '../../backends/cloudflare/index.js';
import { dockerBackend, dockerHost, selfTest } from '../../backends/docker/index.js';
import { githubDeployKey, githubRunner } from '../../backends/github/index.js';
import { kubernetesObject } from '../../backends/kubernetes/index.js';
import { checkBakedAssets, localBackend, localHost, localKey } from '../../backends/local/index.js';
import { checkHost, checkProvider, checkSharedProvider } from '../../verify/testing/conformance/index.js';
import { machineSource, mermaidDiagram } from '../../views/index.js';
import { startInspector } from '../../views/inspector/index.js';
import { telemetry } from '../../views/telemetry/index.js';
import { smallProvider } from './adapters.js';

const factories = {
  localBackend,
  localHost,
  localKey,
  checkBakedAssets: (options) => checkBakedAssets({}, options),
  dockerBackend,
  dockerHost,
  selfTest,
  githubRunner,
  githubDeployKey,
  kubernetesObject,
  cloudflareStaging,
  mermaidDiagram,
  machineSource,
  startInspector,
  telemetry,
  checkProvider: (options) => checkProvider(smallProvider().provider, options),
  checkHost: (options) => checkHost(smallProvider().provider, options),
  checkSharedProvider: (options) => checkSharedProvider(smallProvider().provider, options),
  assert: async (options) => (await checkProvider(smallProvider().provider)).assert(options),
};

test.each(Object.entries(factories))('%s refuses an option that it does not know', async (name, make) => {
  await expect(async () => make({ isolated: true })).rejects.toMatchObject({
    code: 'bad-request',
    message: expect.stringContaining(`${name} has no option called "isolated". Its options are `),
  });
});

test('an "isolate" that is not a boolean is refused, and never taken for false', async () => {
  await expect(localHost({ isolate: 'true' }).check({})).rejects.toThrow('"isolate" must be true or false');
});
