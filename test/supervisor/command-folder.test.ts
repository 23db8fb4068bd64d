import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { expect, onTestFinished, test, vi } from 'vitest';
import { CommandFolder, prepareCommandFolders } from '../../backends/supervisor/command-folder.js';
import { folderWith } from '../local/sandbox.js';

test('on a disk with no room for a folder, 48 more commands can be claimed', () => {
  const control = folderWith();
  prepareCommandFolders(control);
  const mkdir = vi.spyOn(fs, 'mkdirSync').mockImplementation(() => {
    throw Object.assign(new Error('no space left on device'), { code: 'ENOSPC' });
  });
  syncBuiltinESMExports();
  onTestFinished(() => {
    mkdir.mockRestore();
    syncBuiltinESMExports();
  });
  const folders = Array.from({ length: 48 }, (_, index) => new CommandFolder(control, `name-${index}`));
  for (const folder of folders) folder.writeOnce('claim', folder.path);
  expect(folders.filter((folder) => folder.link('claim') !== folder.path)).toEqual([]);
  expect(() => new CommandFolder(control, 'one-more').writeOnce('claim', 'any')).toThrow('no space left');
});
