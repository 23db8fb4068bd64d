import { ProviderError } from '../events/errors.js';
import type { FileRead, Host, StreamedFile } from './host.js';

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
