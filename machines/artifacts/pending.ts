import type { HostCall } from '../../events/command.js';
import { isFar } from '../call-state.js';
import { atOnce, type Due, longRetryAfter, triesSpent } from '../due.js';
import type { RunState } from '../state.js';
import { resourceContext } from '../state.js';
import type { ArtifactsContext } from './context.js';
import { currentItem } from './context.js';

function closing({ requiredUnsaved, requiredLost }: ArtifactsContext, unsaved: 'not-run' | 'unreachable'): Due[] {
  const complete = requiredUnsaved === 0 && !requiredLost;
  return atOnce('artifacts', { type: complete ? 'artifacts.completed' : 'artifacts.missed', data: { unsaved } });
}

/** The next move while the task is being stopped, or its files collected. */
function saving({ plan, position, context }: RunState): Due[] {
  const { artifacts } = context;
  const host = resourceContext(context, 'host');
  const id = host.id ?? '';
  const stage = position.value.artifacts;

  const close = (unsaved: 'not-run' | 'unreachable'): Due[] => closing(artifacts, unsaved);
  const send = (type: 'artifacts.stopSent' | 'artifacts.readSent', call: HostCall): Due[] => [
    {
      region: 'artifacts',
      at: Math.max(artifacts.dueAt, host.notBeforeAt),
      event: { type, data: { call: call.call } },
      command: { region: 'artifacts', resource: 'host', ...call },
    },
  ];

  if (host.suspect) return [];
  if (artifacts.shutOut) return close('not-run');
  if (position.value.host === 'gone') return close('unreachable');

  const index = currentItem(artifacts);
  if (artifacts.lastTryFailed) {
    if (index === undefined) return close('unreachable');
    const detail = 'the last try, at the end of the lifetime, failed';
    const data = { item: index, reason: 'unreachable', detail, bytes: null, sha256: null } as const;
    return atOnce('artifacts', { type: 'artifacts.refused', data });
  }

  const listed = artifacts.items !== null || plan.request.artifacts.length === 0;
  if (stage === 'collecting' && listed && index === undefined) return close('unreachable');

  const paused = isFar(host.notBeforeAt, context.now);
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

/** The next move of the artifacts' region, which has no call in flight. */
export function pendingForArtifacts(state: RunState): Due[] {
  switch (state.position.value.artifacts) {
    case 'waiting':
      return state.position.is('task', 'settled') ? closing(state.context.artifacts, 'not-run') : [];
    case 'stopping':
    case 'collecting':
      return saving(state);
    case 'expected':
    case 'heldUnstopped':
    case 'held':
    case 'complete':
    case 'missing':
      return [];
  }
}
