// A backend for the build proof: a Cloudflare sandbox, and a staging Worker that is put back afterwards.
// It serves main.js, and also the command line: closeout cleanup --config examples/build-proof/config.js
import { cloudflareSandboxHost, cloudflareStaging } from 'closeout/cloudflare';

// Nothing has a default, so that trying the example cannot touch a service that you did not name.
const settings = {
  CLOSEOUT_CLOUDFLARE_URL: "the address of closeout's Worker",
  CLOSEOUT_CLOUDFLARE_TOKEN: "that Worker's secret",
  CLOUDFLARE_API_BASE_URL: 'https://api.cloudflare.com/client/v4',
  CLOUDFLARE_API_TOKEN: 'a token that may edit Workers scripts',
  CLOUDFLARE_ACCOUNT_ID: '32 hex digits',
  STAGING_WORKER: 'the name of the Worker to change for the length of the run',
};
const missing = Object.entries(settings).filter(([name]) => !process.env[name]);
if (missing.length > 0) {
  throw new Error(`Set these variables first.${missing.map(([name, what]) => `\n  ${name}: ${what}`).join('')}`);
}

const { env } = process;
const api = { baseUrl: env.CLOUDFLARE_API_BASE_URL, token: env.CLOUDFLARE_API_TOKEN };

export default {
  name: 'build-proof',
  providers: {
    staging: cloudflareStaging({ ...api, accountId: env.CLOUDFLARE_ACCOUNT_ID, worker: env.STAGING_WORKER }),
    host: cloudflareSandboxHost(),
  },
  // No sandbox is rented unless the version is staged.
  dependsOn: { host: ['staging'] },
};
