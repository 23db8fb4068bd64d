import { readdirSync, readFileSync } from 'node:fs';
import { simulate } from '../../verify/simulate.js';

const folder = new URL('../scenarios/', import.meta.url);

export const scenarioNames = readdirSync(folder)
  .filter((file) => file.endsWith('.json'))
  .map((file) => file.slice(0, -'.json'.length));

/** A copy of a run with one string replaced wherever it occurs. */
export function replaced(events, text, by) {
  return JSON.parse(JSON.stringify(events).replaceAll(text, () => JSON.stringify(by).slice(1, -1)));
}

/** The events of a scenario file's run, whose id is the file's name. */
export async function eventsOf(name) {
  const { events } = await simulate(JSON.parse(readFileSync(new URL(`${name}.json`, folder), 'utf8')));
  return replaced(events, 'run-1', name);
}

/** A run whose third phase exits with 3, after it has written a file. */
export async function phasedRun() {
  const phases = ['install', 'build', 'test', 'deploy'].map((name) => ({ name, argv: ['make', name] }));
  const { events } = await simulate({ request: { argv: ['make'] }, task: { exitCode: 3 } });
  const began = phases.slice(0, 3).map(({ name }) => ({ name, durationMs: 1000 }));
  return replaced(events, 'run-1', 'phased').map(({ data, ...event }) => {
    if (event.type === 'run.requested') data.request.phases = phases;
    if (event.type === 'task.failed') data.result.phases = began;
    return { ...event, data };
  });
}

/** A run whose host's delete failed with five different 503s, and after a cleanup with a 403. */
export async function refusedAfterOutage() {
  const { events } = await simulate({
    faults: [
      { on: 'host.delete', fault: 'unavailable', times: 5 },
      { on: 'host.delete', fault: 'refused', times: 'always' },
    ],
    afterwards: [{ do: 'cleanup' }],
  });
  return events.map((event) => replaced(event, '503 service', `503 (request ${event.seq}) service`));
}

/** A run that has this text in every place where a user or a provider can put some. */
export async function runSaying(text) {
  const { events } = await simulate({
    request: { argv: ['SAID'], source: 'SAID', tags: { SAID: 'SAID' }, artifacts: ['SAID'] },
    task: { files: { SAID: 'content' } },
    faults: [{ on: 'host.delete', fault: 'unavailable', times: 'always' }],
    afterwards: [{ do: 'write-off', reason: 'SAID' }],
  });
  const places = ['503 service unavailable', 'host-1', 'fake:host'];
  return replaced(
    places.reduce((run, place) => replaced(run, place, 'SAID'), events),
    'SAID',
    text,
  );
}

/** A run whose host's delete fails over and over, each time with another message, until it has this many events. */
export async function longRun(length) {
  const { events } = await simulate({ faults: [{ on: 'host.delete', fault: 'unavailable', times: 3 }] });
  const [start, end] = events
    .flatMap(({ type }, index) => (type === 'resource.deleteRejected' ? [index] : []))
    .slice(1);
  const round = events.slice(start, end);
  const rounds = Array.from({ length: Math.ceil((length - events.length) / round.length) }, (_, n) =>
    replaced(round, '503', `503 #${n}`),
  );
  const startAt = Date.parse(events[0].at);
  return [...events.slice(0, start), ...rounds.flat(), ...events.slice(start)].map((event, index) => ({
    ...event,
    seq: index + 1,
    at: new Date(startAt + index * 500).toISOString(),
  }));
}
