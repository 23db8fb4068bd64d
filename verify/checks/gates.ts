import type { Command } from '../../events/command.js';
import type { NewEvent } from '../../events/event.js';
import type { Plan } from '../../events/request.js';
import type { BareMoment } from '../moment.js';

// A call is decided when its event is stepped, so each gate looks at that event and the record just before it. The
// gates that depend on real times are in timing.ts.

/** Each condition with what is wrong if it is false. */
export type Conditions = Readonly<Record<string, boolean>>;

export function firstFalse(conditions: Conditions): string | undefined {
  for (const problem in conditions) if (!conditions[problem]) return problem;
  return undefined;
}

function isNeededBy(name: string, user: string, plan: Plan): boolean {
  const { dependsOn = [] } = plan.inventory.find(({ resource }) => resource === user) ?? {};
  return name === user || dependsOn.some((other) => isNeededBy(name, other, plan));
}

function resourceGates(type: NewEvent['type'], name: string, moment: BareMoment): Conditions {
  const { before, state, search, expired } = moment;
  const { plan } = state;
  const { resources } = before.cleanup;
  const planned = plan.inventory.find(({ resource }) => resource === name);
  const own = resources[name];
  const command = search?.command;
  if (planned === undefined || own === undefined) return { 'for a resource that the run lacks': false };
  const bound = {
    'without the instance that it is bound to':
      !command || !own.instance || Reflect.get(command, 'instance') === own.instance,
  };

  if (type === 'resource.createSent') {
    const intent = command && 'intent' in command ? command.intent : undefined;
    const needs = planned.dependsOn;
    return {
      ...bound,
      'after the task has an outcome': before.task.outcome === null,
      'too late for the deadline to fit': !search?.tooLate,
      'before what it depends on exists': needs.every((other) => resources[other]?.id),
      'before it is bound to an instance': !planned.namesInstance || own.instance !== null,
      'with no baseline of one version at 100%': planned.kind === 'owned' || own.baseline?.versions.length === 1,
      'with another intent than the logged one':
        intent === undefined ||
        (intent.name === planned.name &&
          intent.idempotencyKey === planned.idempotencyKey &&
          intent.expiresAt === plan.expiresAt &&
          intent.labels === plan.labels &&
          needs.every((other) => intent.dependencies[other] === resources[other]?.id)),
    };
  }
  const isSaved = before.artifacts.status !== 'pending';
  const isHeldWithHost = isNeededBy(name, 'host', plan);
  if (type === 'resource.readSent' && own.status === 'present' && !own.resting && !planned.deleteAfter?.length) {
    return { ...bound, 'to begin its teardown before the task has an outcome': before.task.outcome !== null };
  }
  if (type !== 'resource.deleteSent') return bound;
  const isOpen = (other: string): boolean => ['present', 'unconfirmed'].includes(resources[other]?.status ?? '');
  return {
    'before the task has an outcome': before.task.outcome !== null,
    'before the artifacts are settled': isSaved || !isHeldWithHost,
    'though it has another owner': !own.foreign,
    'for another id than the logged one': command?.call !== 'delete' || command.id === own.id,
    'before its deleteAfter is settled': expired || !planned.deleteAfter?.some(isOpen),
  };
}

function hostGates(
  type: NewEvent['type'],
  command: Command | undefined,
  { before, truth, search, state }: BareMoment,
): Conditions {
  const { task } = before;
  const resources = Object.values(before.cleanup.resources);
  const hostIsGone = !truth.resources.host?.exists;
  const preparing = {
    'after the task has an outcome': task.outcome === null,
    'before every resource exists': resources.every(({ status }) => status === 'present'),
    'to a host that has another owner': !before.cleanup.resources.host.foreign,
  };
  switch (type) {
    case 'task.readSent':
      if (task.parked) return { 'to the host of a session that is not idle': truth.task.session?.isIdle !== false };
      return task.startedAt === null ? preparing : {};
    case 'task.stageSent':
      return { ...preparing, 'before the handshake has matched': hostIsGone || truth.task.prepared !== 'no' };
    case 'task.executeSent':
      return {
        ...preparing,
        'before the inputs are staged': hostIsGone || truth.task.prepared === 'staged',
        'too late for the deadline to fit': !search?.tooLate,
      };
    case 'task.finishSent':
      return {
        'before the function has ended': truth.task.function !== null,
        "with another verdict than the function's":
          command?.call !== 'finish' || (command.exitCode === 0) === (truth.task.function === 'passed'),
      };
    case 'task.stopSent':
      return { 'that would kill a task which has just begun': command?.call !== 'stop' || command.unstartedOnly };
    case 'artifacts.stopSent':
      return {
        'before the task has an outcome': task.outcome !== null,
        'that would leave a started task running': command?.call !== 'stop' || !command.unstartedOnly,
      };
    case 'artifacts.readSent': {
      const { artifacts, checkpoint, maxArtifactTotalBytes } = state.plan.request;
      const files = command?.call === 'readFiles' ? command.files : command?.call === 'readFile' ? [command] : [];
      const saved = before.artifacts.items.filter(({ status }) => status !== 'pending');
      return {
        'while the task still runs': hostIsGone || !truth.task.running,
        'for more bytes than the limit':
          files.every(({ maxBytes }) => artifacts.some((spec) => maxBytes <= spec.maxBytes)) &&
          (command?.call !== 'readFiles' || command.maxTotalBytes <= maxArtifactTotalBytes) &&
          (command?.call !== 'readWorkspace' || command.maxBytes === checkpoint?.maxBytes),
        'for a file that is settled': files.every(({ path }) => saved.every((item) => item.path !== path)),
        'to a host that has no such call':
          command?.call !== 'readFiles' || state.plan.inventory.some(({ readsInBulk }) => readsInBulk),
        'for one file, where a stream could bring several':
          command?.call !== 'readFile' ||
          search?.trouble !== 'none' ||
          state.plan.inventory.every(({ readsInBulk }) => !readsInBulk),
      };
    }
    default:
      return {};
  }
}

/** A retry starts a whole new run, so it has a gate too. It must also be owed whenever that gate is open. */
function wrongRetry({ state, record, truth, readings }: BareMoment): string | undefined {
  const { task, cleanup, usage } = record;
  const isOwed =
    state.plan.request.retry &&
    record.attempt === 1 &&
    task.retryable &&
    task.trusted &&
    !task.cancelledLate &&
    cleanup.status === 'verified' &&
    usage.reservation.status === 'released';
  const { retry } = readings;
  if (retry === undefined) return isOwed ? 'the run is owed a retry, and gets none' : undefined;
  const problem = firstFalse({
    'that is not owed': isOwed,
    'while a resource of the first attempt exists': Object.values(truth.resources).every(({ exists }) => !exists),
    'under the wrong id': retry.runId === `${record.runId}-retry` && retry.retryOf === record.runId,
    'of another request': retry.request === state.plan.request,
    'without its function': readings.retriesWithoutFunction !== (retry.request.phases.length === 0),
  });
  return problem && `a retry is made ${problem}`;
}

/** With no host, parking is what hands the resources to the caller, so it has the gate that an execute has. */
function wrongHandout({ before, truth, search }: BareMoment): string | undefined {
  const problem = firstFalse({
    'before every one exists': Object.values(before.cleanup.resources).every(({ status }) => status === 'present'),
    'without a one-time secret': !truth.task.secretLost,
    'too late for the deadline to fit': !search?.tooLate,
  });
  return problem && `the resources are handed out ${problem}`;
}

export function brokenGate(moment: BareMoment): string | undefined {
  const { event, search, readings, truth } = moment;
  if (event?.type === 'task.parked' && !truth.resources.host) return wrongHandout(moment);
  if (event === undefined || !event.type.endsWith('Sent') || !('call' in event.data)) return wrongRetry(moment);
  const name = 'name' in event.data ? event.data.name : 'host';
  const command = search?.command;
  const problem = firstFalse({
    'as another call than its event names': command === undefined || command.call === event.data.call,
    'during a retry-after': search === undefined || !readings.paused.includes(name),
    ...('name' in event.data ? resourceGates(event.type, name, moment) : hostGates(event.type, command, moment)),
  });
  return problem && `${name}.${event.data.call} goes out ${problem}`;
}
