import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createInspector } from '@statelyai/inspect';
import { build } from 'esbuild';
import type { Page } from 'playwright-core';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { createActor, setup, toPromise, waitFor } from 'xstate';
import { resourcesLogic, runLogic, sessionLogic } from '../../../controller/actor/index.js';
import { fakeBackend, virtualClock } from '../../../fake-backend/index.js';
import { createController, type Observer, type RunEvent } from '../../../index.js';
import { memoryStore } from '../../../stores/memory/index.js';
import { simulate } from '../../../verify/index.js';
import { startInspector } from '../../../views/inspector/index.js';
import { hostless } from '../../embed/hostless.js';
import { launchChromium } from './chromium.js';

async function bundle(contents: string) {
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: import.meta.dirname },
    bundle: true,
    write: false,
  });
  return outputFiles[0]?.text ?? '';
}

// The stand-in for the hosted page listens with the library's own receiver, and builds a machine from each definition.
const receiver = await bundle(`
  import { createBrowserReceiver } from '@statelyai/inspect';
  import { createMachine } from 'xstate';
  const machines = {};
  window.received = [];
  createBrowserReceiver().subscribe((message) => {
    if (message.type === '@xstate.actor') machines[message.sessionId] = createMachine(JSON.parse(message.definition));
    if (message.snapshot?.value) machines[message.sessionId].resolveState({ value: message.snapshot.value });
    received.push(message);
  });`);
const referrers: unknown[] = [];
const viewer = createServer(({ url, headers }, response) => {
  referrers.push(headers.referer);
  if (url === '/receiver.js') response.end(receiver);
  else
    response
      .setHeader('content-type', 'text/html')
      .end(url === '/inspect' ? '<script src="/receiver.js"></script>' : '');
});
await once(viewer.listen(0, '127.0.0.1'), 'listening');
const viewerUrl = `http://127.0.0.1:${(viewer.address() as AddressInfo).port}/inspect`;
const chromium = await launchChromium();
afterAll(() => chromium.close().then(() => void viewer.close()));

const request = { id: 'job', argv: ['echo', 'env-value'], env: { A: 'env-value' }, secrets: ['B'], input: null };

function controllerWith(observers: Observer[]) {
  const clock = virtualClock();
  const backend = fakeBackend({ clock, faults: [{ on: 'host.delete', fault: 'unavailable' }] });
  return createController({
    backend,
    clock,
    store: clock.still(memoryStore()),
    secrets: () => 'secret-value',
    observers,
  });
}

/** Waits until the viewer has drawn the chart of this run to its end, and gives all that it received. */
async function expectShown(page: Page, events: readonly RunEvent[]) {
  const frame =
    page.frame({ url: viewerUrl }) ?? (await page.waitForEvent('framenavigated', (to) => to.url() === viewerUrl));
  await frame.waitForFunction(
    `window.received?.some(({ snapshot, event }) => snapshot && event?.seq === ${events.length})`,
  );
  const received =
    await frame.evaluate<{ type: string; name?: string; sessionId: string; event?: object }[]>('received');
  const chart = received.find(({ name }) => name === events[0]?.runId);
  const steps = received.filter(({ sessionId, event = {} }) => sessionId === chart?.sessionId && 'seq' in event);
  expect(steps).toMatchObject(
    events.flatMap(({ seq, transitions }) => [
      { type: '@xstate.event', event: { seq } },
      {
        type: '@xstate.snapshot',
        snapshot: { value: Object.fromEntries(transitions.map(({ region, to }) => [region, to])) },
      },
    ]),
  );
  return JSON.stringify(received);
}

test('a live run reaches the viewer event by event, with no value of a variable and no token', async () => {
  const inspector = await startInspector({ viewerUrl });
  onTestFinished(inspector.close);
  const { page, errors, blocked } = await chromium.open();
  await page.goto(inspector.url);
  await page.getByText('Connected to closeout').waitFor();

  const controller = controllerWith([inspector.observer]);
  await controller.run({ ...request, params: { host: { note: 'env-value' } } });
  const received = await expectShown(page, await controller.events('job'));

  expect(received).toMatch(/"type":"host.deleteRejected"[^}]*"error":"try-later"/);
  expect(received).not.toMatch(/env-value|secret-value/);
  expect(received + referrers).not.toContain(new URL(inspector.url).searchParams.get('token'));
  expect({ errors, blocked }).toEqual({ errors: [], blocked: [] });
});

test('a page that opens late or reloads gets a long replay whole, and keeps it when the bridge closes', async () => {
  const { events } = await simulate({ task: { commands: 200 } });
  const inspector = await startInspector({ viewerUrl });
  onTestFinished(inspector.close);
  inspector.replay(events);
  const { page, errors, blocked } = await chromium.open();
  await page.goto(inspector.url);
  await expectShown(page, events);

  await page.reload();
  await page.getByText('Connected to closeout').waitFor();
  await inspector.close();
  await page.getByText('closeout has stopped sending').waitFor();
  await expectShown(page, events);
  expect({ errors, blocked }).toEqual({ errors: [], blocked: [] });
});

test("a user's createBrowserInspector shows the chart of a run actor", async () => {
  const { page, errors, blocked } = await chromium.open();
  await page.goto(new URL('/app', viewerUrl).href);
  // The controller needs Node, so the user's page is handed the actor's messages, as any relay would do.
  await page.addScriptTag({
    content: await bundle(`
      import { createBrowserInspector } from '@statelyai/inspect';
      const iframe = document.body.appendChild(document.createElement('iframe'));
      window.inspector = createBrowserInspector({ iframe, url: ${JSON.stringify(viewerUrl)} });`),
  });
  await page.waitForFunction("inspector.adapter.status === 'connected' && inspector.adapter.targetWindow !== null");

  const messages: string[] = [];
  const { inspect } = createInspector({ send: (message) => messages.push(JSON.stringify(message)) });
  const controller = controllerWith([]);
  // Such an inspector gets the record, which names the command.
  await toPromise(createActor(runLogic(controller), { input: { ...request, argv: ['task'] }, inspect }).start());
  await expect.poll(() => messages.at(-1), { timeout: 60_000 }).toContain('xstate.stop');
  await page.evaluate(`[${messages}].forEach((message) => inspector.adapter.send(message))`);

  expect(await expectShown(page, await controller.events('job'))).not.toMatch(/env-value|secret-value/);
  expect({ errors, blocked }).toEqual({ errors: [], blocked: [] });
});

test("a user's machine shows with its session and its resources under it, and none of its data", async () => {
  const inspector = await startInspector({ viewerUrl });
  onTestFinished(inspector.close);
  const { page, errors, blocked } = await chromium.open();
  await page.goto(inspector.url);

  // One controller has the observer too, which must not show its run twice.
  const databases = hostless({}, { observers: [inspector.observer] }).controller;
  const sandboxes = controllerWith([]);
  const actors = { resources: resourcesLogic(databases), session: sessionLogic(sandboxes) };
  const machine = setup({ actors, guards: { isAllowed: () => true } }).createMachine({
    id: 'review',
    context: { token: 'private-word' },
    meta: { note: 'private-word' },
    initial: 'input',
    states: {
      input: {
        invoke: [
          { id: 'db', src: 'resources', input: { id: 'database' } },
          { id: 'box', src: 'session', input: { id: 'sandbox', input: null, env: { A: 'private-word' } } },
        ],
        after: { 3600000: 'over' },
        on: { close: { target: 'over', guard: { type: 'isAllowed', params: 'private-word' } } },
      },
      over: { type: 'final' },
    },
  });
  const parent = createActor(machine, { inspect: inspector.inspect }).start();
  const { db, box } = parent.getSnapshot().children;
  await waitFor(db, ({ resources }) => resources);
  await (await waitFor(box, ({ session }) => session)).session.exec(['echo', 'private-word']);
  await expectShown(page, await sandboxes.events('sandbox'));
  parent.send({ type: 'close', comment: 'private-word' });
  await Promise.all([actors.resources.settled(), actors.session.settled()]);

  await expectShown(page, await databases.events('database'));
  const text = await expectShown(page, await sandboxes.events('sandbox'));
  const received: { type: string; name: string; sessionId: string; definition: string }[] = JSON.parse(text);
  const [review, ...runs] = received.filter(({ type }) => type === '@xstate.actor');
  expect(review?.name).toBe('review');
  expect(JSON.parse(review?.definition ?? '').states.input.on.close).toMatchObject([
    { target: 'over', guard: 'isAllowed' },
  ]);
  expect(runs.sort((a, b) => a.name.localeCompare(b.name))).toMatchObject([
    { name: 'database', parentId: review?.sessionId },
    { name: 'sandbox', parentId: review?.sessionId },
  ]);
  expect(received.findLast(({ sessionId }) => sessionId === review?.sessionId)).toMatchObject({
    event: { type: 'close' },
    snapshot: { status: 'done', value: 'over' },
  });
  expect(text).not.toMatch(/private-word|secret-of/);
  expect({ errors, blocked }).toEqual({ errors: [], blocked: [] });
});

test('a page whose viewer cannot be reached points to the report, and still connects if the viewer comes', async () => {
  const inspector = await startInspector({ viewerUrl });
  onTestFinished(inspector.close);
  const { page } = await chromium.open();
  await page.route(viewerUrl, (route) => route.abort('internetdisconnected'));
  await page.clock.install();
  await page.goto(inspector.url);
  await page.clock.runFor(5000);
  expect(await page.getByRole('alert').innerText()).toContain('closeout report --html');
  expect(await page.getByRole('status').innerText()).toMatch(/has not answered/);

  await page.unroute(viewerUrl);
  await page
    .locator('iframe')
    .evaluate((frame: HTMLIFrameElement, url) => Object.assign(frame, { src: url }), viewerUrl);
  await page.getByText('Connected to closeout').waitFor();
  expect(await page.getByRole('alert').count()).toBe(0);
  expect(await page.locator('iframe').isVisible()).toBe(true);
});
