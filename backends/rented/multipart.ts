import { randomUUID } from 'node:crypto';
import { ProviderError } from '../../events/errors.js';
import type { HttpRequest } from '../http.js';

const MAX_HEAD_BYTES = 2 ** 16;

interface FormPart {
  /** What follows `form-data;` in the part's Content-Disposition. */
  readonly disposition: string;
  readonly type: string;
  readonly bytes: Uint8Array;
}

/** A request's multipart body. `FormData` cannot give a part a type without also giving it a file name. */
export function formOf(...parts: readonly FormPart[]): Required<Pick<HttpRequest, 'headers' | 'body'>> {
  const boundary = randomUUID();
  const pieces = parts.flatMap(({ disposition, type, bytes }) => [
    Buffer.from(`--${boundary}\r\nContent-Disposition: form-data; ${disposition}\r\nContent-Type: ${type}\r\n\r\n`),
    bytes,
    Buffer.from('\r\n'),
  ]);
  return {
    headers: { 'content-type': `multipart/form-data; boundary=${boundary}` },
    body: Buffer.concat([...pieces, Buffer.from(`--${boundary}--\r\n`)]),
  };
}

/** The bytes of a multipart answer as they arrive, each piece with its part's name. It throws unless the answer is whole. */
export async function* piecesOf(
  contentType: string,
  source: AsyncIterable<Uint8Array>,
): AsyncGenerator<{ readonly name: string; readonly bytes: Buffer }> {
  const [, quoted, bare] = /boundary=(?:"([^"]+)"|([^\s;]+))/i.exec(contentType) ?? [];
  const delimiter = Buffer.from(`\r\n--${quoted ?? bare}`);
  // The first delimiter lacks its line break.
  let rest = Buffer.from('\r\n');
  let name = '';
  for await (const arrived of source) {
    rest = Buffer.concat([rest, arrived]);
    for (;;) {
      const at = rest.indexOf(delimiter);
      // The last bytes may be the beginning of a delimiter.
      const end = at < 0 ? Math.max(0, rest.length - delimiter.length) : at;
      if (end > 0) yield { name, bytes: rest.subarray(0, end) };
      rest = rest.subarray(end);
      if (at < 0) break;
      if (rest.toString('latin1', delimiter.length, delimiter.length + 2) === '--') return;
      const headEnd = rest.indexOf('\r\n\r\n', delimiter.length);
      if (headEnd < 0) break;
      name = /^content-disposition:.*\bname="?([\w-]+)/im.exec(rest.toString('latin1', 0, headEnd))?.[1] ?? '';
      rest = rest.subarray(headEnd + 4);
    }
    if (rest.length > MAX_HEAD_BYTES) break;
  }
  throw new ProviderError('unknown', 'A multipart answer was cut short, or is malformed.', { resourceOnly: true });
}
