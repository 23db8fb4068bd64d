import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { tsImport } from 'tsx/esm/api';

const run = promisify(execFile);

/** Starts an engine of its own, `docker` or `podman`. `timed` runs commands against it in turn, in the folder. */
export async function startBenchEngine(name, folder) {
  process.env.TEST_ENGINE = name;
  const { startEngine } = await tsImport('../test/servers/podman/engine.ts', import.meta.url);
  const engine = await startEngine();
  const env = { PATH: process.env.PATH, HOME: folder, CLOSEOUT_HOME: folder, DOCKER_HOST: engine.dockerHost };
  async function timed(...commands) {
    // A side that calls fsync would otherwise pay for what the round before it wrote and removed.
    await run('sync');
    const startedAt = performance.now();
    for (const [program, ...args] of commands) await run(program, args, { cwd: folder, env });
    return performance.now() - startedAt;
  }
  return { engine, timed };
}
