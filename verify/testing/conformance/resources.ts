import type { Intent, Page, Provider, Query, Secrets } from '../../../backends/provider.js';
import type { Resource } from '../../../events/resource.js';
import { messageOf } from '../../../util/message-of.js';
import { Caller, CallFailed, settle } from './caller.js';
import type { ProviderCheckOptions } from './options.js';
import { demand, type Rule } from './rules.js';

const MAX_PAGES = 1000;

export interface Made {
  readonly id: string;
  readonly intent: Intent;
  readonly secrets?: Secrets;
}

export interface Listing {
  readonly resources: readonly Resource[];
  readonly complete: boolean;
}

/** Makes resources for the rules, and remembers every one so that it can remove them all. */
export class Resources extends Caller {
  readonly provider: Provider;
  readonly #ids = new Set<string>();
  readonly #unanswered = new Set<Intent>();

  constructor(provider: Provider, options: ProviderCheckOptions) {
    super(provider, options);
    this.provider = provider;
  }

  async create(intent = this.intent()): Promise<Made> {
    try {
      const answer = await this.call('create', (context) => this.provider.create(intent, context));
      demand(typeof answer?.id === 'string' && answer.id !== '', 'create gave no id');
      this.#ids.add(answer.id);
      return { ...answer, intent };
    } catch (error) {
      this.#unanswered.add(intent);
      throw error;
    }
  }

  /** Creates, and waits out the read lag that the provider states. */
  async createVisible(intent?: Intent): Promise<Made> {
    const made = await this.create(intent);
    const seen = await this.afterLag(() => this.inspect(made.id), Boolean);
    if (seen) return made;
    // The suite's final cleanup would take a resource that reads do not show yet for gone, and leave it behind.
    await this.until(() => this.inspect(made.id), Boolean);
    throw new Error(`inspect found no ${made.id} after its create; if reads lag, state "readLagMs"`);
  }

  afterLag<T>(read: () => Promise<T>, done: (value: T) => boolean): Promise<T> {
    return this.until(read, done, this.provider.readLagMs ?? 0);
  }

  inspect(id: string): Promise<Resource | null> {
    return this.call('inspect', (context) => this.provider.inspect(id, context));
  }

  delete(id: string, revision: string | null): Promise<'accepted' | 'not-found'> {
    return this.call('delete', (context) => this.provider.delete(id, revision, context));
  }

  async list(query: Query, params = this.params): Promise<Listing> {
    const resources: Resource[] = [];
    let complete = true;
    let cursor: string | null = null;
    for (let pages = 0; pages < MAX_PAGES; pages++) {
      const from: string | null = cursor;
      const page: Page = await this.call('list', (context) => this.provider.list(query, from, { ...context, params }));
      resources.push(...page.resources);
      complete &&= page.complete;
      if (page.next === null) return { resources, complete };
      cursor = page.next;
    }
    throw new Error(`the listing had not ended after ${MAX_PAGES} pages`);
  }

  /** The entries with the intent's exact name. */
  async search({ name, labels }: Intent): Promise<Listing> {
    const { resources, complete } = await this.list({ name, labels });
    return { resources: resources.filter((resource) => resource.name === name), complete };
  }

  async remove(id: string): Promise<void> {
    const sendDelete = async (): Promise<unknown> => {
      const present = await this.inspect(id);
      return present && settle(this.delete(id, present.revision));
    };
    const answer = await this.until(sendDelete, (sent) => !(sent instanceof CallFailed && sent.kind === 'stale'));
    if (answer instanceof CallFailed) throw answer;
    const left = await this.until(
      () => this.inspect(id),
      (resource) => resource === null,
    );
    demand(left === null, `${id} was still present ${this.patienceMs} ms after its delete`);
  }

  /** The rule that removes all that the suite made. It runs last, even if other rules are broken. */
  cleanupRule(): Rule {
    const check = async (): Promise<void> => {
      const problems: string[] = [];
      const note = (what: string) => (error: unknown) => problems.push(`${what} may be left: ${messageOf(error)}`);
      // Reads may not show the last create yet, and one that failed may have landed.
      await this.sleep(this.provider.readLagMs ?? 0);
      for (const intent of this.#unanswered) {
        await this.search(intent).then(({ resources }) => {
          for (const { id } of resources) this.#ids.add(id);
        }, note(intent.name));
      }
      for (const id of this.#ids) await this.remove(id).catch(note(id));
      demand(problems.length === 0, problems.join('; '));
    };
    return { rule: 'nothing-is-left', promise: 'Everything that the suite made can be removed.', check };
  }
}
