import type { HostCall } from '../events/command.js';
import { atOnce, type Due, longRetryAfter, triesSpent } from './due.js';
import { currentItem } from './fold-artifacts.js';
import { ledgerOf } from './ledger.js';
import { isFar } from './pace.js';
import type { RunState } from './step.js';

/** The next move of the artifacts' region, which has no call in flight. */
export function pendingForArtifacts({ plan, position, ledger }: RunState): Due[] {
  const { artifacts } = ledger;
  const host = ledgerOf(ledger, 'host');
  const id = host.id ?? '';
  const stage = position.of('artifacts');

  const close = (unsaved: 'not-run' | 'unreachable'): Due[] => {
    const complete = artifacts.requiredUnsaved === 0 && !artifacts.requiredLost;
    return atOnce('artifacts', { type: complete ? 'artifacts.completed' : 'artifacts.missed', data: { unsaved } });
  };
  const send = (type: 'artifacts.stopSent' | 'artifacts.readSent', call: HostCall): Due[] => [
    {
      region: 'artifacts',
      at: Math.max(artifacts.dueAt, host.notBeforeAt),
      event: { type, data: { call: call.call } },
      command: { region: 'artifacts', resource: 'host', ...call },
    },
  ];

  if (stage === 'waiting') return position.is('task', 'settled') ? close('not-run') : [];
  if ((stage !== 'stopping' && stage !== 'collecting') || host.suspect) return [];
  if (artifacts.shutOut) return close('not-run');
  if (position.of('host') === 'gone') return close('unreachable');

  const index = currentItem(artifacts);
  if (artifacts.lastTryFailed) {
    if (index === undefined) return close('unreachable');
    const detail = 'the last try, at the end of the lifetime, failed';
    const data = { item: index, reason: 'unreachable', detail, bytes: null, sha256: null } as const;
    return atOnce('artifacts', { type: 'artifacts.refused', data });
  }

  const listed = artifacts.items !== null || plan.request.artifacts.length === 0;
  if (stage === 'collecting' && listed && index === undefined) return close('unreachable');

  const paused = isFar(host.notBeforeAt, ledger.now);
  if (paused || artifacts.tries <= 0) {
    // Only a required file is worth keeping a host for.
    if (artifacts.requiredUnsaved === 0) return close('unreachable');
    const detail = paused ? longRetryAfter : triesSpent;
    return atOnce('artifacts', { type: 'artifacts.gaveUp', data: { detail } });
  }

  if (stage === 'stopping') return send('artifacts.stopSent', { call: 'stop', id, unstartedOnly: false });
  const item = index === undefined ? undefined : artifacts.items?.[index];
  if (item === undefined) return send('artifacts.readSent', { call: 'listFiles', id });

  const { path, specs } = item;
  const maxBytes = Math.min(artifacts.bytesLeft, ...specs.map((spec) => plan.request.artifacts[spec]?.maxBytes ?? 0));
  return send('artifacts.readSent', { call: 'readFile', id, path, maxBytes, specs });
}
