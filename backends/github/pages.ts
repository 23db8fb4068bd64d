import type { Resource } from '../../events/resource.js';
import type { Page } from '../provider.js';

const MAX_PER_PAGE = 100;

/** Each page is asked to repeat at least this many entries of the one before. */
const OVERLAP = 10;

/** One of GitHub's pages, which starts at entry `(page - 1) * perPage`. */
export interface Window {
  readonly page: number;
  readonly perPage: number;
}

/** What GitHub gave for a window. */
export interface Entries {
  readonly resources: readonly Resource[];
  readonly linksToNext: boolean;
}

interface Cursor {
  /** Where the last page ended. */
  readonly offset: number;
  /** The ids of its last entries. */
  readonly anchors: readonly string[];
  readonly complete: boolean;
}

/**
 * Reads the page after a cursor. GitHub pages by offset, so a deletion slides later entries back, past the reader.
 * A steady `total_count` does not rule that out, since one entry may come as another goes. So pages overlap: one that
 * still holds an entry of the page before leaves no gap, and any other makes the listing incomplete.
 */
export async function readPage(cursor: string | null, read: (window: Window) => Promise<Entries>): Promise<Page> {
  const before: Cursor | null = cursor === null ? null : JSON.parse(cursor);
  const window = before ? windowOver(before.offset) : { page: 1, perPage: MAX_PER_PAGE };
  const { resources, linksToNext } = await read(window);
  const anchor = resources.findLastIndex(({ id }) => before?.anchors.includes(id));
  const complete = before === null || (before.complete && anchor >= 0);
  const after: Cursor = {
    offset: window.page * window.perPage,
    anchors: resources.slice(-OVERLAP).map(({ id }) => id),
    complete,
  };
  // A proxy may drop the Link header, so a full page is never taken for the last.
  const more = linksToNext || resources.length >= window.perPage;
  return { resources: resources.slice(anchor + 1), next: more ? JSON.stringify(after) : null, complete };
}

/** Of the windows that start at least `OVERLAP` entries before the offset, the one that reaches furthest. */
function windowOver(offset: number): Window {
  let best: Window = { page: 1, perPage: 0 };
  for (let perPage = MAX_PER_PAGE; perPage > OVERLAP; perPage--) {
    const page = Math.floor((offset - OVERLAP) / perPage) + 1;
    if (page * perPage > best.page * best.perPage) best = { page, perPage };
  }
  return best;
}
