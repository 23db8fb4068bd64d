import { defaultFaultMs, type Fault, transportOf } from './faults.js';
import { type Answer, changed, type Site, targetOf, type WorldCall } from './site.js';
import { answerHost } from './world-host.js';
import { answerProvider } from './world-provider.js';

/** What someone else does to the resource just before the call. */
function interfered(site: Site, call: WorldCall, fault: Fault | undefined): Site {
  const thing = fault && targetOf(site, call);
  if (thing === undefined) return site;
  const revision = thing.revision + 1;
  if (fault?.fault === 'vanished') return changed(site, thing, { alive: false });
  if (fault?.fault === 'relabelled') return changed(site, thing, { foreign: true, revision });
  return fault?.fault === 'stale-revision' ? changed(site, thing, { revision }) : site;
}

/** The fake world: from one provider's truth, a call and a fault, to its next truth and the reply. It is pure. */
export function answer(before: Site, call: WorldCall, fault: Fault | undefined, now: number): Answer {
  const site = interfered(before, call, fault);
  const { effect, error } = transportOf(fault);
  if (error !== undefined && effect !== 'now') {
    const late = effect === 'late' ? [...site.late, { call, landsAt: now + (fault?.ms ?? defaultFaultMs) }] : site.late;
    return { site: late === site.late ? site : { ...site, late }, reply: { kind: 'failed', error } };
  }
  const answered = answerProvider(site, call, fault, now) ?? answerHost(site, call, fault, now);
  return error === undefined ? answered : { site: answered.site, reply: { kind: 'failed', error } };
}

/** The site once all that is due by `now` has happened: late calls have landed, and slow deletes have finished. */
export function settled(before: Site, now: number): Site {
  let site = before;
  for (const late of before.late.filter(({ landsAt }) => landsAt <= now).sort((a, b) => a.landsAt - b.landsAt)) {
    site = answer(
      { ...site, late: site.late.filter((other) => other !== late) },
      late.call,
      undefined,
      late.landsAt,
    ).site;
  }
  for (const thing of site.things) {
    if (thing.goneAt !== null && thing.goneAt <= now) site = changed(site, thing, { alive: false, goneAt: null });
  }
  return site;
}
