import { git } from './git.js';

/** A key as git lists it, such as `remote.origin.url`, and its value. Of two with one key, the later one counts. */
export type Setting = readonly [key: string, value: string];

/** The only settings that are copied. Any other may hold a credential, a command or a path on this machine. */
const KEPT = [
  /^core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|whitespace)$/,
  /^core\.(abbrev|quotepath|sparsecheckout|sparsecheckoutcone)$/,
  /^extensions\.(objectformat|partialclone)$/,
  /^index\.sparse$/,
  /^user\.(name|email)$/,
  /^status\.\w+$/,
  /^diff\.(algorithm|context|ignoresubmodules|mnemonicprefix|noprefix|renames|submodule)$/,
  /^log\.(abbrevcommit|date|decorate|follow|mailmap)$/,
  // A fetch from a bare URL can leave a remote with that URL as its name.
  /^remote\.[^:/][^:]*\.(url|fetch|tagopt|promisor|partialclonefilter)$/,
  /^branch\..+\.(remote|merge)$/,
  /^submodule\.(active|.+\.(url|active|branch|ignore))$/,
];

/** Lets a task commit although its user has told git no name. */
const IDENTITY: readonly Setting[] = [
  ['user.name', 'closeout'],
  ['user.email', 'closeout@localhost'],
];

/** Stands for a URL that is not copied. Without any, git would take a submodule for one that is not set up. */
const NO_URL = '/dev/null';

/** The settings for a private copy of a repository. They include the user's global ones, which a task cannot see. */
export async function privateSettings(dir: string): Promise<Setting[]> {
  const listed = (await git(dir, ['config', '--list', '-z'])).split('\0').map((item): Setting => {
    const [key = '', ...lines] = item.split('\n');
    return [key, lines.length === 0 ? 'true' : lines.join('\n')];
  });
  const kept = listed.filter(([key]) => KEPT.some((pattern) => pattern.test(key)));
  const isRemote = (name: string): boolean => name === '.' || kept.some(([key]) => key === `remote.${name}.url`);
  const holdsUrl = ([key, value]: Setting): boolean =>
    key.endsWith('.url') || (/\.(remote|partialclone)$/.test(key) && !isRemote(value));
  return [...IDENTITY, ...kept.map((item): Setting => (holdsUrl(item) ? [item[0], publicUrl(item[1])] : item))];
}

/** A server's URL without its credentials. A path is dropped, because a push to it would change the user's files. */
function publicUrl(url: string): string {
  const [, scheme, user, place] = /^(https?|ssh|git):\/\/(?:([^:/]*)(?::[^/]*)?@)?([^?#@]*)(?:[?#]|$)/.exec(url) ?? [];
  // Over HTTP, the user's name is often a token.
  if (scheme) return `${scheme}://${scheme === 'ssh' && user ? `${user}@` : ''}${place}`;
  const isScpLike = /^([\w.-]+@)?[\w.-]+:(?!:|\/\/)[^@]*$/.test(url);
  return isScpLike ? url : NO_URL;
}

/** The settings as the text of a config file. */
export function configText(settings: readonly Setting[]): string {
  const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
  const lines = settings.map(([key, value]) => {
    const [section, ...middle] = key.split('.');
    const name = middle.pop();
    return `[${section}${middle.length > 0 ? ` ${quoted(middle.join('.'))}` : ''}]\n\t${name} = ${quoted(value)}\n`;
  });
  return lines.join('');
}
