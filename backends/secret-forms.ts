/** A shorter form turns up in ordinary text by chance. The secret itself is masked at any length. */
const MIN_FORM_LENGTH = 4;
const MIN_BASE64_LENGTH = 6;
/** The forms of a secret take some hundred times its size in memory, so a larger one is not encoded. */
const MAX_ENCODED_BYTES = 65_536;

/** The forms in which a secret can show in output. */
export function secretForms(secret: string): string[] {
  const trimmed = secret.trim();
  // Loggers indent or prefix each line.
  const lines = secret.split('\n').map((line) => line.trim());
  const forms = [trimmed, ...lines.filter(isDistinctive)];
  if (Buffer.byteLength(secret) <= MAX_ENCODED_BYTES) {
    // A shell splits an unquoted variable into words.
    const words = secret.split(/[ \t\n]+/).filter(Boolean);
    const layouts = new Set([
      trimmed,
      words.join(' ').trim(),
      trimmed.replaceAll('\r\n', '\n'),
      trimmed.replace(/\r?\n/g, '\r\n'),
    ]);
    forms.push(
      ...['', '\n', '\r\n'].map((separator) => words.join(separator)),
      ...C_ESCAPED.map((escaped) => words.map((word) => tracedWord(word, escaped)).join(' ')),
      trimmed.replaceAll('\n', '\r\n'),
      ...[...layouts].flatMap((text) => [text, ...shellForms(text), ...jsonForms(text), ...urlForms(text)]),
      ...[...new Set([secret, ...layouts])].flatMap((text) => [...base64Forms(text), ...base64Forms(`${text}\n`)]),
    );
  }
  return [secret, secret.replace(/\r?\n$/, ''), ...forms.filter((form) => form.length >= MIN_FORM_LENGTH)];
}

/** Whether a line of a secret can be masked on its own. One such as `{` or `clusters:` is too common. */
function isDistinctive(line: string): boolean {
  return line.length >= 16 || (line.length >= 8 && !/\s|[:,{[]$/.test(line));
}

/** What is escaped inside `$'…'`, in a UTF-8 locale and in the C locale. */
const C_ESCAPED = [/['\\\p{Cc}]/gu, /['\\]|[^ -~]/gu];
const C_ESCAPES: Readonly<Record<string, string>> = {
  '\x07': '\\a',
  '\b': '\\b',
  '\t': '\\t',
  '\n': '\\n',
  '\v': '\\v',
  '\f': '\\f',
  '\r': '\\r',
  '\x1b': '\\E',
  "'": "\\'",
  '\\': '\\\\',
};

function cEscape(character: string): string {
  return C_ESCAPES[character] ?? escapeBytes(character, (byte) => `\\${byte.toString(8).padStart(3, '0')}`);
}

/** What `set -x`, `export -p` and `printf %q` print between their outer quotes. */
function shellForms(text: string): string[] {
  // A quote at either end merges with the shell's own.
  const inner = text.slice(text.search(/[^']|$/), text.search(/(?<!')'*$/));
  return [
    text.replaceAll("'", "'\\''"),
    inner.replace(/'+/g, `'"$&"'`),
    text.replace(/["$\\`]/g, '\\$&'),
    text.replace(/[ !"$&'()*,;<>?[\\\]^`{|}]|^[#~]|(?<=[:=])~/g, '\\$&'),
    ...C_ESCAPED.map((escaped) => text.replace(escaped, cEscape)),
  ];
}

/** One word of a command, as bash's `set -x` prints it. */
function tracedWord(word: string, escaped: RegExp): string {
  if (/[!"$&'()*;<>?[\\\]^`{|}]|^[#~]/.test(word)) return `'${word.replaceAll("'", "'\\''")}'`;
  return word.search(escaped) === -1 ? word : `$'${word.replace(escaped, cEscape)}'`;
}

/** As JavaScript, Python, PHP and Go write a string, and as it looks inside JSON that is itself in a string. */
function jsonForms(text: string): string[] {
  const quoted = (value: string): string => JSON.stringify(value).slice(1, -1);
  const unicode = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const json = quoted(text);
  const ascii = json.replace(/[^ -~]/g, unicode);
  return [json, ascii, ascii.replaceAll('/', '\\/'), json.replace(/[<>&\u2028\u2029]/g, unicode), quoted(json)];
}

/** What is escaped by RFC 3986, Python's `quote`, `encodeURIComponent`, `encodeURI` and `URLSearchParams`. */
const URL_ESCAPED = [/[^\w.~-]/gu, /[^\w.~/-]/gu, /[^\w.~!*'()-]/gu, /[^\w.~!*'();/?:@&=+$,#-]/gu, /[^\w.*-]/gu];

function urlForms(text: string): string[] {
  const percent = (byte: number): string => `%${byte.toString(16).toUpperCase().padStart(2, '0')}`;
  return URL_ESCAPED.map((escaped) => text.replace(escaped, (character) => escapeBytes(character, percent)))
    .flatMap((form) => [form, form.replaceAll('%20', '+')])
    .flatMap((form) => [form, form.replace(/%../g, (code) => code.toLowerCase())]);
}

/** A text can start at any of three places in a group of bytes. A character that it shares with a neighbour is left. */
function base64Forms(text: string): string[] {
  return [0, 1, 2]
    .flatMap((before) => {
      const bytes = Buffer.from(' '.repeat(before) + text);
      const padded = bytes.toString('base64');
      const ends = [Math.floor((bytes.length * 4) / 3), Math.ceil((bytes.length * 4) / 3), padded.length];
      return ends.map((end) => padded.slice(Math.ceil((before * 4) / 3), end));
    })
    .filter((form) => form.length >= MIN_BASE64_LENGTH && text.trim().length >= MIN_FORM_LENGTH)
    .flatMap((form) => [form, form.replaceAll('+', '-').replaceAll('/', '_')]);
}

function escapeBytes(character: string, escapeByte: (byte: number) => string): string {
  return Array.from(Buffer.from(character), escapeByte).join('');
}
