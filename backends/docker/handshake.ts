import { createHash } from 'node:crypto';
import type { Handshake, Pin } from '../../events/report.js';
import type { CallContext } from '../provider.js';
import { readArchive, statPath } from './archive.js';
import { execInContainer, needWaiting } from './boot.js';
import type { Target } from './container.js';
import { scriptArgv } from './supervisor.js';

/** The first dotted number that `NAME --version` prints, such as `20.20.2` for Node. */
const VERSION = /\d+(?:\.\d+)+(?:-[\w.]+)?/;

/** Reports on what any of the pins name. The runtime id is the image's id, which is the hash of its content. */
export async function handshake(target: Target, pins: readonly Pin[], count: CallContext['count']): Promise<Handshake> {
  const named = (part: 'tools' | 'assets'): string[] => [
    ...new Set(pins.flatMap((pin) => Object.keys(pin[part] ?? {}))),
  ];
  const { container } = await needWaiting(target);
  const assets = await digestAssets(target, named('assets'), count);
  const tools: [string, string][] = [];
  for (const name of named('tools')) {
    const { exitCode, output } = await execInContainer(target, scriptArgv('toolVersion', name));
    const version = VERSION.exec(output)?.[0];
    if (exitCode === 0 && version) tools.push([name, version]);
  }
  return { runtimeId: container.Image, tools: Object.fromEntries(tools), assets };
}

/** The engine reads the files, so no program in the container has a say. A missing file is left out. */
export async function digestAssets(
  target: Target,
  paths: readonly string[],
  count: CallContext['count'],
): Promise<Record<string, string>> {
  const digests: [string, string][] = [];
  for (const path of paths) {
    const link = await statPath(target, path);
    const real = link?.kind === 'symlink' ? link.linkTarget : path;
    const stat = real === path ? link : await statPath(target, real);
    if (stat?.kind !== 'file') continue;
    count('asset.read', path);
    const hash = createHash('sha256');
    for await (const { body } of readArchive(target, real)) for await (const piece of body) hash.update(piece);
    digests.push([path, hash.digest('hex')]);
  }
  return Object.fromEntries(digests);
}
