import type { Plan } from '../../events/request.js';
import type { FakeFile, FakeProvider } from '../../fake-backend/provider-state.js';
import { wordFor } from '../../fake-backend/world-host.js';
import { createPlan } from '../../machines/plan.js';
import { now } from './time.js';

/** A set of resources to verify, with what each provider states. */
export interface Model {
  /** Each has `dependsOn`. With no `host`, the task is the caller's own use of them. */
  readonly providers: Readonly<Record<string, FakeProvider>>;
  readonly interactive?: boolean;
  /** The request asks for a retry. The search then tells apart closed runs that differ only in their outcome. */
  readonly retry?: boolean;
  /** The interactive task is a session, which ends when it is idle or does not. */
  readonly session?: 'idles' | 'stays';
  readonly checkpoint?: 'always' | 'failure';
}

/** The retry bound of the proof. */
export const tries = 2;
export const deadlineMs = 120_000;
export const maxBytes = 100;

export const files: Readonly<Record<string, FakeFile>> = { 'report.json': '{}', 'extra.log': 'log' };

/** One required artifact and one optional one, so that both orders and both kinds of loss are met. */
export const artifacts = [
  { path: 'report.json', required: true, maxBytes },
  { path: 'extra.log', required: false, maxBytes },
];

export function planOf({ providers, interactive, retry, checkpoint, session }: Model): Plan {
  return createPlan({
    runId: 'run-1',
    owner: 'proof',
    now,
    lateChargeMicros: 7,
    request:
      providers.host === undefined
        ? { phases: [], deadlineMs }
        : {
            phases: interactive ? [] : [{ name: 'task', argv: ['task'] }],
            deadlineMs,
            artifacts: artifacts.map((spec) => ({ ...spec, sha256: wordFor(files[spec.path] ?? '') })),
            retry,
            session: session && { idleMs: session === 'idles' ? 1 : null },
            checkpoint: checkpoint && { when: checkpoint, maxBytes: 10 * maxBytes },
            pin: { runtimeId: 'fake-runtime-1' },
          },
    resources: Object.entries(providers).map(([resource, traits]) => ({
      resource,
      kind: traits.shared ? 'shared' : 'owned',
      dependsOn: traits.dependsOn,
      deleteAfter: traits.deleteAfter,
      namesInstance: traits.namesInstance,
      readsInBulk: traits.readsInBulk,
      microsPerHour: 1000,
      idempotentCreate: !traits.shared && (traits.idempotentCreate ?? true),
      oneTimeSecret: traits.oneTimeSecret,
      readLagMs: traits.readLagMs,
      createWindowMs: traits.createWindowMs,
      tries: traits.tries ?? tries,
    })),
  });
}
