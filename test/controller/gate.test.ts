import { expect, test } from 'vitest';
import { type Pass, ScopeGate } from '../../controller/calls/scope-gate.js';
import type { CallName } from '../../events/command.js';
import { virtualClock } from '../../fake-backend/index.js';

/** A gate with one place. `admitted` lists the calls that have had it, and `end` ends the last of them. */
function onePlace() {
  const gate = new ScopeGate(virtualClock(), 1);
  const admitted: string[] = [];
  let pass: Pass;
  function ask(runId: string, call: CallName): void {
    const answer = gate.enter(runId, call, () => ask(runId, call));
    if (typeof answer !== 'function') return;
    pass = answer;
    admitted.push(`${runId} ${call}`);
  }
  return { ask, admitted, end: (goOn?: () => void) => pass(undefined, goOn) };
}

test('a run keeps its place for its next call, unless a call of an earlier kind waits', () => {
  const { ask, admitted, end } = onePlace();
  ask('a', 'create');
  ask('b', 'create');
  end(() => ask('a', 'handshake'));
  ask('c', 'delete');
  end(() => ask('a', 'stage'));
  end();
  end();
  expect(admitted).toEqual(['a create', 'a handshake', 'c delete', 'b create', 'a stage']);
});

test('a run that saves file after file lets the others in between', () => {
  const { ask, admitted, end } = onePlace();
  ask('a', 'readFile');
  ask('b', 'create');
  end(() => ask('a', 'readFile'));
  end();
  expect(admitted).toEqual(['a readFile', 'b create', 'a readFile']);
});
