import { hash } from 'node:crypto';
import { blobName, blobNotFound, outputName } from '../blobs/names.js';
import { checkRunId } from '../checks.js';
import type { Blobs } from '../store.js';

/** Bytes are copied on the way in and out, since a caller may reuse its buffer. */
export function memoryBlobs(): Blobs {
  const runs = new Map<string, Map<string, Uint8Array>>();

  function filesOf(runId: string): Map<string, Uint8Array> | undefined {
    checkRunId(runId);
    return runs.get(runId);
  }

  function keep(runId: string, name: string, bytes: Uint8Array): void {
    runs.set(runId, (filesOf(runId) ?? new Map()).set(name, bytes));
  }

  return {
    async put(runId, source) {
      const chunks: Uint8Array[] = [];
      for await (const chunk of source) chunks.push(Buffer.from(chunk));
      const bytes = Buffer.concat(chunks);
      const sha256 = hash('sha256', bytes);
      keep(runId, sha256, bytes);
      return { sha256, bytes: bytes.length };
    },
    async *get(runId, sha256) {
      const bytes = filesOf(runId)?.get(blobName(runId, sha256));
      if (!bytes) throw blobNotFound(runId, sha256);
      yield Buffer.from(bytes);
    },
    async putOutput(runId, bytes) {
      keep(runId, outputName, Buffer.from(bytes));
    },
    async getOutput(runId) {
      const bytes = filesOf(runId)?.get(outputName);
      return bytes ? Buffer.from(bytes) : null;
    },
    async remove(runId) {
      const files = [...(filesOf(runId)?.values() ?? [])];
      runs.delete(runId);
      return files.reduce((total, bytes) => total + bytes.length, 0);
    },
  };
}
