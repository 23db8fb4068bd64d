import { resolve } from 'node:path';
import envPaths from 'env-paths';

/** The folder that holds closeout's state: `CLOSEOUT_HOME`, or else the platform's state folder. */
export function stateHome(): string {
  return resolve(process.env.CLOSEOUT_HOME || envPaths('closeout', { suffix: '' }).log);
}
