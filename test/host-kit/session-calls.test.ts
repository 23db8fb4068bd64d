import { describe } from 'vitest';
import { hostFrom } from '../../backends/kit/index.js';
import { callsSuite } from '../sessions/calls-suite.js';
import { folderSandboxes } from './folder-host.js';

describe.each([{ shell: 'dash' }, { shell: 'busybox', plain: true }])('with %j', (options) => {
  callsSuite(() => {
    const { host, provider, calls } = folderSandboxes(options);
    return [host, hostFrom(provider, calls)];
  });
});
