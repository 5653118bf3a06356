// Writes a measured variant into a repository's policy. All of it comes from the run, and nothing that is there is lost.
import { randomUUID } from 'node:crypto';
import { existsSync, lstatSync, realpathSync } from 'node:fs';
import { chmod, rename, rm, stat } from 'node:fs/promises';
import { dirname, isAbsolute, join, relative } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { locate } from '../change/git/repository.ts';
import { gitLines } from '../change/git/run.ts';
import { POLICY_FILE, type Policy, policySchema } from '../change/policy.ts';
import { policyOnDisk } from '../change/policy-file.ts';
import { promptsOnDisk, TUNING_KEYS, without } from '../change/tuning.ts';
import { parseData } from '../common/data-file.ts';
import { UsageError } from '../common/errors.ts';
import { decodeText, writeAtomic } from '../common/files.ts';
import { digest } from '../common/identity.ts';
import { addItems, addKeys, setComment, setKey, unsetKey } from '../common/yaml-edit.ts';
import { defined } from '../reviewers/config/roles.ts';
import { loadPrompts } from '../reviewers/project/prompts.ts';
import type { Lab } from './lab.ts';
import { type Measured, readMeasured, type Settings, type VariantChoice } from './measured.ts';

export interface PromoteOptions extends VariantChoice {
  repo?: string;
  dryRun?: boolean;
}

export interface Promotion extends Pick<Measured, 'models'> {
  root: string;
  /** The policy file's name. */
  policy: string;
  /** From the root. Those that are already as they should be are left out. */
  files: string[];
  changes: { key: string; from: unknown; to: unknown }[];
  added_rules: string[];
  /** The policy's new text. */
  text: string;
  /** Where the team's review will still differ from the measured one, and what is left to do. */
  notes: string[];
}

const PROMPTS_FOLDER = '.review-prompts';
const MEASURED = 'Measured by reviewlab as ';

/** A folder that holds just these prompts already, else a new one. No prompt of the team's is ever overwritten. */
async function folderFor(
  root: string,
  name: string,
  prompts: Measured['prompts'],
  named: unknown,
): Promise<{ folder: string; isNew: boolean }> {
  async function holdsThem(folder: string): Promise<boolean> {
    const found = await promptsOnDisk(root, folder);
    try {
      return !found.error && isDeepStrictEqual(loadPrompts(found).edited, prompts);
    } catch {
      return false;
    }
  }
  if (typeof named === 'string' && (await holdsThem(named))) return { folder: named, isNew: false };
  const entryAt = (path: string): ReturnType<typeof lstatSync> =>
    lstatSync(join(root, path), { throwIfNoEntry: false });
  if (entryAt(PROMPTS_FOLDER)?.isDirectory() === false) {
    throw new UsageError(`${join(root, PROMPTS_FOLDER)} is not a plain folder, so the prompts cannot go there.`);
  }
  for (let number = 1; ; number++) {
    const folder = `${PROMPTS_FOLDER}/${name}${number > 1 ? `-${number}` : ''}`;
    if (!entryAt(folder)) return { folder, isNew: true };
    if (await holdsThem(folder)) return { folder, isNew: false };
  }
}

const settingsSchema = z.looseObject({}, 'must be a mapping of settings');

/** The policy's bytes with these settings and further rules. They are read back, so an edit that went wrong is never saved. */
function edited(bytes: Buffer, path: string, settings: Settings, rules: Policy['rules'], origin: string): string {
  const [before, original] = [parseData(settingsSchema, bytes, path), decodeText(bytes, path)];
  let text = original.replace(/\r\n?/g, '\n');
  for (const [key, value] of Object.entries(settings)) {
    if (key in before && value !== before[key])
      text = value === undefined ? unsetKey(text, key) : setKey(text, key, value);
  }
  const fresh = defined(without(settings, Object.keys(before)));
  if (Object.keys(fresh).length > 0) text = addKeys(text, fresh);
  if (rules.length > 0) text = addItems(text, 'rules', rules);
  text = setComment(text, 'strategy', MEASURED, origin);

  const all = rules.length > 0 ? { rules: [...((before.rules ?? []) as unknown[]), ...rules] } : {};
  const wanted = defined({ ...before, ...settings, ...all });
  let found: unknown;
  try {
    found = parseData(settingsSchema, Buffer.from(text), path);
  } catch {
    // It counts as a mismatch.
  }
  if (digest(found) !== digest(wanted)) {
    throw new UsageError(
      `${path} cannot be edited safely, and is left as it is. Write out its aliases and merge keys.`,
    );
  }
  const mark = String(bytes).startsWith('\ufeff') ? '\ufeff' : '';
  return mark + text.replaceAll('\n', /\r\n?|\n/.exec(original)?.[0] ?? '\n');
}

/** The file behind the policy's name, which may be a link within the repository. */
function targetOf(root: string, name: string): string {
  const path = join(root, name);
  if (!existsSync(path)) return path;
  const inside = relative(realpathSync(root), realpathSync(path));
  if (/^\.\.[\\/]/.test(inside) || isAbsolute(inside)) throw new UsageError(`${path} is a link out of the repository.`);
  return realpathSync(path);
}

async function writePrompts(folder: string, prompts: Measured['prompts']): Promise<void> {
  const draft = join(dirname(folder), `.${randomUUID()}.tmp`);
  try {
    for (const [name, text] of Object.entries(prompts)) await writeAtomic(join(draft, `${name}.md`), `${text}\n`);
    await rename(draft, folder);
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

/** The prompts are written first and the policy last, each in one step, so a kill leaves a policy that works. */
export async function promote(lab: Lab<PromoteOptions>): Promise<Promotion> {
  const { runId, reviewer, repo = '.', dryRun } = lab.options;
  const { tuning, prompts, policy, models, filtered } = await readMeasured(lab);
  const { root, repository } = await locate(repo);
  if (repository?.bare) throw new UsageError(`${root} is a bare repository. Name a checkout with --repo.`);
  const { path = POLICY_FILE, bytes = Buffer.alloc(0) } = (await policyOnDisk(root)) ?? {};
  const target = targetOf(root, path);
  const before = parseData(settingsSchema, bytes, path);
  const team = parseData(z.object({ rules: policySchema.shape.rules }), bytes, path).rules;

  const place = Object.keys(prompts).length > 0 ? await folderFor(root, reviewer, prompts, before.prompts) : undefined;
  const settings: Settings = {
    ...Object.fromEntries(TUNING_KEYS.map((key) => [key, tuning[key]])),
    prompts: place?.folder,
    min_severity: before.min_severity ?? policy.min_severity,
  };
  const namesake = (name: string): unknown => team.find((rule) => rule.name === name);
  const added = policy.rules.filter(
    ({ name }, index, all) => !namesake(name) && all.findIndex((rule) => rule.name === name) === index,
  );
  const names = Object.values(models).map(({ model }) => model);
  const origin = `${runId}/${reviewer}, with the model ${names.join(' and, for reflection, ')}.`;
  const text = edited(bytes, path, settings, added, origin);
  const files = [
    ...(text === String(bytes) ? [] : [path]),
    ...(place?.isNew ? Object.keys(prompts).map((name) => `${place.folder}/${name}.md`) : []),
  ];
  const ignored =
    repository && files.length > 0
      ? await gitLines({ cwd: root, env: { GIT_LITERAL_PATHSPECS: '0' } }, ['check-ignore', '--', ...files], {
          expected: [0, 1],
        })
      : [];
  const notes = [
    ...policy.rules
      .filter((rule) => namesake(rule.name) && digest(namesake(rule.name)) !== digest(rule))
      .map(({ name }) => `The rule ${name} stays as ${path} has it. The variant had another of that name.`),
    before.agent !== undefined &&
      before.agent !== 'project' &&
      `${path} names the agent ${before.agent}. These settings apply only where that is a project reviewer.`,
    settings.min_severity !== policy.min_severity &&
      `The gate stays at ${settings.min_severity}, and the variant itself set ${policy.min_severity ?? 'none'}. Findings that reach a gate may get a further check.`,
    filtered && 'The variant was measured on some of the files. Its include and exclude are not written.',
    before.prompts !== undefined &&
      before.prompts !== settings.prompts &&
      `The folder ${before.prompts} is no longer used, and is left as it is.`,
    ignored.length > 0 && `Git ignores ${ignored.join(', ')}. Add that with git add --force.`,
  ].filter((note) => note !== false);

  if (!dryRun && place?.isNew) await writePrompts(join(root, place.folder), prompts);
  if (!dryRun && files.includes(path)) {
    const mode = (await stat(target).catch(() => undefined))?.mode;
    await writeAtomic(target, text, { secret: mode !== undefined });
    if (mode !== undefined) await chmod(target, mode);
  }
  const changes = Object.entries(settings).flatMap(([key, to]) =>
    to === before[key] ? [] : [{ key, from: before[key] ?? null, to: to ?? null }],
  );
  return { root, policy: path, files, changes, added_rules: added.map(({ name }) => name), text, models, notes };
}
