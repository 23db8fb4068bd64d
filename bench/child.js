import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';

/** Starts a script of this folder that uses a database. It sends one message when it is ready, and answers each. */
export async function startChild(script, args, url, cwd) {
  const child = fork(join(import.meta.dirname, script), args, { cwd, env: { ...process.env, BENCH_URL: url } });
  const died = once(child, 'exit').then(() => Promise.reject(new Error(`${[script, ...args].join(' ')} ended.`)));
  const answer = async () => (await Promise.race([once(child, 'message'), died]))[0];
  return {
    greeting: await answer(),
    ask(message) {
      child.send(message);
      return answer();
    },
    stop() {
      if (child.connected) child.disconnect();
      return died.catch(() => {});
    },
  };
}
