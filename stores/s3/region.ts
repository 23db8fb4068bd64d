import type { IncomingMessage } from 'node:http';

/** Where a bucket's requests go, and the region for which they are signed. */
export interface Address {
  readonly endpoint: string;
  readonly region: string;
}

/** The start of a host such as `s3.eu-west-1.amazonaws.com` or `s3.amazonaws.com`, up to the service's own domain. */
const regionalHost =
  /(?<=\/\/s3(?:-fips)?(?:\.dualstack)?)(?:[.-][a-z]{2}(?:-[a-z]+)+-\d+(?=\.[\w-]+\.\w)|(?=\.amazonaws\.com))/;

/** The address that an error gives for the bucket, if it is another than the one that was asked. */
export function correctedAddress(
  asked: Address,
  url: URL,
  response: IncomingMessage,
  body: string,
): Address | undefined {
  const { statusCode = 0, headers } = response;
  if (![301, 307, 308, 400].includes(statusCode)) return undefined;
  const named = String(headers['x-amz-bucket-region'] ?? /<Region>(.*?)<\/Region>/.exec(body)?.[1] ?? '');
  const region = /^[\w-]+$/.test(named) ? named : asked.region;
  // Amazon's 301 has no Location, and names only the region.
  const isElsewhere = region === named && (statusCode !== 400 || region !== asked.region);
  const inRegion = isElsewhere ? asked.endpoint.replace(regionalHost, `.${region}`) : asked.endpoint;
  const origin = originIn(headers.location ?? '', url);
  const endpoint = origin ? asked.endpoint.replace(/^\w+:\/\/[^/]+/, origin) : inRegion;
  return region === asked.region && endpoint === asked.endpoint ? undefined : { endpoint, region };
}

/** The server to which a Location moves this same request. One that drops TLS or changes the path is not followed. */
function originIn(location: string, url: URL): string | undefined {
  if (!URL.canParse(location)) return undefined;
  const { origin, protocol, pathname } = new URL(location);
  return pathname === url.pathname && ['https:', url.protocol].includes(protocol) ? origin : undefined;
}
