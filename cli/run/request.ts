import { execFileSync } from 'node:child_process';
import { resolve } from 'node:path';
import type { Backend } from '../../backends/backend.js';
import type { ArtifactRequest, OpenRequest, RunRequest } from '../../controller/requests/request.js';
import type { Pin } from '../../events/report.js';
import type { Params } from '../../events/resource.js';
import { tidyPath } from '../../util/paths.js';
import { badUsage } from '../failures.js';
import type { PinFlags, RunFlags } from '../flags/run.js';
import { envOf } from './env.js';
import { mountOfFlag } from './mounts.js';

export function pinOf({ pinRuntime, pinTool = [], pinAsset = [] }: PinFlags): Pin {
  const runtime = pinRuntime === undefined ? {} : { runtimeId: pinRuntime };
  return { ...runtime, tools: Object.fromEntries(pinTool), assets: Object.fromEntries(pinAsset) };
}

function workOf({ phase = [] }: RunFlags, argv: readonly string[]): Pick<RunRequest, 'argv' | 'phases'> {
  if (phase.length + argv.length === 0) throw badUsage('Give a command, as in: closeout run -- npm test');
  if (phase.length === 0) return { argv };
  const phases = phase.map(([name, command]) => ({ name, argv: ['/bin/sh', '-c', command] }));
  return { phases: argv.length === 0 ? phases : [...phases, { name: 'task', argv }] };
}

function inputOf({ in: dir, include, exclude, git, from }: RunFlags): RunRequest['input'] {
  if (dir !== false) return { dir, include, exclude, git, fromRun: from };
  if (include || exclude) throw badUsage('--no-in copies nothing, so --include and --exclude do not apply.');
  if (git || from) throw badUsage(`--no-in copies nothing, so --${git ? 'git' : 'from'} does not apply.`);
  return null;
}

/** The artifacts that the flags ask for. A path that several flags name is one artifact. */
function artifactsOf(flags: RunFlags): ArtifactRequest[] {
  const byPath = new Map<string, ArtifactRequest>();
  function add(path: string, more: Partial<ArtifactRequest>): void {
    // Tidying would make "/etc" look like "etc", and so hide it from the controller's check.
    const key = path.startsWith('/') ? path : tidyPath(path);
    byPath.set(key, { path, ...byPath.get(key), ...more });
  }
  for (const path of flags.artifact ?? []) add(path, { required: true });
  for (const path of flags.optionalArtifact ?? [])
    add(path, { required: byPath.get(tidyPath(path))?.required ?? false });
  for (const [path, sha256] of flags.expectSha256 ?? []) add(path, { sha256 });
  for (const [path, validator] of flags.validate ?? []) add(path, { validator });
  return [...byPath.values()];
}

/** Turns `--user` into the ids that the local host needs. A container engine looks the name up in its image instead. */
function localUser(user: string): { uid: number; gid: number } {
  const [, uid, gid] = /^(\d+):(\d+)$/.exec(user) ?? [];
  const lookUp = (flag: string): string => execFileSync('id', [flag, '--', user], { encoding: 'utf8', stdio: 'pipe' });
  try {
    return { uid: Number(uid ?? lookUp('-u')), gid: Number(gid ?? lookUp('-g')) };
  } catch (error) {
    throw badUsage(`There is no user "${user}" on this machine. Give a name, or UID:GID.`, error);
  }
}

function hostParams(flags: RunFlags, { name, providers: { host } }: Backend): Params {
  const isLocal = host.scope.startsWith('local:');
  const { isolate, network, image, memory, cpus, user, mount } = flags;
  // A configured host with a `check` judges these flags itself. One without would ignore them, so they are refused.
  const general = { isolate, network, image, memory, cpus, user, mount };
  const foreign = isLocal ? { image, memory, cpus } : name === 'docker' ? { isolate } : host.check ? {} : general;
  const [flag] = Object.entries(foreign).find(([, value]) => value !== undefined) ?? [];
  if (flag !== undefined) {
    const advice = isLocal ? 'Add --backend docker.' : 'Leave it out.';
    throw badUsage(`--${flag} does not apply to the backend "${name}". ${advice}`);
  }
  const params = { isolate, network, image, memoryBytes: memory, cpus, user: user && isLocal ? localUser(user) : user };
  const mounts = mount?.map((text) => mountOfFlag(text, !isLocal));
  return Object.fromEntries(Object.entries({ ...params, mounts }).filter(([, value]) => value !== undefined)) as Params;
}

function jsonOrText(text: string): Params[string] {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function paramsOf(flags: RunFlags, backend: Backend): RunRequest['params'] {
  const host = hostParams(flags, backend);
  const params = new Map<string, Params>(Object.keys(host).length > 0 ? [['host', host]] : []);
  for (const [target, value] of flags.param ?? []) {
    const [, resource, key] = /^([^.]+)\.(.+)$/.exec(target) ?? [];
    if (!resource || !key) throw badUsage('--param takes RESOURCE.KEY=VALUE, as in host.image=node:22.');
    const earlier = params.get(resource) ?? {};
    if (Object.hasOwn(earlier, key)) throw badUsage(`${target} is set twice, by --param and by a flag of its own.`);
    // A cleanup may run in another folder.
    const isPath = backend.name === 'ssh' && target === 'host.configFile';
    params.set(resource, { ...earlier, [key]: isPath ? resolve(value) : jsonOrText(value) });
  }
  return Object.fromEntries(params);
}

/** What a run and a session have in common. */
function sandboxOf(flags: RunFlags, backend: Backend): Omit<OpenRequest, 'idleMs'> {
  if (flags.secret?.some((name) => name.includes('='))) {
    throw badUsage('--secret takes a name alone. Export the variable, so that its value stays off the command line.');
  }
  return {
    workdir: flags.workdir,
    id: flags.id,
    backend: backend.name,
    deadlineMs: flags.deadline,
    lifetimeMs: flags.lifetime,
    input: inputOf(flags),
    artifacts: artifactsOf(flags),
    keepLinks: flags.keepLinks,
    checkpoint: flags.checkpoint,
    maxCheckpointBytes: flags.maxCheckpointBytes,
    maxArtifactBytes: flags.maxArtifactBytes,
    maxArtifactTotalBytes: flags.maxArtifactTotalBytes,
    maxArtifactFiles: flags.maxArtifactFiles,
    maxOutputBytes: flags.maxOutputBytes,
    env: envOf(flags),
    secrets: flags.secret,
    pin: pinOf(flags),
    params: paramsOf(flags, backend),
    with: [...(flags.with ?? []), ...(flags.tempKey ? ['key'] : [])],
    tags: Object.fromEntries(flags.tag ?? []),
    source: flags.source,
  };
}

/** Builds the request from the flags. The controller checks it. */
export function requestOf(flags: RunFlags, argv: readonly string[], backend: Backend): RunRequest {
  return { ...workOf(flags, argv), ...sandboxOf(flags, backend), finally: flags.finally, retry: flags.retry };
}

export function openRequestOf(flags: RunFlags, backend: Backend): OpenRequest {
  return { ...sandboxOf(flags, backend), idleMs: flags.idle };
}
