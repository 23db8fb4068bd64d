// A driver of your own for the pure core. It needs no Node, and makes one call at a time.
import { initialState, interpret, isDue, pending, restore, step, toStored } from 'closeout/core';

/** Steps one event, and stores it with the moves that it made. */
async function commit({ storage, clock }, state, event, now = clock.now()) {
  const stepped = step(state, event, now);
  if (stepped === null) throw new Error(`The chart refuses ${event.type}.`);
  await storage.append(toStored(event, stepped));
  return stepped.state;
}

/** Goes on until the run is closed or at rest. */
async function drive(system, state) {
  const { clock, call } = system;
  for (let listed = pending(state); listed.length > 0; listed = pending(state)) {
    const now = clock.now();
    const due = listed.find((entry) => isDue(entry, now));
    if (due === undefined) {
      await clock.waitUntil(Math.min(...listed.map(({ at }) => at).filter((at) => at > now)));
      continue;
    }
    // The intent is stored before the call goes out.
    state = await commit(system, state, due.event, now);
    if (due.command) state = await commit(system, state, interpret(state, due.command, await call(due.command)));
  }
}

export async function start(system, plan) {
  await drive(system, await commit(system, initialState(plan), { type: 'run.requested', data: plan }));
}

/** `run.resumed` marks every call that was in flight as unanswered. */
export async function resume(system) {
  const state = restore(await system.storage.read());
  await drive(system, await commit(system, state, { type: 'run.resumed', data: { controllerVersion: 'custom' } }));
}
