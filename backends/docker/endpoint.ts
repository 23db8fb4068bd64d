import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { join } from 'node:path';
import * as z from 'zod';
import { CloseoutError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import { configFolder, readConfig, readJson } from './client-config.js';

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

const contextSchema = z.object({ Endpoints: z.object({ docker: z.object({ Host: z.string() }).optional() }) });

/** Chooses an engine as the docker command does: the given address, DOCKER_HOST, the context, or Docker's own socket. */
export function endpointOf(dockerHost: string | undefined, env: NodeJS.ProcessEnv): Endpoint {
  const folder = configFolder(env);
  const tls =
    env.DOCKER_TLS_VERIFY || env.DOCKER_CERT_PATH ? certificatesIn(env.DOCKER_CERT_PATH || folder) : undefined;
  const address = dockerHost || env.DOCKER_HOST;
  try {
    if (address) {
      const endpoint = endpointAt(address, tls);
      // A run's log keeps only the address, so a run that began in a context finds its certificates by that.
      const mayBeContext = dockerHost && !endpoint.secure && endpoint.scope.startsWith('tcp://');
      return (mayBeContext && secureContextAt(folder, endpoint.scope)) || endpoint;
    }
    const name = env.DOCKER_CONTEXT || readConfig(env).currentContext || 'default';
    if (name === 'default') return endpointAt('unix:///var/run/docker.sock', tls);
    const advice = 'Choose another with "docker context use", or set DOCKER_HOST.';
    return (
      contextOf(folder, createHash('sha256').update(name).digest('hex')) ??
      unusable(`${folder} has no Docker context ${JSON.stringify(name)}. ${advice}`)
    );
  } catch (error) {
    return unusable(messageOf(error));
  }
}

/** A context's folders are named by the SHA-256 of its name. */
function contextOf(folder: string, id: string): Endpoint | undefined {
  const address = readJson(join(folder, 'contexts/meta', id, 'meta.json'), contextSchema)?.Endpoints.docker?.Host;
  if (!address) return undefined;
  const dir = join(folder, 'contexts/tls', id, 'docker');
  const read = (name: string): Buffer | undefined =>
    existsSync(join(dir, name)) ? readFileSync(join(dir, name)) : undefined;
  const tls = (): RequestOptions => ({ ca: read('ca.pem'), cert: read('cert.pem'), key: read('key.pem') });
  return endpointAt(address, existsSync(dir) ? tls : undefined);
}

function secureContextAt(folder: string, scope: string): Endpoint | undefined {
  const dir = join(folder, 'contexts/tls');
  const contexts = existsSync(dir) ? readdirSync(dir).map((id) => contextOf(folder, id)) : [];
  return contexts.find((context) => context?.secure && context.scope === scope);
}

function endpointAt(address: string, tls: (() => RequestOptions) | undefined): Endpoint {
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
  const port = url.port || (tls ? '2376' : '2375');
  const host = url.hostname.replace(/^\[|\]$/g, '');
  return {
    scope: `tcp://${url.hostname}:${port}`,
    secure: tls !== undefined,
    connection: () => ({ host, port, ...tls?.() }),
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

function certificatesIn(dir: string): () => RequestOptions {
  const read = (name: string): Buffer => readFileSync(join(dir, name));
  return () => {
    try {
      return { ca: read('ca.pem'), cert: read('cert.pem'), key: read('key.pem') };
    } catch (error) {
      const advice = 'Set DOCKER_CERT_PATH to a folder with ca.pem, cert.pem and key.pem.';
      throw new CloseoutError('bad-request', `Cannot read the engine's certificates: ${messageOf(error)}. ${advice}`);
    }
  };
}
