import { join } from 'node:path';
import { describe } from 'vitest';
import { localHost } from '../../../backends/local/index.js';
import { folderWith } from '../../local/sandbox.js';
import { callsSuite } from '../../sessions/calls-suite.js';

const user = { uid: 61_234, gid: 61_235 };

describe.each([{ isolate: true }, { user }, { isolate: true, user }])('with %j', (options) => {
  callsSuite(() => {
    const root = join(folderWith(), 'sandboxes');
    return [localHost({ ...options, root }), localHost({ ...options, root })];
  });
});
