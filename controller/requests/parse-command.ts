import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { badRequest, refuseUnknown } from '../../events/errors.js';
import { limits } from '../../events/limits.js';
import type { ExecOptions } from './request.js';

export const maxInputBytes = 64 * 2 ** 20;

export function isStream(value: unknown): value is AsyncIterable<string | Uint8Array> {
  return Symbol.asyncIterator in Object(value);
}

const schema = z.object({
  id: z.string().min(1).max(256).optional(),
  cwd: z.string().optional(),
  env: z.record(z.string(), z.string()).optional(),
  stdin: z
    .custom<NonNullable<ExecOptions['stdin']>>(
      (value) => typeof value === 'string' || value instanceof Uint8Array || isStream(value),
      'must be text, bytes or a stream',
    )
    .refine(
      (value) => isStream(value) || value.length <= maxInputBytes,
      'is over the limit of 64 MiB. Write a file, or give a stream',
    )
    .optional(),
  timeoutMs: z.number().positive().max(limits.deadlineMs).optional(),
  signal: z.instanceof(AbortSignal).optional(),
  onOutput: z.custom<ExecOptions['onOutput']>((value) => typeof value === 'function', 'must be a function').optional(),
});

/** Checks a command before anything is logged, and gives its options. */
export function parseCommand(
  method: 'exec' | 'spawn',
  argv: readonly string[],
  given: ExecOptions | undefined,
): ExecOptions {
  const options = given ?? {};
  if (!Array.isArray(argv) || argv.length === 0 || argv.some((word) => typeof word !== 'string')) {
    throw badRequest(`${method} takes an array of strings: the command and its arguments.`);
  }
  const common = ['cwd', 'env', 'id'] as const;
  refuseUnknown(method, options, method === 'spawn' ? common : [...common, 'stdin', 'timeoutMs', 'signal', 'onOutput']);
  if (isStream(options.stdin) && options.id !== undefined) {
    throw badRequest('A stream cannot be sent again, so its command takes no "id". Give the input as text or bytes.');
  }
  // A host has always taken any value that a function gave for a variable.
  const env =
    typeof options.env === 'object' &&
    options.env !== null &&
    !Array.isArray(options.env) &&
    Object.fromEntries(
      Object.entries(options.env).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]])),
    );
  const parsed = schema.safeParse({ ...options, ...(env && { env }) });
  if (parsed.success) return parsed.data;
  throw badRequest(
    parsed.error.issues.map(({ path, message }) => `${method}'s ${toDotPath(path)}: ${message}`).join('; '),
  );
}

/** A copy of what is to be written to a file or to a command. */
export function parseContent(method: 'write' | 'writeFile', content: string | Uint8Array): Buffer {
  try {
    return Buffer.from(content);
  } catch {
    throw badRequest(`${method} takes text or bytes.`);
  }
}
