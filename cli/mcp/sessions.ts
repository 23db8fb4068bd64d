import { hash } from 'node:crypto';
import type { Backend } from '../../backends/backend.js';
import { INSIDE } from '../../backends/local/bubblewrap.js';
import { prepare } from '../../controller/driving/submit.js';
import { Runtime } from '../../controller/runtime/runtime.js';
import type { SandboxSession } from '../../controller/sessions/session.js';
import { checkFolder } from '../../controller/task/save-artifacts.js';
import { CloseoutError } from '../../events/errors.js';
import type { LoggedRequest } from '../../events/request.js';
import { canonicalJson } from '../../util/canonical-json.js';
import { chooseBackend } from '../choose-backend.js';
import type { CliContext } from '../context.js';
import { badUsage } from '../failures.js';
import type { RunFlags } from '../flags/run.js';
import { startingOptions } from '../run/env.js';
import { quickPass } from '../run/quick-pass.js';
import { openRequestOf } from '../run/request.js';
import { warn } from '../streams.js';

export interface McpFlags extends RunFlags {
  readonly maxSessions?: number;
  readonly timeout?: number;
  readonly maxReplyBytes?: number;
  readonly allowUnconfined?: boolean;
}

/** The only sessions that a model can reach. */
export interface ServedSessions {
  /** What each of them is opened with. */
  readonly request: LoggedRequest;
  open(signal: AbortSignal): Promise<SandboxSession>;
  attach(id: string): Promise<SandboxSession>;
}

const tagName = 'closeout-mcp';

/** A config can isolate its host with no flag, so the host is asked where a task would see its workspace. */
function isUnconfined({ providers: { host } }: Backend, { params }: LoggedRequest): boolean {
  return host.scope.startsWith('local:') && host.workspacePath?.('/', params.host ?? {}) !== INSIDE.workspace;
}

/** Stands for what a session can reach. Servers share their sessions only if they give the same access. */
function accessOf({ providers }: Backend, request: LoggedRequest, unconfined: boolean): string {
  const { backend, params, secrets, env, input, fromRun } = request;
  const access = [
    backend,
    providers.host.scope,
    unconfined,
    params,
    secrets,
    env,
    input,
    fromRun ?? null,
    request.with,
  ];
  return hash('sha256', canonicalJson(access)).slice(0, 16);
}

/** Checks the flags as an `open` would, so that a mistake stops the server and is not left for the model to find. */
export async function servedSessions(context: CliContext, flags: McpFlags): Promise<ServedSessions> {
  const { config, store } = context;
  const { maxSessions = 4, out } = flags;
  const backend = await chooseBackend(config, flags);
  const options = startingOptions(flags, config);
  const given = openRequestOf(flags, backend);
  const { idleMs = null, ...rest } = given;
  const { request } = await prepare(new Runtime({ ...config.options, ...options, store, backend }), rest, true, {
    idleMs,
  });
  const unconfined = isUnconfined(backend, request);
  if (unconfined && !flags.allowUnconfined) {
    throw badUsage(
      'On a plain local host, the model could do all that you can. Add --isolate, or --backend docker --image IMAGE. ' +
        'To accept that, add --allow-unconfined.',
    );
  }
  if (out !== undefined) await checkFolder(out);
  const access = accessOf(backend, request, unconfined);
  const controller = context.controller(backend, options);
  let opened: Promise<unknown> = quickPass(context, backend, warn);

  async function open(signal: AbortSignal): Promise<SandboxSession> {
    const ids: string[] = [];
    for await (const { runId, tags, task } of controller.list({ open: true })) {
      if (tags[tagName] !== access || task.outcome !== null) continue;
      // To attach ends one that is idle or past its deadline.
      if (!(await controller.attach(runId)).signal.aborted) ids.push(runId);
    }
    if (ids.length >= maxSessions) {
      throw new Error(
        `No more than ${maxSessions} may be open at once. Use or finish one of these: ${ids.join(', ')}.`,
      );
    }
    return controller.open({ ...given, tags: { ...given.tags, [tagName]: access } }, { signal });
  }

  return {
    request,
    open(signal) {
      // One at a time, so that calls which come together cannot pass the limit.
      const opening = opened.then(() => open(signal));
      opened = opening.catch(() => {});
      return opening;
    },
    async attach(id) {
      const plan = await context.planOf(id).catch((error: unknown) => {
        if (!(error instanceof CloseoutError && error.code === 'not-found')) throw error;
      });
      if (plan?.request.tags[tagName] === access) return controller.attach(id);
      throw new Error(`This server has no session ${JSON.stringify(id)}. Use an id that "open" gave.`);
    },
  };
}
