import { createReadStream } from 'node:fs';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { AwsV4Signer } from 'aws4fetch';
import { CloseoutError } from '../../events/errors.js';
import { type Backoff, backoffMs } from '../../util/backoff.js';
import { messageOf } from '../../util/message-of.js';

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
  /** The default is `us-east-1`. */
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
/** 409 answers a conditional write that races another. */
const worthRetrying = [409, 429, 500, 502, 503, 504];

/** Sends a call, again if need be. The answer is null if the key is not there, or is there when it must not be. */
export async function send(options: S3Options, call: Call): Promise<IncomingMessage | null> {
  for (let tries = 1; ; tries++) {
    try {
      const response = await sendOnce(options, call);
      const status = response.statusCode ?? 0;
      if (status < 300) return response;
      // The rest of an error's body can echo the request and its session token.
      const code = /<Code>(\w+)<\/Code>/.exec(await text(response))?.[1];
      if (status === 412 || (status === 404 && (code === 'NoSuchKey' || call.method === 'HEAD'))) return null;
      const reason = `${call.method} was answered with ${status} ${code ?? response.statusMessage}`;
      throw worthRetrying.includes(status) ? new Error(reason) : unavailable(options, reason);
    } catch (error) {
      if (error instanceof CloseoutError || tries === maxTries) throw unavailable(options, error);
    }
    await sleep(backoffMs(retryBackoff, tries - 1, Math.random()));
  }
}

/** It uses `node:http`, whose timeout is on progress, so that a large body may take as long as it needs. */
async function sendOnce(options: S3Options, { method, key, query, headers, body }: Call): Promise<IncomingMessage> {
  const { endpoint, bucket, region = 'us-east-1', credentials, timeoutMs = 30_000 } = options;
  const path = `${bucket}/${key}`.split('/').map(encodeURIComponent).join('/');
  const url = `${endpoint.replace(/\/+$/, '')}/${path}${query ? `?${query}` : ''}`;
  const keys = typeof credentials === 'function' ? await credentials() : credentials;
  const signed = await new AwsV4Signer({ ...keys, service: 's3', region, method, url, headers }).sign();
  return new Promise((resolve, reject) => {
    const open = signed.url.protocol === 'https:' ? httpsRequest : httpRequest;
    const request = open(signed.url, { method, headers: Object.fromEntries(signed.headers), timeout: timeoutMs });
    request.on('response', resolve).on('error', reject);
    request.on('timeout', () => request.destroy(new Error(`nothing moved for ${timeoutMs} ms`)));
    if (typeof body === 'string') pipeline(createReadStream(body), request).catch(reject);
    else request.end(body);
  });
}

export function unavailable({ endpoint, bucket }: S3Options, error: unknown): CloseoutError {
  if (error instanceof CloseoutError) return error;
  const reason = messageOf(error instanceof AggregateError ? error.errors[0] : error);
  const advice = 'Check the endpoint and region, and that the key may list, get, put and delete objects there.';
  return new CloseoutError('store-unavailable', `Cannot use the bucket ${bucket} at ${endpoint}: ${reason}. ${advice}`);
}
