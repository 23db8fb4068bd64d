import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { messageOf } from '../util/message-of.js';
import { badUsage } from './failures.js';

export async function readJson(file: string): Promise<unknown> {
  try {
    // The decoder drops a byte order mark.
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(await readFile(file)));
  } catch (error) {
    throw badUsage(`Cannot read ${file} as JSON in UTF-8: ${messageOf(error)}`, error);
  }
}

/** Writes a file that the user named, and the folders on the way to it. */
export async function writeText(file: string, text: string): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, text);
  } catch (error) {
    throw new Error(`Cannot write ${file}: ${messageOf(error)}`, { cause: error });
  }
}
