import { createReadStream } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { AwsV4Signer } from 'aws4fetch';
import { CloseoutError } from '../../events/errors.js';
import { ProxyError, proxyFor } from '../../net/proxy.js';
import { sendRequest } from '../../net/request.js';
import { type Backoff, backoffMs } from '../../util/backoff.js';
import { messageOf } from '../../util/message-of.js';
import { type Address, correctedAddress } from './region.js';

/** An access key. A temporary one comes with a session token. */
export interface S3Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
}

/** Options of `s3Blobs`. */
export interface S3Options {
  /** Such as `https://s3.eu-west-1.amazonaws.com`. The bucket goes in the path. */
  readonly endpoint: string;
  readonly bucket: string;
  /** A folder in the bucket. */
  readonly prefix?: string;
  /** The default is `us-east-1`. If the server names another for the bucket, that one is used. */
  readonly region?: string;
  /** A function is called for each request, so that keys can rotate. */
  readonly credentials: S3Credentials | (() => Promise<S3Credentials>);
  /** How long a request may make no progress. The default is 30 s. */
  readonly timeoutMs?: number;
}

interface Call {
  readonly method: 'GET' | 'HEAD' | 'PUT' | 'DELETE';
  readonly key: string;
  readonly query?: string;
  readonly headers?: Record<string, string>;
  /** Bytes, or the path of a file. */
  readonly body?: Uint8Array | string;
}

const maxTries = 4;
const retryBackoff: Backoff = { firstMs: 100, maxMs: 400, jitter: 1 };
/** 409 answers a write that races another. */
const worthRetrying = [409, 429, 500, 502, 503, 504];

/** Sends a call, again if need be. The answer is null if the key is not there, or if a HEAD cannot tell. */
type Send = (call: Call) => Promise<IncomingMessage | null>;

/** The way to call a bucket. It remembers where the server has said that the bucket is, until a try there fails. */
export function bucketCalls(options: S3Options): Send {
  const given: Address = { endpoint: options.endpoint, region: options.region ?? 'us-east-1' };
  let address = given;

  return async (call) => {
    let asked = address;
    for (let tries = 1; ; tries++) {
      try {
        const url = urlOf(asked, options.bucket, call);
        const response = await sendOnce(options, url, asked.region, call);
        const status = response.statusCode ?? 0;
        // The rest of an error's body can echo the request and its session token.
        const body = status < 300 ? '' : await text(response);
        const code = /<Code>(\w+)<\/Code>/.exec(body)?.[1];
        if (status < 300 || (status === 404 && (code === 'NoSuchKey' || call.method === 'HEAD'))) {
          address = asked;
          return status < 300 ? response : null;
        }
        const corrected = correctedAddress(asked, url, response, body);
        // The answer to a HEAD has no body to give the right region or the cause. That to the PUT which follows it has.
        if (!corrected && call.method === 'HEAD' && [301, 400, 403].includes(status)) return null;
        asked = corrected ?? asked;
        const reason = `${call.method} was answered with ${status} ${code ?? response.statusMessage}`;
        throw corrected || worthRetrying.includes(status) ? new Error(reason) : unavailable(options, reason);
      } catch (error) {
        if (asked === address) asked = address = given;
        const isFinal = error instanceof CloseoutError || (error instanceof ProxyError && error.isRefusal);
        if (isFinal || tries === maxTries) throw unavailable(options, error);
      }
      await sleep(backoffMs(retryBackoff, tries - 1, Math.random()));
    }
  };
}

function urlOf({ endpoint }: Address, bucket: string, { key, query }: Call): URL {
  const path = `${bucket}/${key}`.split('/').map(encodeURIComponent).join('/');
  return new URL(`${endpoint.replace(/\/+$/, '')}/${path}${query ? `?${query}` : ''}`);
}

/** The timeout is on progress, so that a large body may take as long as it needs. */
async function sendOnce(
  options: S3Options,
  url: URL,
  region: string,
  { method, headers, body }: Call,
): Promise<IncomingMessage> {
  const { credentials, timeoutMs = 30_000 } = options;
  const keys = typeof credentials === 'function' ? await credentials() : credentials;
  const signed = await new AwsV4Signer({ ...keys, service: 's3', region, method, url: url.href, headers }).sign();
  return sendRequest(signed.url, {
    method,
    headers: Object.fromEntries(signed.headers),
    timeout: timeoutMs,
    proxy: proxyFor(url),
    body: typeof body === 'string' ? () => createReadStream(body) : body,
  });
}

export function unavailable({ endpoint, bucket }: S3Options, error: unknown): CloseoutError {
  if (error instanceof CloseoutError) return error;
  const reason = messageOf(error instanceof AggregateError ? error.errors[0] : error);
  const what = `Cannot use the bucket ${bucket} at ${endpoint}: ${reason}.`;
  const advice = 'Check the endpoint and region, and that the key may list, get, put and delete objects there.';
  return new CloseoutError('store-unavailable', error instanceof ProxyError ? what : `${what} ${advice}`);
}
