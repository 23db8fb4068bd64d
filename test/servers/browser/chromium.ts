import { execFileSync } from 'node:child_process';
import { type BrowserContextOptions, chromium, type Page } from 'playwright-core';

export interface Tab {
  readonly page: Page;
  /** The address of each request that was stopped. */
  readonly blocked: string[];
  /** Uncaught exceptions and console errors, which include breaches of a content security policy. */
  readonly errors: string[];
}

export interface Chromium {
  /** Opens an empty page, with storage of its own. */
  open(options?: BrowserContextOptions): Promise<Tab>;
  close(): Promise<void>;
}

const loopback = ['127.0.0.1', 'localhost', '[::1]'];
const isOutside = ({ protocol, hostname }: URL): boolean => protocol !== 'file:' && !loopback.includes(hostname);

/** Starts the `chromium` on PATH. Its pages reach files and loopback, and nothing else. */
export async function launchChromium(): Promise<Chromium> {
  const browser = await chromium.launch({
    executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      // Routes see only a page's own requests. This also stops preconnects and the browser's own look-ups.
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE ::1',
    ],
  });

  async function open(options: BrowserContextOptions = {}): Promise<Tab> {
    const context = await browser.newContext({ serviceWorkers: 'block', ...options });
    const blocked: string[] = [];
    const errors: string[] = [];
    await context.route(isOutside, (route) => {
      blocked.push(route.request().url());
      return route.abort('blockedbyclient');
    });
    const page = await context.newPage();
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
    return { page, blocked, errors };
  }

  return { open, close: () => browser.close() };
}
