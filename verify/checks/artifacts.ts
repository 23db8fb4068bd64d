import { filePattern } from '../../backends/file-patterns.js';
import type { FakeFile } from '../../fake-backend/provider-state.js';
import { sizeOf } from '../../fake-backend/world-host.js';
import type { ArtifactItem } from '../../projections/record.js';
import type { Moment } from '../moment.js';

const isLink = (file: FakeFile | undefined): boolean => typeof file === 'object' && 'symlink' in file;

/** Whether the ground truth bears out what the record has just concluded about an item. */
function isTrue(item: ArtifactItem, moment: Moment): boolean {
  const { truth, state, record, expired } = moment;
  const { request } = state.plan;
  const { files } = truth.task;
  const file = Object.hasOwn(files, item.path) ? files[item.path] : undefined;
  const specs = request.artifacts.filter(({ path }) => path === item.path || filePattern(path).matches(item.path));
  const matched = Object.keys(files).filter((path) => filePattern(item.path).matches(path));
  const isExpected =
    file !== undefined && specs.every(({ sha256 }) => sha256 === null || sha256 === moment.digestOf(file));
  const fits = file !== undefined && specs.every(({ maxBytes }) => sizeOf(file) <= maxBytes);
  const sizes = (chosen: readonly ArtifactItem[]): number => chosen.reduce((sum, { bytes }) => sum + (bytes ?? 0), 0);
  const savedBytes = sizes(record.artifacts.items);

  switch (item.reason) {
    case null:
      if (file === undefined || isLink(file) || !fits || !isExpected || savedBytes > request.maxArtifactTotalBytes)
        return false;
      return item.sha256 === moment.digestOf(file) && item.bytes === sizeOf(file);
    case 'not-run':
      return !truth.taskStarted;
    case 'not-found':
      return file === undefined && matched.length === 0;
    case 'not-a-plain-file':
      return Object.entries(files).some(([path, one]) => isLink(one) && `${item.path}/`.startsWith(`${path}/`));
    case 'too-large':
      if (Object.keys(files).length > request.maxArtifactFiles) return true;
      return file !== undefined && (!fits || savedBytes + sizeOf(file) > request.maxArtifactTotalBytes);
    case 'rejected':
      return (
        file !== undefined &&
        item.sha256 === moment.digestOf(file) &&
        (!isExpected || specs.some(({ validator }) => validator))
      );
    case 'unreachable':
      return !item.required || expired || record.artifacts.abandoned || !truth.resources.host?.exists;
  }
}

/** Once the files are listed, each that an artifact names is an item, and a required artifact makes its items required. */
function leftOut({ state, record, truth }: Moment): string | undefined {
  const { items } = record.artifacts;
  const files = Object.keys(truth.task.files);
  if (files.length > state.plan.request.maxArtifactFiles) return undefined;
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

/** Compares each item with the files that the task left, at the step that settles it. */
export function falseArtifact(moment: Moment): string | undefined {
  const { record, before, event } = moment;
  const { items, status } = record.artifacts;
  if (record.artifacts === before.artifacts) return undefined;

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
  if (items.some((item) => item.status === 'pending')) return `the artifacts are ${status}, with an item still pending`;
  const lacksOne = items.some((item) => item.required && item.status !== 'collected');
  return lacksOne === (status === 'missing') ? undefined : `the artifacts are called ${status}`;
}
