import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Mount, parseMount } from '../../backends/mounts.js';
import { messageOf } from '../../util/message-of.js';
import { badUsage } from '../failures.js';
import { localPath } from '../flags/values.js';

/** One `--mount`, with its source made absolute. For a container, a bare name that is no file here is a volume's. */
export function mountOfFlag(text: string, hasVolumes: boolean): Required<Mount> {
  try {
    const mount = parseMount(text);
    if (hasVolumes && /^\w[^/]*$/.test(mount.source) && !existsSync(mount.source)) return mount;
    return { ...mount, source: resolve(localPath(mount.source)) };
  } catch (error) {
    throw badUsage(`--mount: ${messageOf(error)}`, error);
  }
}
