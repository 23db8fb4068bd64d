import { request } from 'node:http';
import { json } from 'node:stream/consumers';
import { type Backend, type Host, type Provider, ProviderError } from '../../../index.js';

export interface Request {
  readonly caller: number;
  readonly scope: string;
  readonly resource: string;
  readonly call: string;
  readonly argument: unknown;
}

export interface Answer {
  readonly failed: boolean;
  readonly value: unknown;
}

export type Send = (request: Request) => Promise<Answer>;
export type Traits = Pick<Provider, 'tries' | 'createWindowMs'>;

export const job = { argv: ['true'], input: null, maxOutputBytes: 0 };

export function overHttp(port: number): Send {
  return (body) =>
    new Promise((resolve, reject) => {
      request({ host: '127.0.0.1', port, method: 'POST' }, (response) => resolve(json(response) as Promise<Answer>))
        .on('error', reject)
        .end(JSON.stringify(body));
    });
}

/** A host, a runner and a key in one scope, which has the backend's name. No create is idempotent. */
export function worldBackend(name: string, send: Send, traits: Traits = {}): Backend<'runner' | 'key'> {
  async function ask<Value>(resource: string, call: string, argument: unknown): Promise<Value> {
    const { failed, value } = await send({ caller: process.pid, scope: name, resource, call, argument });
    if (failed) throw new ProviderError('try-later', '503');
    return value as Value;
  }
  const provider = (resource: string): Provider => ({
    ...traits,
    scope: name,
    create: (intent) => ask(resource, 'create', intent),
    inspect: (id) => ask(resource, 'inspect', id),
    list: (query) => ask(resource, 'list', query),
    delete: (id) => ask(resource, 'delete', id),
  });
  const host: Host = {
    ...provider('host'),
    handshake: async () => ({ runtimeId: 'world', tools: {}, assets: {} }),
    stage: async () => ({ digest: '', files: 0, bytes: 0 }),
    execute: (id) => ask('host', 'execute', id),
    report: (id) => ask('host', 'report', id),
    stop: (id, { unstartedOnly }) => ask('host', unstartedOnly ? 'stop-unstarted' : 'stop', id),
    output: async () => ({ chunks: [], cursor: null }),
    listFiles: async () => [],
    readFile: async () => ({ refused: 'not-found' }),
  };
  return {
    name,
    providers: { host, runner: provider('runner'), key: provider('key') },
    dependsOn: { host: ['runner', 'key'] },
    microsPerHour: { host: 1_000_000 },
  };
}
