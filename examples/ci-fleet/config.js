// A backend for one-job CI runners: a container, a just-in-time GitHub runner and, with FLEET_DEPLOY_KEY=1, a deploy key.
// It serves main.js, and also the command line: closeout cleanup --config examples/ci-fleet/config.js
import { dockerHost } from 'closeout/docker';
import { githubDeployKey, githubRunner } from 'closeout/github';

// Nothing has a default, so that trying the example cannot touch a service that you did not name.
const settings = {
  DOCKER_HOST: 'the container engine, such as unix:///run/podman/podman.sock',
  GITHUB_API_URL: 'https://api.github.com, or https://HOSTNAME/api/v3',
  FLEET_REPOSITORY: 'OWNER/NAME',
  FLEET_TOKEN: 'a token that may administer that repository',
  FLEET_IMAGE: 'an image that holds the GitHub Actions runner',
};
const missing = Object.entries(settings).filter(([name]) => !process.env[name]);
if (missing.length > 0) {
  throw new Error(`Set these variables first.${missing.map(([name, what]) => `\n  ${name}: ${what}`).join('')}`);
}

const { env } = process;
const github = { baseUrl: env.GITHUB_API_URL, repository: env.FLEET_REPOSITORY, token: env.FLEET_TOKEN };
// New organisations forbid deploy keys, and a job needs none to check out its own repository.
const hasKey = env.FLEET_DEPLOY_KEY === '1';

export default {
  name: 'ci-fleet',
  providers: {
    ...(hasKey && { key: githubDeployKey(github) }),
    host: dockerHost({ dockerHost: env.DOCKER_HOST, image: env.FLEET_IMAGE }),
    runner: githubRunner({ ...github, labels: ['self-hosted', 'ci-fleet'] }),
  },
  // No runner is registered until there is a container for it to run in.
  dependsOn: { host: hasKey ? ['key'] : [], runner: ['host'] },
};
