import { afterAll, describe, expect, test } from 'vitest';
import { dockerHost } from '../../../backends/docker/index.js';
import { phasesSuite } from '../../local/phases-suite.js';
import { ifThorough } from '../../thorough.js';
import { startEngine } from './engine.js';
import { openSandbox, taskOf } from './sandbox.js';

const engine = await startEngine();
afterAll(engine.stop);
const withDash = await engine.importImage('dash', { shell: '/bin/dash', changes: ['USER app'] });
const hostOf = (image: string) => dockerHost({ dockerHost: engine.dockerHost, image, network: 'none' });

describe.each([['dash, as a user', withDash], ...ifThorough(['busybox, as root', engine.image])])('in %s', (_, image) =>
  phasesSuite(() => hostOf(image)),
);

test('a task does not start on a standard input that fails its check after the last byte', async () => {
  const box = await openSandbox(hostOf(engine.image));
  async function* read() {
    yield Buffer.from('text');
    throw new Error('damaged');
  }
  await expect(box.run(taskOf(['cat'], { stdin: { bytes: 4, read } }))).rejects.toThrow('damaged');
  expect(await box.report()).toEqual({ state: 'not-started' });
});
