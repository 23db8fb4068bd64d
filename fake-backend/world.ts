import { defaultFaultMs, type Fault, transportOf } from './faults.js';
import {
  type Answer,
  changed,
  emptyProviderState,
  type FakeProviderState,
  targetOf,
  type WorldCall,
} from './provider-state.js';
import { answerHost } from './world-host.js';
import { answerProvider } from './world-provider.js';

/** What someone else does to the resource just before the call. */
function interfered(
  provider: FakeProviderState,
  call: WorldCall,
  fault: Fault | undefined,
  now: number,
): FakeProviderState {
  const target = fault && targetOf(provider, call);
  if (target === undefined) return provider;
  const revision = target.revision + 1;
  if (fault?.fault === 'skipped')
    return changed(provider, target, { unlistedUntil: now + (fault.ms ?? defaultFaultMs) });
  if (fault?.fault === 'vanished') return changed(provider, target, { alive: false });
  if (fault?.fault === 'relabelled') return changed(provider, target, { foreign: true, revision });
  return fault?.fault === 'stale-revision' ? changed(provider, target, { revision }) : provider;
}

/** The fake world: from one provider's truth, a call and a fault, to its next truth and the reply. It is pure. */
export function answer(before: FakeProviderState, call: WorldCall, fault: Fault | undefined, now: number): Answer {
  const provider = interfered(before, call, fault, now);
  if (fault?.fault === 'other-instance') {
    const { reply } = answer(emptyProviderState(before.resource, before.traits), call, undefined, now);
    return { provider, reply };
  }
  const { effect, error } = transportOf(fault);
  if (error !== undefined && effect !== 'now') {
    const late =
      effect === 'late' ? [...provider.late, { call, landsAt: now + (fault?.ms ?? defaultFaultMs) }] : provider.late;
    return { provider: late === provider.late ? provider : { ...provider, late }, reply: { kind: 'failed', error } };
  }
  const answered = answerProvider(provider, call, fault, now) ?? answerHost(provider, call, fault, now);
  return error === undefined ? answered : { provider: answered.provider, reply: { kind: 'failed', error } };
}

/** The provider once all that is due by `now` has happened: late calls have landed, and slow deletes have finished. */
export function settled(before: FakeProviderState, now: number): FakeProviderState {
  let provider = before;
  for (const late of before.late.filter(({ landsAt }) => landsAt <= now).sort((a, b) => a.landsAt - b.landsAt)) {
    provider = answer(
      { ...provider, late: provider.late.filter((other) => other !== late) },
      late.call,
      undefined,
      late.landsAt,
    ).provider;
  }
  for (const target of provider.created) {
    if (target.goneAt !== null && target.goneAt <= now)
      provider = changed(provider, target, { alive: false, goneAt: null });
  }
  return provider;
}
