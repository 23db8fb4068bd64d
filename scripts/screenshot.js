// Makes the README's picture. Run it with `npx tsx scripts/screenshot.js`; it needs `chromium` on PATH.
import { fileURLToPath } from 'node:url';
import { launchChromium } from '../test/servers/browser/chromium.js';
import { simulate } from '../verify/index.js';
import { htmlReport } from '../views/index.js';

const { events } = await simulate({
  request: { argv: ['npm', 'test'], artifacts: ['junit.xml'], source: '4f2a9c1' },
  task: { exitCode: 1, durationMs: 41_000, files: { 'junit.xml': { bytes: 18_400 } } },
  providers: { host: { microsPerHour: 480_000 } },
  latenciesMs: [90, 210, 140, 330, 60],
  faults: [
    { on: 'host.delete', fault: 'unavailable', times: 3 },
    { on: 'host.delete', fault: 'refused', times: 'always' },
  ],
});
const output = Buffer.from('FAIL  cart.test.js > adds the tax\n  expected 107 to be 108\n\n1 failed, 211 passed\n');
const options = { writtenAt: new Date('2026-01-05T10:05:00Z'), outputs: new Map([['run-1', output]]) };

const browser = await launchChromium();
try {
  const { page } = await browser.open({ viewport: { width: 1200, height: 2000 }, deviceScaleFactor: 1.1 });
  await page.setContent(htmlReport([events], options));
  const { y, height } = await page.locator('.player').boundingBox();
  const path = fileURLToPath(new URL('../docs/images/report.png', import.meta.url));
  await page.screenshot({ path, clip: { x: 0, y: 0, width: 1200, height: y + height } });
} finally {
  await browser.close();
}
