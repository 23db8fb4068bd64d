import type { Host } from '../../backends/host.js';
import { readInTurn } from '../../backends/read-files.js';
import type { FileReply, HostCall, Reply, WantedFile } from '../../events/command.js';
import { readAhead } from '../../util/read-ahead.js';
import { checked } from '../calls/answers.js';
import { Call, CallError, timeoutMsOf } from '../calls/call.js';
import type { DrivenRun } from './driven-run.js';
import { loggedFailure } from './gather-secrets.js';
import { capped, checkedRead, type OpenFile, storeFile, TooLarge, validatorsOf } from './transfer.js';

/** A store spends most of a small file's time waiting for its disk or network, so many are put at once. */
const maxAtOnce = 64;
const smallBytes = 2 ** 17;

/** Takes one stream of files into the store, and reports each as soon as it is durable. */
export async function transferAll(
  run: DrivenRun,
  host: Host,
  { id, files, maxTotalBytes }: Extract<HostCall, { call: 'readFiles' }>,
  call: Call,
  replied: (reply: Reply) => void,
): Promise<void> {
  // Of two items that are one file, this stream brings the first.
  const due = new Map(files.toReversed().map((file) => [file.path, file]));
  const wanted = [...due.values()].reverse().map(({ path, maxBytes }) => ({ path, maxBytes }));
  const stream =
    host.readFiles?.(id, wanted, call) ?? readInTurn(wanted, (path, max) => host.readFile(id, path, max, call));
  const entries = stream[Symbol.asyncIterator]();
  const underWay = new Set<Promise<void>>();
  let bytesLeft = maxTotalBytes;

  function report(item: number, reply: FileReply, reserved = 0): void {
    const isStored = reply.kind === 'file' && reply.sha256 === reply.sourceSha256;
    bytesLeft += reserved - (isStored ? reply.bytes : 0);
    if (!call.signal.aborted) replied({ kind: 'entry', item, reply });
  }

  async function store(file: WantedFile & { readonly item: number }, read: OpenFile): Promise<void> {
    const { size = Infinity, bytes } = await readAhead(read.bytes, smallBytes);
    if (size > bytesLeft || validatorsOf(run, file).length > 0) {
      // Only once nothing is under way is it known how much of the total is left.
      await Promise.all(underWay);
      return report(file.item, await storeFile(run, file, { ...read, bytes: capped(bytes, bytesLeft, call) }, call));
    }
    const sha256 = await read.sha256();
    bytesLeft -= size;
    const storing = storeFile(run, file, { bytes, sha256: () => sha256 }, call).then((reply) => {
      report(file.item, reply, size);
      underWay.delete(storing);
    });
    // One that fails stays in the set, where the next wait finds it.
    storing.catch(() => {});
    underWay.add(storing);
    if (underWay.size >= maxAtOnce) await Promise.race(underWay);
  }

  async function takeNext(): Promise<boolean> {
    const step = await entries.next();
    if (step.done) return false;
    const { path, error } = checked('readFiles', step.value, Call.secretsOf(call));
    const file = due.get(path);
    if (file === undefined)
      throw new CallError('unknown', 'the stream has a file twice, or one that was not asked for');
    due.delete(path);
    const read = error === undefined ? checkedRead(step.value, file.maxBytes, call) : undefined;
    if (read === undefined) report(file.item, { kind: 'failed', error: await loggedFailure(run, error) });
    else if ('refused' in read) report(file.item, { kind: 'fileRefused', reason: read.refused });
    else {
      await store(file, read).catch((cause: unknown) => {
        if (!(cause instanceof TooLarge)) throw cause;
        report(file.item, { kind: 'fileRefused', reason: 'too-large' });
      });
    }
    return true;
  }

  const timeoutMs = timeoutMsOf(host, 'readFile');
  try {
    while (await call.within(timeoutMs, takeNext));
  } finally {
    // A stream that hangs would hang here too, so this is not awaited.
    void (async () => entries.return?.())().catch(() => {});
    // What had arrived before the stream broke is still saved.
    await call.within(timeoutMs, () => Promise.allSettled(underWay));
  }
  await Promise.all(underWay);
}
