/** The reasons that are legal for each status. */
const REASONS = {
  ok: ['none'],
  failed: ['exit-code', 'signal', 'stopped'],
  timeout: ['deadline'],
  integrity: ['asset-changed'],
  error: ['setup-failed', 'bad-runner-report'],
} as const;

type Status = keyof typeof REASONS;

/** A supervisor's one statement of how its task ended. It holds only enums and counters. */
export interface Envelope {
  readonly version: 1;
  readonly status: Status;
  readonly reason: (typeof REASONS)[Status][number];
  /** The index of the phase in which the task ended. */
  readonly phase: number;
  /** Only if the `finally` phase began after a failed one: that one's index. The exit code or signal is then its own. */
  readonly failedPhase?: number;
  readonly exitCode: number | null;
  readonly signal: number | null;
  readonly totalMs: number;
  /** One entry for each phase that was asked for, begun or not. */
  readonly phaseMs: readonly number[];
  readonly changedAssets: number;
  readonly survivors: number;
  readonly containment: 'complete' | 'best-effort';
}

/** What the task was given, which its envelope must fit. */
export interface EnvelopeBounds {
  readonly phases: number;
  readonly deadlineMs: number;
  /** The last phase runs also after a failed one. */
  readonly hasFinally?: boolean;
}

export const MAX_ENVELOPE_BYTES = 65_536;

const isCounter = (value: unknown, max = Number.MAX_SAFE_INTEGER): boolean =>
  typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= max;

/** The keys, in their canonical order, and the values that each may have. */
const FIELDS: { readonly [Key in keyof Envelope]-?: (value: unknown) => boolean } = {
  version: (value) => value === 1,
  status: (value) => typeof value === 'string' && Object.hasOwn(REASONS, value),
  reason: (value) => typeof value === 'string',
  phase: isCounter,
  failedPhase: (value) => value === undefined || isCounter(value),
  exitCode: (value) => value === null || isCounter(value, 255),
  signal: (value) => value === null || (value !== 0 && isCounter(value, 127)),
  totalMs: isCounter,
  phaseMs: (value) => Array.isArray(value) && value.every((entry) => isCounter(entry)),
  changedAssets: isCounter,
  survivors: isCounter,
  containment: (value) => value === 'complete' || value === 'best-effort',
};

/** The one spelling of an envelope. */
export function encodeEnvelope(envelope: Envelope): string {
  return `${JSON.stringify(envelope, Object.keys(FIELDS))}\n`;
}

/** Gives the envelope only if it can be trusted as the task's result. It never throws, and never quotes the text. */
export function checkEnvelope(
  text: string,
  bounds: EnvelopeBounds,
): { readonly envelope: Envelope } | { readonly problem: string } {
  if (text.length > MAX_ENVELOPE_BYTES) return { problem: 'it is too large' };
  let fields: Record<string, unknown> | null;
  try {
    fields = JSON.parse(text);
  } catch {
    return { problem: 'it is not JSON' };
  }
  const wrong = Object.entries(FIELDS).find(([key, isLegal]) => !isLegal(fields?.[key]));
  if (wrong) return { problem: `its ${wrong[0]} is missing or not legal` };
  const envelope = fields as unknown as Envelope;
  // This also refuses extra, repeated and reordered keys.
  if (encodeEnvelope(envelope) !== text) return { problem: 'it is not in canonical form' };
  const problem = timeProblem(envelope, bounds) ?? statusProblem(envelope, bounds) ?? finallyProblem(envelope, bounds);
  return problem === undefined ? { envelope } : { problem };
}

function timeProblem({ status, phase, phaseMs, totalMs }: Envelope, bounds: EnvelopeBounds): string | undefined {
  if (phaseMs.length !== bounds.phases || phase >= bounds.phases) return "its phases are not the task's";
  if (phaseMs.slice(phase + 1).some((ms) => ms > 0)) return 'it has time in a phase that never began';
  if (phaseMs.reduce((sum, ms) => sum + ms, 0) !== totalMs) return 'its phase times do not sum to the total';
  if (totalMs > bounds.deadlineMs) return 'its total is past the deadline';
  if (status === 'timeout' && totalMs !== bounds.deadlineMs) return 'it times out before the deadline';
  return undefined;
}

function statusProblem(envelope: Envelope, bounds: EnvelopeBounds): string | undefined {
  const { status, reason, phase, changedAssets, survivors } = envelope;
  if (!REASONS[status].some((legal) => legal === reason)) return 'its reason does not fit its status';
  if (status === 'ok' && phase !== bounds.phases - 1) return 'it succeeds before the last phase';
  if (reason === 'setup-failed' && phase !== 0) return 'its reason does not fit its phase';
  if (status === 'error') return `the supervisor could not vouch for the task (${reason})`;
  if (!exitFits(envelope)) return 'its exit code does not fit its status';
  if (status !== 'timeout' && changedAssets > 0 !== (status === 'integrity')) {
    return 'its count of changed assets does not fit its status';
  }
  return survivors > 0 ? `${survivors} of the task's processes survived` : undefined;
}

function finallyProblem(envelope: Envelope, bounds: EnvelopeBounds): string | undefined {
  const { status, reason, phase, failedPhase, exitCode, phaseMs } = envelope;
  if (failedPhase === undefined) return undefined;
  if (!bounds.hasFinally || phase !== bounds.phases - 1 || failedPhase >= phase) {
    return 'no finally phase follows its failed phase';
  }
  if (phaseMs.slice(failedPhase + 1, phase).some((ms) => ms > 0)) return 'it has time in a phase that never began';
  const isFailure = exitCode !== 0 && status !== 'timeout' && reason !== 'stopped';
  return isFailure ? undefined : 'its failed phase does not fit its status';
}

function exitFits({ reason, exitCode, signal }: Envelope): boolean {
  if ((exitCode === null) === (signal === null)) return false;
  if (reason === 'none') return exitCode === 0;
  if (reason === 'exit-code') return exitCode !== null && exitCode > 0;
  if (reason === 'signal' || reason === 'stopped') return signal !== null;
  return true;
}
