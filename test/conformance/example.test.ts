import { expect, test } from 'vitest';
import { runScript } from '../embed/run-example.js';
import { read } from '../project/sources.js';

test("the guide's host has under 80 lines, and keeps every rule of the host contract", async () => {
  expect(read('examples/adapter/host.js').split('\n').length).toBeLessThan(80);
  const result = await runScript('examples/adapter/check.js');
  expect(result).toMatchObject({ code: 0, stderr: '', left: [] });
  expect(result.stdout).toMatch(/^0 broken, 0 not checked/);
  expect(result.stdout).not.toMatch(/does not apply; (the host|"listFiles")/);
});
