// Checks the host against the conformance suite, and exits 1 unless every rule passes.
import { checkHost } from 'closeout/testing';
import { sandboxHost } from './host.js';
import { startService } from './service.js';

const service = await startService();
try {
  const result = await checkHost(sandboxHost(service.account), {
    outage: service.fault('down'),
    denial: service.fault('denied'),
    failDeletes: service.fault('deletesFail'),
    loseCreateAnswers: service.fault('answersLost'),
    moveRevision: (id) => service.touch(id),
    pageOverflow: service.pageSize + 1,
  });
  result.assert({ complete: true });
  console.log(result.summary);
} finally {
  await service.stop();
}
