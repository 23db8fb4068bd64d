import { describe, expect, test } from 'vitest';
import { cleanupLines } from '../../cli/text/cleanup.js';
import { listRow } from '../../cli/text/listing.js';
import { recordLines } from '../../cli/text/record.js';
import { colorsOf, time } from '../../cli/text/words.js';
import { cleanupReport } from '../../controller/operations/cleanup.js';
import { htmlReport, jobSummary } from '../../views/index.js';
import { Backlog } from '../../views/inspector/backlog.js';
import { summaryOf } from '../../views/inspector/summary.js';
import { reportWords } from '../../views/late-report.js';
import { telemetry } from '../../views/telemetry/index.js';
import { timeline } from '../../views/timeline.js';
import { setUp } from '../controller/set-up.js';
import { sdk } from './telemetry-kit.js';

/** One run on the fake backend, as each view shows it. */
async function shown(fake, request = { argv: ['task'] }) {
  const seen = sdk();
  const { controller } = setUp(fake, { observers: [telemetry(seen.providers)] });
  const record = await controller.run({ input: null, deadlineMs: 60_000, ...request });
  const events = await controller.events(record.runId);
  await controller.close();
  return {
    record,
    events,
    pages: [recordLines(record).join('\n'), jobSummary(record), htmlReport([events])],
    row: listRow(record, events[0].data, colorsOf()),
    lines: timeline(events).join('\n'),
    span: (wanted = 'closeout run') => seen.spans().find(({ name }) => name === wanted),
  };
}

const eachHas = (text) => Array(3).fill(expect.stringContaining(text));
const spanEvent = (span, type) => span.events.find(({ name }) => name === type).attributes;

describe('every view shows', () => {
  const stuckHost = [{ on: 'host.delete', fault: 'refused', times: 'always' }];

  test('what a resource waits for, and until when', async () => {
    const providers = { key: { deleteAfter: ['host'] } };
    const { record, events, pages, row, lines, span } = await shown({ providers, faults: stuckHost });
    const utc = `${record.expiresAt.slice(0, 19).replace('T', ' ')} UTC`;
    expect(pages).toEqual(
      [time(record.expiresAt), utc, utc].map((at) =>
        expect.stringContaining(`waits for host until ${at}, when a cleanup can delete it`),
      ),
    );
    expect(row).toContain(`key waits for host until ${time(record.expiresAt)}`);
    expect(lines).toContain(`waits for host until ${record.expiresAt.slice(0, 19)}Z  → waiting`);
    expect(spanEvent(span(), 'resource.deferred')).toMatchObject({
      'closeout.waiting.for': ['host'],
      'closeout.waiting.until': record.expiresAt,
    });

    // The inspector's chart has the state `waiting` only if it is given `deleteAfter`.
    const backlog = new Backlog();
    for (const event of events) backlog.add('one', event);
    expect(backlog.actors.get('one').identity.config.states.key.states).toHaveProperty('waiting');
  });

  test('the instance that holds an open resource', async () => {
    const { pages, row, lines, span } = await shown({
      providers: { host: { namesInstance: true } },
      faults: stuckHost,
    });
    expect([...pages, row]).toEqual(Array(4).fill(expect.stringMatching(/on `?fake-instance-1/)));
    expect(lines).toContain('bound to fake-instance-1');
    expect(span('host.delete').attributes['closeout.instance']).toBe('fake-instance-1');
  });

  test('a late report beside the unresolved outcome', async () => {
    const faults = [
      { on: 'host.execute', fault: 'response-lost' },
      { on: 'host.report', fault: 'unavailable', times: 12 },
    ];
    const { pages, row, lines, span } = await shown({ faults });
    expect(pages).toEqual(eachHas('late report: exit 0 after 5 s'));
    expect(row).toMatch(/no-report .*late report: exit 0/);
    expect(lines).toContain('report answered late: exit 0 after 5 s');
    expect(span().attributes).toMatchObject({
      'closeout.task.outcome': 'unresolved',
      'closeout.task.late_report': 'exit 0 after 5 s',
    });
  });

  test('that a function threw, and what', async () => {
    const task = () => Promise.reject(new Error('no patch fits'));
    const { events, pages, row, lines, span } = await shown({}, { task });
    expect(pages).toEqual(eachHas('its function threw'));
    expect(pages).toEqual(eachHas('no patch fits'));
    expect(row).toMatch(/failed +threw .*no patch fits$/);
    expect(lines).toContain('function threw: no patch fits');
    expect(span().attributes['closeout.task.threw']).toBe(true);
    expect(JSON.stringify(events.map(summaryOf))).not.toContain('no patch fits');
  });

  test("the failed call behind a platform's loss, and does not blame the function", async () => {
    const faults = [{ on: 'host.exec', fault: 'unavailable' }];
    const { pages, lines, span } = await shown({ faults }, { task: (sandbox) => sandbox.exec(['make']) });
    expect(pages).toEqual(eachHas('503 service unavailable'));
    expect(pages[0]).toMatch(/unresolved +platform-loss: .*exec failed: 503/);
    expect(pages.join()).not.toContain('its function');
    expect(lines).toMatch(/exec failed: 503[\s\S]*function threw the platform's error: 503/);
    expect(spanEvent(span(), 'task.sessionCallFailed')).toMatchObject({
      'closeout.call': 'exec',
      'error.type': 'try-later',
    });
  });

  test('that a resource may have existed unseen, and what the run then counts for', async () => {
    const providers = { host: { idempotentCreate: false, createWindowMs: 2000, microsPerHour: 3_600_000 } };
    const { pages, span } = await shown({ providers, faults: [{ on: 'host.create', fault: 'request-lost' }] });
    expect(pages).toEqual(eachHas('it may have existed unseen'));
    expect(pages).toEqual(eachHas('so the run counts for 0.96'));
    expect(span().attributes['closeout.usage.missing']).toEqual(['bill', 'host.lifetime']);
  });
});

test.each([
  [{ timedOut: true }, 'timed out'],
  [{ outOfMemory: true }, 'out of memory'],
  [{ integrityFailed: true }, 'a pinned asset changed'],
  [{ signal: 'SIGKILL' }, 'killed by SIGKILL'],
  [{ signal: '[a](b)' }, 'killed'],
  [{ exitCode: null }, 'ended'],
])('a late report with %j does not read as exit 0', (more, words) => {
  const result = { exitCode: 0, signal: null, durationMs: 1500, ...more };
  expect(reportWords({ state: 'ended', result })).toBe(`${words} after 1.5 s`);
});

test('a cleanup that skipped a run does not say that there was nothing to clean up', () => {
  expect(cleanupLines(cleanupReport({ skipped: ['one'] }), false)).toEqual(['1 stuck run not tried (one).']);
});
