import type { HostCall, WantedFile } from '../../events/command.js';
import type { ListedItem } from '../../events/event.js';
import type { LoggedRequest } from '../../events/request.js';
import { plannedOf } from '../../events/request.js';
import { isFar } from '../call-state.js';
import { atOnce, type Due, longRetryAfter, triesSpent } from '../due.js';
import type { RunState } from '../state.js';
import { resourceContext } from '../state.js';
import { currentItem, isUntried, maxEmptyStreams } from './context.js';
import { wantsCheckpoint } from './items.js';

/** Until the listing has made it an item, the checkpoint is not among the count. */
function lacksRequired(state: RunState): boolean {
  const { items, requiredUnsaved } = state.context.artifacts;
  return requiredUnsaved > 0 || (items === null && wantsCheckpoint(state));
}

function closing(state: RunState, unsaved: 'not-run' | 'unreachable'): Due[] {
  const complete = !lacksRequired(state) && !state.context.artifacts.requiredLost;
  return atOnce('artifacts', { type: complete ? 'artifacts.completed' : 'artifacts.missed', data: { unsaved } });
}

function wanted({ artifacts }: LoggedRequest, { path, realPath, specs }: ListedItem, maxBytes: number): WantedFile {
  const limits = specs.map((spec) => artifacts[spec]?.maxBytes ?? 0);
  return { path: realPath ?? path, maxBytes: Math.min(maxBytes, ...limits), specs };
}

/** The call that reads this item: in one stream with all that have had no try, where the host can, or else alone. */
function readCall({ plan, context: { artifacts } }: RunState, item: ListedItem, id: string): HostCall {
  const { request } = plan;
  const { items, bytesLeft, emptyStreams } = artifacts;
  if (item.checkpoint) return { call: 'readWorkspace', id, maxBytes: request.checkpoint?.maxBytes ?? 0 };
  if (plannedOf(plan, 'host').readsInBulk && emptyStreams < maxEmptyStreams && isUntried(artifacts, artifacts.next)) {
    const files = (items ?? []).flatMap((one, index) =>
      isUntried(artifacts, index) && !one.checkpoint ? { item: index, ...wanted(request, one, bytesLeft) } : [],
    );
    if (files.length > 1) return { call: 'readFiles', id, files, maxTotalBytes: bytesLeft };
  }
  return { call: 'readFile', id, ...wanted(request, item, bytesLeft) };
}

/** The next move while the task is being stopped, or its files collected. */
function saving(state: RunState): Due[] {
  const { plan, position, context } = state;
  const { artifacts } = context;
  const host = resourceContext(context, 'host');
  const id = host.id ?? '';
  const stage = position.value.artifacts;

  const close = (unsaved: 'not-run' | 'unreachable'): Due[] => closing(state, unsaved);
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

  const listed = artifacts.items !== null || (plan.request.artifacts.length === 0 && !wantsCheckpoint(state));
  if (stage === 'collecting' && listed && index === undefined) return close('unreachable');

  const paused = isFar(host.notBeforeAt, context.now);
  if (paused || artifacts.tries <= 0) {
    // Only a required file is worth keeping a host for.
    if (!lacksRequired(state)) return close('unreachable');
    const detail = paused ? longRetryAfter : triesSpent;
    return atOnce('artifacts', { type: 'artifacts.gaveUp', data: { detail } });
  }

  if (stage === 'stopping') return send('artifacts.stopSent', { call: 'stop', id, unstartedOnly: false });
  const item = index === undefined ? undefined : artifacts.items?.[index];
  return send('artifacts.readSent', item === undefined ? { call: 'listFiles', id } : readCall(state, item, id));
}

/** The next move of the artifacts' region, which has no call in flight. */
export function pendingForArtifacts(state: RunState): Due[] {
  switch (state.position.value.artifacts) {
    case 'waiting':
      return state.position.is('task', 'settled') ? closing(state, 'not-run') : [];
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
