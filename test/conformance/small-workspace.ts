import { hash } from 'node:crypto';
import { appendFileSync, writeFileSync } from 'node:fs';
import { posix } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pathPrefixes } from '../../backends/file-patterns.js';
import { inputEntries } from '../../backends/input-files.js';
import { listMatches } from '../../backends/list-files.js';
import { checkpointOf, treeOf } from '../../backends/tar.js';
import { hashing, stageTree } from '../../backends/tree.js';
import { ProviderError } from '../../events/errors.js';

const FOLDER = { kind: 'folder', mode: 0o755 };
const streamOf = (data) => hashing(Readable.from([data]));
const linkOnTheWay = (files, path) => pathPrefixes(path).find((step) => files.get(step)?.kind === 'symlink');

function put(files, path, node) {
  for (const folder of pathPrefixes(posix.dirname(path))) if (!files.has(folder)) files.set(folder, FOLDER);
  files.set(path, { kind: 'file', mode: 0o644, ...node });
}

/** Where a path leads after the first symlink on its way. */
function follow(files, path) {
  const link = linkOnTheWay(files, path);
  if (!link) return path;
  const { target } = files.get(link);
  return posix.join(target.startsWith('/') ? '' : posix.dirname(link), target, path.slice(link.length));
}

/** Does a probe's work on the files of a small host, and gives what that prints. */
export function actOnFiles({ files, inputDir }, probe) {
  for (const path of probe.folders ?? []) if (!path.startsWith('/')) put(files, path, FOLDER);
  for (const [path, file] of Object.entries(probe.files)) {
    const real = follow(files, path);
    if (file.symlink) put(files, path, { kind: 'symlink', target: file.symlink });
    else put(files, real, { data: Buffer.from(`${files.get(real)?.data ?? ''}${file}`) });
    if (inputDir && real !== path) appendFileSync(posix.join(inputDir, real), file);
  }
  const lineOf = (path) => `${path}: ${files.get(path)?.mode & 0o100 ? 'yes' : 'no'}\n`;
  return (probe.showsExecutable ?? []).map(lineOf).join('');
}

export function writeFile({ files }, path, data, defect) {
  if (!linkOnTheWay(files, path)) return put(files, path, { data });
  if (defect === 'writes through a link, on another machine') return;
  if (defect === 'writes through a link, and then throws') writeFileSync(follow(files, path), data);
  throw new ProviderError('refused', 'a symlink is in the way');
}

/** The calls of a small host that move files. `box` gives a host's state. */
export function fileCalls(box, defect, now) {
  function fill(verb, { files }, tree, onStaged) {
    if (defect !== 'stages over what is there') files.clear();
    async function write(entries) {
      for await (const { path, kind, mode, target, bytes } of entries) {
        let data = bytes && (await buffer(bytes));
        if (data && defect === `${verb} files as text`) data = Buffer.from(data.toString());
        if (kind === 'symlink' && defect === `${verb} without links`) continue;
        put(files, path, { kind, target, data, ...(defect !== `${verb} without modes` && { mode }) });
      }
    }
    return stageTree(tree, write, (path, sha256) => onStaged?.(path, defect === 'tells of a wrong hash' ? '' : sha256));
  }

  function read({ files }, path, maxBytes) {
    if (linkOnTheWay(files, path)) return { refused: 'not-a-plain-file' };
    if (!files.has(path)) return { refused: 'not-found' };
    const { data } = files.get(path);
    return data.length > maxBytes ? { refused: 'too-large' } : streamOf(data);
  }

  const viewOf = ({ files }) => ({
    roots: [],
    look: async (path) => (path === '.' ? FOLDER : files.has(path) ? sized(files.get(path)) : undefined),
    names: async (folder) =>
      [...files.keys()]
        .filter((path) => posix.dirname(path) === folder)
        .map((path) => posix.basename(path))
        .filter((name) => name !== '.hidden' || defect !== 'hides dot files'),
    readLink: async (path) => files.get(path).target,
  });
  const sized = (node) => ({ ...node, size: node.data?.length ?? 0 });

  return {
    async stage(id, given, _context, onStaged) {
      const at = box(id);
      const input = given && defect === "ignores the input's exclusions" ? { ...given, exclude: [] } : given;
      if (defect === 'lets the task write to the input folder') at.inputDir = input?.dir;
      const staged = await fill('stages', at, input ? inputEntries(input, []) : [], onStaged);
      const omitted = { 'leaves bytes out of the digest': 'data', 'leaves modes out of the digest': 'mode' }[defect];
      const rest = () => JSON.stringify([...at.files], (key, value) => (key === omitted ? undefined : value));
      return omitted ? { ...staged, digest: hash('sha256', rest()) } : staged;
    },
    async listFiles(id, pattern, limit, _context, options) {
      const heeded = {
        "ignores a listing's exclusions": { exclude: [] },
        'excludes after the limit': { exclude: [] },
        'never keeps links': { keepLinks: false },
        'always keeps links': { keepLinks: true },
      }[defect];
      const found = await listMatches(viewOf(box(id)), pattern, limit, options && { ...options, ...heeded });
      return found.flatMap((entry) => {
        if (defect === 'excludes after the limit' && options?.exclude.length && !/kept/.test(entry.path)) return [];
        if (defect === 'lists no empty folder' && entry.kind === 'empty-folder') return [];
        if (defect === 'takes every link for an inside one' && entry.kind === 'outside-link') entry.kind = 'link';
        return defect === 'lists one mode for all' ? { ...entry, mode: 0o644 } : entry;
      });
    },
    async readFile(id, path, maxBytes) {
      const at = box(id);
      if (path === at.heartbeat && defect === 'leaves children running') return streamOf(Buffer.from(`${now()}`));
      const real = defect === 'follows symlinks' ? follow(at.files, path) : path;
      return read(at, real, defect === 'ignores the byte limit' ? Infinity : maxBytes);
    },
    async *readFiles(id, wanted) {
      const at = box(id);
      let unread = Buffer.alloc(0);
      for (const { path, maxBytes } of wanted) {
        const isFollowed = defect === 'streams files from under a link' && !at.files.has(path);
        const limit = defect === 'streams past the limit' ? Infinity : maxBytes;
        const file = read(at, isFollowed ? follow(at.files, path) : path, limit);
        if (file.refused === 'not-found' && defect === 'ends the stream at a missing file') return;
        if (file.bytes && defect === 'streams a wrong hash') file.sha256 = () => hash('sha256', path);
        if (file.bytes && unread.length > 0) file.bytes = Readable.from([unread, await buffer(file.bytes)]);
        yield { path, ...file };
        if (defect === 'streams a file twice') yield { path, ...read(at, path, limit) };
        if (file.bytes && defect === 'streams unread bytes as the next file') unread = await buffer(file.bytes);
      }
    },
    async readWorkspace(id) {
      const archive = checkpointOf(async function* () {
        for (const [path, node] of box(id).files) {
          const mode = defect === 'packs without modes' ? 0o644 : node.mode;
          yield { ...sized(node), path, mode, mtimeMs: 0, bytes: node.data };
        }
      });
      return defect === 'packs with a wrong hash' ? { ...archive, sha256: () => hash('sha256', '') } : archive;
    },
    writeWorkspace: (id, archive, _context, onStaged) => fill('restores', box(id), treeOf(archive), onStaged),
  };
}
