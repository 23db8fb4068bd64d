// A worker runs one test file after another, so that it loads the source once. A module that several test files import
// is thus evaluated once, and must register no hook at its top level.
import { afterAll, vi } from 'vitest';
import { removeFileFolder } from './file-folder.js';

afterAll(() => {
  vi.unstubAllEnvs().restoreAllMocks();
  removeFileFolder();
});
