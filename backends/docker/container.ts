import * as z from 'zod';
import { ProviderError } from '../../events/errors.js';
import type { Backoff } from '../../util/backoff.js';
import { poll } from '../poll.js';
import { type Engine, EngineError, orNull } from './engine.js';

/** One container, for the length of one call. */
export interface Target {
  readonly engine: Engine;
  readonly id: string;
  readonly signal: AbortSignal;
}

const POLL: Backoff = { firstMs: 5, maxMs: 25 };

export const labelsSchema = z.record(z.string(), z.string()).nullish();

const containerSchema = z.object({
  Id: z.string(),
  Name: z.string(),
  Image: z.string(),
  Config: z.object({ Labels: labelsSchema, User: z.string().optional() }),
  HostConfig: z.object({ Memory: z.number().nullish(), NetworkMode: z.string().nullish() }).optional(),
  Mounts: z
    .array(z.object({ Type: z.string(), Name: z.string().optional(), Destination: z.string().optional() }))
    .nullish(),
  State: z.object({
    Status: z.string(),
    ExitCode: z.int(),
    OOMKilled: z.boolean(),
    StartedAt: z.string(),
    FinishedAt: z.string(),
  }),
});

const listingSchema = z.array(
  z.object({ Id: z.string(), Names: z.array(z.string()), Labels: labelsSchema, State: z.string() }),
);

export type Container = z.infer<typeof containerSchema>;

/**
 * The engine's many statuses as three. `stopping` is alive: Podman says it for as long as the task runs under the
 * engine's stop timer, although it then claims that the container is not running.
 */
export function lifecycleOf(status: string): 'created' | 'alive' | 'ended' {
  if (['created', 'configured', 'initialized'].includes(status)) return 'created';
  return ['exited', 'stopped', 'dead', 'removing'].includes(status) ? 'ended' : 'alive';
}

export function pathOf({ id }: Target, action = ''): string {
  return `/containers/${encodeURIComponent(id)}${action}`;
}

export function listContainers(
  engine: Engine,
  filters: Readonly<Record<string, readonly string[]>>,
  signal: AbortSignal,
): Promise<z.infer<typeof listingSchema>> {
  const query = { all: true, filters: JSON.stringify(filters) };
  return engine.json('GET', '/containers/json', listingSchema, { query, signal });
}

/** Null only if the container does not exist. */
export async function findContainer(target: Target): Promise<Container | null> {
  const { engine, id, signal } = target;
  const container = await orNull(engine.json('GET', pathOf(target, '/json'), containerSchema, { signal }));
  // The engine also answers for a container that is merely named like this id.
  if (container?.Id === id) return container;
  // A gateway or an unknown route gives 404 too, so a listing has to agree.
  const listed = await listContainers(engine, { id: [id] }, signal);
  if (!listed.some(({ Id }) => Id === id)) return null;
  throw new ProviderError('unknown', `The engine lists container ${id}, but cannot inspect it.`, {
    resourceOnly: true,
  });
}

/** Docker has failed halfway to remove the container. Its log is lost, and so is any part of its files. */
export class HalfRemoved extends ProviderError {
  constructor({ id }: Target) {
    super('refused', `Container ${id} is half removed.`, { resourceOnly: true });
  }
}

export async function needContainer(target: Target): Promise<Container> {
  const container = await findContainer(target);
  if (!container) throw new ProviderError('refused', `Container ${target.id} no longer exists.`);
  if (container.State.Status === 'dead') throw new HalfRemoved(target);
  return container;
}

/** Asks the engine again and again, until `look` gives something other than undefined or the call is aborted. */
export function pollEngine<Value>({ signal }: Target, look: () => Promise<Value | undefined>): Promise<Value> {
  return poll(look, POLL, signal);
}

/** Signals process 1, if it still runs. */
export async function signalContainer(target: Target, name: string): Promise<void> {
  try {
    await target.engine.status('POST', pathOf(target, '/kill'), { query: { signal: name }, signal: target.signal });
  } catch (error) {
    // Engines differ in the status that they give for a container that has just ended.
    const container = error instanceof EngineError ? await findContainer(target) : undefined;
    if (container === undefined || (container && lifecycleOf(container.State.Status) === 'alive')) throw error;
  }
}

/** Waits until the container has ended, or for `waitMs` at most. */
export async function awaitEnd(target: Target, waitMs = Number.POSITIVE_INFINITY): Promise<void> {
  const timeout = new AbortController();
  const timer = Number.isFinite(waitMs) ? setTimeout(() => timeout.abort(), waitMs) : undefined;
  const signal = AbortSignal.any([target.signal, timeout.signal]);
  try {
    await target.engine.status('POST', pathOf(target, '/wait'), { query: { condition: 'not-running' }, signal });
  } catch (error) {
    if (!timeout.signal.aborted) throw error;
  } finally {
    clearTimeout(timer);
  }
}
