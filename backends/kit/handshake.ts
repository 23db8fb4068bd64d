import type { Handshake, Pin } from '../../events/report.js';
import { pinned, versionIn } from '../pins.js';
import { malformed } from './answer.js';
import type { Link } from './link.js';

export async function handshake(link: Link, own: Pin, wanted: Pin): Promise<Handshake> {
  const { tools, assets } = pinned([own, wanted]);
  const names = [...tools.map((name) => `tool:${name}`), ...assets.map((path) => `asset:${path}`)];
  const [machine, access, ...lines] = await link.job('handshake', ...names);
  if (lines.length !== names.length) throw malformed('the handshake lacks a line');
  if (access !== 'reachable') {
    link.context.progress(`the task's user cannot enter a folder above ${link.root}, so only relative paths will work`);
  }
  const said = lines.map((line) => Buffer.from(line.slice('said:'.length), 'base64').toString());
  const found = (keys: readonly string[], values: readonly (string | undefined)[]): Record<string, string> =>
    Object.fromEntries(keys.flatMap((key, index) => (values[index] ? [[key, values[index]]] : [])));
  for (const path of assets) link.context.count('asset.read', path);
  return {
    runtimeId: own.runtimeId ?? `linux-${machine}`,
    tools: found(tools, said.map(versionIn)),
    assets: found(
      assets,
      said.slice(tools.length).map((text) => /^[0-9a-f]{64}/.exec(text)?.[0]),
    ),
  };
}
