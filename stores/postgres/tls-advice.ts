import { messageOf } from '../../util/message-of.js';

const unlikePsql =
  "Unlike psql, closeout checks the server's TLS certificate and name with sslmode=prefer, require and verify-ca too.";
const unchecked = 'To encrypt with no check, as psql does with require, use sslmode=no-verify.';

/** For each way in which TLS fails: what the error's code and message match, and what to do. */
const advice: readonly (readonly [RegExp, string])[] = [
  [
    /^ERR_TLS_CERT_ALTNAME_INVALID /,
    `${unlikePsql} Connect by a name that the certificate has, or check only its signer with sslmode=verify-ca&sslrootcert=FILE&uselibpqcompat=true.`,
  ],
  [/^CERT_(HAS_EXPIRED|NOT_YET_VALID) /, `${unlikePsql} Renew the certificate, or set the clock. ${unchecked}`],
  [
    /^\w*(CERT|UNABLE_TO_VERIFY_LEAF)/,
    `${unlikePsql} Add sslrootcert=FILE to the URL, with the certificate or its signer's. ${unchecked}`,
  ],
  [
    /server does not support SSL/,
    'The server has no TLS. Unlike psql, closeout never falls back to plain text: if that will do, use sslmode=disable.',
  ],
  [
    /no encryption|SSL off|SSL required/,
    'The server may take only TLS connections. Unlike psql, closeout makes one only if asked: add sslmode=verify-full to the URL.',
  ],
  [
    /^(ENOENT|EACCES|EISDIR) .*, (open|read)/,
    "The URL's sslrootcert, sslcert and sslkey must each name a TLS file that can be read. For the usual authorities, leave sslrootcert out.",
  ],
];

/** What to do about an error of TLS, where the driver reads a URL otherwise than psql does. Undefined for any other. */
export function tlsAdvice(error: unknown): string | undefined {
  const text = `${Object(error).code} ${messageOf(error)}`;
  return advice.find(([pattern]) => pattern.test(text))?.[1];
}
