/** The orphan that a sweep's event is about. */
export interface Orphan {
  readonly backend: string;
  readonly resource: string;
  readonly scope: string;
  readonly id: string;
  /** The run that its labels name, which the log may never have heard of. */
  readonly run: string | null;
}

/** The types of event in a sweep's stream, with what each means. */
export const sweepEventTypes = {
  'sweep.deleteSent': 'An orphan is expired, idle and fully matching, so its delete was sent',
  'sweep.removed': 'A read showed that the orphan is gone',
  'sweep.unconfirmed': 'No read showed that the orphan is gone',
} as const;

/** An event of a sweep. Its `runId` is the id of the sweep's own stream, which starts with `$sweep-`. */
export interface SweepEvent {
  readonly v: number;
  readonly runId: string;
  readonly seq: number;
  readonly at: string;
  readonly type: keyof typeof sweepEventTypes;
  readonly data: Orphan & { readonly detail: string | null };
  readonly transitions: readonly [];
  readonly hash: string;
}
