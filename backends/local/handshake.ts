import { execFile } from 'node:child_process';
import { isAbsolute } from 'node:path';
import { promisify } from 'node:util';
import { CloseoutError, ProviderError, refuseUnknown } from '../../events/errors.js';
import { type Handshake, type Pin, pinMismatches } from '../../events/report.js';
import { pinned, versionIn } from '../pins.js';
import type { CallContext } from '../provider.js';
import { digestAssets } from '../supervisor/assets.js';
import { findProgram, inheritedEnv } from './programs.js';
import { findToolchains } from './toolchains.js';

/** Reports on the tools and assets that any of the pins name. What cannot be found is left out. */
export async function handshake(runtimeId: string, pins: readonly Pin[], context: CallContext): Promise<Handshake> {
  const named = pinned(pins);
  // Asset paths must be absolute: the supervisor checks them again from another folder, and perhaps for another
  // controller.
  const relative = named.assets.find((path) => !isAbsolute(path));
  if (relative !== undefined) throw new ProviderError('refused', `Pin the asset "${relative}" by its absolute path.`);
  const tools: [string, string][] = [];
  for (const name of named.tools) {
    const version = await versionOf(name, context.signal);
    if (version !== undefined) tools.push([name, version]);
  }
  const assets = await digestAssets(named.assets, (path) => context.count('asset.read', path));
  return { runtimeId, tools: Object.fromEntries(tools), assets };
}

/**
 * The first of the three checks of baked assets. Call it from the script that builds a machine or an image, with
 * the SHA-256 digests that your source pins, by path. It throws, naming each asset that is missing or different.
 */
export async function checkBakedAssets(
  assets: Readonly<Record<string, string>>,
  options: { readonly count?: (operation: string, subject: string) => void } = {},
): Promise<void> {
  refuseUnknown('checkBakedAssets', options, ['count']);
  const found = await digestAssets(Object.keys(assets), (path) => options.count?.('asset.read', path));
  const mismatches = pinMismatches({ assets }, { assets: found });
  if (mismatches.length === 0) return;
  throw new CloseoutError('damaged', `${mismatches.join('; ')}. Fetch the assets again, or update the pin.`);
}

async function versionOf(name: string, signal: AbortSignal): Promise<string | undefined> {
  // This runs outside any sandbox, so a pin may name only what the caller's PATH offers.
  const program = name.includes('/') ? undefined : findProgram(name);
  if (!program) return undefined;
  try {
    const env = { ...inheritedEnv(), ...findToolchains().env, HOME: process.env.HOME };
    const running = promisify(execFile)(program, ['--version'], { cwd: '/', env, signal, killSignal: 'SIGKILL' });
    running.child.stdin?.end();
    const { stdout, stderr } = await running;
    return versionIn(`${stdout}\n${stderr}`);
  } catch {
    signal.throwIfAborted();
    return undefined;
  }
}
