// Makes a dataset of our own format from a repository's past.
import { existsSync, mkdirSync, realpathSync } from 'node:fs';
import { basename, join, relative, resolve, sep } from 'node:path';
import { locate } from '../../change/git/repository.ts';
import { requireCommit } from '../../change/inputs/commits.ts';
import { byText, count, sum } from '../../common/collections.ts';
import { validate } from '../../common/data-file.ts';
import { messageOf, UsageError } from '../../common/errors.ts';
import { writeAtomic } from '../../common/files.ts';
import { thousands } from '../../common/text.ts';
import { OWN_FILE, type OwnDataset, ownDatasetSchema } from '../../dataset/own.ts';
import type { Lab } from '../lab.ts';
import type { Mined, MinedChange, Mining } from './changes.ts';
import { type ForgeOptions, mineComments } from './comments.ts';
import { BUILD_DEFAULTS } from './defaults.ts';
import { mineFixes } from './fixes.ts';
import { DAY, readHistory } from './history.ts';
import { openVetting, type VetOptions, type Vetted } from './vet.ts';

export interface BuildOptions extends Partial<typeof BUILD_DEFAULTS>, ForgeOptions, VetOptions {
  name?: string;
  clean?: number;
  vet?: boolean;
  force?: boolean;
}

export interface Built {
  path: string;
  name: string;
  splits: { split: string; changes: number; references: number; clean: number; from?: string; to?: string }[];
  left_out: Mining['leftOut'];
  vetting?: Omit<Vetted, 'changes'>;
}

const dayOf = (time: number): string => new Date(time * 1000).toISOString().slice(0, 10);

/**
 * The time from which changes are held out: the one that parts them most evenly. Since dev is the older part, none of
 * its checkouts holds a test change or its fix, and the commits of one merge stay together.
 */
function cutOf(changes: MinedChange[]): number {
  const unevenness = (cut: number): number =>
    Math.abs(count(changes, ({ landed }) => landed < cut) - changes.length / 2);
  return changes.map(({ landed }) => landed).sort((a, b) => unevenness(a) - unevenness(b) || a - b)[0] as number;
}

/** Clean changes of the same period and, as far as there is a choice, the same sizes, so that neither gives them away. */
async function cleanLike(
  faulty: MinedChange[],
  wanted: number,
  [from, to]: [number, number],
  mined: Mined,
): Promise<MinedChange[]> {
  const pool = wanted > 0 && from <= to ? await mined.findClean(from, to, wanted * 3) : [];
  const sizes = faulty.map(({ size }) => size).sort((a, b) => b - a);
  return Array.from({ length: Math.min(wanted, pool.length) }).flatMap((_, index, { length }) => {
    const aim = sizes[Math.floor(((index + 0.5) * sizes.length) / length)] ?? 1;
    const distance = ({ size }: MinedChange): number => Math.abs(Math.log(size / aim));
    return pool.sort((a, b) => distance(a) - distance(b)).splice(0, 1);
  });
}

/** The causes of leaving something out, the most common first. */
export function describeLeftOut(leftOut: Mining['leftOut']): string[] {
  return Object.entries(leftOut).flatMap(([kind, causes]) => [
    `Left out of the candidates for ${kind}:`,
    ...Object.entries(causes)
      .sort(([a, m], [b, n]) => n - m || byText(a, b))
      .map(([cause, times]) => `${thousands(times).padStart(7)}  ${cause}`),
  ]);
}

function makeFolder(folder: string): string {
  try {
    mkdirSync(folder, { recursive: true });
    return realpathSync(folder);
  } catch (error) {
    throw new UsageError(`Cannot make the folder ${folder}: ${messageOf(error)}`);
  }
}

/** Writes dataset.json into `folder`, whole or not at all. The repository is only read. */
export async function buildDataset(lab: Lab<BuildOptions>, folder: string): Promise<Built> {
  const options = { ...BUILD_DEFAULTS, ...lab.options };
  const { repository: clone } = await locate(options.repo);
  if (!clone) throw new UsageError(`${resolve(options.repo)} is not in a git repository. Name one with --repo.`);
  if (clone.hash !== 'sha1') throw new UsageError('A dataset takes only repositories with SHA-1 commit ids.');
  const path = join(folder, OWN_FILE);
  if (existsSync(path) && !options.force) throw new UsageError(`${path} exists. Pass --force to replace it.`);
  const usual = `${basename(clone.root)
    .replace(/\.git$/, '')
    .replace(/[\s\\]+/g, '-')
    .slice(0, 60)}-${options.from}`;
  const name = validate(ownDatasetSchema.shape.name, options.name ?? usual, '--name');
  const tip = await requireCommit(clone, options.branch);
  const vet = options.vet ? await openVetting(lab) : undefined;
  const home = makeFolder(folder);

  const history = await readHistory(clone, tip, options.maxCommits, lab.signal);
  try {
    const ripe = history.tip.landed - options.minAge * DAY;
    const mining: Mining = { ...lab, ...options, clone, history, ripe, leftOut: {} };
    const mined = await (options.from === 'comments' ? mineComments(mining, options) : mineFixes(mining));
    const { changes: faulty, ...vetting } = vet ? await vet(mining, mined.faulty) : { changes: mined.faulty };
    if (faulty.length === 0) {
      const advice = clone.shallow ? 'This is a shallow clone; get the rest with git fetch --unshallow.' : [];
      const lines = [
        `Found no reference in the ${options.from} of ${clone.root}.`,
        advice,
        describeLeftOut(mining.leftOut),
      ];
      throw new UsageError(lines.flat().join('\n'));
    }

    const cut = cutOf(faulty);
    const splitOf = ({ landed }: MinedChange): 'dev' | 'test' => (landed < cut ? 'dev' : 'test');
    const wanted = options.clean ?? Math.ceil(faulty.length / 4);
    // A month more, since the period of a few changes may hold nothing else.
    const start = Math.min(...faulty.map(({ landed }) => landed)) - 30 * DAY;
    const part = (split: string): MinedChange[] => faulty.filter((change) => splitOf(change) === split);
    const held = await cleanLike(part('test'), Math.ceil(wanted / 2), [cut, ripe], mined);
    const open = await cleanLike(faulty, wanted - held.length, [start, Math.min(cut - 1, ripe)], mined);
    const changes = [...faulty, ...held, ...open].sort((a, b) => a.landed - b.landed || byText(a.id, b.id));

    const repository = mined.url ?? (relative(home, clone.root).replaceAll(sep, '/') || '.');
    const method =
      options.from === 'fixes' ? 'later fixes, traced back by blame' : 'review comments that led to a change';
    const labels =
      'model' in vetting ? ` The references are model-labelled: ${vetting.model} vetted and worded them.` : '';
    const dataset: OwnDataset = {
      schema_version: 1,
      name,
      description: `Built from ${method}, up to commit ${tip}. What landed from ${dayOf(cut)} on is the test split.${labels}`,
      changes: changes.map((change) => {
        const { id, base, head, language } = change;
        const references = change.references.map(({ evidence: _, ...reference }) => reference);
        return { id, repository, base, head, language, split: splitOf(change), references };
      }),
    };
    validate(ownDatasetSchema, dataset, 'The dataset');
    await writeAtomic(path, `${JSON.stringify(dataset, null, 2)}\n`);

    const splits = ['dev', 'test'].map((split) => {
      const own = changes.filter((change) => splitOf(change) === split);
      const [from, to] = [own[0], own.at(-1)].map((change) => change && dayOf(change.landed));
      const references = sum(own, ({ references }) => references.length);
      return {
        split,
        changes: own.length,
        clean: count(own, ({ references }) => !references[0]),
        references,
        from,
        to,
      };
    });
    return { path, name, splits, left_out: mining.leftOut, ...('model' in vetting && { vetting }) };
  } finally {
    await history.store.close();
  }
}
