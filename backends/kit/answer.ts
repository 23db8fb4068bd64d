import { randomBytes } from 'node:crypto';
import { ProviderError } from '../../events/errors.js';
import { isAbsence, NoSession } from '../protocol/no-session.js';

/** The statuses with which the program answers. Any other is a failure that may have had an effect. */
export const STATUS = { done: 0, refused: 3, pending: 4, badUpload: 5, notInstalled: 6, noSession: 7 } as const;

export interface Answer {
  readonly status: number;
  /** A failure's message, or else the lines that the verb printed. */
  readonly body: string;
}

/** A file that an answer names: its bytes, or where to download them. */
export type Blob = { readonly bytes: Buffer } | { readonly name: string; readonly sha256: string };

/** For a call or an upload. */
export const newName = (): string => randomBytes(12).toString('hex');

export function malformed(what: string): ProviderError {
  return new ProviderError('unknown', `The sandbox's answer is malformed: ${what}.`, { resourceOnly: true });
}

/** Finds a call's answer among whatever else a login script has printed. Undefined unless all of it is there. */
export function parseAnswer(stdout: Uint8Array, call: string): Answer | undefined {
  const text = Buffer.from(stdout).toString('latin1');
  const start = text.lastIndexOf(`@closeout ${call} `);
  const [header, status, length] = /^\S+ \S+ (\d{1,3}) (\d{1,9})\n/.exec(start < 0 ? '' : text.slice(start)) ?? [];
  if (header === undefined) return undefined;
  const end = start + header.length + Number(length);
  if (!text.startsWith(`\n${call}`, end)) return undefined;
  const body = text.slice(start + header.length, end);
  return { status: Number(status), body: status === '0' ? body : Buffer.from(body, 'base64').toString() };
}

/** The answer in what a call has printed. `said` is its standard error, which explains a failure. */
export function needAnswer(stdout: Uint8Array, call: string, said: string): Answer {
  const answer = parseAnswer(stdout, call);
  if (answer === undefined) {
    throw new ProviderError('unknown', `The sandbox gave no whole answer. ${said}`.trim(), { resourceOnly: true });
  }
  const isClear = [STATUS.done, STATUS.refused, STATUS.noSession].some((status) => status === answer.status);
  return isClear ? answer : { ...answer, body: `${answer.body} ${said}`.trim() || 'The sandbox could not do it.' };
}

/** The lines that a verb has printed. It throws if the verb has failed. */
export function linesOf({ status, body }: Answer): string[] {
  if (status === STATUS.done) return body.split('\n');
  if (status === STATUS.noSession && isAbsence(body)) throw new NoSession(body);
  const message = status === STATUS.badUpload ? 'An upload did not arrive whole.' : body;
  throw new ProviderError(status === STATUS.refused ? 'refused' : 'unknown', message, { resourceOnly: true });
}

export function parseBlob(word: string | undefined): Blob {
  const [, base64] = /^inline:([\w+/=]*)$/.exec(word ?? '') ?? [];
  if (base64 !== undefined) return { bytes: Buffer.from(base64, 'base64') };
  const [, name, sha256] = /^([\w-]+):([0-9a-f]{64})$/.exec(word ?? '') ?? [];
  if (name === undefined || sha256 === undefined) throw malformed('it names no file');
  return { name, sha256 };
}

export function parseCount(word: string | undefined): number {
  if (!/^\d{1,15}$/.test(word ?? '')) throw malformed('it lacks a number');
  return Number(word);
}
