import { expect, test } from 'vitest';
import { fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { sleep } from '../../util/clock.js';
import { checkHost, checkProvider, checkSharedProvider } from '../../verify/testing/index.js';

/** The fake runs no shell, so each probe travels as JSON in place of a command. */
function setUp(host = {}) {
  const clock = virtualClock();
  const task = ({ phases: [phase] }) => {
    const probe = phase ? JSON.parse(phase.argv[0]) : { files: {} };
    return { ...probe, output: probe.stdout, errorOutput: probe.stderr };
  };
  const command = ({ argv }) => JSON.parse(argv[0]);
  const { providers } = fakeBackend({ clock, task, command, providers: { host, staging: { shared: true } } });
  return {
    providers,
    options: { sleep: (ms) => sleep(clock, ms), now: clock.now, argv: (probe) => [JSON.stringify(probe)] },
  };
}

test.each([
  ['host', checkHost],
  ['key', checkProvider],
  ['staging', checkSharedProvider],
])('the fake %s passes the conformance suite', async (name, check) => {
  const { providers, options } = setUp();
  const result = await check(providers[name], name === 'key' ? { ...options, pageOverflow: 101 } : options);
  expect(result.ok, result.summary).toBe(true);
});

test('the fake host is checked on bulk reads and written files, and says that it has no input to check', async () => {
  const { providers, options } = setUp({ readsInBulk: true });
  const { ok, summary } = await checkHost(providers.host, options);
  expect(ok, summary).toBe(true);
  expect(summary).toContain('✓ bulk-read-is-exact');
  expect(summary).toContain('✓ written-files-stay-in');
  expect(summary).toContain('input-is-copied: does not apply; the fake host copies no input');
});
