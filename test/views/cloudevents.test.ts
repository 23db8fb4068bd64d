import { expect, test } from 'vitest';
import * as z from 'zod';
import { recordOf } from '../../projections/completion.js';
import { simulate } from '../../verify/simulate.js';
import { cloudEvent } from '../../views/index.js';
import { eventsOf } from './runs.js';

/** The constraints of CloudEvents 1.0 on its attributes. */
const text = z.string().regex(/^\P{Cc}+$/u);
const specification = z
  .object({
    specversion: z.literal('1.0'),
    id: text,
    source: z.string().regex(/^(\/([\w.~-]|%[0-9A-F]{2})+)+$/),
    type: text,
    subject: text,
    time: z.iso.datetime(),
    datacontenttype: z.literal('application/json'),
    data: z.json(),
  })
  .catchall(text)
  .and(z.record(z.string().regex(/^[a-z0-9]{1,20}$/), z.unknown()));

const events = await eventsOf('runner-unknown-resolved');
const received = JSON.parse(JSON.stringify(events.map(cloudEvent)));

test('every event of a run is a valid CloudEvent', () => {
  for (const event of received) expect(specification.safeParse(event).error).toBeUndefined();
  expect(received.findLast(({ type }) => type === 'closeout.resource.seenAbsent')).toMatchObject({
    source: '/closeout/runs/runner-unknown-resolved',
    subject: 'runner',
    partitionkey: 'runner-unknown-resolved',
  });
});

test('a receiver that gets them twice and out of order can rebuild the record', () => {
  const distinct = new Map([...received, ...received].reverse().map((event) => [event.source + event.id, event]));
  const ordered = [...distinct.values()].sort((a, b) => (a.sequence < b.sequence ? -1 : 1));
  expect(ordered.map(({ data }) => data)).toEqual(events);
  expect(recordOf(ordered.map(({ data }) => data)).phase).toBe('complete');
});

test('two stores that use one run id for different runs give different ids', async () => {
  const runs = await Promise.all([simulate({}), simulate({ request: { argv: ['other'] } })]);
  const ids = runs.flatMap((run) => run.events.map((event) => cloudEvent(event).id));
  expect(new Set(ids).size).toBe(ids.length);
});

test("a sweep's event is one too", () => {
  const data = { backend: 'fake', resource: 'key', scope: 'fake:key', id: 'key-1', run: null, detail: null };
  const event = cloudEvent({ ...events[0], runId: '$sweep-1', type: 'sweep.removed', data, transitions: [] });
  expect(specification.parse(event)).toMatchObject({ source: '/closeout/sweeps/%24sweep-1', subject: 'key' });
});
