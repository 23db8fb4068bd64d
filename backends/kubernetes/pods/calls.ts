import { randomUUID } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { ProviderError } from '../../../events/errors.js';
import type { RunResult, SandboxCalls } from '../../kit/index.js';
import type { CallContext } from '../../provider.js';
import type { Cluster } from '../cluster.js';
import { partsOf } from '../objects.js';
import type { Objects } from '../provider.js';
import { type Ending, type ExecRequest, exec } from './exec.js';
import { CONTAINER, UID_VARIABLE } from './spec.js';
import { endOf } from './state.js';

/** An exec names a Pod and takes no UID, so each command first checks where it is. */
const OTHER_POD = 97;
const GUARD = `[ "$${UID_VARIABLE}" = "$0" ] || exit ${OTHER_POD}; exec "$@"`;
/** containerd ends a command's input when its stdout closes. The check of the size keeps the shell, and so stdout, open. */
const UPLOAD = 'umask 077; head -c "$1" >"$0" && [ "$(wc -c <"$0")" -eq "$1" ]';
/**
 * When a command ends, Kubernetes can drop the output that a slow reader has not yet taken. So this one prints the
 * mark $1 after the file, and stays until the reader has seen it.
 */
const DOWNLOAD = 'cat "$0" && printf %s "$1" && read -r _';
const MAX_STDOUT_BYTES = 2 ** 20;

function demandSuccess({ exitCode, stderr }: Pick<RunResult, 'exitCode' | 'stderr'>): void {
  if (exitCode === 0) return;
  const message = `A file could not be copied (exit ${exitCode}). ${stderr}`.trim();
  throw new ProviderError('unknown', message, { resourceOnly: true });
}

async function whole(command: AsyncGenerator<Buffer, Ending>): Promise<RunResult> {
  const pieces: Buffer[] = [];
  for (let size = 0; size <= MAX_STDOUT_BYTES; ) {
    const next = await command.next();
    if (next.done) return { ...next.value, stdout: Buffer.concat(pieces) };
    pieces.push(next.value);
    size += next.value.length;
  }
  await command.return(undefined as never);
  throw new ProviderError('unknown', 'A short command in the Pod printed more than 1 MiB.', { resourceOnly: true });
}

/** The kit's three calls, each as one exec. */
export function podCalls(cluster: Cluster, pods: Objects): Pick<SandboxCalls, 'run' | 'upload' | 'download'> {
  async function* inPod(
    id: string,
    words: readonly string[],
    { signal }: CallContext,
    input?: ExecRequest['input'],
  ): AsyncGenerator<Buffer, Ending> {
    const { name, uid } = partsOf(id, pods.target);
    const path = `/api/v1/namespaces/${pods.target.namespace}/pods/${encodeURIComponent(name)}`;
    const argv = ['sh', '-c', GUARD, uid, ...words];
    try {
      const ending = yield* exec(cluster, { path, container: CONTAINER, argv, input, signal });
      if (ending.exitCode !== OTHER_POD) return ending;
      throw new ProviderError('unknown', `Another Pod has the name ${name} now.`, { resourceOnly: true });
    } catch (cause) {
      // What an exec says of an evicted Pod does not name the eviction.
      const end = await endOf(pods, id, signal);
      throw end === undefined ? cause : new ProviderError('unknown', end, { resourceOnly: true, cause });
    }
  }

  return {
    run: (id, argv, context) => whole(inPod(id, argv, context)),

    async upload(id, path, source, context) {
      const bytes = await buffer(source);
      const argv = ['sh', '-c', UPLOAD, path, `${bytes.length}`];
      demandSuccess(await whole(inPod(id, argv, context, (write) => write(bytes))));
    },

    async *download(id, path, context) {
      const mark = Buffer.from(randomUUID());
      let release = (): void => {};
      async function* output(): AsyncGenerator<Buffer> {
        const ending = yield* inPod(id, ['sh', '-c', DOWNLOAD, path, `${mark}`], context, (write) => {
          release = () => write(Buffer.from('\n'));
        });
        demandSuccess(ending);
      }
      let tail: Buffer = Buffer.alloc(0);
      for await (const piece of output()) {
        const bytes = Buffer.concat([tail, piece]);
        tail = bytes.subarray(-mark.length);
        if (tail.equals(mark)) release();
        if (bytes.length > mark.length) yield bytes.subarray(0, -mark.length);
      }
    },
  };
}
