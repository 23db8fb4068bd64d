/** A value that survives JSON. */
export type Json = string | number | boolean | null | readonly Json[] | { readonly [key: string]: Json };

/** What a request says to one provider, such as an image. It is logged, so it holds no secret. */
export type Params = { readonly [key: string]: Json };

/** The three marks of ownership. Each is at most 63 letters, digits, `.`, `_` or `-`. */
export interface Labels {
  readonly owner: string;
  readonly run: string;
  /** Seconds since the Unix epoch, in decimal. */
  readonly expiry: string;
}

/** One exact request for a resource. It is in the log before it is sent. */
export interface Intent {
  /** At most 63 lower-case letters, digits and hyphens. */
  readonly name: string;
  readonly labels: Labels;
  readonly idempotencyKey: string;
  /** In epoch milliseconds. Pass it on where the API has an expiry of its own. */
  readonly expiresAt: number;
  /** From the run's start to `expiresAt`, for an API that takes a duration. Unlike the time left, it is the same on every try. */
  readonly lifetimeMs?: number;
  /** The ids of the resources that this one depends on. */
  readonly dependencies: Readonly<Record<string, string>>;
}

/** A resource as a read showed it. It may be someone else's. */
export interface Resource {
  /** The full id, which never names another resource later. */
  readonly id: string;
  readonly name: string;
  readonly labels: Partial<Labels>;
  /** What a delete can be made conditional on, or null where the API has no such guard. */
  readonly revision: string | null;
  /** Work is going on in it, so the sweep must leave it alone. */
  readonly running?: boolean;
}

/** The state of something shared, such as a staging deployment. */
export interface Snapshot {
  readonly versions: readonly { readonly id: string; readonly percentage: number }[];
  /** Whatever else a restore must bring back, such as an image and routes. It is logged and compared. */
  readonly detail?: Json;
}

/** Whether a resource carries exactly this name and all three labels. A similar name gives no authority. */
export function isOurs(resource: Resource, expected: { readonly name: string; readonly labels: Labels }): boolean {
  const { owner, run, expiry } = resource.labels;
  const { labels } = expected;
  return resource.name === expected.name && owner === labels.owner && run === labels.run && expiry === labels.expiry;
}
