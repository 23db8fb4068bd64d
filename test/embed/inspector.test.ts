import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { createController, type RunEvent } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { simulate } from '../../verify/index.js';
import { maxEvents, maxStoppedRuns } from '../../views/inspector/backlog.js';
import { type Inspector, startInspector } from '../../views/inspector/index.js';
import { root } from './run-example.js';

const { events } = await simulate({});
const [requested, second] = events as [RunEvent, RunEvent];

async function start() {
  const inspector = await startInspector();
  onTestFinished(inspector.close);
  return inspector;
}

async function ask(url: string, headers = {}) {
  const [response] = await once(get(url, { headers, agent: false }), 'response');
  return response as IncomingMessage;
}

const streamOf = (url: string) => url.replace('/?', '/events?');

/** Reads a stream up to the message that `isLast` picks, or to its end. */
async function messagesOf(response: IncomingMessage, isLast = (_: { type: string; event?: { seq: number } }) => false) {
  const messages = [];
  for await (const line of createInterface(response)) {
    if (line === '') continue;
    messages.push(JSON.parse(line.slice('data: '.length)));
    if (isLast(messages.at(-1))) break;
  }
  response.destroy();
  return messages;
}

async function everything(inspector: Inspector) {
  const [messages] = await Promise.all([messagesOf(await ask(streamOf(inspector.url))), inspector.close()]);
  return messages;
}

test('the page and the stream need the token, a loopback Host and their own Origin', async () => {
  const inspector = await start();
  const { hostname, origin, port } = new URL(inspector.url);
  expect(hostname).toBe('127.0.0.1');
  for (const url of [inspector.url, streamOf(inspector.url)]) {
    const status = async (address: string, headers = {}) => (await ask(address, headers)).destroy().statusCode;
    expect(await status(url, { origin })).toBe(200);
    expect(await status(url, { host: `localhost:${port}` })).toBe(200);
    expect(await status(url.replace(/\?.*/, ''))).toBe(403);
    expect(await status(`${url.slice(0, -1)}!`)).toBe(403);
    expect(await status(url, { origin: 'https://other.test' })).toBe(403);
    expect(await status(url, { origin: 'null' })).toBe(403);
    expect(await status(url, { host: `other.test:${port}` })).toBe(403);
  }
  expect(await text(await ask(inspector.url))).toContain(encodeURIComponent('https://stately.ai/inspect'));
});

test('a run that is resumed shows once, and each replay shows apart from it', async () => {
  const inspector = await start();
  inspector.observer('run-1', events.slice(0, 5)).stopped?.(undefined);
  const resumed = inspector.observer('run-1', events.slice(0, 9));
  for (const event of events.slice(9)) resumed.event?.(event);
  inspector.replay(events);

  const messages = await everything(inspector);
  const actors = messages.filter(({ type }) => type === '@xstate.actor');
  expect(actors.map(({ name }) => name)).toEqual(['run-1', 'run-1']);
  for (const actor of actors) {
    const own = messages.filter(({ type, sessionId }) => type === '@xstate.event' && sessionId === actor.sessionId);
    expect(own.map(({ event }) => event.seq)).toEqual(events.map(({ seq }) => seq));
  }
});

test('a burst past the limit costs a late or stalled page old events, and never the chart or the state', async () => {
  const inspector = await start();
  const stalled = await ask(streamOf(inspector.url));
  const burst = inspector.observer('run-1', events.slice(0, 2));
  const last = maxEvents + 5000;
  for (let seq = 3; seq <= last; seq++) burst.event?.({ ...second, seq, transitions: [] });

  for (const response of [stalled, await ask(streamOf(inspector.url))]) {
    const messages = await messagesOf(
      response,
      ({ type, event }) => type === '@xstate.snapshot' && event?.seq === last,
    );
    expect(JSON.parse(messages[0].definition).states).toHaveProperty('host');
    expect(messages.at(-1).snapshot.value).toMatchObject({ usage: 'reserved', key: second.transitions[0]?.to });
    // The stalled page also gets what fitted in its socket before it fell behind.
    const count = messages.filter(({ type }) => type === '@xstate.event').length;
    expect(count).toBeGreaterThanOrEqual(maxEvents);
    expect(count).toBeLessThan(last);
  }
});

test('the oldest finished runs are forgotten, and a live one never is', async () => {
  const inspector = await start();
  inspector.observer('live', [{ ...requested, runId: 'live' }]);
  for (let run = 0; run <= maxStoppedRuns; run++) inspector.replay([{ ...requested, runId: `old-${run}` }]);
  const response = await ask(streamOf(inspector.url));
  let seen = 0;
  const messages = await messagesOf(response, ({ type }) => type === '@xstate.actor' && ++seen === 2);
  expect(messages.filter(({ type }) => type === '@xstate.actor').map(({ name }) => name)).toEqual(['live', 'old-1']);
});

test('bad options and partial logs are refused with what to do', async () => {
  const inspector = await start();
  await expect(startInspector({ port: Number(new URL(inspector.url).port) })).rejects.toThrow('Choose another');
  await expect(startInspector({ port: 70_000 })).rejects.toThrow('from 0 to 65535');
  await expect(startInspector({ viewerUrl: 'viewer.html' })).rejects.toThrow('http or https');
  for (const log of [[], events.slice(1), [...events, ...events]])
    expect(() => inspector.replay(log)).toThrow('one run');
});

/** A process that starts an inspector, and has nothing more to do once its input ends. */
async function startProcess(keepAlive: boolean) {
  const script = `import { startInspector } from 'closeout/inspector';
    console.log((await startInspector({ keepAlive: ${keepAlive} })).url);
    process.stdin.resume().on('end', () => console.log('idle'));`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', script], { cwd: root });
  onTestFinished(() => void child.kill());
  const lines = createInterface(child.stdout);
  const [url] = await once(lines, 'line');
  return { child, lines, url };
}

test('an open page does not keep a finished process alive', async () => {
  const { child, url } = await startProcess(false);
  (await ask(streamOf(url))).on('error', () => {});
  child.stdin.end();
  expect(await once(child, 'exit')).toEqual([0, null]);
});

test('with keepAlive, a process that has nothing else to do goes on serving', async () => {
  const { child, lines, url } = await startProcess(true);
  child.stdin.end();
  await once(lines, 'line');
  expect((await ask(url)).statusCode).toBe(200);
});

const isStep = ({ type }: { type: string }) => type === '@xstate.snapshot';

test("an open session's commands are shown as they are sent, also by a controller that only attached", async () => {
  const [opener, attacher] = [await start(), await start()];
  const clock = virtualClock();
  const options = { backend: fakeBackend({ clock }), clock, store: clock.still(memoryStore()) };
  const controllers = [opener, attacher].map(({ observer }) => createController({ ...options, observers: [observer] }));
  await (await controllers[0].open({ id: 'job', input: null })).exec(['secret-word']);
  await (await controllers[1].attach('job')).exec(['secret-word']);
  await Promise.all(controllers.map((controller) => controller.close()));

  const logged = await controllers[0].events('job');
  const stepsOf = async (inspector: Inspector, seq: number) =>
    (await messagesOf(await ask(streamOf(inspector.url)), (one) => isStep(one) && one.event?.seq === seq)).filter(
      isStep,
    );
  const firstEnd = logged.find(({ type }) => type === 'task.commandEnded')?.seq ?? 0;
  expect((await stepsOf(opener, firstEnd)).at(-1)).toMatchObject({ snapshot: { value: { task: 'parked' } } });
  const steps = await stepsOf(attacher, logged.length);
  expect(steps.map(({ event }) => event.seq)).toEqual(logged.map(({ seq }) => seq));
  expect(JSON.stringify(steps)).not.toContain('secret-word');
});
