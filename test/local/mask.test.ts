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
