// A closeout sandbox as a backend of deepagents, which builds its file tools from a command, an upload and a download.
import { BaseSandbox, CompositeBackend, StateBackend } from 'deepagents';

/** @type {Record<string, import('deepagents').FileOperationError>} */
const fileErrors = {
  'not-found': 'file_not_found',
  'is-a-folder': 'is_directory',
  'not-a-plain-file': 'invalid_path',
  'bad-request': 'invalid_path',
  'too-large': 'permission_denied',
};

/** A file that is refused is an answer for the model. A broken host, or a session that has ended, is thrown. */
function reasonOf(error) {
  const reason = error.kind === 'refused' ? 'permission_denied' : fileErrors[error.code];
  if (reason === undefined) throw error;
  return reason;
}

class CloseoutSandbox extends BaseSandbox {
  #sandbox;
  #timeoutMs;

  /** @param {import('closeout').Sandbox} sandbox */
  constructor(sandbox, timeoutMs) {
    super();
    this.id = sandbox.runId;
    this.#sandbox = sandbox;
    this.#timeoutMs = timeoutMs;
  }

  async execute(command) {
    const result = await this.#sandbox.exec(['sh', '-c', command], { timeoutMs: this.#timeoutMs });
    const note = result.timedOut ? `\n[Timed out after ${this.#timeoutMs} ms]` : '';
    return { output: result.stdout + result.stderr + note, exitCode: result.exitCode, truncated: result.truncated };
  }

  uploadFiles(files) {
    const upload = async ([path, bytes]) => ({
      path,
      error: await this.#sandbox.writeFile(path, bytes).then(() => null, reasonOf),
    });
    return Promise.all(files.map(upload));
  }

  downloadFiles(paths) {
    const download = (path) =>
      this.#sandbox.readFile(path).then(
        (content) => ({ path, content, error: null }),
        (error) => ({ path, content: null, error: reasonOf(error) }),
      );
    return Promise.all(paths.map(download));
  }

  // With no path, these tools would search the whole machine.
  #from = (path = '/') => (path === '/' ? this.#sandbox.root : path);
  ls = (path) => super.ls(this.#from(path));
  glob = (pattern, path) => super.glob(pattern, this.#from(path));
  grep = (pattern, path, ...rest) => super.grep(pattern, this.#from(path), ...rest);
}

/** deepagents keeps long results and old messages in two folders that are outside the workspace, so those stay in its state. */
export function agentBackend(sandbox, { timeoutMs = 120_000 } = {}) {
  const routes = { '/large_tool_results/': new StateBackend(), '/conversation_history/': new StateBackend() };
  return new CompositeBackend(new CloseoutSandbox(sandbox, timeoutMs), routes);
}
