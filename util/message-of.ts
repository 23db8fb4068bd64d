/** The text of anything that was thrown. It never throws itself. */
export function messageOf(error: unknown): string {
  try {
    // Some SDKs throw a plain object with a message.
    if (!(error instanceof Error)) return String((error as { message?: unknown } | null)?.message ?? error);
    // A connection that fails at each of a name's addresses gives an AggregateError with no message of its own.
    const inner = error instanceof AggregateError ? error.errors.slice(0, 5).map(messageOf).join('; ') : '';
    const text = [String(error.message), inner].filter(Boolean).join(': ');
    return text || (error.cause === undefined ? error.name : messageOf(error.cause));
  } catch {
    return 'an error that cannot be shown';
  }
}
