import * as z from 'zod';
import { ProviderError } from '../../events/errors.js';
import type { Params, Resource } from '../../events/resource.js';
import { parseReply, type Token } from '../http.js';
import type { CallContext, Page, Provider } from '../provider.js';
import { callGithub, describe } from './api.js';
import { readPage } from './pages.js';

const MAX_PAGES = 1000;

const ownerSchema = z.object({ id: z.int() });

/** What differs between runners and deploy keys, once they exist. */
export interface Collection {
  readonly token: Token;
  /** The URL of the list that these params select. It throws if they are wrong. */
  urlOf(params: Params): string;
  readonly entry: z.ZodType<Resource>;
  readonly listing: z.ZodType<readonly Resource[]>;
  /** The list takes a `name`. */
  readonly filtersByName: boolean;
}

/** Everything but `create`. An id is GitHub's number, followed by `:NAME` where the list can filter by name. */
export function collectionProvider(collection: Collection): Omit<Provider, 'create'> {
  const { token, urlOf } = collection;

  function list(name: string | undefined, cursor: string | null, { params, signal }: CallContext): Promise<Page> {
    return readPage(cursor, async ({ page, perPage }) => {
      const query = new URLSearchParams({ per_page: String(perPage), page: String(page) });
      if (name !== undefined && collection.filtersByName) query.set('name', name);
      const reply = await callGithub({ method: 'GET', url: `${urlOf(params)}?${query}`, token, signal }, [200]);
      const linksToNext = /rel="next"/.test(reply.headers.get('link') ?? '');
      return { resources: parseReply(reply, collection.listing), linksToNext };
    });
  }

  /** A 404 may only mean that the token lost its permission. A whole listing without the id is what shows absence. */
  async function findListed(id: string, context: CallContext): Promise<Resource | null> {
    let cursor: string | null = null;
    for (let pages = 0; pages < MAX_PAGES; pages++) {
      const page: Page = await list(partsOf(id).name, cursor, context);
      const found = page.resources.find((resource) => resource.id === id);
      if (found) return found;
      if (!page.complete) break;
      if (page.next === null) return null;
      cursor = page.next;
    }
    const message = `GitHub gave 404 for ${id}, but the listing that must confirm it may have skipped entries.`;
    throw new ProviderError('try-later', message, { resourceOnly: true });
  }

  return {
    scope: urlOf({}),
    scopeOf: urlOf,
    oneTimeSecret: true,

    // After a rename or a transfer, another repository can take the name while the first keeps its keys and runners.
    async instance({ params, signal }) {
      const url = urlOf(params).replace(/\/(keys|actions\/runners)$/, '');
      const reply = await callGithub({ method: 'GET', url, token, signal }, [200]);
      return `GitHub id ${parseReply(reply, ownerSchema).id}`;
    },

    check(params: Params): void {
      urlOf(params);
    },

    async inspect(id, context) {
      const url = `${urlOf(context.params)}/${partsOf(id).number}`;
      const reply = await callGithub({ method: 'GET', url, token, signal: context.signal }, [200, 404]);
      return reply.status === 200 ? parseReply(reply, collection.entry) : findListed(id, context);
    },

    async list({ name, labels }, cursor, context) {
      const page = await list(name, cursor, context);
      const wanted = (entry: Resource): boolean =>
        name === undefined ? entry.labels.owner === labels.owner : entry.name === name;
      return { ...page, resources: page.resources.filter(wanted) };
    },

    async delete(id, _revision, context) {
      const url = `${urlOf(context.params)}/${partsOf(id).number}`;
      const reply = await callGithub({ method: 'DELETE', url, token, signal: context.signal }, [204, 404, 422]);
      if (reply.status === 204) return 'accepted';
      // GitHub keeps a runner that has a job, and takes up to 15 minutes to notice that its host has died.
      if (reply.status === 422) throw new ProviderError('try-later', describe(reply), { resourceOnly: true });
      if ((await findListed(id, context)) === null) return 'not-found';
      throw new ProviderError('refused', `${describe(reply)} It is still listed: check that the token may write.`);
    },
  };
}

function partsOf(id: string): { readonly number: string; readonly name: string | undefined } {
  const [, number, name] = /^(\d+)(?::(.*))?$/s.exec(id) ?? [];
  if (number === undefined) {
    throw new ProviderError('refused', `${JSON.stringify(id)} is not an id that this provider gave.`);
  }
  return { number, name };
}
