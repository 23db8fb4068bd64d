import { hash } from 'node:crypto';

/** An entry's hash covers its stored bytes and the hash before it. The first entry follows the empty string. */
export function chainHash(previous: string, body: string): string {
  return hash('sha256', previous + body);
}
