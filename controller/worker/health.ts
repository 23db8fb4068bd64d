import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import type { Backend } from '../../backends/backend.js';
import { badRequest, refuseUnknown } from '../../events/errors.js';
import { policy } from '../../events/policy.js';
import type { Store } from '../../stores/store.js';
import { messageOf } from '../../util/message-of.js';
import { Call, unwatched } from '../calls/call.js';
import { assertAnswering } from '../driving/reach.js';
import { systemClock } from '../runtime/system-clock.js';
import { RunSecrets } from '../task/secrets.js';
import type { Outage, Outages } from './outages.js';

/** Whether a worker can do its work. */
export interface WorkerHealth {
  readonly status: 'ok' | 'outage' | 'stopping';
  readonly outages: readonly Outage[];
}

/** However often the health is asked for, what the worker depends on is asked at most once in this time. */
const standsMs = 1000;
/** An idle worker notices an outage by itself within this time. */
const routineMs = 30_000;

function inTime(work: () => Promise<unknown>): Promise<unknown> {
  return new Call(systemClock, {}, unwatched, new RunSecrets()).within(policy.identifyMs, work);
}

/** Asks the database, the place for bytes and each backend's instances whether they work. */
export class Probes {
  readonly #outages: Outages;
  readonly #probes: ReadonlyMap<string, () => Promise<unknown>>;
  #underWay: Promise<void> | undefined;
  #endedAt = -Infinity;

  constructor(store: Store, backends: readonly Backend[], outages: Outages) {
    const { blobs } = store;
    const unusedId = `health-${randomUUID()}`;
    async function probeBlobs(): Promise<void> {
      await blobs.check?.();
      // A bucket's check stands for a minute, and a read shows nothing about writes.
      if (!outages.list().some(({ of }) => of === 'blobs')) return void (await blobs.getOutput(unusedId));
      await blobs.putOutput(unusedId, Buffer.from('probe'));
      await blobs.remove(unusedId).catch(() => {});
    }
    this.#outages = outages;
    this.#probes = new Map([
      ['database', () => inTime(() => store.head(unusedId))],
      ['blobs', () => inTime(probeBlobs)],
      ...backends.map((one) => [`backend ${one.name}`, () => assertAnswering(systemClock, one)] as const),
    ]);
  }

  /** It never rejects, and takes a few seconds at most. */
  async now(): Promise<void> {
    if (performance.now() < this.#endedAt + standsMs) return;
    this.#underWay ??= this.#probe();
    await this.#underWay;
  }

  async ifDue(): Promise<void> {
    if (this.#outages.list().length > 0 || performance.now() >= this.#endedAt + routineMs) await this.now();
  }

  async #probe(): Promise<void> {
    const outages = this.#outages;
    await Promise.all(
      [...this.#probes].map(([of, probe]) =>
        probe().then(
          () => outages.worked(of),
          (error: unknown) => outages.failed(of, error),
        ),
      ),
    );
    this.#endedAt = performance.now();
    this.#underWay = undefined;
  }
}

export interface HealthServer {
  readonly url: string;
  close(): Promise<void>;
}

/** Answers each request with the health as JSON, and with the status 200 only if it is `ok`. */
export async function serveHealth(
  address: { readonly port: number; readonly host?: string },
  health: () => Promise<WorkerHealth>,
): Promise<HealthServer> {
  if (!Number.isInteger(address?.port) || address.port < 0 || address.port > 65_535)
    throw badRequest('The health check needs a port from 0 to 65535, as in { port: 8080 }.');
  refuseUnknown('The health check', address, ['port', 'host']);
  // Node takes an empty host for every interface.
  const host = address.host || '127.0.0.1';
  const server = createServer(async (_request, response) => {
    const answer = await health();
    const headers = { 'content-type': 'application/json', 'cache-control': 'no-store' };
    response.writeHead(answer.status === 'ok' ? 200 : 503, headers).end(`${JSON.stringify(answer)}\n`);
  });
  await once(server.listen(address.port, host), 'listening').catch((error: unknown) => {
    throw badRequest(`The health check cannot listen: ${messageOf(error)}. Choose another address.`, error);
  });
  const { port } = server.address() as AddressInfo;
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${port}/health`,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}
