import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkBakedAssets } from '../../backends/local/index.js';
import { contextOf, folderWith, sandbox, taskOf } from './sandbox.js';

function baked() {
  const path = join(folderWith({ 'model.bin': 'weights' }), 'model.bin');
  return { path, assets: { [path]: createHash('sha256').update('weights').digest('hex') } };
}

test('an asset is read once at each of its three checks', async () => {
  const { path, assets } = baked();
  const counted: string[] = [];
  const context = contextOf({ count: (operation, subject) => void counted.push(`${operation} ${subject}`) });
  const { host, id } = await sandbox({ pin: { assets } });
  await checkBakedAssets(assets, { count: context.count });
  expect(counted).toHaveLength(1);
  expect(await host.handshake(id, { assets }, context)).toMatchObject({ assets });
  expect(counted).toHaveLength(2);
  expect(await host.execute(id, taskOf('true', { assets }), context)).toMatchObject({
    result: { integrityFailed: false },
  });
  await host.report(id, { waitMs: 0 }, context);
  expect(counted).toEqual(Array(3).fill(`asset.read ${path}`));
});

test('the check at baking names each asset that differs or is missing', async () => {
  const { path } = baked();
  const failure = checkBakedAssets({ [path]: '00', [`${path}.gone`]: '11' });
  await expect(failure).rejects.toThrow(/model.bin is \w{64}, but 00 is pinned; .*gone is missing/);
});

test.each(['echo x >>$ASSET', 'rm $ASSET', 'rm $ASSET; mkfifo $ASSET'])(
  '`%s` fails integrity, despite exit 0',
  async (script) => {
    const { path, assets } = baked();
    const result = await (await sandbox()).run(script, { assets, env: { ASSET: path } });
    expect(result).toMatchObject({ exitCode: 0, integrityFailed: true });
  },
);

test('the handshake reports what is there, and not what was wanted', async () => {
  const { host, id, context } = await sandbox({ runtimeId: 'builder-7' });
  const wanted = {
    runtimeId: 'other',
    tools: { node: '1.0.0', 'no-such-tool': '1' },
    assets: { [`${id}/none`]: '00' },
  };
  expect(await host.handshake(id, wanted, context)).toEqual({
    runtimeId: 'builder-7',
    tools: { node: expect.stringMatching(/^[2-9]\d\.\d+\.\d+$/) },
    assets: {},
  });
});
