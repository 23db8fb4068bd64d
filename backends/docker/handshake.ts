import { createHash } from 'node:crypto';
import * as z from 'zod';
import type { Handshake, Pin } from '../../events/report.js';
import { pinned, versionIn } from '../pins.js';
import type { CallContext } from '../provider.js';
import { readArchive, statPath } from './archive.js';
import { execInContainer, needWaiting } from './boot.js';
import type { Target } from './container.js';
import { orNull } from './engine.js';
import { scriptArgv, UNSTAGED } from './supervisor.js';

const imageSchema = z.object({ RepoDigests: z.array(z.string()).nullish() });

/** Reports on what any of the pins name. */
export async function handshake(target: Target, pins: readonly Pin[], context: CallContext): Promise<Handshake> {
  const named = pinned(pins);
  const { container } = await needWaiting(target);
  const assets = await digestAssets(target, named.assets, context.count);
  const tools: [string, string][] = [];
  for (const name of named.tools) {
    const { exitCode, output } = await execInContainer(target, scriptArgv('toolVersion', name, UNSTAGED));
    const version = versionIn(output);
    if (exitCode === 0 && version) tools.push([name, version]);
  }
  const pinnedId = pins.findLast((pin) => pin.runtimeId !== undefined)?.runtimeId;
  const runtimeId = await runtimeIdOf(target, container.Image, pinnedId, context);
  return { runtimeId, tools: Object.fromEntries(tools), assets };
}

/**
 * The image's id, or its digest in a registry if that is what is pinned. The containerd image store takes that digest
 * for the id, and other stores the hash of the image's configuration, so only the digest fits every engine.
 */
async function runtimeIdOf(
  { engine, signal }: Target,
  id: string,
  pinned: string | undefined,
  context: CallContext,
): Promise<string> {
  if (pinned === undefined || pinned === id) return id;
  const image = await orNull(engine.json('GET', `/images/${id}/json`, imageSchema, { signal }));
  const digests = (image?.RepoDigests ?? []).map((name) => name.slice(name.indexOf('@') + 1));
  if (digests.includes(pinned)) return pinned;
  if (digests[0])
    context.progress(`an image's id differs between engines; a pin of its digest fits all: ${digests[0]}`);
  return id;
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
