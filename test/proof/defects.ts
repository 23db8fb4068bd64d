// Each defect is a change to the shipped source, made while it is bundled. The product has no switch for any of them.

const key = { key: {}, host: { dependsOn: ['key'] } };
const idempotent = { host: { idempotentCreate: true } };

export const defects = [
  {
    name: 'a late exit 0 counts as success',
    caughtBy: 'timeout-never-succeeds',
    edits: [['machines/task/interpret.ts', ' || result.durationMs > deadlineMs', '']],
  },
  {
    name: 'a report after a timeout moves the chart to success',
    caughtBy: 'timeout-never-succeeds',
    edits: [
      [
        'machines/task/states.ts',
        "timedOut: { description: 'The deadline passed, whatever the exit code.', ...outcome }",
        "timedOut: { description: '', tags: ['settled'], on: { 'task.answeredLate': 'succeeded' } }",
      ],
    ],
    chart: 'timeout-never-succeeds',
    // closeout's own controller never passes on a reply that it has timed out.
    replays: false,
  },
  {
    name: 'a failed read counts as absence',
    caughtBy: 'verified-means-absent',
    edits: [
      [
        'machines/resource/interpret.ts',
        'return failed(name, call, reply.error);',
        "return call === 'inspect' ? sighted(state, name, { saw: 'nothing' }) : failed(name, call, reply.error);",
      ],
    ],
  },
  {
    name: "a delete's answer counts as absence",
    caughtBy: 'verified-means-absent',
    edits: [
      ['machines/resource/states.ts', "deleteAccepted: 'confirming'", "seenAbsent: 'gone'"],
      [
        'machines/resource/interpret.ts',
        "reply.found ? 'resource.deleteAccepted'",
        "reply.found ? 'resource.seenAbsent'",
      ],
    ],
  },
  {
    name: 'an empty search settles an unanswered create',
    caughtBy: 'verified-means-absent',
    edits: [
      [
        'machines/resource/interpret.ts',
        "final ? 'resource.ruledOut' : 'resource.searchedEmpty'",
        "'resource.ruledOut'",
      ],
    ],
  },
  {
    name: '"not found" counts within the read lag',
    caughtBy: 'verified-means-absent',
    edits: [['machines/resource/interpret.ts', 'inFlight?.early ?', 'false ?']],
    resources: { host: { readLagMs: 60_000 } },
  },
  {
    name: 'a create is resent under a new key',
    caughtBy: 'at-most-once',
    edits: [
      [
        'machines/resource/pending.ts',
        'labels: plan.labels, idempotencyKey,',
        "labels: plan.labels, idempotencyKey: idempotencyKey + resourceContext(context, 'host').sends,",
      ],
    ],
    resources: idempotent,
  },
  {
    name: 'an unanswered execute is sent again',
    caughtBy: 'at-most-once',
    edits: [
      [
        'machines/task/states.ts',
        "'task.waitEnded': 'overdue',",
        "'task.waitEnded': 'overdue', 'task.executeSent': 'running',",
      ],
      [
        'machines/task/pending.ts',
        "send('task.readSent', { call: 'report', id, waitMs: task.seenRunning ? pollMs(task.polls) : 0 })",
        "send('task.executeSent', { call: 'execute', id })",
      ],
    ],
  },
  {
    name: 'the revision is dropped',
    caughtBy: 'only-our-own',
    edits: [['machines/resource/pending.ts', 'const { revision } = entry;', 'const revision = null;']],
  },
  {
    name: 'labels go unchecked',
    caughtBy: 'only-our-own',
    edits: [
      ['machines/resource/interpret.ts', 'resource.id === id && isOurs(resource, identity)', 'resource.id === id'],
    ],
  },
  {
    name: 'a delete does not wait for its commit',
    caughtBy: 'intent-first',
    edits: [['events/command.ts', "'change', 'delete', 'restore', 'stage'", "'change', 'restore', 'stage'"]],
  },
  {
    name: 'teardown starts before export',
    caughtBy: 'only-copy-kept',
    edits: [
      [
        'machines/chart.ts',
        '{ artifacts: held.has(resource) ? saved : savedOrHeld }',
        "{ task: statesTagged(taskRegion, 'settled') }",
      ],
      ['events/request.ts', "new Set(['host'])", 'new Set<string>()'],
    ],
  },
  {
    name: 'a failed export gives up the files',
    caughtBy: 'only-copy-kept',
    edits: [
      [
        'machines/artifacts/pending.ts',
        "if (artifacts.requiredUnsaved === 0) return close('unreachable');",
        "return close('unreachable');",
      ],
    ],
  },
  {
    name: 'a late report replaces the outcome',
    caughtBy: 'outcome-final',
    edits: [
      [
        'projections/task.ts',
        'if (report !== null) task.lateReport',
        "if (task.outcome === 'cancelled') task.outcome = 'failure'; task.lateReport",
      ],
    ],
  },
  {
    name: 'the reservation is released early',
    caughtBy: 'reservation-held',
    edits: [['machines/usage/states.ts', "guard: 'everythingIsSettled'", "guard: 'taskHasOutcome'"]],
    chart: 'closes-only-when-settled',
  },
  {
    name: 'errors are cleared once resolved',
    caughtBy: 'cleanup-failure-visible',
    edits: [['projections/errors.ts', 'error.resolvedBy = { at, type };', 'errors.pop();']],
  },
  {
    name: 'a write-off is called verified',
    caughtBy: 'cleanup-failure-visible',
    edits: [['projections/completion.ts', "status = 'written-off';", "status = 'verified';"]],
  },
  {
    name: 'the record forgets that a region rests',
    caughtBy: 'projections-agree',
    edits: [['projections/cleanup.ts', "status: 'unconfirmed', resting: true,", "status: 'unconfirmed',"]],
  },
  {
    name: 'a resting region never wakes',
    caughtBy: 'eventually-closed',
    edits: [['machines/operator.ts', "position.is(name, 'resting') && mayCall(name)", 'false']],
    resources: key,
  },
  {
    name: 'the chart has no way out of a failed teardown',
    caughtBy: 'projections-agree',
    edits: [['machines/resource/states.ts', "woken: 'inspecting', ", '']],
    resources: key,
    chart: 'no-dead-end',
    // The controller drops an operator's event that the chart refuses.
    replays: false,
  },
  {
    name: 'a guard can never hold',
    caughtBy: 'projections-agree',
    edits: [['machines/chart.ts', "taskIsOverdue: taskIn('overdue')", "taskIsOverdue: taskIn('ready')"]],
    chart: 'everything-reachable',
    // The controller stops with an error when its chart refuses an event.
    replays: false,
  },
];
