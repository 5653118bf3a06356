import type { OpenedTask } from '../change/open.ts';
import { openTask } from '../change/open.ts';
import type { TaskOptions } from '../change/task.ts';
import { TUNING_KEYS } from '../change/tuning.ts';
import { digest } from '../common/identity.ts';
import { holdsReferences } from '../dataset/formats.ts';
import type { Job } from './job.ts';
import type { View } from './repositories/view.ts';

export type TaskSettings = Omit<TaskOptions, 'repo' | 'language'>;

export interface Tasks {
  /** Starts to open the job's task, which `use` may await whenever it needs it. */
  lend<T>(
    job: Job,
    settings: TaskSettings,
    view: Promise<View>,
    use: (opening: Promise<OpenedTask>) => Promise<T>,
  ): Promise<T>;
  /** Closes the tasks that are not on loan. */
  close(): Promise<void>;
}

/**
 * The repository's own tuning is passed over, or it would change the variant under test, and a dataset that is
 * committed there is withheld. The caller closes the snapshot.
 */
export function openView({ path, base, head }: View, settings?: Omit<TaskOptions, 'repo'>): Promise<OpenedTask> {
  return openTask({
    ...settings,
    configKeys: TUNING_KEYS,
    repo: path,
    mode: 'range',
    from: base,
    to: head,
    direct: true,
    withholds: holdsReferences,
  });
}

/** Each holds a git process. */
const MOST_IDLE = 12;

/**
 * Opening a task takes several git processes, which is most of a job's own work. A task is frozen and holds no
 * result, so the variants and repetitions of a pull request share one.
 */
export function createTasks(): Tasks {
  /** The least recently lent first. */
  const entries = new Map<string, { task: Promise<OpenedTask>; loans: number }>();

  async function closeIdle(keep: number): Promise<void> {
    const idle = [...entries].filter(([, { loans }]) => loans === 0);
    const closing = idle.slice(0, Math.max(0, idle.length - keep)).map(async ([key, { task }]) => {
      entries.delete(key);
      await (await task).task.snapshot.close();
    });
    await Promise.allSettled(closing);
  }

  return {
    async lend({ pr, diff_base, language }, settings, view, use) {
      const key = digest([pr, diff_base, language, settings]);
      const open = async (): Promise<OpenedTask> => openView(await view, { ...settings, language });
      // A task that is open already does not wait for the view, whose failure must still count as handled.
      view.catch(() => {});
      const entry = entries.get(key) ?? { task: open(), loans: 0 };
      entries.delete(key);
      entries.set(key, entry);
      entry.task.catch(() => entries.get(key) === entry && entries.delete(key));
      entry.loans++;
      try {
        return await use(entry.task);
      } finally {
        entry.loans--;
        await closeIdle(MOST_IDLE);
      }
    },
    close: () => closeIdle(0),
  };
}
