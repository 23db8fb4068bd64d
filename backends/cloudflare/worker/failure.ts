import { type FailureCode, statuses } from './protocol.js';

export class Failure extends Error {
  readonly code: FailureCode;

  constructor(code: FailureCode, message: string) {
    super(message);
    this.code = code;
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Only a `Failure` says what happened. After any other error, the call may have taken effect. */
export function failureResponse(error: unknown): Response {
  const code = error instanceof Failure ? error.code : 'failed';
  return Response.json({ closeoutError: code, message: messageOf(error) }, { status: statuses[code] });
}

export function noSuchRoute(): Failure {
  return new Failure('no-such-route', 'The Worker has no such route. Deploy the one from this version of closeout.');
}
