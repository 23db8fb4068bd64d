import { CloseoutError } from '../events/errors.js';
import { formatVersion } from '../events/event.js';
import type { Head, LogPage, Summary } from './store.js';

export function tooNew(store: string, found: number): CloseoutError {
  const what = `The store ${store} has format ${found}, and this closeout reads up to format ${formatVersion}.`;
  return new CloseoutError('store-too-new', `${what} Upgrade closeout. Nothing was changed.`);
}

export function damagedStream(cause: unknown): CloseoutError {
  const what = "The run's stored events do not end where its head says, so nothing was appended.";
  return new CloseoutError('damaged', `${what} Run \`closeout audit\`.`, { cause });
}

type Flag = boolean | 0 | 1;

/** A head as both databases select it. */
export type HeadRow = [
  stream: string,
  seq: number,
  hash: string,
  summary: string | null,
  open: Flag,
  holder: string | null,
  expired: Flag,
  cancelRequested: Flag,
];

export function headOf([stream, seq, hash, summary, open, holder, expired, cancelRequested]: HeadRow): Head {
  return {
    stream,
    seq,
    hash,
    summary: summary === null ? null : summaryOf(summary, Boolean(open)),
    lease: holder === null ? null : { holder, expired: Boolean(expired) },
    cancelRequested: Boolean(cancelRequested),
  };
}

/** A summary that cannot be read must hide neither its run nor the others. If open, the run needs attention. */
export function summaryOf(text: string, open: boolean): Summary {
  try {
    const summary: Summary = JSON.parse(text);
    if (typeof summary.backend === 'string' && Array.isArray(summary.unconfirmedScopes)) return summary;
  } catch {
    // The summary is damaged. The run's next append replaces it.
  }
  return { backend: '', open, resting: open, dueAt: null, unconfirmedScopes: [], committedMicros: 0 };
}

export type LogRow = [position: number | string, stream: string, seq: number, body: string, hash: string];

export function pageOf(rows: readonly LogRow[], cursor: string | null): LogPage {
  return {
    entries: rows.map(([, stream, seq, body, hash]) => ({ stream, seq, body, hash })),
    cursor: rows.at(-1)?.[0].toString() ?? cursor,
  };
}
