import { isDeepStrictEqual } from 'node:util';
import type { Capture, SharedProvider } from '../../../backends/provider.js';
import type { Snapshot } from '../../../events/resource.js';
import { Caller, CallFailed, settle } from './caller.js';
import type { SharedCheckOptions } from './options.js';
import { demand, needs, once, type Rule, show } from './rules.js';

/** A snapshot as it comes back from the log. */
function logged(snapshot: Snapshot): Snapshot {
  return JSON.parse(JSON.stringify(snapshot));
}

/** The rules for a provider that changes something shared and puts it back. */
export function sharedRules(provider: SharedProvider, options: SharedCheckOptions): Rule[] {
  const api = new Caller(provider, options);
  const intent = api.intent();
  let known: Snapshot | null = null;
  const capture = (): Promise<Capture> => api.call('capture', (context) => provider.capture(intent, known, context));
  let changeSent = false;

  // Nothing is changed unless there is a baseline that a restore can bring back.
  const baseline = once(async () => {
    await api.call('check', () => provider.check?.(api.params));
    const snapshot = logged((await capture()).snapshot);
    const whole = snapshot.versions.length === 1 && snapshot.versions[0]?.percentage === 100;
    demand(whole, `the baseline is not one version at 100%: ${show(snapshot)}`);
    known = snapshot;
    return snapshot;
  });
  const changed = once(async () => {
    const from = await baseline();
    changeSent = true;
    await api.call('change', (context) => provider.change(intent, from, context));
  });

  async function restore(): Promise<void> {
    const to = await baseline();
    await api.call('restore', (context) => provider.restore(intent, to, context));
  }

  async function captureWhen(atBaseline: boolean): Promise<Capture> {
    const from = await baseline();
    const fits = ({ snapshot }: Capture): boolean => isDeepStrictEqual(logged(snapshot), from) === atBaseline;
    const seen = await api.until(capture, fits);
    demand(fits(seen), `capture gave ${show(seen.snapshot)}, and the baseline is ${show(from)}`);
    return seen;
  }

  return [
    {
      rule: 'capture-is-steady',
      promise: 'The provider names its scope, and two captures of the same state are equal.',
      async check() {
        demand(typeof provider.scope === 'string' && provider.scope !== '', `scope is ${show(provider.scope)}`);
        const first = await baseline();
        const second = logged((await capture()).snapshot);
        demand(isDeepStrictEqual(first, second), `capture gave ${show(first)}, then ${show(second)}`);
      },
    },
    {
      rule: 'manual-restore-is-given',
      promise: 'There is a command with which an operator can restore by hand.',
      async check() {
        const text = provider.manualRestore(await baseline(), api.params);
        demand(typeof text === 'string' && text.trim() !== '', `manualRestore gave ${show(text)}`);
      },
    },
    {
      rule: 'change-shows',
      promise: "After a change, capture differs from the baseline and is not called someone else's.",
      async check() {
        await changed();
        demand(!(await captureWhen(false)).foreign, "capture called the run's own change foreign");
      },
    },
    {
      rule: 'outage-throws',
      promise: 'In an outage, capture and restore throw.',
      async check() {
        const outage = needs(options.outage, 'outage');
        await changed();
        await api.during(outage, async () => {
          const seen = await settle(capture());
          demand(seen instanceof CallFailed, `capture gave ${show(seen)} though the API failed`);
          demand((await settle(restore())) instanceof CallFailed, 'restore answered though the API failed');
        });
      },
    },
    {
      rule: 'failed-restore-throws',
      promise: 'When the API fails a restore, restore throws.',
      async check() {
        const disruption = needs(options.failRestores, 'failRestores');
        await changed();
        const answer = await api.during(disruption, () => settle(restore()));
        demand(answer instanceof CallFailed, 'restore answered though the API failed');
      },
    },
    {
      rule: 'restore-brings-back-the-baseline',
      promise: 'After a restore, and after a second one, capture equals the baseline.',
      async check() {
        await changed();
        for (let times = 0; times < 2; times++) {
          await restore();
          await captureWhen(true);
        }
      },
    },
    {
      rule: 'foreign-change-is-flagged',
      promise: 'A state that someone else made is captured as foreign.',
      async check() {
        const disruption = needs(options.foreignChange, 'foreignChange');
        await baseline();
        const seen = await api.during(disruption, () => captureWhen(false));
        demand(seen.foreign, `someone else's change was captured as ${show(seen)}`);
      },
    },
    {
      rule: 'nothing-is-left',
      promise: 'The suite leaves the shared thing as it found it.',
      async check() {
        if (!changeSent) return;
        const seen = await settle(capture());
        if (seen instanceof CallFailed || !isDeepStrictEqual(logged(seen.snapshot), await baseline())) await restore();
        await captureWhen(true);
      },
    },
  ];
}
