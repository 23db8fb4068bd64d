import { describe } from 'vitest';
import { interactiveSuite } from '../embed/interactive-suite.js';
import { filesSuite } from '../files/suite.js';
import { phasesSuite } from '../local/phases-suite.js';
import { blameSuite } from '../local/session-suite.js';
import { folderSandboxes } from './folder-host.js';

const backendOf = (options) => () => ({ name: 'kit', providers: { host: folderSandboxes(options).host } });

describe('with BusyBox', () => filesSuite(backendOf({ shell: 'busybox', plain: true }), { trees: 6 }));
describe('with bash', () => phasesSuite(() => folderSandboxes({ shell: 'bash' }).host));
describe('with dash', () => {
  interactiveSuite(backendOf({}), 1500);
  blameSuite(() => folderSandboxes().host);
});
