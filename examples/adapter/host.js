import { buffer } from 'node:stream/consumers';
import { ProviderError } from 'closeout';
import { hostFrom } from 'closeout/host';

/** Says what a failed reply means for the sandbox. */
function sorted(status, code) {
  const message = `The sandbox service gave ${status} (${code})`;
  if (status === 412) return new ProviderError('stale', message);
  if (status === 429) return new ProviderError('try-later', message);
  // After a server's error, the call may have taken effect.
  return new ProviderError(status < 500 ? 'refused' : 'unknown', message);
}

export function sandboxHost({ url, token, folder }) {
  // What fetch throws is left alone: an error that is not sorted counts as unknown.
  async function send(method, path, { signal }, { body, headers, mayBeGone } = {}) {
    const init = { method, body, signal, headers: { ...headers, authorization: `Bearer ${token}` } };
    const response = await fetch(`${url}/sandboxes${path}`, init);
    if (response.ok) return response;
    const { code } = await response.json();
    // Only this code means absence. The service also gives 404 for a missing permission.
    if (mayBeGone && code === 'no-such-sandbox') return null;
    throw sorted(response.status, code);
  }
  const ask = async (...request) => (await send(...request))?.json() ?? null;
  const at = (id) => `/${encodeURIComponent(id)}`;
  const file = (id, path) => `${at(id)}/file?${new URLSearchParams({ path })}`;
  const resourceOf = ({ id, name, labels, version }) => ({ id, name, labels, revision: String(version) });

  const provider = {
    scope: url,
    idempotentCreate: true,
    async create({ name, labels, idempotencyKey }, context) {
      const headers = { 'idempotency-key': idempotencyKey };
      const { id } = await ask('POST', '', context, { headers, body: JSON.stringify({ name, labels }) });
      return { id };
    },
    async inspect(id, context) {
      const sandbox = await ask('GET', at(id), context, { mayBeGone: true });
      return sandbox && resourceOf(sandbox);
    },
    async list({ labels }, cursor, context) {
      const query = new URLSearchParams({ owner: labels.owner, after: cursor ?? '' });
      const { items, after } = await ask('GET', `?${query}`, context);
      return { resources: items.map(resourceOf), next: after, complete: true };
    },
    async delete(id, revision, context) {
      const headers = revision === null ? {} : { 'if-match': revision };
      return (await ask('DELETE', at(id), context, { headers, mayBeGone: true })) ? 'accepted' : 'not-found';
    },
  };

  return hostFrom(provider, {
    async run(id, argv, context) {
      const { exitCode, stdout, stderr } = await ask('POST', `${at(id)}/exec`, context, { body: JSON.stringify(argv) });
      return { exitCode, stdout: Buffer.from(stdout, 'base64'), stderr: Buffer.from(stderr, 'base64') };
    },
    upload: async (id, path, bytes, context) => ask('PUT', file(id, path), context, { body: await buffer(bytes) }),
    download: async (id, path, context) => (await send('GET', file(id, path), context)).body,
    // These sandboxes share a file system. One that has its own needs no root.
    root: (id) => `${folder}/${id}/closeout`,
  });
}
