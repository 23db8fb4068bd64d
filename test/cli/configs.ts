import { built, type User } from './home.js';

/**
 * The local backend at 3.60 an hour, whose host misbehaves while a file of the fault's name is in the user's folder.
 * The file `later` puts the clock an hour on. The variable `ENGINE` names the host's instance, and with the file
 * `ordered` the key is deleted after the host.
 */
export function faultyConfig(me: User, options = '') {
  return me.write(
    'faulty.mjs',
    `import { existsSync, appendFileSync } from 'node:fs';
    import { ProviderError } from '${built('index.js')}';
    import { localHost, localKey } from '${built('backends/local/index.js')}';
    const has = (name) => existsSync(new URL(name, import.meta.url));
    const real = localHost();
    const fail = (kind, message) => Promise.reject(new ProviderError(kind, message));
    const hang = () => (console.error('hanging'), new Promise(() => {}));
    const gone = async (name) => { while (has(name)) await new Promise((resolve) => setTimeout(resolve, 50)); };
    const host = {
      ...real,
      tries: has('create-lost') ? 1 : undefined,
      createWindowMs: undefined,
      ...(process.env.ENGINE && { instance: async () => process.env.ENGINE }),
      create: (...args) => (has('create-lost') ? fail('unknown', 'the line broke') : has('create-refused') ? fail('refused', '403 Forbidden') : real.create(...args)),
      delete: (...args) => (has('delete-hangs') ? hang() : has('delete-refused') ? fail('refused', '403 \\x1b[2J no') : gone('delete-waits').then(() => real.delete(...args))),
      stage: (...args) => (has('stage-refused-once') && !globalThis.failed ? ((globalThis.failed = true), fail('refused', 'no')) : real.stage(...args)),
      readFile: (...args) => (has('read-refused') ? fail('refused', 'denied') : real.readFile(...args)),
      handshake: (id, pin, context) => real.handshake(id, pin, context).then((said) => (has('first-fails') && !globalThis.failed ? ((globalThis.failed = true), { ...said, runtimeId: 'other' }) : said)),
    };
    const after = (ms, call) => ((timer) => () => clearTimeout(timer))(setTimeout(call, ms));
    export default {
      backend: { name: 'faulty', providers: { host, key: localKey() }, optional: ['key'], deleteAfter: has('ordered') ? { key: ['host'] } : {}, microsPerHour: { host: 3_600_000 } },
      clock: { now: () => Date.now() + (has('later') ? 3_600_000 : 0), after },
      onAlert: ({ records }) => appendFileSync(new URL('alerts', import.meta.url), records.map(({ runId }) => runId).join()),
      ${options}
    };`,
  );
}
