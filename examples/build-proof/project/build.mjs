// A small build. A real one would also call the staging Worker, which serves STAGED_VERSION while this runs.
import { createHash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';

const version = process.env.STAGED_VERSION;
const bundle = `export const workerVersion = ${JSON.stringify(version)};\n`;
const manifest = { version, node: process.versions.node, sha256: createHash('sha256').update(bundle).digest('hex') };

mkdirSync('dist', { recursive: true });
writeFileSync('dist/bundle.mjs', bundle);
writeFileSync('dist/manifest.json', `${JSON.stringify(manifest, null, 2)}\n`);
console.log('built dist/bundle.mjs');
