import { ProviderError } from '../events/errors.js';
import type { FileRead, Host, StreamedFile } from './host.js';
import type { CallContext } from './provider.js';

type Wanted = Parameters<NonNullable<Host['readFiles']>>[1];

/** Reads files one after another, as one stream. A refusal is that file's alone, and any other error ends the stream. */
export async function* readInTurn(
  wanted: Wanted,
  readFile: (path: string, maxBytes: number) => Promise<FileRead>,
): AsyncGenerator<StreamedFile> {
  for (const { path, maxBytes } of wanted) {
    yield await readFile(path, maxBytes).then(
      (read): StreamedFile => ({ path, ...read }),
      (error: unknown) => {
        if (error instanceof ProviderError && error.kind === 'refused') return { path, error };
        throw error;
      },
    );
  }
}

/**
 * A host's two calls that read files. `readMany` gives those that it can read together, and takes them out of `wanted`,
 * which has each one's limit by its path. The rest are read one by one.
 */
export function readingCalls(
  readFile: Host['readFile'],
  readMany?: (id: string, wanted: Map<string, number>, context: CallContext) => AsyncIterable<StreamedFile>,
): Pick<Host, 'readFile' | 'readFiles'> {
  return {
    readFile,
    async *readFiles(id, files, context) {
      const wanted = new Map(files.map(({ path, maxBytes }) => [path, maxBytes]));
      // A host that is made from this one with a `readFile` of its own must still see every file.
      if (readMany && this.readFile === readFile) yield* readMany(id, wanted, context);
      const rest = files.filter(({ path }) => wanted.has(path));
      yield* readInTurn(rest, (path, maxBytes) => this.readFile(id, path, maxBytes, context));
    },
  };
}
