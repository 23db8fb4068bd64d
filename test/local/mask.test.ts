import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createMasker, maskText } from '../../backends/mask.js';

const text = (bytes: Uint8Array) => Buffer.from(bytes).toString();
const word = (minLength: number, maxLength: number) =>
  fc.string({ unit: fc.constantFrom('a', 'b', 'é'), minLength, maxLength });

test('however the stream is cut, exactly the characters outside every secret are left', () => {
  const property = fc.property(
    fc.array(word(1, 5), { maxLength: 3 }),
    word(0, 40),
    fc.integer({ min: 1, max: 7 }),
    (secrets, input, size) => {
      const masker = createMasker(secrets);
      const bytes = Buffer.from(input);
      const parts = [];
      for (let at = 0; at < bytes.length; at += size) parts.push(masker.push(bytes.subarray(at, at + size)));
      const masked = text(Buffer.concat([...parts, masker.end()]));
      const isSecret = (index: number) =>
        secrets.some((secret) =>
          [...secret].some((_, back) => back <= index && input.startsWith(secret, index - back)),
        );
      expect(masked.replaceAll('***', '')).toBe([...input].filter((_, index) => !isSecret(index)).join(''));
      expect(masked).toBe(maskText(input, secrets));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('only a tail that could become a secret is held back', () => {
  const masker = createMasker(['token']);
  expect(text(masker.push(Buffer.from('prompt> ')))).toBe('prompt> ');
  expect(text(masker.push(Buffer.from('a tok')))).toBe('a ');
  expect(text(masker.push(Buffer.from('en, a to')))).toBe('***, a ');
  expect(text(masker.end())).toBe('to');
});

test('a multi-line secret is hidden whole, and also line by line under a prefix', () => {
  const secret = '{\n  "key": "0123456789abcdef"\n}\n';
  expect(maskText(`<${secret}>`, [secret])).toBe('<***>');
  expect(maskText('log: {\r\nlog:   "key": "0123456789abcdef"\r\n', [secret, ''])).toBe('log: {\r\nlog:   ***\r\n');
});

function maskedInPieces(input: string, secret: string, size: number) {
  const masker = createMasker([secret]);
  const bytes = Buffer.from(input);
  const parts = [];
  for (let at = 0; at < bytes.length; at += size) parts.push(masker.push(bytes.subarray(at, at + size)));
  return text(Buffer.concat([...parts, masker.end()]));
}

/** Each word is too short to be masked on its own, and has a Q or a Z, which nothing else that is printed has. */
const awkward = ['Qa1 Zb2\nQc3\tZd4\n', `Qa'1 "Z$b\\2" é/Q+<&>~*!Z`, "Qa1é\r\nZb'2\r\nQc3", "'Qa''1 Z'", '#Qa=~1,Z%41'];

test.for([
  ['bash', 'echo $S'],
  ['sh', 'printf "%s\\n" $S'],
  ['sh', 'printf %s $S'],
  ['sh', 'printf "%s\\n" "$S" | perl -pe "s/\\n/\\r\\n/"'],
  ['sh', 'printf %s "$S" | tr -d "\\r"'],
  ['sh', 'export -p | sed -n "/^export S=/,/^export T=/p"'],
  ['sh', 'exec 2>&1; set -x; : "$S"'],
  ['bash', 'printf %q "$S"'],
  ['bash', 'LC_ALL=C.UTF-8; printf %q "$S"'],
  ['bash', 'declare -p S'],
  ['bash', 'exec 2>&1; set -x; : "$S"'],
  ['bash', 'exec 2>&1; set -x; : $S'],
] as const)('what %s prints for `%s` is masked', ([shell, script]) => {
  for (const secret of awkward) {
    const env = { PATH: process.env.PATH, S: secret, T: '' };
    const printed = execFileSync(shell, ['-fc', script], { env, encoding: 'utf8', stdio: ['ignore', 'pipe', 'pipe'] });
    expect(printed).toMatch(/Q.*Z/s);
    expect(maskedInPieces(printed, secret, 1), printed).not.toMatch(/[QZ]/);
  }
});

test.for<[string, (secret: string) => string]>([
  ['JSON', (secret) => JSON.stringify(secret).slice(1, -1)],
  ['JSON in ASCII', (secret) => JSON.stringify(secret).slice(1, -1).replaceAll('é', '\\u00e9')],
  ['a part of a URL', encodeURIComponent],
  ['a URL', encodeURI],
  ['a form', (secret) => new URLSearchParams({ s: secret }).toString().slice(2)],
  ['base64', (secret) => Buffer.from(secret).toString('base64')],
  ['base64 of a line', (secret) => Buffer.from(`${secret}\n`).toString('base64')],
  ['base64url', (secret) => Buffer.from(secret).toString('base64url')],
])('a secret in %s is masked', ([, encode]) => {
  for (const secret of awkward.map((one) => one.trim())) {
    expect(maskedInPieces(`<${encode(secret)}>`, secret, 1)).toBe('<***>');
  }
});

test('base64 of a longer text shows none of a secret in it, wherever it is wrapped and cut', () => {
  const property = fc.property(
    fc.stringMatching(/^[!-~]{8,200}$/, { size: 'max' }),
    fc.nat(120),
    fc.nat(60),
    fc.constantFrom('base64' as const, 'base64url' as const),
    fc.constantFrom(64, 76),
    fc.constantFrom('\n', '\r\n', ' ', '\n    '),
    fc.integer({ min: 1, max: 90 }),
    (secret, before, after, encoding, columns, lineEnd, size) => {
      const encoded = Buffer.from('\0'.repeat(before) + secret + '\0'.repeat(after)).toString(encoding);
      const wrapped = encoded.replace(new RegExp(`.{${columns}}`, 'g'), `$&${lineEnd}`);
      const masked = maskedInPieces(wrapped, secret, size);
      // Zero bytes become A, and one character at each end of the secret is shared with them.
      expect(masked.replace(/\s/g, '')).toMatch(/^A*.?\*\*\*.?A*=*$/);
      expect(masked.replace(/\s/g, '').indexOf('*')).toBe(Math.ceil((before * 4) / 3));
      expect(masked).toBe(maskText(wrapped, [secret]));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('a secret of two short lines is masked when it is echoed, and line by line', () => {
  const secret = 'abcdef123456\nuvwxyz987654';
  expect(maskText('abcdef123456 uvwxyz987654\n2: uvwxyz987654\n', [secret])).toBe('***\n2: ***\n');
});

test('the common lines of a secret mangle nothing', () => {
  const output = '{\n  "a": {}\n}\nclusters:\n';
  expect(maskText(output, ['{\n  "key": 1\n}', '{\n}', 'clusters:\n- name: x'])).toBe(output);
});

test('a whole line is not held back for ending as a form of a secret starts', () => {
  expect(text(createMasker(['token-1234']).push(Buffer.from('started\n')))).toBe('started\n');
});

test('output that nearly repeats a long secret passes', () => {
  const output = 'a'.repeat(4_000_000);
  expect(maskedInPieces(output, `${'a'.repeat(60_000)}b`, 4096) === output).toBe(true);
  expect(maskedInPieces(output, 'a'.repeat(60_000), 4096)).toBe('***');
});
