import { join } from 'node:path';
import { describe } from 'vitest';
import { localHost } from '../../../backends/local/index.js';
import { phasesSuite } from '../../local/phases-suite.js';
import { folderWith } from '../../local/sandbox.js';
import { ifThorough } from '../../thorough.js';

const user = { uid: 61_234, gid: 61_235 };

describe.each([{ isolate: true, user }, ...ifThorough({ isolate: true }, { user })])('with %j', (options) => {
  phasesSuite(() => localHost({ ...options, root: join(folderWith(), 'sandboxes') }));
});
