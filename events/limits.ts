const MiB = 2 ** 20;
const dayMs = 86_400_000;

/** What a request gets if it says nothing. */
export const defaults = {
  deadlineMs: 30 * 60_000,
  /** How much longer than the deadline the lifetime is. */
  lifetimeMarginMs: 15 * 60_000,
  maxArtifactBytes: 512 * MiB,
  maxArtifactTotalBytes: 2048 * MiB,
  maxArtifactFiles: 10_000,
  maxCheckpointBytes: 8192 * MiB,
  maxOutputBytes: 8 * MiB,
} as const;

/** What no request can go past. */
export const limits = {
  requestBytes: MiB,
  artifacts: 256,
  artifactFiles: 100_000,
  phases: 32,
  /** Resources of one run. */
  resources: 100,
  outputBytes: 256 * MiB,
  stdinBytes: 1024 * MiB,
  deadlineMs: 7 * dayMs,
  lifetimeMs: 14 * dayMs,
  /** Commands and writes of one interactive task. */
  commands: 10_000,
  /** The JSON of a session's result. */
  resultBytes: MiB / 16,
  /** Pages of one listing. A listing that goes on is incomplete. */
  pages: 1000,
  /** Characters of an error's text, or of an interactive command's argument, that are logged. */
  messageLength: 2000,
  /** The JSON of one answer from an adapter that is logged whole, such as a handshake. */
  answerBytes: MiB / 4,
} as const;
