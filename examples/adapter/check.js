// Checks the provider against the conformance suite, and exits 1 unless every rule passes.
import { checkProvider } from 'closeout/testing';
import { databaseProvider } from './provider.js';
import { startService } from './service.js';

const service = await startService();
try {
  const result = await checkProvider(databaseProvider(service.url), {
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
  service.stop();
}
