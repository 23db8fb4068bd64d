import { expect, test } from 'vitest';
import { sshHost } from '../../../backends/ssh/index.js';
import { checkHost } from '../../../verify/testing/conformance/index.js';
import { startServer } from './server.js';

test('the SSH host keeps every rule of the host contract', async (t) => {
  const server = await startServer(t);
  const disruption = (hook: string) => ({ start: () => server.hook(hook), end: server.heal });
  const conformance = await checkHost(sshHost(server.options), {
    outage: disruption('hang_up'),
    denial: disruption('chmod 700 $dir; pass setpriv --reuid 65534 --regid 65534 --clear-groups sh; chmod 755 $dir'),
    failDeletes: disruption('case $call in *co_delete*) exit 255 ;; esac; pass'),
    loseCreateAnswers: disruption('case $call in *co_create*) pass >/dev/null; hang_up ;; esac; pass'),
    pageOverflow: 3,
  });
  conformance.assert({ complete: true });
  expect(conformance.summary).not.toMatch(/does not apply; (the host|"listFiles")/);
  expect(server.folders()).toEqual([]);
});
