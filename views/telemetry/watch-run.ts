import {
  type Attributes,
  type Counter,
  context,
  type Histogram,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import type { Draft } from 'immer';
import type { Command, Reply } from '../../events/command.js';
import { CloseoutError } from '../../events/errors.js';
import type { RunEvent } from '../../events/event.js';
import type { RunObserver } from '../../events/observer.js';
import { planAfter } from '../../events/placement.js';
import type { Plan } from '../../events/request.js';
import { assembleRecord, type Facts, factsProjection } from '../../projections/completion.js';
import type { RunRecord } from '../../projections/record.js';
import { reportWords } from '../late-report.js';
import { cicdResult, cicdRun, resultOf } from './cicd.js';

export interface Instruments {
  readonly tracer: Tracer;
  readonly closedRuns: Counter;
  readonly callDuration: Histogram;
  readonly lifetime: Histogram;
}

/** A record's statuses as attributes. Each has a closed set of values, so a metric can carry them. */
function answersOf({ backend, task, artifacts, cleanup }: RunRecord): Attributes {
  return {
    'closeout.backend': backend,
    'closeout.task.outcome': task.outcome ?? 'none',
    'closeout.task.reason': task.reason ?? 'none',
    'closeout.artifacts.status': artifacts.status,
    'closeout.cleanup.status': cleanup.status,
  };
}

function errorTypeOf({ phase, task, artifacts, cleanup }: RunRecord): string {
  if (phase === 'needs-reconciliation') return phase;
  return task.reason ?? (artifacts.status === 'missing' ? 'artifacts-missing' : cleanup.status);
}

function markFailed(span: Span, type: string, message = type): void {
  span.setAttribute('error.type', type).setStatus({ code: SpanStatusCode.ERROR, message });
}

/** One driver's time with a run, as a span with a child for each call. */
export class RunWatcher implements RunObserver {
  readonly #instruments: Instruments;
  readonly #span: Span;
  #run: { plan: Plan; readonly facts: Facts; readonly requestedAt: string; updatedAt: string } | undefined;

  constructor(instruments: Instruments, runId: string, history: readonly RunEvent[]) {
    this.#instruments = instruments;
    const attributes = { ...cicdRun(runId), 'closeout.run.id': runId, 'closeout.run.resumed': history.length > 0 };
    this.#span = instruments.tracer.startSpan('closeout run', { attributes });
    // Earlier events only build up the state. The driver that committed them has already reported them.
    for (const event of history) this.#fold(event);
  }

  #fold(event: RunEvent): void {
    if (event.type === 'run.requested') {
      const plan = event.data;
      this.#run = { plan, facts: factsProjection.initial(plan), requestedAt: event.at, updatedAt: event.at };
    }
    if (this.#run === undefined) return;
    this.#run.plan = planAfter(this.#run.plan, event);
    factsProjection.apply(this.#run.facts as Draft<Facts>, event, this.#run.plan);
    this.#run.updatedAt = event.at;
  }

  readonly record = (): RunRecord | undefined =>
    this.#run && assembleRecord(this.#run.plan, this.#run.facts, this.#run.requestedAt, this.#run.updatedAt);

  #attributesOf(resource: string): Attributes {
    return { 'closeout.backend': this.#run?.plan.request.backend, 'closeout.resource': resource };
  }

  /** What an event says that no move of the chart, and no call's span, does. */
  #detailsOf({ type, data }: RunEvent): Attributes | undefined {
    if (type === 'task.sessionCallFailed') return { 'closeout.call': data.call, 'error.type': data.error.kind };
    if (type !== 'resource.deferred') return undefined;
    const record = this.record();
    return {
      'closeout.waiting.for': [...(record?.cleanup.resources[data.name]?.waitingFor ?? [])],
      'closeout.waiting.until': record?.expiresAt,
    };
  }

  event(event: RunEvent): void {
    this.#fold(event);
    const details = this.#detailsOf(event);
    if (event.transitions.length > 0 || details !== undefined) {
      const moves = event.transitions.map(({ region, to }) => `${region}.${to}`);
      this.#span.addEvent(event.type, { 'closeout.event.seq': event.seq, 'closeout.event.states': moves, ...details });
    }
    if (event.type === 'resource.seenAbsent') {
      const lifetimeMs = this.#run?.facts.usage.resources[event.data.name]?.lifetimeMs ?? 0;
      this.#instruments.lifetime.record(lifetimeMs / 1000, this.#attributesOf(event.data.name));
    }
    const closed = event.type === 'usage.released' && this.record();
    if (closed) this.#instruments.closedRuns.add(1, answersOf(closed));
  }

  call({ resource, call }: Command, scope: string): (reply: Reply) => void {
    const instance = this.#run?.facts.cleanup[resource]?.record.instance ?? undefined;
    const attributes = { ...this.#attributesOf(resource), 'closeout.call': call };
    const startedMs = performance.now();
    const span = this.#instruments.tracer.startSpan(
      `${resource}.${call}`,
      { kind: SpanKind.CLIENT, attributes: { ...attributes, 'closeout.scope': scope, 'closeout.instance': instance } },
      trace.setSpan(context.active(), this.#span),
    );
    return (reply) => {
      const error = reply.kind === 'failed' ? reply.error : undefined;
      if (error) markFailed(span, error.kind, error.message);
      span.end();
      const seconds = (performance.now() - startedMs) / 1000;
      this.#instruments.callDuration.record(seconds, error ? { ...attributes, 'error.type': error.kind } : attributes);
    };
  }

  stopped(error: unknown): void {
    const record = this.record();
    if (record) {
      this.#span.setAttributes({
        ...answersOf(record),
        'closeout.run.phase': record.phase,
        'closeout.task.threw': record.task.threw,
        'closeout.task.late_report': record.task.lateReport ? reportWords(record.task.lateReport) : undefined,
        'closeout.usage.missing': [...record.usage.missing],
      });
      // A run that is left to another driver has no result yet.
      if (record.usage.status !== 'estimated' || record.phase === 'needs-reconciliation') {
        this.#span.setAttributes(cicdResult(record));
        if (!['success', 'cancellation'].includes(resultOf(record))) markFailed(this.#span, errorTypeOf(record));
      }
    }
    // Nothing has removed secrets from this error's text, so only its kind is given.
    if (error !== undefined) markFailed(this.#span, error instanceof CloseoutError ? error.code : '_OTHER');
    this.#span.end();
  }
}
