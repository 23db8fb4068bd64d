// A small build for `npm start`: it writes a page, and a manifest that names the run's temporary key.
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';

const page = `<!doctype html>\n<title>Example</title>\n<p>Built in run ${process.env.CLOSEOUT_RUN_ID}.</p>\n`;
const manifest = {
  'index.html': createHash('sha256').update(page).digest('hex'),
  publicKey: readFileSync(`${process.env.CLOSEOUT_KEY_FILE}.pub`, 'utf8').trim(),
};

mkdirSync('dist', { recursive: true });
writeFileSync('dist/index.html', page);
writeFileSync('dist/manifest.json', `${JSON.stringify(manifest, null, 2)}\n`);
console.log('built dist/index.html and dist/manifest.json');
