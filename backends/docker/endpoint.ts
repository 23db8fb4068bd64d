import { readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { CloseoutError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';

/** Where an engine listens. */
export interface Endpoint {
  /** The address in one spelling, with no secret in it. */
  readonly scope: string;
  readonly secure: boolean;
  /**
   * The options of a request to the engine. A bad address throws here, at the first call, so that other backends still
   * load.
   */
  connection(): RequestOptions;
}

/** Reads an address as the docker command does. */
export function endpointOf(dockerHost: string | undefined, env: NodeJS.ProcessEnv): Endpoint {
  const address = dockerHost || env.DOCKER_HOST || 'unix:///var/run/docker.sock';
  if (address.startsWith('unix://') && address !== 'unix://') {
    return { scope: address, secure: false, connection: () => ({ socketPath: address.slice('unix://'.length) }) };
  }
  if (address.startsWith('ssh://')) {
    return unusable(
      'closeout cannot reach an engine through ssh://. Forward its socket, as in ' +
        '"ssh -NL /tmp/engine.sock:/var/run/docker.sock HOST", and set DOCKER_HOST=unix:///tmp/engine.sock.',
    );
  }
  const spelled = address.includes('://') ? address : `tcp://${address}`;
  const url = URL.canParse(spelled) ? new URL(spelled) : undefined;
  if (url?.protocol !== 'tcp:' || !url.hostname || url.username || url.pathname.length > 1) {
    return unusable('DOCKER_HOST must look like unix:///path/to/socket or tcp://host:port.');
  }
  const secure = Boolean(env.DOCKER_TLS_VERIFY || env.DOCKER_CERT_PATH);
  const port = url.port || (secure ? '2376' : '2375');
  const host = url.hostname.replace(/^\[|\]$/g, '');
  return {
    scope: `tcp://${url.hostname}:${port}`,
    secure,
    connection: () => ({ host, port, ...(secure && certificates(env.DOCKER_CERT_PATH || join(homedir(), '.docker'))) }),
  };
}

function unusable(message: string): Endpoint {
  return {
    scope: 'unusable',
    secure: false,
    connection() {
      throw new CloseoutError('bad-request', message);
    },
  };
}

function certificates(dir: string): RequestOptions {
  const read = (name: string): Buffer => readFileSync(join(dir, name));
  try {
    return { ca: read('ca.pem'), cert: read('cert.pem'), key: read('key.pem') };
  } catch (error) {
    const advice = 'Set DOCKER_CERT_PATH to a folder with ca.pem, cert.pem and key.pem.';
    throw new CloseoutError('bad-request', `Cannot read the engine's certificates: ${messageOf(error)}. ${advice}`);
  }
}
