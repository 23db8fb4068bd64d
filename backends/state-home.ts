import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import envPaths from 'env-paths';

const places = (): { data: string; log: string } => envPaths('closeout', { suffix: '' });

function isInUse(folder: string): boolean {
  return ['closeout.db', 'closeout.db.blobs', 'sandboxes'].some((name) => existsSync(join(folder, name)));
}

/** The folder that holds closeout's state: `CLOSEOUT_HOME`, or else the platform's folder for it. */
export function stateHome(): string {
  if (process.env.CLOSEOUT_HOME) return resolve(process.env.CLOSEOUT_HOME);
  const { data, log } = places();
  if (process.platform !== 'darwin') return resolve(log);
  // Cleaners empty the folder for logs on macOS. Release 0.1.0 kept the state there, and such state is still used.
  return isInUse(log) && !isInUse(data) ? log : data;
}

/** Where local sandboxes go by default. The space in "Application Support" would break many a task's build. */
export function sandboxesHome(): string {
  const home = stateHome();
  const isMacData = process.platform === 'darwin' && !process.env.CLOSEOUT_HOME && home === places().data;
  return join(isMacData ? join(homedir(), '.local/state/closeout') : home, 'sandboxes');
}
