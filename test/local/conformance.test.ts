import { readdirSync, readlinkSync, renameSync, symlinkSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { localHost, localKey } from '../../backends/local/index.js';
import { checkHost, checkProvider } from '../../verify/testing/conformance/index.js';
import { folderWith } from './sandbox.js';

function faultsFor(root: string) {
  return {
    // A root that is a link to itself fails every call, even for a caller who is root.
    outage: {
      start() {
        renameSync(root, `${root}.away`);
        symlinkSync(root, root);
      },
      end() {
        unlinkSync(root);
        renameSync(`${root}.away`, root);
      },
    },
    moveRevision(id: string) {
      symlinkSync(`${readlinkSync(`${id}.labels`)} `, `${id}.next`);
      renameSync(`${id}.next`, `${id}.labels`);
    },
  };
}

test.each([
  ['host', (root: string) => checkHost(localHost({ root }), faultsFor(root))],
  ['key', (root: string) => checkProvider(localKey({ root }), faultsFor(root))],
])('the local %s passes the conformance suite, and leaves nothing', async (_, check) => {
  const root = join(folderWith(), 'sandboxes');
  const { ok, summary } = await check(root);
  expect(ok, summary).toBe(true);
  expect(summary).not.toMatch(/does not apply; (the host|"listFiles")/);
  expect(readdirSync(root)).toEqual([]);
});
