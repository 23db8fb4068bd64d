import { randomUUID } from 'node:crypto';
import { refuseUnknown } from '../../events/errors.js';
import { type OtherRuns, refusalOf } from '../admission.js';
import { checkAppend, checkLimit, positionOf, storeClosed } from '../checks.js';
import type { Append, AppendResult, Entry, Head, HeadQuery, Store, Summary } from '../store.js';
import { memoryBlobs } from './blobs.js';

interface Stream {
  readonly id: string;
  /** Its place among the streams, oldest first. */
  readonly ordinal: number;
  readonly entries: Entry[];
  summary: Summary | null;
  lease: { readonly holder: string; readonly until: number } | null;
}

/** A store that lasts as long as the process, for tests and simulations. It sets no timer, and `now` is its clock. */
export function memoryStore(options: { now?: () => number } = {}): Store {
  refuseUnknown('memoryStore', options, ['now']);
  const now = options.now ?? (() => Date.now());
  const owner = randomUUID();
  const log: (Entry & { stream: string })[] = [];
  const streams = new Map<string, Stream>();
  const oldestFirst: Stream[] = [];
  const renewedUntil = new Map<string, number>();
  const [open, unconfirmed, cancelled] = [new Set<Stream>(), new Set<Stream>(), new Set<Stream>()];
  let totalMicros = 0;
  let closed = false;

  const others: OtherRuns = {
    unconfirmedIn: (scope) => [...unconfirmed].filter((s) => s.summary?.unconfirmedScopes.includes(scope)).map(idOf),
    committedMicros: () => totalMicros,
  };

  function append(request: Append): AppendResult {
    checkAppend(request);
    const { stream: id, entries, summary, lease, admission } = request;
    const stream = streams.get(id) ?? { id, ordinal: streams.size, entries: [], summary: null, lease: null };
    if (entries[0]?.seq !== stream.entries.length + 1) return { status: 'conflict' };
    const micros = summary?.committedMicros ?? 0;
    if (stream.entries.length === 0) {
      const refusal = admission && refusalOf(admission, micros, others);
      if (refusal) return refusal;
      streams.set(id, stream);
      oldestFirst.push(stream);
    }
    for (const { seq, body, hash } of entries) {
      stream.entries.push({ seq, body, hash });
      log.push({ stream: id, seq, body, hash });
    }
    totalMicros += micros - (stream.summary?.committedMicros ?? 0);
    stream.summary = summary && { ...summary, unconfirmedScopes: [...summary.unconfirmedScopes] };
    stream.lease = lease && { holder: lease.holder, until: now() + lease.ttlMs };
    open[summary?.open ? 'add' : 'delete'](stream);
    unconfirmed[summary?.unconfirmedScopes.length ? 'add' : 'delete'](stream);
    if (!summary?.open) cancelled.delete(stream);
    return { status: 'committed' };
  }

  function headOf(stream: Stream): Head {
    const { id, entries, summary, lease } = stream;
    const until = lease ? Math.max(lease.until, renewedUntil.get(lease.holder) ?? lease.until) : 0;
    return {
      stream: id,
      seq: entries.length,
      hash: entries.at(-1)?.hash ?? '',
      summary,
      lease: lease && { holder: lease.holder, expired: until <= now() },
      cancelRequested: cancelled.has(stream),
    };
  }

  function heads({ of, prefix = '', after, limit }: HeadQuery): Head[] {
    checkLimit(limit);
    const end = after === undefined ? streams.size : (streams.get(after)?.ordinal ?? 0);
    const candidates = of === 'open' ? [...open].sort((a, b) => a.ordinal - b.ordinal) : oldestFirst;
    const found: Head[] = [];
    for (let index = Math.min(end, candidates.length) - 1; index >= 0 && found.length < limit; index--) {
      const stream = candidates[index] as Stream;
      const wanted = stream.ordinal < end && stream.id.startsWith(prefix) && (of === 'streams' || stream.summary);
      if (wanted) found.push(headOf(stream));
    }
    return found;
  }

  function whileOpen<Args extends unknown[], T>(call: (...args: Args) => T): (...args: Args) => Promise<T> {
    return async (...args) => {
      if (closed) throw storeClosed();
      return call(...args);
    };
  }

  return {
    owner: whileOpen(() => owner),
    append: whileOpen(append),
    read: whileOpen(
      (id, afterSeq = 0, limit = Infinity) => streams.get(id)?.entries.slice(afterSeq, afterSeq + limit) ?? [],
    ),
    head: whileOpen((id) => {
      const stream = streams.get(id);
      return stream ? headOf(stream) : null;
    }),
    heads: whileOpen(heads),
    headless: whileOpen(() => []),
    scan: whileOpen((cursor, limit) => {
      checkLimit(limit);
      const position = positionOf(cursor);
      const entries = log.slice(position, position + limit);
      return { entries, cursor: entries.length > 0 ? String(position + entries.length) : cursor };
    }),
    renew: whileOpen(({ holder, ttlMs }) => {
      renewedUntil.set(holder, now() + ttlMs);
    }),
    release: whileOpen((id, holder) => {
      const stream = streams.get(id);
      if (stream?.lease?.holder === holder) stream.lease = null;
    }),
    requestCancel: whileOpen((runId) => {
      const stream = streams.get(runId);
      if (stream?.summary?.open) cancelled.add(stream);
    }),
    cancelRequests: whileOpen((holder) => [...cancelled].filter((s) => s.lease?.holder === holder).map(idOf)),
    blobs: memoryBlobs(),
    async close() {
      closed = true;
    },
  };
}

function idOf(stream: Stream): string {
  return stream.id;
}
