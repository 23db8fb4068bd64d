import type { Readable } from 'node:stream';

/** Calls back for each whole line. Unlike `node:readline`, it drops a last line that its dying writer cut short. */
export function onJsonLines<Message>(stream: Readable, onMessage: (message: Message) => void): void {
  let partial = '';
  stream.setEncoding('utf8').on('data', (text: string) => {
    const lines = text.split('\n');
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? '';
    for (const line of lines) onMessage(JSON.parse(line));
  });
}

export function jsonLine(message: object): string {
  return `${JSON.stringify(message)}\n`;
}
