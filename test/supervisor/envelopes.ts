import type { Envelope } from '../../events/envelope.js';

/** A valid envelope for a task of one phase. */
export const success: Envelope = {
  version: 1,
  status: 'ok',
  reason: 'none',
  phase: 0,
  exitCode: 0,
  signal: null,
  totalMs: 30,
  phaseMs: [30],
  changedAssets: 0,
  survivors: 0,
  containment: 'complete',
};
