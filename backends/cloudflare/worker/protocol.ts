// What the Worker and its client say to each other. A deployed Worker outlives an upgrade of the client, so a change
// that either could misread needs a new prefix in place of /v1.
//
//   GET    /v1/deployment                        Deployment
//   GET    /v1/sandboxes?owner&after             Listing
//   PUT    /v1/sandboxes/NAME                    takes a CreateRequest, and gives { name }
//   GET    /v1/sandboxes/NAME                    Shown
//   DELETE /v1/sandboxes/NAME                    { name }
//   POST   /v1/sandboxes/NAME/exec               takes { argv }, and gives an ExecResult
//   PUT    /v1/sandboxes/NAME/file?path          takes bytes, and gives { name }
//   GET    /v1/sandboxes/NAME/file?path          bytes

export interface Deployment {
  /** Differs for each namespace of sandboxes, and so for a Worker that is deleted and made again. */
  readonly instance: string;
  /** The Worker's clock. Every time here is in epoch milliseconds. */
  readonly now: number;
}

export interface Entry {
  readonly name: string;
  readonly labels: { readonly owner: string; readonly run: string; readonly expiry: string };
  readonly expiresAt: number;
}

export interface Shown extends Entry {
  /** By the Worker's clock. */
  readonly expired: boolean;
}

export const shown = (entry: Entry): Shown => ({ ...entry, expired: Date.now() >= entry.expiresAt });

export interface Listing {
  readonly sandboxes: readonly Shown[];
  /** The `after` of the next page. */
  readonly next: string | null;
}

export type Size = 'lite' | 'standard-1' | 'standard-2' | 'standard-3' | 'standard-4';

export interface CreateRequest extends Omit<Entry, 'name'> {
  readonly key: string;
  /** After this time, by the Worker's clock, the request starts nothing. */
  readonly startBy: number;
  /** A name among the `images` of the Worker's config, or an image of Cloudflare's own. */
  readonly image: string;
  readonly size: Size;
  readonly internet: boolean;
}

/** Both streams are in base64. */
export interface ExecResult {
  readonly exitCode: number;
  readonly stdout: string;
  readonly stderr: string;
}

/** The status of each failure, whose body is `{ closeoutError, message }`. */
export const statuses = {
  'bad-request': 400,
  'wrong-token': 401,
  'token-unset': 403,
  'no-such-route': 404,
  'no-such-sandbox': 404,
  'too-late': 408,
  'name-taken': 409,
  'not-started': 422,
  'no-such-file': 422,
  failed: 500,
} as const;

export type FailureCode = keyof typeof statuses;
