import * as z from 'zod';
import type { Provider, Query } from '../../backends/provider.js';
import type { Reply } from '../../events/command.js';
import { ProviderError } from '../../events/errors.js';
import { limits } from '../../events/limits.js';
import type { Resource } from '../../events/resource.js';
import { type Call, timeoutMsOf } from './call.js';

const label = z.string().optional();
const resource = z.object({
  id: z.string().min(1),
  name: z.string(),
  labels: z.object({ owner: label, run: label, expiry: label }),
  revision: z.string().nullable(),
  running: z.boolean().optional(),
});
const inspected = resource.nullable();
const page = z.object({ resources: z.array(resource), next: z.string().nullable(), complete: z.boolean() });

/** An answer in the wrong shape is no answer. Above all, `undefined` is not "not found". */
export function checked<Value>(schema: z.ZodType<Value>, answer: unknown, call: string): Value {
  const parsed = schema.safeParse(answer);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  const where = z.core.toDotPath(issue?.path ?? []);
  throw new ProviderError('unknown', `the adapter's answer to ${call} is malformed: ${where} ${issue?.message}`);
}

export async function inspect(provider: Provider, id: string, call: Call): Promise<Resource | null> {
  return checked(
    inspected,
    await call.within(timeoutMsOf(provider, 'inspect'), () => provider.inspect(id, call)),
    'inspect',
  );
}

/** Follows a listing to its end, and keeps only the entries that carry the owner's label. */
export async function listAll(provider: Provider, query: Query, call: Call): Promise<Reply> {
  const resources: Resource[] = [];
  let complete = true;
  let cursor: string | null = null;
  for (let pages = 0; pages < limits.pages; pages++) {
    const answer: unknown = await call.within(timeoutMsOf(provider, 'list'), () => provider.list(query, cursor, call));
    const listed: z.infer<typeof page> = checked(page, answer, 'list');
    for (const entry of listed.resources) if (entry.labels.owner === query.labels.owner) resources.push(entry);
    complete &&= listed.complete;
    cursor = listed.next;
    if (cursor === null) return { kind: 'listed', resources, complete };
  }
  return { kind: 'listed', resources, complete: false };
}
