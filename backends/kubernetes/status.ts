import * as z from 'zod';
import { ProviderError } from '../../events/errors.js';
import { type HttpReply, statusFailure } from '../http.js';

const causeSchema = z.object({ field: z.string(), reason: z.string(), message: z.string() }).partial();
const statusSchema = z.object({
  kind: z.literal('Status'),
  reason: z.string().optional(),
  message: z.string().optional(),
  details: z
    .object({ name: z.string(), kind: z.string(), causes: z.array(causeSchema) })
    .partial()
    .optional(),
});

type Status = z.output<typeof statusSchema>;

function statusOf(reply: HttpReply): Status | undefined {
  return statusSchema.safeParse(reply.json).data;
}

export function succeeded(reply: HttpReply): boolean {
  return reply.status >= 200 && reply.status < 300;
}

/** An unserved path, a proxy and a missing namespace give 404 too. Only a Status that names the object is absence. */
export function saysAbsent(reply: HttpReply, plural: string, name: string): boolean {
  const { reason, details } = statusOf(reply) ?? {};
  return reply.status === 404 && reason === 'NotFound' && details?.kind === plural && details.name === name;
}

function explain(status: Status | undefined): string {
  if (!status) return 'the answer is not a Kubernetes Status';
  const causes = status.details?.causes ?? [];
  if (status.reason !== 'Invalid' || causes.length === 0) return status.message ?? 'the server gave no reason';
  // The server quotes each value that it rejects, and a manifest may hold secrets.
  return causes.map(({ field, reason, message }) => (field ? `${field} (${reason})` : message)).join(', ');
}

/** Classifies a reply that is not a success. `hidden` holds values that the error must not quote. */
export function failureOf(reply: HttpReply, hidden: readonly string[] = []): ProviderError {
  const status = statusOf(reply);
  const reason = hidden.reduce((said, value) => said.replaceAll(value, '[secret]'), explain(status));
  const message = `${reply.summary}: ${reason}`;
  if (status?.reason === 'Conflict') {
    // A delete's precondition failed, or a create lost the race to update a quota.
    return new ProviderError(reply.method === 'DELETE' ? 'stale' : 'try-later', message, { resourceOnly: true });
  }
  // An API that is not served now may be back soon, as during an upgrade.
  if (reply.status === 404 && reply.method !== 'POST') return new ProviderError('unknown', message);
  return statusFailure(reply, message);
}
