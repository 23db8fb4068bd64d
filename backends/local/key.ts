import { generateKeyPairSync } from 'node:crypto';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { ProviderError, refuseUnknown } from '../../events/errors.js';
import type { Provider } from '../provider.js';
import { CREATE_WINDOW_MS, Registry } from './registry.js';
import { resolveRoot, scopeOfRoot } from './root.js';

/** Options of {@link localKey}. */
export interface LocalKeyOptions {
  /** The folder that holds the keys. Default: `sandboxes` in the state folder. */
  readonly root?: string;
}

/**
 * A fresh OpenSSH ed25519 key for one run. Its id is the path of the private key, which the task finds in
 * `CLOSEOUT_KEY_FILE`. The public key is at the same path with `.pub` added.
 */
export function localKey(options: LocalKeyOptions = {}): Provider {
  refuseUnknown('localKey', options, ['root']);
  const root = resolveRoot(options.root);
  const registry = new Registry(root, '.key');
  return {
    scope: scopeOfRoot(root),
    createWindowMs: CREATE_WINDOW_MS,
    check(params) {
      const [name] = Object.keys(params);
      if (name !== undefined) throw new ProviderError('refused', `The local key takes no params, but got "${name}".`);
    },
    async create(intent) {
      const { privateKey, publicKey } = await generateKey(intent.name);
      const id = await registry.register(intent);
      await writeFile(`${id}.pub`, publicKey, { mode: 0o644, flag: 'wx' });
      await writeFile(id, privateKey, { mode: 0o600, flag: 'wx' });
      return { id };
    },
    inspect: async (id) => registry.read(id),
    list: (query) => registry.list(query),
    delete: (id, revision) =>
      registry.remove(id, revision, async () => {
        for (const path of [id, `${id}.pub`]) await rm(path, { force: true, recursive: true });
      }),
    async secrets(id) {
      registry.require(id);
      const content = await readFile(id, 'utf8');
      if (content === '') throw new ProviderError('refused', `The create of ${id} was cut short, so it holds no key.`);
      return { files: { CLOSEOUT_KEY_FILE: { content, localPath: id } } };
    },
  };
}

async function generateKey(comment: string): Promise<{ privateKey: string; publicKey: string }> {
  const { default: sshpk } = await import('sshpk');
  const { d = '', x = '' } = generateKeyPairSync('ed25519').privateKey.export({ format: 'jwk' });
  // Given the raw parts, sshpk does not derive the public half again in JavaScript, which is slow.
  const parts = [
    { name: 'A' as const, data: Buffer.from(x, 'base64url') },
    { name: 'k' as const, data: Buffer.from(d, 'base64url') },
  ];
  const key = new sshpk.PrivateKey({ type: 'ed25519', parts, comment } as never);
  return { privateKey: key.toString('openssh'), publicKey: `${key.toPublic().toString('ssh')}\n` };
}
