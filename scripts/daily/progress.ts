import { plural } from '../../common/text.ts';
import { addUsage, NO_USAGE } from '../../models/usage.ts';
import { usageLine } from '../../reviewers/daily/formats/words.ts';
import type { ReviewEvent } from '../../reviewers/events.ts';

export interface Progress {
  onEvent(event: ReviewEvent): void;
  close(): void;
}

const CLEAR_LINE = '\r\x1b[K';
const REDRAW_MS = 250;
const PLAIN_GAP_MS = 2000;
const HEARTBEAT_MS = 5000;

/**
 * Files done, time and tokens so far, on stderr. A terminal gets one line that is redrawn. A log gets a line when
 * something happens and a heartbeat when nothing does, so a slow model is not taken for a hang.
 */
export function startProgress(total: number): Progress {
  const { stderr, env } = process;
  const live = stderr.isTTY && !env.CI && env.TERM !== 'dumb';
  const start = Date.now();
  const done = new Set<string>();
  let usage = NO_USAGE;
  let shownAt = 0;

  function show(): void {
    shownAt = Date.now();
    const line = `${done.size}/${plural(total, 'file')}, ${Math.round((shownAt - start) / 1000)} s, ${usageLine(usage)}`;
    stderr.write(live ? CLEAR_LINE + line.slice(0, (stderr.columns || 80) - 1) : `${line}\n`);
    timer.refresh();
  }

  const timer = setTimeout(show, live ? REDRAW_MS : HEARTBEAT_MS);
  return {
    onEvent(event) {
      if (event.type === 'model_call') usage = addUsage(usage, event.usage);
      else if (event.type === 'review_item') done.add(event.file.path);
      if (!live && Date.now() - shownAt >= PLAIN_GAP_MS) show();
    },
    close() {
      clearTimeout(timer);
      if (live) stderr.write(CLEAR_LINE);
    },
  };
}
