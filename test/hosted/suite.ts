import { text } from 'node:stream/consumers';
import { expect, type TestContext, test } from 'vitest';
import type { Host } from '../../backends/host.js';
import { systemClock } from '../../controller/runtime/system-clock.js';
import { createController } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { checkHost, type Disruption, type HostCheckOptions } from '../../verify/testing/conformance/index.js';
import { user } from '../cli/home.js';
import { context, intent, passed } from './calls.js';
import type { Fault, Gateway, Seen } from './gateway.js';

/** One test's own account at a provider of sandboxes. The adapter reaches it only through the gateway. */
export interface Account {
  readonly gateway: Gateway;
  /** A new adapter, as another process would make it. It needs no params. */
  host(): Host;
  /** The flags and variables with which the command line reaches the account. */
  readonly flags: string[];
  readonly env: Record<string, string>;
  /** The variables among them that hold a credential, or lead to one. */
  readonly credentialVariables: string[];
  /** Every credential that the server has accepted or given out so far. */
  credentials(): string[];
  /** Makes the server itself refuse the credentials, in its own words. */
  readonly expiry: Disruption;
  /** How many sandboxes really exist, learnt without the adapter. */
  count(): number | Promise<number>;
  isCreate(request: Seen): boolean;
  isDelete(request: Seen): boolean;
  /** The hooks of `checkHost` that the gateway cannot give. */
  readonly check?: HostCheckOptions;
}

/** A controller whose clock a test can move forward. */
function controlling(account: Account, host = account.host()) {
  const time = { skippedMs: 0 };
  const clock = { now: () => Date.now() + time.skippedMs, after: systemClock.after };
  const store = memoryStore({ now: clock.now });
  const backend = { name: 'hosted', providers: { host } };
  const controller = createController({ backend, store, clock });
  const logged = async () => JSON.stringify(await controller.readLog());
  return { controller, time, logged };
}

const tally = { argv: ['sh', '-c', 'echo ran >>tally'], input: null, artifacts: ['tally'] };

/** What every rented sandbox must pass. `open` gives a new, empty account, and removes it when the test ends. */
export function hostedSuite(open: (t: TestContext) => Promise<Account>): void {
  test('it keeps every rule of the host contract', { timeout: 900_000 }, async (t) => {
    const { gateway, ...account } = await open(t);
    const conformance = await checkHost(account.host(), {
      outage: gateway.disruption(() => ({ status: 503 })),
      denial: account.expiry,
      failDeletes: gateway.disruption((request) => account.isDelete(request) && { status: 500 }),
      loseCreateAnswers: gateway.disruption((request) => account.isCreate(request) && 'lose-answer'),
      ...account.check,
    });
    conformance.assert({ complete: true });
    expect(conformance.summary).not.toMatch(/does not apply; (the host|"listFiles")/);
    expect(await account.count()).toBe(0);
  });

  // Docker Sandboxes needs five answers in a row to show a sandbox absent, so closer losses would leave every run open.
  test('with the answers to the create, the delete and every seventh call lost, the task runs once', async (t) => {
    const account = await open(t);
    const { controller, logged } = controlling(account);
    const lost = { creates: 0, deletes: 0, others: 0, calls: 0 };
    let most = 0;
    account.gateway.fault = async (request) => {
      if (account.isCreate(request)) return lost.creates++ === 0 && 'lose-answer';
      if (!account.isDelete(request)) return ++lost.calls % 7 === 0 && ++lost.others > 0 && 'lose-answer';
      most = Math.max(most, await account.count());
      return lost.deletes++ === 0 && 'lose-answer';
    };
    const { runId } = await controller.run(tally);
    expect(await controller.record(runId)).toMatchObject(passed);
    expect(await text(await controller.readArtifact(runId, 'tally'))).toBe('ran\n');
    expect([most, await account.count(), lost.others > 2]).toEqual([1, 0, true]);
    const log = await logged();
    expect(account.credentials().filter((credential) => log.includes(credential))).toEqual([]);
    await controller.close();
  });

  const html = { 'content-type': 'text/html' };
  const json = { 'content-type': 'application/json' };
  const answering = (answer: ReturnType<Fault>) => (account: Account) => account.gateway.disruption(() => answer);
  const blindness = {
    'expired credentials': (account: Account) => account.expiry,
    "a gateway's 404": answering({ status: 404, headers: html, body: '<h1>404 Not Found</h1>' }),
    "a gateway's 404 in JSON": answering({ status: 404, headers: json, body: '{"message":"Not Found"}' }),
    'an empty 200': answering({ status: 200 }),
    'a 200 with an empty object': answering({ status: 200, headers: json, body: '{}' }),
  };

  test('no read that the provider did not answer is taken for absence', async (t) => {
    const account = await open(t);
    const host = account.host();
    const wanted = intent('blind');
    const { id } = await host.create(wanted, context());
    const revision = (await host.inspect(id, context()))?.revision ?? null;
    for (const [name, disruptionOf] of Object.entries(blindness)) {
      const disruption = disruptionOf(account);
      await disruption.start();
      const [inspected, listed, deleted] = await Promise.allSettled([
        host.inspect(id, context()),
        host.list({ labels: wanted.labels }, null, context()),
        host.delete(id, revision, context()),
      ]);
      await disruption.end();
      expect(inspected.status, name).toBe('rejected');
      expect(listed.status === 'fulfilled' && listed.value.complete, name).toBe(false);
      expect(deleted, name).not.toMatchObject({ value: 'not-found' });
    }
    expect(await account.count()).toBe(1);
  });

  test.for(['expired credentials', "a gateway's 404"] as const)(
    'with %s at the teardown, the run stays open and green until a later cleanup',
    async (name, t) => {
      const account = await open(t);
      const disruption = blindness[name](account);
      const host = account.host();
      let isFirst = true;
      const { controller, time, logged } = controlling(account, {
        ...host,
        tries: 2,
        async delete(...args) {
          if (isFirst) await disruption.start();
          isFirst = false;
          return host.delete(...args);
        },
      });
      const record = await controller.run(tally);
      expect(record).toMatchObject({ phase: 'needs-reconciliation', task: { outcome: 'success' } });
      expect([record.cleanup.status === 'verified', await account.count()]).toEqual([false, 1]);
      await disruption.end();
      time.skippedMs += 60_000;
      await controller.cleanup();
      expect([await controller.record(record.runId), await account.count()]).toMatchObject([passed, 0]);
      const log = await logged();
      expect(account.credentials().filter((credential) => log.includes(credential))).toEqual([]);
      await controller.close();
    },
  );

  test('a lookalike survives the search for a lost create, the teardown and the sweep', async (t) => {
    const account = await open(t);
    const host = account.host();
    let lookalike: string | undefined;
    const { controller, time } = controlling(account, {
      ...host,
      idempotentCreate: false,
      async create(wanted, given) {
        const labels = { ...wanted.labels, owner: `${wanted.labels.owner}2` };
        const name = `${wanted.name.slice(0, 61)}-2`;
        lookalike = (await host.create({ ...wanted, name, labels, idempotencyKey: 'lookalike' }, given)).id;
        await host.create(wanted, given);
        throw new Error('The answer was lost.');
      },
    });
    expect(await controller.run(tally)).toMatchObject(passed);
    time.skippedMs += 7 * 24 * 3_600_000;
    await controller.cleanup();
    expect(await host.inspect(lookalike ?? '', context())).toMatchObject({ id: lookalike });
    expect(await account.count()).toBe(1);
    await controller.close();
  });

  test('after the command line is killed, a cleanup fails without credentials, and with them finishes the run', async (t) => {
    const account = await open(t);
    const me = user(t, account.env);
    const script = 'echo ran >>tally; echo started; sleep 2';
    const running = me.start(['run', '--id', 'left', ...account.flags, '--artifact', 'tally', 'sh', '-c', script]);
    await Promise.race([running.said('started'), running.done.then(({ stderr }) => expect.fail(stderr))]);
    running.child.kill('SIGKILL');
    await running.done;
    const env = Object.fromEntries(account.credentialVariables.map((name) => [name, '']));
    const blind = await me.start(['cleanup'], { env }).done;
    expect([blind.code === 0, await account.count()]).toEqual([false, 1]);
    expect(blind.stderr).toContain(account.credentialVariables[0]);
    const { code, stdout, stderr } = await me.closeout('cleanup');
    expect([code, await account.count()], stdout + stderr).toEqual([0, 0]);
    expect((await me.json('show', 'left')).value).toMatchObject(passed);
    await me.closeout('artifacts', 'left', '--out', 'out');
    expect(me.read('out/tally')).toBe('ran\n');
  });

  test('a session is opened, used and finished by three processes', async (t) => {
    const account = await open(t);
    const me = user(t, account.env);
    const opened = await me.closeout('open', '--id', 'talk', ...account.flags);
    expect(opened.code, opened.stderr).toBe(0);
    const once = () => me.closeout('exec', 'talk', '--command-id', 'a', '--', 'sh', '-c', 'echo x >>n; cat n; exit 3');
    expect([await once(), await once()]).toMatchObject(Array(2).fill({ code: 3, stdout: 'x\n' }));
    expect([(await me.json('finish', 'talk')).value, await account.count()]).toMatchObject([passed, 0]);
  });

  test('credentials that are refused from the start leave no run open', async (t) => {
    const account = await open(t);
    const { controller } = controlling(account, { ...account.host(), tries: 1 });
    await account.expiry.start();
    const record = await controller.run(tally);
    await account.expiry.end();
    expect(record).toMatchObject({ phase: 'failed', task: { reason: 'sandbox-unavailable' }, cleanup: passed.cleanup });
    await controller.close();
  });

  test('a missing credential is refused by name, before any create', async (t) => {
    const account = await open(t);
    const isKept = ([name]: [string, string]) => !account.credentialVariables.includes(name);
    const me = user(t, Object.fromEntries(Object.entries(account.env).filter(isKept)));
    const { code, stderr } = await me.closeout('run', ...account.flags, 'true');
    expect([code === 0, stderr]).toEqual([false, expect.stringContaining(account.credentialVariables[0])]);
    expect(account.gateway.seen.filter(account.isCreate)).toEqual([]);
  });
}
