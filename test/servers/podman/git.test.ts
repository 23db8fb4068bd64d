import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { dockerHost } from '../../../backends/docker/index.js';
import { EDITS, inputOf, projects, shell } from '../../local/repositories.js';
import { startEngine } from './engine.js';
import { contextOf, openSandbox, taskOf } from './sandbox.js';

const engine = await startEngine();
afterAll(engine.stop);
const host = dockerHost({ dockerHost: engine.dockerHost, image: engine.image });

test.each(['root', 'app'])('%s can read and commit to the private copy of a linked worktree', async (user) => {
  // The image has no git, so this machine's goes in with the input, beside its libraries.
  const dir = projects(`git -C main worktree add -q ../it; echo tools >main/.git/info/exclude; cd it; ${EDITS}
    mkdir tools; cp $(git --exec-path)/git $(ldd $(git --exec-path)/git | grep -o '/[^ ]*') tools`);
  const questions = 'git status; git diff; git diff --cached; git log; git describe --tags';
  const expected = shell(join(dir, 'it'), questions);
  const box = await openSandbox(host, { user });
  await host.stage(box.id, inputOf(join(dir, 'it'), { git: true, include: ['tools'] }), contextOf());
  const script = `set -e; git() { tools/ld-* --library-path tools tools/git "$@"; }
    ${questions}; git -c maintenance.auto=false commit -qam task; git log -1 --format=%s`;
  const { exitCode } = await box.run(taskOf([script]));
  expect({ exitCode, ...(await box.output()) }).toMatchObject({ exitCode: 0, stdout: `${expected}task\n`, stderr: '' });
  expect(shell(join(dir, 'it'), questions)).toBe(expected);
});
