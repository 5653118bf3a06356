import { printable } from '../../common/text.ts';

export interface Progress {
  /** Counts one item as ended. Where lines are plain, an item with a `note` gets a line of its own. */
  advance(note?: string): void;
  close(): void;
}

const PLAIN_EVERY_MS = 10_000;
const REDRAW_MS = 200;

function duration(ms: number): string {
  const seconds = Math.ceil(ms / 1000);
  if (seconds < 90) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** On a terminal, one line that is redrawn with the time left. In CI or a pipe, plain lines. Always on stderr. */
export function startProgress(label: string, total: number): Progress {
  const { stderr, env } = process;
  const live = stderr.isTTY && !env.CI && env.TERM !== 'dumb';
  const start = Date.now();
  let [done, printedAt] = [0, start];

  function status(): string {
    const left =
      done > 0 && done < total ? `, about ${duration(((Date.now() - start) / done) * (total - done))} left` : '';
    return `${label} ${done}/${total}${left}`;
  }

  function draw(): void {
    const filled = Math.floor((20 * done) / Math.max(total, 1));
    const line = `${'█'.repeat(filled)}${'░'.repeat(20 - filled)} ${status()}`;
    stderr.write(`\r\x1b[K${line.slice(0, (stderr.columns || 80) - 1)}`);
  }

  const timer = live ? setInterval(draw, REDRAW_MS).unref() : undefined;
  if (live) draw();
  return {
    advance(note) {
      done++;
      if (live || !(note || done === total || Date.now() - printedAt > PLAIN_EVERY_MS)) return;
      printedAt = Date.now();
      stderr.write(`${status()}${note ? `: ${printable(note)}` : ''}\n`);
    },
    close() {
      clearInterval(timer);
      if (live) stderr.write('\r\x1b[K');
    },
  };
}
