import { realpath, stat } from 'node:fs/promises';
import { repositoryProblem } from '../../backends/work-tree-top.js';
import { badRequest } from '../../events/errors.js';
import type { LoggedRequest } from '../../events/request.js';
import type { Runtime } from '../runtime/runtime.js';

/** Refuses an input that this machine cannot copy. */
export async function checkFolderInput({ input }: LoggedRequest): Promise<void> {
  if (input?.gitOnly === false && !(await stat(input.dir).catch(() => undefined))?.isDirectory()) {
    throw badRequest(`The input ${JSON.stringify(input.dir)} is not a folder.`);
  }
  const problem = input?.git && repositoryProblem(await realpath(input.dir));
  if (problem) throw badRequest(problem);
}

export function checkValidators({ options }: Runtime, { artifacts }: LoggedRequest): void {
  const unknown = artifacts.find(({ validator }) => validator !== null && !options.validators?.[validator]);
  if (unknown) throw badRequest(`The controller has no validator called "${unknown.validator}".`);
}
