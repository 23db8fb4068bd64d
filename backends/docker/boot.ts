import { posix } from 'node:path';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { ProviderError } from '../../events/errors.js';
import { type Entry, statPath, writeArchive } from './archive.js';
import { type Container, lifecycleOf, needContainer, pathOf, pollEngine, type Target } from './container.js';
import { EngineError } from './engine.js';
import { framesOf } from './frames.js';
import { type Owner, readHistory } from './history.js';
import { MEMORY_LABEL } from './labels.js';
import { homeFolders } from './mounts.js';
import { BOOTED, ROOT } from './supervisor.js';

export const ROOT_FOLDER: Entry = { header: { name: posix.basename(ROOT), type: 'directory', mode: 0o1777 } };

const NEEDS = 'The image needs /bin/sh and the basic tools (chmod, cp, id, mkdir, rm, sleep), and its user must exist.';
const DENIED =
  "Snap's Docker runs nothing under no-new-privileges. To turn that off, add --param host.allowNewPrivileges=true.";
const MAX_SCRIPT_OUTPUT = 2 ** 16;

/** A container whose supervisor waits for its task. */
export interface Waiting {
  readonly container: Container;
  readonly owner: Owner;
}

/**
 * Starts the container if need be, and waits until its supervisor is ready. Null if the task has already started, or a
 * stop has shut it out.
 */
export async function boot(target: Target): Promise<Waiting | null> {
  const { engine, signal } = target;
  const found = await needContainer(target);
  if (lifecycleOf(found.State.Status) === 'created') {
    checkMemoryLimit(found);
    await makeFolders(target, found);
    await engine.status('POST', pathOf(target, '/start'), { signal }).catch((error: unknown) => {
      if (!(error instanceof EngineError)) throw error;
      throw missingNetwork(error, found.HostConfig?.NetworkMode) ?? unfitImage(error) ?? error;
    });
  }
  return pollEngine(target, async () => {
    const container = await needContainer(target);
    const { owner, start } = await readHistory(target);
    if (start || lifecycleOf(container.State.Status) === 'ended') return null;
    return owner && { container, owner };
  });
}

/** An archive is slow, and under Docker's default capabilities root can make closeout's folder itself. */
async function makeFolders(target: Target, container: Container): Promise<void> {
  const homes = homeFolders(container);
  const isRoot = /^(0|root)?(:|$)/.test(container.Config.User ?? 'unknown');
  if (isRoot && homes.length === 0 && !(await target.engine.dialect(target.signal)).isPodman) return;
  await writeArchive(target, '/', [ROOT_FOLDER, ...homes]);
}

/** The engine only warns of a limit that it drops, in an answer that can be lost. The container itself shows it too. */
function checkMemoryLimit({ Config, HostConfig }: Container): void {
  if (!Number(Config.Labels?.[MEMORY_LABEL]) || HostConfig?.Memory) return;
  const advice = "Turn on the memory cgroup on the engine's machine, or leave out --memory (memoryBytes).";
  throw new ProviderError('refused', `The engine cannot limit memory, and has dropped the limit. ${advice}`);
}

/** Podman looks for the network at the create, and Docker at the start. */
export function missingNetwork({ message }: EngineError, network?: string | null): ProviderError | undefined {
  if (!network || !(message.includes(`network ${network} not found`) || message.includes('network not found'))) return;
  const advice = `Choose one from "docker network ls", or run "docker network create ${network}".`;
  return new ProviderError('refused', `The engine has no network "${network}". ${advice}`);
}

function unfitImage({ message }: EngineError): ProviderError | undefined {
  if (!/\/bin\/sh|executable file|exec format|unable to find (user|group)/i.test(message)) return;
  return new ProviderError('refused', `The container cannot start. ${adviceOn(message)} ${message}`);
}

function adviceOn(said: string): string {
  return /exec.*operation not permitted/i.test(said) ? DENIED : NEEDS;
}

/** Like `boot`, but it throws `refused` if the container can no longer take a task. */
export async function needWaiting(target: Target): Promise<Waiting> {
  const waiting = await boot(target);
  if (waiting) return waiting;
  // A stop that comes before the first boot leaves only the file.
  const isSpent = (await readHistory(target)).owner ?? (await statPath(target, BOOTED));
  if (isSpent) throw new ProviderError('refused', 'The container takes no task any more.');
  const said = await complaintOf(target);
  throw new ProviderError('refused', `The container ended before it was ready. ${adviceOn(said)} ${said}`.trim());
}

/** What a supervisor that ran no task has written to standard error. */
export async function complaintOf(target: Target): Promise<string> {
  const call = { query: { stderr: true }, signal: target.signal };
  return (await textOf(await target.engine.open('GET', pathOf(target, '/logs'), call))).trim();
}

/** Runs a command beside the waiting supervisor. `docker inspect` shows it, so it must hold no secret. */
export async function execInContainer(
  target: Target,
  argv: readonly string[],
): Promise<{ exitCode: number; output: string }> {
  const { engine, signal } = target;
  const json = { Cmd: argv, AttachStdout: true, AttachStderr: true };
  const { Id } = await engine.json('POST', pathOf(target, '/exec'), z.object({ Id: z.string() }), { json, signal });
  const output = await textOf(await engine.open('POST', `/exec/${Id}/start`, { json: { Detach: false }, signal }));
  const state = z.object({ Running: z.boolean(), ExitCode: z.int().nullable() });
  return pollEngine(target, async () => {
    const { Running, ExitCode } = await engine.json('GET', `/exec/${Id}/json`, state, { signal });
    return Running || ExitCode === null ? undefined : { exitCode: ExitCode, output };
  });
}

async function textOf(response: AsyncIterable<Buffer>): Promise<string> {
  async function* start(): AsyncGenerator<Uint8Array> {
    let size = 0;
    for await (const { bytes } of framesOf(response)) {
      if (size < MAX_SCRIPT_OUTPUT) yield bytes;
      size += bytes.length;
    }
  }
  return text(start());
}
