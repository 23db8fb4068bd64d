import type { Host } from './host.js';
import type { Provider, SharedProvider } from './provider.js';

/** A named set of providers, one for each resource of a run. `Name` keeps the resources' names in the types. */
export interface Backend<Name extends string = string> {
  /** It is logged with each run, so that `cleanup` or a worker can find the backend again. */
  readonly name: string;
  /** The module that exports it, for the commands that a record names. The command line fills it in. */
  readonly config?: string;
  readonly providers: { readonly host: Host } & { readonly [N in Name]: Provider | SharedProvider };
  /** What each resource needs to exist before it is created. It gives the teardown no order. */
  readonly dependsOn?: { readonly [N in NoInfer<Name> | 'host']?: readonly string[] };
  /** What must be settled before each resource is deleted. It waits for that until the lifetime ends, at most. */
  readonly deleteAfter?: { readonly [N in NoInfer<Name> | 'host']?: readonly string[] };
  /** Resources that a run gets only if its request names them in `with`. */
  readonly optional?: readonly string[];
  /** The price of each resource, in millionths of a currency unit for an hour. Default 0. */
  readonly microsPerHour?: { readonly [N in NoInfer<Name> | 'host']?: number };
  /**
   * The same backend with its host in another scope, such as another engine's address. With it, a controller resumes a
   * run where the log says that it is, and also sweeps the scopes that recent runs used.
   */
  at?(scope: string): Backend;
}

/** A backend with no host. It runs no command: `controller.acquire` gives its resources to the caller. */
export interface HostlessBackend<Name extends string = string> extends Omit<Backend<Name>, 'providers' | 'at'> {
  readonly providers: { readonly [N in Name]: N extends 'host' ? never : Provider | SharedProvider };
}

/** A controller keeps both kinds of backend as `Backend`, whose type promises a host. Ask here where there may be none. */
export function hostOf({ providers }: Backend): Host | undefined {
  return providers.host;
}

export function isShared(provider: Provider | SharedProvider): provider is SharedProvider {
  return 'capture' in provider;
}
