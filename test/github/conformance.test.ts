import { expect, onTestFinished, test } from 'vitest';
import { githubDeployKey, githubRunner } from '../../backends/github/index.js';
import { checkProvider } from '../../verify/testing/conformance/index.js';
import { answering, losingAnswers } from './loopback.js';
import { notFound, startGithub, unavailable } from './stand-in.js';

const repository = 'acme/app';

test.each([
  { title: "a repository's runner", make: (api) => githubRunner({ ...api, repository }), pageOverflow: 101 },
  {
    title: "an organisation's runner",
    make: (api) => githubRunner({ ...api, organization: 'acme' }),
    pageOverflow: 101,
  },
  {
    title: 'a deploy key on Enterprise Server, in a repository that params choose',
    make: (api) => githubDeployKey({ ...api, repository }),
    enterprise: true,
    params: { repository: 'acme/other' },
    pageOverflow: 101,
  },
])('$title keeps every rule that applies', async ({ make, enterprise, params, pageOverflow }) => {
  const github = await startGithub({ enterprise });
  onTestFinished(github.close);
  const result = await checkProvider(make({ baseUrl: github.baseUrl, token: github.token, readLagMs: 0 }), {
    params,
    pageOverflow,
    outage: github.disruption(() => unavailable),
    denial: github.disruption(() => notFound),
    failDeletes: github.disruption(answering('DELETE', notFound)),
    loseCreateAnswers: github.disruption(losingAnswers('POST')),
  });
  result.assert();
  // GitHub has neither idempotency keys nor revisions.
  const unchecked = result.rules.filter(({ status }) => status !== 'passed').map(({ rule }) => rule);
  expect(unchecked).toEqual(['idempotency-is-real', 'stale-revision-is-refused']);
});
