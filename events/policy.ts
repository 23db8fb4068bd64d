/** The waits and bounds of the lifecycle. */
export const policy = {
  /** Tries for each step, unless a provider states its own. */
  tries: 5,
  /** The pauses between the tries of a step. */
  retries: { firstMs: 1000, maxMs: 30_000, jitter: 0.5 },
  /** The pauses between reads that wait for something to happen. */
  polls: { firstMs: 250, maxMs: 15_000 },
  /** The longest wait that a region sits through. Past it, the region rests. */
  patienceMs: 300_000,
  /** The least time between an accepted delete and the next. */
  resendMs: 60_000,
  /** How much longer than the supervisor the controller waits for a task. */
  reportGraceMs: 30_000,
  /** The pause before a host that is out of contact is asked again. */
  recontactMs: 30_000,
  /** The longest that a provider may take to say which instance answers, where a create or a takeover waits for that. */
  identifyMs: 5000,
  /** The least time between the two empty searches that settle an unanswered create. */
  searchGapMs: 2000,
  /** How long a resting run is left before a worker tries it again, and how late a worker may be for a queued one. */
  restMs: 60_000,
  /** How long after expiry a create with no known window is assumed unable to land. */
  resolveGraceMs: 60_000,
} as const;
