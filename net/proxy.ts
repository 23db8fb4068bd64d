import { BlockList, isIP } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';

/** A proxy that the environment names. */
export interface HttpProxy {
  /** Its address, with no user or password. */
  readonly url: URL;
  /** How an error names it. */
  readonly name: string;
  /** What proves the user to it, if its URL had one. */
  readonly headers: Readonly<Record<string, string>>;
}

/** A request failed on its way through a proxy, and none of it reached the server. No message has the password. */
export class ProxyError extends Error {
  /** Another try cannot help. */
  readonly isRefusal: boolean;

  constructor(message: string, isRefusal: boolean, options?: ErrorOptions) {
    super(message, options);
    this.isRefusal = isRefusal;
  }
}

/** A proxy's loopback is not this machine's, so these are always reached directly, as by kubectl and Docker. */
const loopback = ['localhost', '127.0.0.0/8', '::1'];

/** The proxy for a URL, or undefined if it is to be reached directly. */
export function proxyFor(target: URL, env: NodeJS.ProcessEnv = process.env): HttpProxy | undefined {
  const lowerCase = target.protocol === 'https:' ? 'https_proxy' : 'http_proxy';
  const variable = env[lowerCase]?.trim() ? lowerCase : lowerCase.toUpperCase();
  const value = env[variable]?.trim();
  if (!value) return undefined;
  const exempt = (env.no_proxy || env.NO_PROXY || '').toLowerCase().match(/[^\s,]+/g) ?? [];
  return [...loopback, ...exempt].some((entry) => covers(entry, target)) ? undefined : parse(variable, value);
}

/** Whether an entry of `NO_PROXY` covers a URL: `*`, a domain with all below it, an address or a range, and any port. */
function covers(entry: string, target: URL): boolean {
  const [, named = entry, port] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (port !== undefined && port !== (target.port || (target.protocol === 'https:' ? '443' : '80'))) return false;
  if (named === '*') return true;
  const host = target.hostname.replace(/^\[|[\].]$/g, '');
  if (!isIP(host)) return `.${host}`.endsWith(`.${named.replace(/^\*?\.|\.$/g, '')}`);

  const [, address = named, bits] = /^(.+)\/(\d+)$/.exec(named) ?? [];
  const allBits = isIP(address) === 4 ? 32 : 128;
  const prefix = Number(bits ?? allBits);
  if (!isIP(address) || prefix > allBits) return false;
  const range = new BlockList();
  range.addSubnet(address, prefix, familyOf(address));
  return range.check(host, familyOf(host));
}

function familyOf(address: string): 'ipv4' | 'ipv6' {
  return isIP(address) === 4 ? 'ipv4' : 'ipv6';
}

function parse(variable: string, value: string): HttpProxy {
  const text = value.includes('://') ? value : `http://${value}`;
  // A raw `/`, `?` or `#` in a password makes parts of it the host and the port, which errors do show.
  if (!/^https?:\/\/[^/\\?#]+\/?$/i.test(text) || !URL.canParse(text)) {
    const advice =
      'Write it as http://USER:PASSWORD@HOST:PORT, and percent-encode any / ? or # in a part. To go direct, set NO_PROXY';
    throw new ProxyError(`${variable} is not the URL of an HTTP or HTTPS proxy. ${advice}`, true);
  }
  const { origin, username, password } = new URL(text);
  const login = Buffer.from(percentDecode(`${username}:${password}`)).toString('base64');
  return {
    url: new URL(origin),
    name: `the proxy ${origin} (${variable})`,
    headers: username || password ? { 'proxy-authorization': `Basic ${login}` } : {},
  };
}
