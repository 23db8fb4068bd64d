import { createHash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Writes a context as `docker context create` does. `pems` are the texts of its ca, cert and key. */
export function writeContext(folder: string, name: string, address: string, pems: Record<string, string> = {}): void {
  const id = createHash('sha256').update(name).digest('hex');
  const meta = { Name: name, Metadata: {}, Endpoints: { docker: { Host: address, SkipTLSVerify: false } } };
  const files = Object.entries(pems).map(([kind, text]) => [`tls/${id}/docker/${kind}.pem`, text]);
  for (const [path, text] of [[`meta/${id}/meta.json`, JSON.stringify(meta)], ...files]) {
    mkdirSync(dirname(join(folder, 'contexts', path)), { recursive: true });
    writeFileSync(join(folder, 'contexts', path), text);
  }
}
