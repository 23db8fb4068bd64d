// Each defect is a change to the shipped source, made while it is bundled. The product has no switch for any of them.

const key = { key: {}, host: { dependsOn: ['key'] } };
const bound = { host: { namesInstance: true } };
const windowed = { host: { createWindowMs: 900_000 } };
const ordered = { access: { deleteAfter: ['host'] }, host: {} };
const outlasting = { key: { idempotentCreate: true }, host: { idempotentCreate: true, deleteAfter: ['key'] } };
const streaming = { host: { readsInBulk: true } };
const idempotent = { host: { idempotentCreate: true } };
/** A scenario has no session, so it cannot replay these. */
const session = { interactive: true, replays: false };
/** Nor is there a scenario with no host. */
const hostless = { resources: { database: { oneTimeSecret: true } }, replays: false };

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
    caughtBy: 'record-consistent',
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
    caughtBy: 'gates-kept',
    edits: [
      [
        'machines/resource/pending.ts',
        'labels, idempotencyKey, expiresAt',
        "labels, idempotencyKey: idempotencyKey + resourceContext(context, 'host').sends, expiresAt",
      ],
    ],
    resources: idempotent,
    // The first key is wrong too, and only the search sees the key that a command carries.
    replays: false,
  },
  {
    name: 'an unanswered execute is sent again',
    caughtBy: 'at-most-once',
    edits: [
      ['machines/task/states.ts', "'task.finishSent': {},", "'task.finishSent': {}, 'task.executeSent': 'running',"],
      [
        'machines/task/pending.ts',
        'report(task.seenRunning && task.functionEnd === null ? pollMs(task.polls) : 0)',
        "task.seenRunning ? send('task.executeSent', { call: 'execute', id }) : report()",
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
    edits: [['events/command.ts', "  'delete',\n  'restore',", "  'restore',"]],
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
    caughtBy: 'artifacts-true',
    edits: [
      [
        'machines/artifacts/pending.ts',
        "if (!lacksRequired(state)) return close('unreachable');",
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
    edits: [
      [
        'machines/operator.ts',
        "(position.is(name, 'resting') || (isWaiting(name) && now >= context.expiresAt)) && mayCall(name)",
        'false',
      ],
    ],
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
  {
    name: 'exit 1 is a success',
    caughtBy: 'outcome-true',
    edits: [['machines/task/interpret.ts', 'result.exitCode !== 0', 'result.exitCode > 1']],
  },
  {
    name: 'a task that still runs when the wait ends is a success',
    caughtBy: 'timeout-never-succeeds',
    edits: [
      [
        'machines/task/interpret.ts',
        "{ type: 'task.overran', data: {} }",
        "{ type: 'task.succeeded', data: { result: { exitCode: 0, signal: null, durationMs: 1 } } }",
      ],
    ],
  },
  {
    name: 'a corrupt transfer is collected',
    caughtBy: 'artifacts-true',
    edits: [
      ['machines/artifacts/interpret.ts', 'reply.sha256 !== reply.sourceSha256', 'false'],
      ['machines/artifacts/interpret.ts', 'expected === undefined ?', 'true ?'],
    ],
  },
  {
    name: 'no task is ever started',
    caughtBy: 'does-the-job',
    edits: [
      [
        'machines/task/pending.ts',
        "beforeStart(send('task.executeSent', { call: 'execute', id }))",
        'beforeStart(undefined)',
      ],
    ],
    // No invariant of a single moment is broken, so a scenario has nothing to show.
    replays: false,
  },
  {
    name: 'the inputs go to a host that fails its handshake',
    caughtBy: 'gates-kept',
    edits: [['machines/task/interpret.ts', 'mismatches.length === 0', 'true']],
  },
  {
    name: 'a run with a missing artifact is complete',
    caughtBy: 'record-consistent',
    edits: [['projections/completion.ts', "artifacts.status === 'complete' && verified", 'verified']],
  },
  {
    name: 'a run that a close left is taken for queued',
    caughtBy: 'nothing-hidden',
    edits: [['machines/state.ts', "plan.queued ? 'to-begin' : 'none'", "'to-begin'"]],
  },
  {
    name: 'another instance can show a resource absent',
    caughtBy: 'verified-means-absent',
    edits: [['machines/resource/interpret.ts', 'reply.instance !== instance', 'false']],
    resources: bound,
  },
  {
    name: 'a create goes out before its resource is bound',
    caughtBy: 'gates-kept',
    edits: [['machines/resource/pending.ts', "planned.kind === 'owned' && !isUnbound", "planned.kind === 'owned'"]],
    resources: bound,
    // The controller stops with an error when its chart refuses an event.
    replays: false,
  },
  {
    name: 'one empty search after the window settles a create',
    caughtBy: 'verified-means-absent',
    edits: [['machines/resource/interpret.ts', ' && searchAgainAt !== null', '']],
    resources: windowed,
    // A scenario cannot fix which search comes after the window.
    replays: false,
  },
  {
    name: 'the second search follows the first at once',
    caughtBy: 'verified-means-absent',
    edits: [['machines/resource/context.ts', 'now + policy.searchGapMs', 'now']],
    resources: windowed,
    // A scenario cannot fix which search comes after the window.
    replays: false,
  },
  {
    name: 'a resource that may have existed costs nothing',
    caughtBy: 'record-consistent',
    edits: [['projections/usage.ts', ' && !resource.mayHaveExisted', '']],
  },
  {
    name: 'a silent host is left until the wait ends',
    caughtBy: 'eventually-closed',
    edits: [['machines/task/pending.ts', 'untilWaitEnds(report());', '[waitEnded];']],
    // With real times the wait does end, and the run closes.
    replays: false,
  },
  {
    name: 'a silent host is deleted without being asked again',
    caughtBy: 'gates-kept',
    edits: [['machines/task/context.ts', "owesLastAsk: cause === 'no-report'", 'owesLastAsk: false']],
  },
  {
    name: 'deleteAfter is ignored',
    caughtBy: 'gates-kept',
    edits: [['machines/resource/pending.ts', "deleteAfter.filter((other) => !position.is(other, 'settled'))", '[]']],
    resources: ordered,
  },
  {
    name: 'an uncovered resource does not wait for its deleteAfter',
    caughtBy: 'gates-kept',
    edits: [['machines/resource/pending.ts', 'mustWait() ? defer()', 'false ? defer()']],
    // With real times the lifetime is over by then.
    replays: false,
    resources: outlasting,
  },
  {
    name: 'a silent host that waits is deleted without being asked again',
    caughtBy: 'gates-kept',
    edits: [['machines/task/pending.ts', " && position.value.host !== 'waiting'", '']],
    resources: outlasting,
  },
  {
    name: 'a function that returns anything but false passes',
    caughtBy: 'gates-kept',
    edits: [['machines/task/function.ts', 'code < 256 ? code : 1', 'code < 256 ? code : Number(code === false)']],
    // A scenario's function returns only numbers.
    replays: false,
    interactive: true,
  },
  {
    name: "the platform's error is the function's failure",
    caughtBy: 'outcome-true',
    edits: [
      ['machines/task/function.ts', "ending.failure !== undefined && ending.failure.kind !== 'refused'", 'false'],
    ],
    interactive: true,
  },
  {
    name: 'a finish that came too late makes a timeout',
    caughtBy: 'outcome-true',
    edits: [['machines/task/interpret.ts', '(finishDelayed || functionLost)', 'false']],
    interactive: true,
    // A scenario cannot make the deadline pass between two calls.
    replays: false,
  },
  {
    name: 'a run that was written off is retried',
    caughtBy: 'gates-kept',
    edits: [['machines/retry.ts', "position.of(resource) === 'writtenOff'", 'false']],
  },
  {
    name: 'a task function that a failed call ended gets no retry',
    caughtBy: 'gates-kept',
    edits: [['machines/task/context.ts', " || cause === 'call-failed';", ';']],
    interactive: true,
  },
  {
    name: 'the sweep removes an orphan that still runs',
    caughtBy: 'gates-kept',
    edits: [['machines/orphan.ts', "running ? 'kept-running' : undefined", 'undefined']],
    // A scenario has no orphan.
    replays: false,
  },
  {
    name: 'a file of a stream is taken for the next in the list',
    caughtBy: 'artifacts-true',
    edits: [
      [
        'machines/artifacts/interpret.ts',
        'call, reply.item, reply.reply',
        'call, state.context.artifacts.next, reply.reply',
      ],
    ],
    resources: streaming,
  },
  {
    name: 'a file that came out of turn is read again',
    caughtBy: 'gates-kept',
    edits: [['machines/artifacts/context.ts', ' && !isAhead', '']],
    resources: streaming,
    // The record is right in the end, and only the search sees which file a command asks for.
    replays: false,
  },
  {
    name: 'a corrupt file of a stream is collected',
    caughtBy: 'artifacts-true',
    edits: [
      [
        'machines/artifacts/interpret.ts',
        '|| reply.sha256 !== reply.sourceSha256',
        "|| (call !== 'readFiles' && reply.sha256 !== reply.sourceSha256)",
      ],
    ],
    resources: streaming,
  },
  {
    name: 'a set-id bit is saved',
    caughtBy: 'artifacts-true',
    edits: [['machines/artifacts/items.ts', 'mode & 0o777', 'mode']],
  },
  {
    name: 'a link that leads out is kept',
    caughtBy: 'artifacts-true',
    edits: [['machines/artifacts/items.ts', ' || !isLinkInside(path, link)', '']],
  },
  {
    name: 'a checkpoint is not worth holding a host for',
    caughtBy: 'projections-agree',
    edits: [['machines/artifacts/items.ts', 'specs: [], required: true', 'specs: [], required: false']],
  },
  {
    name: 'a command is sent again under a new id',
    caughtBy: 'command-at-most-once',
    edits: [['machines/task/session.ts', 'commandId: id }', 'commandId: id + sentBefore }']],
    ...session,
  },
  {
    name: 'a session goes idle under a command',
    caughtBy: 'outcome-true',
    edits: [['machines/task/pending.ts', 'oldest === undefined', 'true']],
    ...session,
  },
  {
    name: 'a session is idle straight after a call',
    caughtBy: 'nothing-hidden',
    edits: [['machines/task/session.ts', 'idleAt < session.deadlineAt ? idleAt : null', 'now']],
    ...session,
  },
  {
    name: 'a session stays parked after a failed call',
    caughtBy: 'nothing-hidden',
    edits: [['machines/step.ts', "event.type === 'task.sessionCallFailed' ||", '']],
    ...session,
  },
  {
    name: 'a session is parked past its deadline',
    caughtBy: 'nothing-hidden',
    edits: [['machines/activity.ts', 'parkedUntil: dueAt', 'parkedUntil: expiresAt']],
    ...session,
  },
  {
    name: "a session's pass needs no word from its host",
    caughtBy: 'outcome-true',
    edits: [
      [
        'machines/task/pending.ts',
        'if (task.waitEnded) return cutOff()',
        `if (task.session && task.functionEnd === 0 && task.stillRunning)
          return atOnce('task', { type: 'task.succeeded', data: { result: { exitCode: 0, signal: null, durationMs: 1 } } });
        if (task.waitEnded) return cutOff()`,
      ],
    ],
    ...session,
  },
  {
    name: 'a release after the deadline is a success',
    caughtBy: 'timeout-never-succeeds',
    edits: [['machines/task/hostless.ts', 'if (leftMs <= 0) return overran;', '']],
    ...hostless,
    inCi: true,
  },
  {
    name: 'a release with an exit code is a success',
    caughtBy: 'outcome-true',
    edits: [['machines/task/hostless.ts', 'exitCode === 0', 'true']],
    ...hostless,
  },
  {
    name: 'resources with no host time out before their deadline',
    caughtBy: 'nothing-hidden',
    edits: [['machines/task/hostless.ts', 'at: session.deadlineAt', 'at: 0']],
    ...hostless,
  },
  {
    name: 'resources with no host are kept past their deadline',
    caughtBy: 'nothing-hidden',
    edits: [['machines/task/hostless.ts', 'at: session.deadlineAt', 'at: context.expiresAt']],
    ...hostless,
    inCi: true,
  },
  {
    name: 'resources are handed out before they exist',
    caughtBy: 'gates-kept',
    edits: [['machines/task/states.ts', "{ target: 'parked', guard: 'everyResourceIsPresent' }", "'parked'"]],
    ...hostless,
  },
  {
    name: 'resources are handed out without their one-time secret',
    caughtBy: 'gates-kept',
    edits: [['machines/task/hostless.ts', 'detail !== undefined', "detail?.includes('secret') === false"]],
    ...hostless,
    inCi: true,
  },
  {
    name: 'only the first resting resource gets advice',
    caughtBy: 'record-consistent',
    edits: [
      ['projections/next-steps.ts', 'if (facts?.record.resting)', 'if (facts?.record.resting && (held || !steps[0]))'],
    ],
    resources: key,
    needsPair: true,
    inCi: true,
  },
];
