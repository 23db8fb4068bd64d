import { ProviderError } from 'closeout';

/** Says what a failed reply means for the resource. */
function sorted({ status, headers, body }) {
  const message = `The database service gave ${status} (${body.code})`;
  if (status === 412) return new ProviderError('stale', message);
  if (status === 429) {
    const retryAfterMs = Number(headers.get('retry-after')) * 1000 || undefined;
    return new ProviderError('try-later', message, { retryAfterMs });
  }
  // After a server's error, the call may have taken effect.
  return new ProviderError(status >= 400 && status < 500 ? 'refused' : 'unknown', message);
}

function resourceOf({ id, name, labels, version }) {
  return { id, name, labels, revision: String(version) };
}

/** @returns {import('closeout').Provider} */
export function databaseProvider(url) {
  // What fetch throws is left alone: an error that is not sorted counts as unknown.
  async function send(path, init) {
    const response = await fetch(`${url}/databases${path}`, init);
    const body = await response.json();
    if (response.ok) return body;
    // Only this code means absence. The service also gives 404 for a missing permission.
    if (response.status === 404 && body.code === 'no-such-database') return null;
    throw sorted({ status: response.status, headers: response.headers, body });
  }

  return {
    scope: url,
    idempotentCreate: true,
    oneTimeSecret: true,

    async create({ name, labels, idempotencyKey }, { signal }) {
      const headers = { 'content-type': 'application/json', 'idempotency-key': idempotencyKey };
      const body = JSON.stringify({ name, labels });
      const { id, password } = await send('', { method: 'POST', headers, body, signal });
      return { id, secrets: { env: { DATABASE_PASSWORD: password } } };
    },

    async inspect(id, { signal }) {
      const database = await send(`/${encodeURIComponent(id)}`, { signal });
      return database && resourceOf(database);
    },

    async list({ labels }, cursor, { signal }) {
      const query = new URLSearchParams({ owner: labels.owner, after: cursor ?? '' });
      const { items, after } = await send(`?${query}`, { signal });
      return { resources: items.map(resourceOf), next: after, complete: true };
    },

    async delete(id, revision, { signal }) {
      const headers = revision === null ? {} : { 'if-match': revision };
      const answer = await send(`/${encodeURIComponent(id)}`, { method: 'DELETE', headers, signal });
      return answer ? 'accepted' : 'not-found';
    },
  };
}
