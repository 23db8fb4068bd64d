import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { htmlReport } from '../../../views/index.js';
import { eventsOf, longRun, phasedRun, refusedAfterOutage, replaced, runSaying } from '../../views/runs.js';
import { launchChromium } from './chromium.js';

const folder = mkdtempSync(join(tmpdir(), 'closeout-report-'));
const browser = await launchChromium();
afterAll(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

const [resolved, stuck, clean] = await Promise.all(
  ['runner-unknown-resolved', 'cleanup-fails', 'no-faults'].map(eventsOf),
);
let files = 0;

/** Opens a report from a file. It must make no other request, and raise no error. */
async function open(runs, { hash = '', report = {}, ...options } = {}) {
  const file = join(folder, `${files++}.html`);
  writeFileSync(file, htmlReport(runs, report));
  const { page, errors } = await browser.open(options);
  const requests = [];
  page.on('request', (request) => requests.push(request.url()));
  onTestFinished(async () => {
    await page.context().close();
    expect({ errors, requests: requests.length }).toEqual({ errors: [], requests: 1 });
  });
  await page.goto(pathToFileURL(file).href + hash);
  return page;
}

const texts = async (page, selector) =>
  (await page.locator(selector).allTextContents()).map((text) => text.replace(/\s+/g, ' ').trim());
const phone = { width: 390, height: 664 };
const overflow = (page) => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);

test('with no script, the page still gives the four answers, the failures and what to run', async () => {
  const page = await open([stuck], { javaScriptEnabled: false });
  expect(await texts(page, '.answer')).toEqual(['✓ success', '✓ complete', '! unresolved', '… estimated']);
  expect(await texts(page, '.command')).toEqual(['closeout cleanup cleanup-fails']);
  expect(await texts(page, '.trouble')).toEqual([expect.stringMatching(/^host ✗ 5 times .*503.* Not resolved/)]);
});

/** The text of the elements that lie wholly on the first screen. */
const firstScreen = (page) =>
  page.evaluate(() =>
    [...document.querySelectorAll('h2, dd, .command, .output div')]
      .filter((element) => element.getBoundingClientRect().bottom <= innerHeight)
      .map(({ textContent }) => textContent)
      .join(' ')
      .replace(/\s+/g, ' '),
  );

test.each([{ width: 1280, height: 720 }, phone])(
  'at $width px, the first screen says what broke and what to do',
  async (viewport) => {
    const leak = await firstScreen(await open([await refusedAfterOutage()], { viewport }));
    expect(leak).toMatch(/^! The host was not removed delete failed: 403 forbidden .* host-1 .*closeout cleanup run-1/);
    expect(leak.split('closeout cleanup')[0]).not.toContain('503');

    const failure = await firstScreen(await open([await phasedRun()], { viewport }));
    expect(failure).toMatch(
      /^✗ Phase test \(3 of 4\) failed with exit 3 make test closeout logs phased closeout artifacts phased --out/,
    );
  },
);

test("a failed task's output is scrolled to its last line, with no script", async () => {
  const outputs = new Map([['phased', Buffer.from(`${'line\n'.repeat(100)}the end`)]]);
  const page = await open([await phasedRun()], { report: { outputs }, javaScriptEnabled: false });
  const [box, text] = [
    await page.locator('.output div').boundingBox(),
    await page.locator('.output pre').boundingBox(),
  ];
  expect(text.height).toBeGreaterThan(box.height);
  expect(text.y + text.height).toBeCloseTo(box.y + box.height, 0);
});

test('the filter takes a state for what it means, and looks for other words in the job and its cause', async () => {
  const [timedOut, cancelled] = await Promise.all(['process-timeout', 'cancelled'].map(eventsOf));
  const misleading = replaced(clean, 'no-faults', 'b3');
  misleading[0].data.request.phases[0].argv = ['timeout', '3', 'open', 'exit'];
  const runs = [replaced(timedOut, 'process-timeout', 'slow'), misleading, stuck, cancelled, await phasedRun()];
  const page = await open(runs, { report: { damaged: [{ runId: 'bad', open: true, message: 'a hash' }] } });
  const left = () => page.locator('.run:visible').evaluateAll((rows) => rows.map(({ id }) => id.slice(4)).sort());
  for (const [query, ids] of Object.entries({
    timeout: ['slow'],
    '"timeout 3"': ['b3'],
    open: ['bad', 'cleanup-fails'],
    Complete: ['b3'],
    failed: ['phased', 'slow'],
    'exit 3': ['phased'],
    'stuck 503': ['cleanup-fails'],
    'failed make': ['phased'],
  })) {
    await page.locator('#filter').fill(query);
    expect(await left(), query).toEqual(ids);
  }
  await page.getByRole('button', { name: 'cancelled 1' }).click();
  expect([await left(), await texts(page, '.group:visible > h2')]).toEqual([['cancelled'], ['Closed']]);
  expect(await texts(page, '#run-phased > summary')).toEqual([
    expect.stringMatching(/test: make test .*Phase test \(3 of 4\) failed with exit 3/),
  ]);
});

test('Back closes the row that was opened last and stays on the page, and Forward opens it again', async () => {
  const page = await open([stuck, clean]);
  const opened = () => page.locator('.run[open]').evaluateAll((rows) => rows.map(({ id }) => id));
  for (const id of ['no-faults', 'cleanup-fails']) await page.locator(`#run-${id} > summary`).click();
  expect(page.url()).toMatch(/#run-cleanup-fails$/);
  for (const [go, ids] of [
    ['goBack', ['run-no-faults']],
    ['goBack', []],
    ['goForward', ['run-no-faults']],
  ]) {
    await page[go]();
    await expect.poll(opened, { timeout: 30_000 }).toEqual(ids);
  }
});

test('the arrow keys go on from a click on a lane, a button or the chart', async () => {
  const page = await open([stuck]);
  const at = async () => Number(await page.getByRole('slider').inputValue());
  for (const place of ['.stay[title=running]', '[data-failure]', '[data-by="-1"]', '.region svg', '[data-step]']) {
    await page.locator(place).first().click();
    const before = await at();
    await page.keyboard.press('ArrowLeft');
    expect(await at(), place).toBe(before - 1);
  }
});

test.each([390, 1280])('at %i px no label is cut, and each lane names its state', async (width) => {
  const page = await open([stuck], { viewport: { ...phone, width } });
  const cut = await page.evaluate(() => {
    const sticksOut = (inner, outer) => inner.getBoundingClientRect().right > outer.getBoundingClientRect().right + 0.5;
    return [
      ...[...document.querySelectorAll('main :not(svg, svg *, .spoken)')].filter(
        (element) =>
          element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1 && !element.matches('.playhead'),
      ),
      ...[...document.querySelectorAll('.state text')].filter((text) => sticksOut(text, text.previousSibling)),
    ].map(({ className, textContent }) => `${className}: ${textContent}`);
  });
  expect(cut).toEqual([]);
  expect(await texts(page, '.lane-name')).toContain('host! needsReconciliation');
});

test('the keyboard steps through every event, and the chart lights the states that the log names', async () => {
  const page = await open([resolved]);
  const slider = page.getByRole('slider', { name: 'Event' });
  await slider.press('Home');
  const states = {};
  for (const { region, from } of resolved.flatMap(({ transitions }) => transitions)) states[region] ??= from;
  for (const { seq, transitions } of resolved) {
    for (const { region, to } of transitions) states[region] = to;
    const shown = await page.evaluate(() => ({
      spoken: document.activeElement.ariaValueText,
      arrows: document.querySelectorAll('.move.fresh').length,
      lit: Object.fromEntries(
        [...document.querySelectorAll('.region')].map((figure) => [
          figure.querySelector('figcaption').textContent,
          figure.querySelector('.now text').textContent.match(/[a-z]+/i)[0],
        ]),
      ),
    }));
    const spoken = expect.stringContaining(`Event ${seq} of ${resolved.length},`);
    expect(shown).toEqual({ spoken, arrows: transitions.length, lit: states });
    await page.keyboard.press('ArrowRight');
  }
});

test('a failed read stands beside the one that resolved it, and each leads to its event', async () => {
  const page = await open([resolved]);
  const [failed, resolution] = [page.locator('.failures'), page.locator('.resolution')];
  expect(await failed.innerText()).toContain('inspect failed: 503 service unavailable');
  expect(await resolution.innerText()).toContain('Resolved by seen absent');
  const [left, right] = [await failed.boundingBox(), await resolution.boundingBox()];
  expect([right.y, right.x >= left.x + left.width]).toEqual([left.y, true]);

  await resolution.getByRole('button').press('Enter');
  expect(await page.locator(':focus').getAttribute('aria-valuetext')).toMatch(/runner, seen absent, runner → gone$/);
  await page.getByRole('button', { name: 'Next failure' }).press('Enter');
  const first = resolved.find(({ type }) => type === 'resource.readFailed');
  expect(await page.getByRole('status').textContent()).toContain(`Event ${first.seq} of`);
});

test('each region has a lane and a chart that a screen reader can name, and a click picks an event', async () => {
  const page = await open([stuck]);
  const regions = ['task', 'artifacts', 'key', 'host', 'runner', 'usage'];
  const labels = await page.getByRole('img').evaluateAll((images) => images.map(({ ariaLabel }) => ariaLabel));
  expect(labels.map((label) => label.split(' ')[0])).toEqual([...regions, ...regions]);
  expect(labels[3]).toMatch(/^host lane: planned, .*needsReconciliation\. Failed calls and reads: 5\.$/);
  expect(labels[9]).toContain('host is in needsReconciliation');
  await page.locator('.stay[title=running]').click();
  expect(await texts(page, '.now text')).toContain('running');
});

test('hostile text stays text', async () => {
  const text = `</script></template>"'><img src=x onerror=alert(1)><!-- <%= 1 %> &amp; $& \u202e\0`;
  const spelt = text.replace('\u202e\0', '\\u202e\\u0000');
  const census = (page) =>
    page.evaluate(() =>
      [...document.querySelectorAll('*')].map((each) => [each.tagName, ...each.getAttributeNames()].join()),
    );
  const [page, harmless] = await Promise.all(
    [text, 'x'].map(async (said) => {
      const report = {
        outputs: new Map([['phased', Buffer.from(said)]]),
        damaged: [{ runId: 'bad', open: true, message: said }],
      };
      const page = await open([await runSaying(said), await phasedRun()], { hash: '#run-run-1', report });
      await page.getByText('Every event').click();
      await page.locator('.log pre', { hasText: 'requested' }).waitFor();
      return page;
    }),
  );
  expect(await census(page)).toEqual(await census(harmless));
  expect(await texts(page, '.output pre')).toEqual([spelt]);
  for (const place of ['.facts', '.evidence', '.failures', '.files', '.log pre']) {
    expect((await texts(page, `#run-run-1 ${place}`))[0], place).toContain(spelt);
  }
});

test("the policy stops any script but the page's own", async () => {
  const { page } = await browser.open();
  await page.setContent(htmlReport([]).replace('</body>', '<script>window.ran = true</script></body>'));
  expect(await page.evaluate(() => [document.scripts.length, window.ran])).toEqual([2, undefined]);
});

test('a state that the chart no longer has is still drawn', async () => {
  const page = await open([replaced(stuck, 'needsReconciliation', 'parked')]);
  expect(await texts(page, '.now text')).toContain('parked');
});

test.each(['light', 'dark'])('on a phone in %s, nothing overflows and all text has contrast', async (colorScheme) => {
  const runs = [await runSaying('long'.repeat(100)), stuck, await phasedRun()];
  const page = await open(runs, { colorScheme, viewport: { width: 320, height: 640 }, hash: '#run-run-1' });
  await page.getByRole('slider').waitFor();
  expect(await overflow(page)).toBe(0);
  const { worst, light } = await page.evaluate(() => {
    const linear = (value) => (value <= 10 ? value / 3294 : ((value / 255 + 0.055) / 1.055) ** 2.4);
    const luminance = (colour) =>
      [0.2126, 0.7152, 0.0722].reduce((sum, weight, n) => sum + weight * linear(+colour.match(/\d+/g)[n]), 0.05);
    const behind = (element) => {
      const colour = getComputedStyle(element).backgroundColor;
      return colour.startsWith('rgba') ? behind(element.parentElement) : luminance(colour);
    };
    const ratios = [...document.querySelectorAll('main :not(svg *)')]
      .filter(({ childNodes }) => [...childNodes].some((node) => node.data?.trim()))
      .map((element) => luminance(getComputedStyle(element).color) / behind(element));
    return {
      worst: Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio))),
      light: behind(document.body) > 0.5,
    };
  });
  expect(worst).toBeGreaterThanOrEqual(4.5);
  expect(light).toBe(colorScheme === 'light');
});

test('among 1,000 runs the open one is first, any can be found, and only an opened one is drawn', async () => {
  const page = await open([...Array.from({ length: 999 }, (_, n) => replaced(clean, 'no-faults', `job${n}x`)), stuck]);
  expect(await page.locator('details.run').first().getAttribute('id')).toBe('run-cleanup-fails');
  expect(await page.locator('svg').count()).toBe(0);
  await page.locator('#filter').fill('job77x');
  expect(await page.locator('#shown').textContent()).toBe('1 of 1000 shown');
  await page.locator('#run-job77x summary').first().press('Enter');
  await page.locator('#run-job77x .chart').waitFor();
  expect(await page.locator('.chart').count()).toBe(1);
});

test('a run of 20,000 events has a timeline of bounded size, and every event can be reached', async () => {
  const events = await longRun(20_000);
  const page = await open([events]);
  expect(await page.locator('.replay *').count()).toBeLessThan(2000);
  const failure = events.findLast(({ data }) => data.error?.message.includes('#'));
  await page.locator('input').fill(String(failure.seq));
  expect(await page.locator('.event').textContent()).toContain(failure.data.error.message);
  expect(await overflow(page)).toBe(0);
});
