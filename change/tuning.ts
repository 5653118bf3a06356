// The settings that decide what the project reviewer finds. A repository's policy may hold them, beside a folder of prompts.
import { readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join, posix, win32 } from 'node:path';
import * as z from 'zod';
import { messageOf } from '../common/errors.ts';
import { formatBytes, LIMITS } from '../common/limits.ts';
import { SEVERITIES } from './finding.ts';
import type { Store } from './git/store.ts';
import { isFile, listRoot } from './git/trees.ts';

export const tuningSchema = z.strictObject({
  strategy: z
    .enum(['ranked', 'rounds', 'sweep', 'single'])
    .default('ranked')
    .describe(
      'ranked: the whole change at once, defects first; rounds: investigate, then reflect; sweep: search wide, then verify; single: one call a group',
    ),
  effort: z
    .enum(['low', 'medium', 'high'])
    .default('medium')
    .describe('ranked: low hands over no related code, high takes a second look; rounds: allow 1, 2 or 3'),
  context: z.enum(['diff', 'function']).default('function').describe('show changes alone or inside their functions'),
  plan: z
    .boolean()
    .optional()
    .describe('plan before reviewing; unset: in scans, and in rounds and sweep for large groups or high effort'),
  group: z.boolean().default(true).describe('review related files together'),
  reflect: z
    .boolean()
    .default(true)
    .describe('check candidates: in ranked, those at the gate and doubtful serious ones'),
  min_confidence: z
    .number()
    .min(0)
    .max(1)
    .optional()
    .describe('drop findings below this, where none given counts as 0.5; unset: 0.5 for sweep, else 0'),
  drop_below: z.enum(SEVERITIES).optional().describe('drop findings less severe than this, unless they reach the gate'),
  prompts: z.string().min(1).optional().describe('folder of prompt files that replace the built-in ones'),
});
export type TuningKey = keyof typeof tuningSchema.shape;
export const TUNING_KEYS = tuningSchema.keyof().options;

/** A folder of prompts that has been read. `folder` names it in messages. */
export interface PromptFiles {
  folder: string;
  /** By file name. */
  files: Record<string, Buffer>;
}

export type Tuning = Partial<Omit<z.infer<typeof tuningSchema>, 'prompts'> & { prompts: string | PromptFiles }>;

/** The keys of `settings` that are tuning and have a value. */
export function tuningOf<T extends Tuning>(settings: T = {} as T): Partial<Pick<T, TuningKey>> {
  const set = TUNING_KEYS.filter((key) => settings[key] !== undefined);
  return Object.fromEntries(set.map((key) => [key, settings[key]])) as Partial<Pick<T, TuningKey>>;
}

export function without<T extends object, Key extends string>(settings: T, keys: readonly Key[]): Omit<T, Key> {
  return Object.fromEntries(Object.entries(settings).filter(([key]) => !keys.includes(key as Key))) as Omit<T, Key>;
}

/** The keys that a policy decides. One that names a strategy describes the whole reviewer: what it leaves out is the default. */
export function decidedBy(policy: Tuning): TuningKey[] {
  return TUNING_KEYS.filter((key) => policy.strategy !== undefined || policy[key] !== undefined);
}

/** Editors and file managers leave the others behind. */
export const isPromptName = (name: string): boolean => !/^\.|^readme|~$/i.test(name);

const MOST_PROMPTS = 100;

function checkCount(count: number): void {
  if (count === 0) throw new Error('it holds no prompt file');
  if (count > MOST_PROMPTS) throw new Error(`it holds more than the limit of ${MOST_PROMPTS} files`);
}

function checkSize(name: string, size: number): void {
  if (size > LIMITS.configBytes) throw new Error(`${name} is over the limit of ${formatBytes(LIMITS.configBytes)}`);
}

/** Throws the bare cause. With `plain`, a link is refused. */
export function readPromptFolder(folder: string, plain = false): PromptFiles['files'] {
  const entries = readdirSync(folder, { withFileTypes: true }).filter(({ name }) => isPromptName(name));
  checkCount(entries.length);
  return Object.fromEntries(
    entries.map((entry) => {
      const file = statSync(join(folder, entry.name));
      if (!(plain ? entry : file).isFile()) throw new Error(`${entry.name} is not a plain file`);
      checkSize(entry.name, file.size);
      return [entry.name, readFileSync(join(folder, entry.name))];
    }),
  );
}

/** The folder that a repository's policy names. A fault counts only once the prompts are needed, so it is kept as `error`. */
export interface PolicyPrompts extends PromptFiles {
  error?: string;
}

async function readInside(
  named: string,
  read: (folder: string) => Promise<PromptFiles['files']>,
): Promise<PolicyPrompts> {
  const folder = posix.normalize(named.replaceAll('\\', '/')).replace(/(?<=.)\/$/, '');
  try {
    if (win32.isAbsolute(named) || /^\.\.?(\/|$)|(^|\/)\.git(\/|$)/i.test(folder)) {
      throw new Error('it must be a folder inside the repository');
    }
    return { folder, files: await read(folder) };
  } catch (error) {
    return { folder, files: {}, error: messageOf(error) };
  }
}

const NO_FOLDER = 'there is no such folder. A link or a submodule does not count';

/** No link is followed, since it could lead to a file that the change edits, or out of the repository. */
export function promptsOnDisk(root: string, named: string): Promise<PolicyPrompts> {
  return readInside(named, async (folder) => {
    const path = join(realpathSync(root), folder);
    if (!statSync(path, { throwIfNoEntry: false })?.isDirectory() || realpathSync(path) !== path) {
      throw new Error(NO_FOLDER);
    }
    return readPromptFolder(path, true);
  });
}

export function promptsIn(store: Store, revision: string, named: string): Promise<PolicyPrompts> {
  return readInside(named, async (folder) => {
    let entries = await listRoot(store, revision);
    for (const part of folder.split('/')) {
      const entry = entries.get(part);
      if (entry?.mode !== '40000') throw new Error(NO_FOLDER);
      entries = await listRoot(store, entry.id);
    }
    const prompts = [...entries].filter(([name]) => isPromptName(name));
    checkCount(prompts.length);
    const files = prompts.map(async ([name, entry]): Promise<[string, Buffer]> => {
      if (!isFile(entry)) throw new Error(`${name} is not a plain file`);
      const file = await store.read(entry.id);
      if (!file) throw new Error(`${name} is missing from this partial clone`);
      checkSize(name, file.size);
      return [name, file.bytes];
    });
    return Object.fromEntries(await Promise.all(files));
  });
}
