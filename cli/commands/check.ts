import { createInterface } from 'node:readline/promises';
import type { Host } from '../../backends/host.js';
import { isProviderError } from '../../controller/calls/call.js';
import { ProviderError } from '../../events/errors.js';
import type { Params } from '../../events/resource.js';
import { messageOf } from '../../util/message-of.js';
import { Caller, type CallFailed, LIFETIME_MS } from '../../verify/testing/conformance/caller.js';
import { checkHost, MOST_HOSTS } from '../../verify/testing/conformance/index.js';
import { plain } from '../../views/plain.js';
import { chooseBackend } from '../choose-backend.js';
import { loadConfig } from '../config.js';
import { badUsage } from '../failures.js';
import type { RunFlags } from '../flags/run.js';
import { paramsOf } from '../run/request.js';
import { aborted, catchInterrupts } from '../signals.js';
import { printJson, stderr, stdout, warn } from '../streams.js';

/** A rented sandbox can take minutes to start or to go. */
const PATIENCE_MS = 120_000;

async function isConfirmed(): Promise<boolean> {
  if (!process.stdin.isTTY) throw badUsage('Nothing was created. Add --yes to go on.');
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question('Go on? [y/N] ').catch(() => '');
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

/** The host, which names each sandbox that it makes. After the signal it makes no more, so the suite goes to its cleanup. */
function announcing(host: Host, signal: AbortSignal): Host {
  const create: Host['create'] = async (intent, context) => {
    if (signal.aborted) throw new ProviderError('refused', 'The check was interrupted.');
    warn(`creating ${intent.name}`);
    return host.create(intent, context);
  };
  // A spread would lose the methods of a class, and a subclass its private fields.
  return new Proxy(host, {
    get(target, name): unknown {
      const member: unknown = name === 'create' ? create : Reflect.get(target, name);
      return typeof member === 'function' ? member.bind(target) : member;
    },
  });
}

/** Throws unless the account answers. With a wrong credential, every rule would be called broken. */
async function demandAccount(host: Host, params: Params): Promise<void> {
  const caller = new Caller(host, { params });
  await caller
    .call('The first call', (context) => host.instance?.(context))
    .catch((error: CallFailed) => {
      // Any other error may be the adapter's own fault, which a rule then reports.
      if (isProviderError(error.cause)) throw badUsage(`Nothing was created. ${messageOf(error.cause)}`, error);
    });
}

/** Runs the conformance suite on a backend's host, with the user's own account. */
export async function check(flags: RunFlags & { readonly yes?: boolean }): Promise<number> {
  const backend = await chooseBackend(await loadConfig(flags), flags);
  const { host } = backend.providers;
  const params = paramsOf(flags, backend)?.host ?? {};
  try {
    await host.check?.(params);
  } catch (error) {
    throw badUsage(messageOf(error), error);
  }
  await demandAccount(host, params);
  const settings = Object.keys(params).length > 0 ? `, with ${JSON.stringify(params)}` : '';
  await stderr.lines([
    plain(`This checks the backend "${backend.name}" at ${host.scopeOf?.(params) ?? host.scope}${settings}.`),
    `It creates up to ${MOST_HOSTS.inAll} sandboxes there, ${MOST_HOSTS.atOnce} at once, which your provider may charge for.`,
    'Their names start with "closeout-". It runs short shell commands in them, deletes them, and touches nothing else.',
    `If it is killed, they are left to the provider's own expiry, where there is one: ${LIFETIME_MS / 60_000} minutes.`,
  ]);
  if (!flags.yes && !(await isConfirmed())) return 1;

  const { signal, secondInterrupt } = catchInterrupts();
  void aborted(signal).then(() => warn('stopping, and deleting the sandboxes. Ctrl-C again leaves them'));
  void secondInterrupt.then(() => process.exit(130));
  const { ok, rules, summary } = await checkHost(announcing(host, signal), { params, patienceMs: PATIENCE_MS });
  if (signal.aborted) {
    warn(rules.at(-1)?.detail ?? 'every sandbox is gone');
    return 130;
  }
  const lines = summary
    .split('\n')
    .map((line) => plain(line.replace(/pass the option .*/, 'it needs a fault to be made')));
  await (flags.json ? printJson({ ok, rules }) : stdout.lines(lines));
  return ok ? 0 : 1;
}
