import { expect, test } from 'vitest';
import { runScript } from '../embed/run-example.js';

test('examples/batch.js is killed in the middle, repeats nothing, and leaves no file', async () => {
  expect(await runScript('examples/batch.js')).toMatchObject({ code: 0, stderr: '', left: [] });
});
