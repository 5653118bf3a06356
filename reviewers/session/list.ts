import { messageOf } from '../../common/errors.ts';
import { sessionIds, stampOf } from './location.ts';
import { type SessionOutline, sessionOutline } from './read.ts';

export interface SessionFilter {
  /** Only reviews of this repository. */
  root?: string;
  since?: Date;
  limit?: number;
  /** Told why a file was passed over. One bad file never hides the others. */
  onUnreadable?(message: string): void;
}

/** The everyday reviews, newest first. Opens no more files than the filter needs. */
export function listSessions({ root, since, limit = Infinity, onUnreadable }: SessionFilter = {}): SessionOutline[] {
  const oldest = since ? stampOf(since) : '';
  const found: SessionOutline[] = [];
  for (const id of sessionIds().reverse()) {
    if (found.length >= limit || id < oldest) break;
    try {
      const outline = sessionOutline(id);
      if (root === undefined || outline.start.root === root) found.push(outline);
    } catch (error) {
      onUnreadable?.(messageOf(error));
    }
  }
  return found;
}
