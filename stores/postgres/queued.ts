import { CloseoutError, refuseUnknown } from '../../events/errors.js';
import type { CopyTarget } from '../copy.js';
import { type QueuedStore, runsQueue } from '../queue.js';
import type { Append } from '../store.js';
import { Boss } from './boss.js';
import { openStore } from './open.js';
import { type PostgresOptions, settingsOf, sharedOptions } from './options.js';

/** pg-boss takes a schema name of 50 characters, and its own is the store's with this after it. */
const suffix = '_queue';
const longestSchema = 50 - suffix.length;

function isEnqueued({ entries, lease, summary }: Append): boolean {
  return entries[0]?.seq === 1 && lease === null && summary?.open === true;
}

/**
 * A PostgreSQL store for workers and their producers. `controller.enqueue` on it sends a pg-boss job in the
 * transaction of the run's first event. It needs Node 22.12, and keeps the process alive until it is closed.
 */
export function queuedStore(url: string, options: Omit<PostgresOptions, 'inTransaction'>): QueuedStore & CopyTarget {
  refuseUnknown('queuedStore', options, sharedOptions);
  const { schema, ...timeouts } = settingsOf(options);
  if (schema.length > longestSchema) {
    throw new CloseoutError('bad-request', `The schema of a queued store is ${longestSchema} characters at most.`);
  }
  const store = openStore(url, options, {
    wants: isEnqueued,
    run(client, appends) {
      const jobs = appends.map(({ stream, summary }) => ({ key: stream, group: summary?.backend, data: {} }));
      return boss.insert(runsQueue, jobs, { executeSql: (text, values) => client.query(text, values) });
    },
  });
  const boss = new Boss(url, { schema: schema + suffix, ...timeouts });

  return {
    ...store,
    append: (append) =>
      isEnqueued(append) ? boss.open(runsQueue).then(() => store.append(append)) : store.append(append),
    queue: (name) => boss.queue(name),
    supervise: () => boss.supervise(),
    close: () => store.close().finally(() => boss.close()),
  };
}
