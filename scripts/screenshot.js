// Makes the README's picture. Run it with `npx tsx scripts/screenshot.js`; it needs `chromium` on PATH.
import { fileURLToPath } from 'node:url';
import { launchChromium } from '../test/servers/browser/chromium.js';
import { simulate } from '../verify/index.js';
import { htmlReport } from '../views/index.js';

const { events } = await simulate({
  request: { argv: ['npm', 'test'], artifacts: ['junit.xml'], source: '4f2a9c1' },
  task: { durationMs: 41_000, files: { 'junit.xml': { bytes: 18_400 } } },
  providers: { host: { microsPerHour: 480_000 } },
  latenciesMs: [90, 210, 140, 330, 60],
  faults: [{ on: 'host.delete', fault: 'unavailable', times: 'always' }],
  afterwards: [{ do: 'wait', ms: 600_000 }, { do: 'heal' }, { do: 'cleanup' }],
});

const browser = await launchChromium();
try {
  const { page } = await browser.open({ viewport: { width: 1200, height: 1400 }, deviceScaleFactor: 1.1 });
  await page.setContent(htmlReport([events]));
  await page.getByRole('slider').fill(String(events.find(({ type }) => type === 'resource.gaveUp').seq));
  await page.getByRole('slider').blur();
  const { y, height } = await page.locator('.key').boundingBox();
  const path = fileURLToPath(new URL('../docs/images/report.png', import.meta.url));
  await page.screenshot({ path, clip: { x: 0, y: 0, width: 1200, height: y + height } });
} finally {
  await browser.close();
}
