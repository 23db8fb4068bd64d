export { type GithubDeployKeyOptions, githubDeployKey } from './deploy-key.js';
export { type GithubRunnerOptions, githubRunner } from './runner.js';
