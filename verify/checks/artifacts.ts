import { filePattern } from '../../backends/file-patterns.js';
import type { FakeFile } from '../../fake-backend/provider-state.js';
import { fakeInput, fakeMode, sizeOf } from '../../fake-backend/world-host.js';
import type { ArtifactItem } from '../../projections/record.js';
import type { BareMoment } from '../moment.js';

const targetOf = (file: FakeFile | undefined): string | null =>
  typeof file === 'object' && 'symlink' in file ? file.symlink : null;

/** Whether a link may be saved: it climbs only at first, and never above the workspace. */
function staysInside(path: string, target: string): boolean {
  const [, ups = '', rest = ''] = /^((?:\.\.(?:\/|$))*)(.*)$/s.exec(target) ?? [];
  return !/^\/|(^|\/)\.\.(\/|$)/.test(rest) && ups.split('..').length <= path.split('/').length;
}

/** The files that the task left, less those that the request leaves out. */
function wantedFiles({ truth, state }: BareMoment): Readonly<Record<string, FakeFile>> {
  const excluded = (state.plan.request.excludedArtifacts ?? []).map(filePattern);
  if (excluded.length === 0) return truth.task.files;
  return Object.fromEntries(
    Object.entries(truth.task.files).filter(([path]) => !excluded.some((one) => one.matches(path))),
  );
}

/** Whether an item may be given up. */
function isOutOfReach(item: ArtifactItem, { expired, record, truth }: BareMoment): boolean {
  return !item.required || expired || record.artifacts.abandoned || !truth.resources.host?.exists;
}

/** Whether the ground truth bears out what the record has just concluded about an item. */
function isTrue(item: ArtifactItem, moment: BareMoment): boolean {
  const { truth, state, record } = moment;
  const { request } = state.plan;
  const files = wantedFiles(moment);
  const file = Object.hasOwn(files, item.path) ? files[item.path] : undefined;
  const link = targetOf(file);
  const specs = request.artifacts.filter(({ path }) => path === item.path || filePattern(path).matches(item.path));
  const matched = Object.keys(files).filter((path) => filePattern(item.path).matches(path));
  const isExpected =
    file !== undefined && specs.every(({ sha256 }) => sha256 === null || sha256 === moment.digestOf(file));
  const isKept = link !== null && request.keepLinks === true && staysInside(item.path, link);
  const fits = file !== undefined && specs.every(({ maxBytes }) => sizeOf(file) <= maxBytes);
  const savedBytes = record.artifacts.items.reduce((sum, { bytes }) => sum + (bytes ?? 0), 0);

  switch (item.reason) {
    case null:
      if (link !== null) return isKept && item.link === link && specs.every(({ sha256 }) => sha256 === null);
      if (file === undefined || !fits || !isExpected || savedBytes > request.maxArtifactTotalBytes) return false;
      return (
        item.sha256 === moment.digestOf(file) &&
        item.bytes === sizeOf(file) &&
        item.link === null &&
        item.mode === fakeMode % 0o1000 &&
        item.unchanged === (request.input !== null && item.path === fakeInput.path && file === fakeInput.text)
      );
    case 'not-run':
      return !truth.taskStarted;
    case 'not-found':
      return file === undefined && matched.length === 0;
    case 'not-a-plain-file':
      if (link !== null) return !isKept;
      return Object.entries(files).some(([path, one]) => targetOf(one) !== null && item.path.startsWith(`${path}/`));
    case 'too-large':
      if (Object.keys(truth.task.files).length > request.maxArtifactFiles) return true;
      return file !== undefined && (!fits || savedBytes + sizeOf(file) > request.maxArtifactTotalBytes);
    case 'rejected':
      if (file === undefined || (link === null ? item.sha256 !== moment.digestOf(file) : !isKept)) return false;
      return !isExpected || specs.some(({ validator }) => validator);
    case 'unreadable':
      return false;
    case 'unreachable':
      return isOutOfReach(item, moment);
  }
}

/** Once the files are listed, each that an artifact names is an item, and a required artifact makes its items required. */
function leftOut(moment: BareMoment): string | undefined {
  const { state, record, truth } = moment;
  const { items } = record.artifacts;
  if (Object.keys(truth.task.files).length > state.plan.request.maxArtifactFiles) return undefined;
  const files = Object.keys(wantedFiles(moment));
  const mustHave = new Set<string>();
  for (const { path: pattern, required } of state.plan.request.artifacts) {
    const matched = files.filter((path) => filePattern(pattern).matches(path));
    for (const path of matched.length > 0 ? matched : [pattern]) {
      if (!items.some((item) => item.path === path)) return `${path} is not among the items`;
      if (required) mustHave.add(path);
    }
  }
  const wrong = items.find(({ path, required }) => required !== mustHave.has(path));
  return wrong && `${wrong.path} is called ${wrong.required ? 'required' : 'optional'}`;
}

/** The record has a checkpoint exactly when one is owed, and says of it what is true. */
function falseCheckpoint(moment: BareMoment): string | undefined {
  const { record, before, state, truth, search } = moment;
  const { checkpoint } = record.artifacts;
  const { when, maxBytes = 0 } = state.plan.request.checkpoint ?? {};
  const isOwed = when === 'always' || (when === 'failure' && record.task.outcome !== 'success');
  if (isOwed !== (checkpoint?.required ?? false))
    return `a checkpoint is ${isOwed ? 'owed, and not' : 'not owed, yet'} listed`;
  if (checkpoint === null || checkpoint.status === before.artifacts.checkpoint?.status) return undefined;
  const { reason, sha256, bytes } = checkpoint;
  // Only the search knows the hash: a real controller's checkpoint is a real archive.
  const isWhole = !search || sha256 === moment.digestOf(JSON.stringify(truth.task.files));
  const holds =
    reason === null
      ? truth.taskStarted && isWhole && bytes !== null && bytes <= maxBytes
      : (reason === 'not-run' && !truth.taskStarted) ||
        (reason === 'unreachable' && isOutOfReach(checkpoint, moment)) ||
        (reason === 'too-large' && !search);
  return holds ? undefined : `the checkpoint is called ${reason ?? 'collected'}, and the workspace says otherwise`;
}

/** Compares each item with the files that the task left, at the step that settles it. */
export function falseArtifact(moment: BareMoment): string | undefined {
  const { record, before, event } = moment;
  const { items, status, checkpoint } = record.artifacts;
  const ofCheckpoint = falseCheckpoint(moment);
  const isUnchanged = record.artifacts === before.artifacts && event?.type !== 'artifacts.listed';
  if (ofCheckpoint !== undefined || isUnchanged) return ofCheckpoint;

  const wasSettled = new Set(before.artifacts.items.flatMap((item) => (item.status === 'pending' ? [] : [item.path])));
  for (const item of items) {
    if ((item.status === 'missing') !== (item.reason !== null))
      return `${item.path} is ${item.status}, with the reason ${item.reason}`;
    if (item.status === 'pending' || wasSettled.has(item.path) || isTrue(item, moment)) continue;
    return `${item.path} is called ${item.reason ?? 'collected'}, and the task's files say otherwise`;
  }
  if (items.filter((item) => item.status === 'collected').length > moment.state.plan.request.maxArtifactFiles) {
    return 'more files are collected than the limit allows';
  }
  if (event?.type === 'artifacts.listed') return leftOut(moment);
  if (status === 'pending') return undefined;
  const all = [...items, ...(checkpoint ? [checkpoint] : [])];
  if (all.some((item) => item.status === 'pending')) return `the artifacts are ${status}, with an item still pending`;
  const lacksOne = all.some((item) => item.required && item.status !== 'collected');
  return lacksOne === (status === 'missing') ? undefined : `the artifacts are called ${status}`;
}
