import { posix, resolve } from 'node:path';
import { parse, stringify } from 'node:querystring';
import * as z from 'zod';
import { badRequest, refuseUnknown } from '../../events/errors.js';
import type { Params } from '../../events/resource.js';

/** Options of `sshHost`. */
export interface SshHostOptions {
  /** An alias from ssh's configuration, `[user@]host` or `ssh://[user@]host[:port]`. */
  readonly destination?: string;
  /** A file that ssh reads in place of the user's own configuration. */
  readonly configFile?: string;
  /** The folder on the machine in which each run gets its own. Default `/var/tmp`. */
  readonly root?: string;
  /** The task's user, where the login is root. Default `nobody`. */
  readonly user?: string;
  /**
   * The options that a request may set, as its host params. By default only `destination`, and only if it is not given
   * here. Whoever may set `configFile` can run commands on the controller's machine.
   */
  readonly allowParams?: readonly ('destination' | 'configFile' | 'root' | 'user')[];
}

export const settingNames = ['destination', 'configFile', 'root', 'user'] as const;
const DEFAULT_ROOT = '/var/tmp';

/** ssh puts the parts of a destination into a ProxyCommand's shell, so none may be an option or hold shell syntax. */
const DESTINATION =
  /^((\w[\w.@-]*@)?(\w[\w.-]*|[\da-f]*:[\da-f]*:[\da-f:.]*)|ssh:\/\/(\w[\w.-]*@)?(\w[\w.-]*|\[[\da-f:.]+\])(:\d+)?)$/i;
const path = z
  .string()
  .regex(/^\/\P{Cc}*$/u, 'must be an absolute path')
  .transform((text) => posix.resolve(text));
const schema = z.object({
  destination: z.string().regex(DESTINATION, 'must be an alias, [user@]host or ssh://[user@]host[:port]').optional(),
  configFile: path.optional(),
  root: path.pipe(z.string().max(160, 'must have 160 characters at most')).default(DEFAULT_ROOT),
  user: z
    .string()
    .regex(/^[a-z_][\w.-]*$/i, "must be a user's name")
    .optional(),
});
export type Settings = z.infer<typeof schema>;

function parsed(given: Readonly<Record<string, unknown>>): Settings {
  refuseUnknown('The SSH host', given, settingNames);
  const { data, error } = schema.safeParse(given);
  if (data) return data;
  const problems = error.issues.map((issue) => `${issue.path.join('.')}: ${issue.message}`);
  throw badRequest(`The SSH host's settings are wrong. ${problems.join('. ')}.`);
}

/** The options, under those of a request's params that they allow. */
export function settingsOf({ allowParams, configFile, ...own }: SshHostOptions, params: Params): Settings {
  const allowed: readonly string[] = allowParams ?? (own.destination === undefined ? ['destination'] : []);
  const given = Object.entries(params).filter(([name]) => allowed.includes(name));
  return parsed({ ...own, configFile: configFile && resolve(configFile), ...Object.fromEntries(given) });
}

/** Refuses a request that names no machine, or would change a setting that the options keep to themselves. */
export function checkParams(options: SshHostOptions, params: Params): void {
  const settings = settingsOf(options, params);
  const asked = parsed({ ...settings, ...params });
  const kept = settingNames.find((name) => asked[name] !== settings[name]);
  if (kept) throw badRequest(`A request may not set the SSH host's ${kept}, unless the option "allowParams" names it.`);
  if (!settings.destination)
    throw badRequest('Name a machine, with --param host.destination=NAME or the option "destination".');
}

/** A scope holds all that is needed to find a run's folder again. */
export function scopeOf({ destination = '', configFile, root }: Settings): string {
  const rest = { ...(configFile && { configFile }), ...(root !== DEFAULT_ROOT && { root }) };
  return [`ssh:${destination}`, stringify(rest).replaceAll('%2F', '/')].filter(Boolean).join('?');
}

export function optionsAt(scope: string): SshHostOptions {
  const [destination, query = ''] = scope.replace(/^ssh:/, '').split('?');
  return { configFile: undefined, ...parsed({ destination, ...parse(query) }) };
}
