import { chooseBackend } from '../choose-backend.js';
import { type CliContext, inContext } from '../context.js';
import type { RunFlags } from '../flags/run.js';
import { startingOptions } from '../run/env.js';
import { passMs, quickPass } from '../run/quick-pass.js';
import { openRequestOf } from '../run/request.js';
import { opening } from '../sessions/opening.js';
import { atMost } from '../signals.js';
import { printJson, stdout, warn } from '../streams.js';

async function openIn(context: CliContext, flags: RunFlags): Promise<number> {
  const backend = await chooseBackend(context.config, flags);
  const request = openRequestOf(flags, backend);
  const controller = context.controller(backend, startingOptions(flags, context.config));
  const pass = quickPass(context, backend, flags.quiet ? () => {} : warn);
  await atMost(passMs, pass);
  const session = await opening(context, controller, request, flags.quiet);
  if (session === undefined) return 130;
  await (flags.json ? printJson(await controller.record(session.runId)) : stdout.lines([session.runId]));
  await Promise.all([controller.close(), atMost(passMs, pass)]);
  return 0;
}

export function open(flags: RunFlags): Promise<number> {
  // Whatever the quick pass has not finished by the end is left for the next one.
  return inContext(flags, (context) => openIn(context, flags), 0);
}
