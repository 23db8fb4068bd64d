import { isUtf8 } from 'node:buffer';
import type { CommandResult } from '../../controller/requests/request.js';
import type { FileEntry } from '../../events/report.js';
import type { RunRecord } from '../../projections/record.js';
import { artifactsDetail, taskDetail } from '../text/details.js';
import { duration } from '../text/words.js';

/** The nearest place at or before this one where a character starts. */
function boundary(bytes: Buffer, at: number): number {
  let start = at;
  while (start > at - 3 && start > 0 && ((bytes[start] ?? 0) & 0xc0) === 0x80) start--;
  return start;
}

function streamText(name: string, text: string, maxBytes: number): string[] {
  const bytes = Buffer.from(text);
  if (bytes.length <= maxBytes) return text === '' ? [] : [`${name}:\n${text}`];
  return [
    `${name} (only its end; write it to a file to read it all):\n${bytes.subarray(boundary(bytes, bytes.length - maxBytes))}`,
  ];
}

export function commandReply(result: CommandResult, timeoutMs: number, maxBytes: number): string {
  const { timedOut, signal, exitCode, stdout, stderr } = result;
  const ending = timedOut
    ? `timed out after ${duration(timeoutMs)}`
    : signal
      ? `killed by ${signal}`
      : `exit code ${exitCode}`;
  return [ending, ...streamText('stdout', stdout, maxBytes), ...streamText('stderr', stderr, maxBytes)].join('\n');
}

/** A piece of a file, and then a note if it is not the whole file as text. */
export function fileReply(file: Buffer, offset: number, maxBytes: number): string[] {
  if (offset > file.length) throw new Error(`The file has only ${file.length} bytes.`);
  const isText = isUtf8(file) && !file.includes(0);
  const start = isText ? boundary(file, offset) : offset;
  const limit = Math.min(file.length, start + (isText ? maxBytes : Math.floor(maxBytes / 4) * 3));
  const end = isText ? boundary(file, limit) : limit;
  const notes = [
    ...(isText ? [] : ['The file is not text, so this is base64.']),
    ...(end < file.length ? [`It has ${file.length} bytes. Read on with offset ${end}.`] : []),
  ];
  return [file.toString(isText ? 'utf8' : 'base64', start, end), ...(notes.length > 0 ? [notes.join(' ')] : [])];
}

export function listingReply(entries: readonly FileEntry[], maxBytes: number): string {
  const lines: string[] = [];
  let room = maxBytes;
  for (const { path, plain, bytes } of entries) {
    const line = `${path}\t${plain ? `${bytes} bytes` : 'a link or special file'}`;
    room -= Buffer.byteLength(line) + 1;
    if (room < 0) return [...lines, `and ${entries.length - lines.length} more. Narrow the pattern.`].join('\n');
    lines.push(line);
  }
  return lines.join('\n') || 'No file matches.';
}

/** The outcome, without the addresses and commands that the whole record holds for an operator. */
export function recordReply(record: RunRecord): string {
  const { task, artifacts, cleanup } = record;
  return [
    `task: ${task.outcome} (${taskDetail(record)})`,
    `artifacts: ${artifacts.status} (${artifactsDetail(record)})`,
    `cleanup: ${cleanup.status}`,
  ].join('\n');
}
