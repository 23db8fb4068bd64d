import type { TaskSpec } from '../../backends/host.js';
import { maskText } from '../../backends/mask.js';
import type { Secrets } from '../../backends/provider.js';
import { badRequest } from '../../events/errors.js';
import { limits } from '../../events/limits.js';
import type { Pin } from '../../events/report.js';
import type { LoggedRequest, Plan } from '../../events/request.js';
import { mapValues } from '../../util/map-values.js';
import { checked } from '../calls/answers.js';
import type { Redactor } from '../calls/call.js';
import type { SecretSource } from '../runtime/options.js';

/** A shorter value turns up in ordinary text by chance, and finding it there would give it away. */
const shortestHidden = 4;

const referenceTo = (name: string): string => `\${{secret:${name}}}`;

/** One run's secrets. They live here, in memory, and nowhere else. */
export class RunSecrets implements Redactor {
  /** Every value known so far. A new value makes a new list, since the masker remembers its search for each list. */
  values: readonly string[] = [];
  readonly #named = new Map<string, string>();
  /** What each resource has given. */
  readonly granted = new Map<string, Secrets>();
  #pinned: readonly (string | undefined)[] = [];
  /** Why the task cannot have its secrets, if a resource gave malformed ones. */
  malformed: unknown;
  /** A secret of the run that this driver does not know, and so could not mask. */
  unknown: string | undefined;
  /** It has every one-time secret of the run, even once the log calls them lost. */
  sawEveryCreate = false;
  /** For each resource that can give its secrets again and has been asked: whether it did. */
  readonly asked = new Map<string, Promise<boolean>>();

  /** Looks up the secrets that a request names, and gives the names of those that are not set. */
  async resolve(names: readonly string[], source: SecretSource): Promise<string[]> {
    for (const name of names) {
      const value = await source(name);
      if (typeof value !== 'string') continue;
      this.#named.set(name, value);
      this.#learn(value);
    }
    return this.unset(names);
  }

  unset(names: readonly string[]): string[] {
    return names.filter((name) => !this.#named.has(name));
  }

  grant(resource: string, given: unknown): void {
    try {
      const secrets = checked('secrets', given, this);
      const { env, files } = this.granted.get(resource) ?? {};
      this.granted.set(resource, {
        ...((env ?? secrets.env) && { env: { ...env, ...secrets.env } }),
        ...((files ?? secrets.files) && { files: { ...files, ...secrets.files } }),
      });
      for (const value of Object.values(secrets.env ?? {})) this.#learn(value);
      for (const { content } of Object.values(secrets.files ?? {})) this.#learn(content.trim());
    } catch (error) {
      this.malformed ??= error;
    }
  }

  #learn(value: string): void {
    if (value !== '' && !this.values.includes(value)) this.values = [...this.values, value];
  }

  mask(text: string): string {
    return this.values.length === 0 ? text : maskText(text, this.values);
  }

  /** A pin's words are in the log already. Masked in a handshake, they would no longer match it. */
  spare({ runtimeId, tools = {}, assets = {} }: Pin): void {
    this.#pinned = [runtimeId, ...Object.entries(tools).flat(), ...Object.entries(assets).flat()];
  }

  maskName(path: string): string {
    if (this.#pinned.includes(path)) return path;
    const found = this.values.filter((value) => value.length >= shortestHidden && path.includes(value));
    return found.length === 0 ? path : maskText(path, found);
  }

  redact(text: string): string {
    const unknown = this.malformed === undefined ? this.unknown : 'a malformed secret';
    if (unknown !== undefined) return `its text is withheld, since it may quote ${unknown}`;
    const masked = this.mask(text);
    return masked.length > limits.messageLength ? `${masked.slice(0, limits.messageLength)}…` : masked;
  }

  /** A shell expands `"$TOKEN"` before closeout sees it, so a secret's value in a command goes back to a reference. */
  hideIn(request: LoggedRequest): LoggedRequest {
    const hidden = [...this.#named].filter(([, value]) => value.length >= shortestHidden);
    if (hidden.length === 0) return request;
    const { params, input, artifacts } = request;
    const logged = JSON.stringify([
      Object.values(params),
      input?.include,
      input?.exclude,
      request.workdir,
      artifacts.map(({ path }) => path),
      request.excludedArtifacts,
    ]);
    const exposed = hidden.find(([, value]) => logged.includes(JSON.stringify(value).slice(1, -1)));
    if (exposed) throw badRequest(`The value of the secret ${exposed[0]} is in a path or in params, which are logged.`);

    hidden.sort(([, a], [, b]) => b.length - a.length);
    // Splitting first keeps one secret's value from being replaced inside another's reference.
    const hide = (text: string, [first, ...rest] = hidden): string =>
      first === undefined
        ? text
        : text
            .split(first[1])
            .map((part) => hide(part, rest))
            .join(referenceTo(first[0]));
    return {
      ...request,
      phases: request.phases.map((phase) => ({ ...phase, argv: phase.argv.map((word) => hide(word)) })),
      env: mapValues(request.env, (value) => hide(value)),
      tags: mapValues(request.tags, (value) => hide(value)),
      source: request.source === null ? null : hide(request.source),
    };
  }

  /** The task as the host gets it, with every reference resolved. */
  taskSpec({ request, labels }: Plan): TaskSpec {
    const reveal = (text: string): string =>
      text.replace(/\$\{\{secret:(\w+)\}\}/g, (reference, name: string) => this.#named.get(name) ?? reference);
    const plain = Object.entries(request.env).filter(([, value]) => reveal(value) === value);
    const holding = Object.entries(mapValues(request.env, reveal)).filter(
      ([name, value]) => request.env[name] !== value,
    );
    const granted = [...this.granted.values()];
    return {
      runId: labels.run,
      phases: request.phases.map((phase) => ({ ...phase, argv: phase.argv.map(reveal) })),
      ...(request.workdir !== undefined && { workdir: request.workdir }),
      deadlineMs: request.deadlineMs,
      env: Object.fromEntries(plain),
      secrets: {
        env: Object.fromEntries([
          ...holding,
          ...this.#named,
          ...granted.flatMap(({ env }) => Object.entries(env ?? {})),
        ]),
        files: Object.fromEntries(granted.flatMap(({ files }) => Object.entries(files ?? {}))),
      },
      assets: request.pin.assets ?? {},
    };
  }
}
