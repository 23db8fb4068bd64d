import { expect, test } from 'vitest';
import { advance, pending, project, restore } from '../../core.js';
import { simulate } from '../../verify/index.js';
import { failed, given } from './given.js';

test('a restored run is in the same state, and has the same things due, as the one that wrote the log', () => {
  const run = given({ host: { idempotentCreate: true } });
  run.answer('create', failed('unknown'));
  const restored = restore(JSON.parse(JSON.stringify(run.events)));
  expect(restored.position.value).toEqual({
    task: 'provisioning',
    artifacts: 'waiting',
    host: 'searching',
    usage: 'reserved',
  });
  expect(pending(restored)).toEqual(pending(run.state));
});

test('a log resumes from its stored transitions, even where the chart would no longer accept its events', () => {
  const run = given();
  const [requested] = run.events;
  const transitions = [{ region: 'host', from: 'planned', to: 'present' }];
  const skippedAStep = {
    ...requested,
    type: 'resource.created',
    data: { name: 'host', id: 'h1', hasSecrets: false },
    transitions,
  };
  expect(run.take(skippedAStep)).toBe(false);
  expect(pending(restore([requested, skippedAStep]))[0].command).toMatchObject({ call: 'handshake', id: 'h1' });
});

test('a log that ends in a state that the chart lacks is called damaged', () => {
  const [requested] = given().events;
  const transitions = [{ region: 'host', from: 'planned', to: 'nowhere' }];
  expect(() => restore([{ ...requested, transitions }])).toThrow(/states that the chart lacks/);
});

test('a crash is an unanswered call, and uses a try', () => {
  const run = given({ host: { idempotentCreate: true } });
  const calls = [];
  while (calls.at(-1) !== 'list') {
    calls.push(run.nextCall().call);
    run.take({ type: 'run.resumed', data: { controllerVersion: 'test' } });
  }
  expect(calls).toEqual([...Array(5).fill('create'), 'list']);
});

test('a projection that is carried on gives what one pass gives, and leaves the old value alone', async () => {
  const { events } = await simulate({});
  const types = { initial: () => [], apply: (draft, event) => void draft.push(event.type) };
  const early = project(types, events.slice(0, 3));
  expect(advance(types, early, events.slice(3), events[0].data)).toEqual(project(types, events));
  expect(early).toHaveLength(3);
  expect(Object.isFrozen(early)).toBe(true);
});
