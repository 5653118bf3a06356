// The one way in to every format.

import { existsSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { UsageError } from '../common/errors.ts';
import { AACR_HASH, AACR_REPO_URL, NEGATIVE_FILE, POSITIVE_FILE, readAacr } from './aacr.ts';
import { type Dataset, type Format, KNOWN_DATASETS, type KnownDataset } from './dataset.ts';
import { OWN_FILE, readOwn } from './own.ts';
import { GOLDEN_FOLDER, REVIEWBENCH_REPO_URL, readReviewBench } from './reviewbench.ts';

interface FormatSpec {
  /** What a folder in this format holds. */
  sign: string;
  read(path: string): Promise<Omit<Dataset, 'format' | 'name'> & { name?: string }>;
  /** How it is scored unless the user says otherwise. */
  protocol: 'one-to-one' | 'grounded';
  /** How many repositories a run draws if nothing is selected. Without it, a run takes all. */
  draw?: number;
  /** Where its repositories are, if the data does not say. */
  repoUrl?: string;
}

const aacr: FormatSpec = { sign: POSITIVE_FILE, read: readAacr, protocol: 'one-to-one', draw: 10 };

export const FORMAT_SPECS: Record<Format, FormatSpec> = {
  aacr: { ...aacr, repoUrl: AACR_REPO_URL },
  sample: aacr,
  reviewbench: { sign: GOLDEN_FOLDER, read: readReviewBench, protocol: 'grounded', repoUrl: REVIEWBENCH_REPO_URL },
  own: { sign: OWN_FILE, read: readOwn, protocol: 'one-to-one' },
};

/** Of a dataset as a run stored it. The first release stored only a name, which was that of the format. */
export function formatOf(dataset: { name: string; format?: Format }): Format {
  return dataset.format ?? (dataset.name as Format);
}

/** A file in our format is read under no other name, so that reviewers can be kept from it. */
const OWN_NAME = /dataset.*\.json/i;

/** The format of a folder, or of a file, which is in ours. Throws a `UsageError` unless it is clear, and as `named`. */
export function detectFormat(path: string, named?: KnownDataset): Format {
  if (!existsSync(path)) throw new UsageError(`There is no dataset at ${path}: no such file or folder`);
  const signOf = (format: Format): string => FORMAT_SPECS[format].sign;
  const formats: Format[] = ['own', 'aacr', 'reviewbench'];
  const isFile = !statSync(path).isDirectory();
  if (isFile && !OWN_NAME.test(basename(path))) {
    throw new UsageError(`${path} is no ${OWN_FILE}. Give the folder that holds the dataset.`);
  }
  const found: Format[] = isFile ? ['own'] : formats.filter((format) => existsSync(join(path, signOf(format))));
  if (named && (named === 'sample' || found.includes(named))) return named;
  if (named) {
    const hint = found.length > 0 ? ' It is in another format, so leave out --dataset.' : '';
    throw new UsageError(`${path} is not ${named}: it has no ${signOf(named)}.${hint}`);
  }
  // Any project may have a folder called golden.
  const [format, other] = found.length > 1 ? found.filter((one) => one !== 'reviewbench') : found;
  if (!format) throw new UsageError(`${path} holds no dataset: it has none of ${formats.map(signOf).join(', ')}`);
  if (!other) return format;
  throw new UsageError(
    `${path} holds both ${OWN_FILE} and ${POSITIVE_FILE}. Name the first in --dataset-dir, or pass --dataset aacr.`,
  );
}

/** Data that has no name of its own takes its folder's. None passes for a known dataset unless it is one, or is `named`. */
export async function readDataset(path: string, named?: KnownDataset): Promise<Dataset> {
  const format = detectFormat(path, named);
  const { name = basename(resolve(path)), ...content } = await FORMAT_SPECS[format].read(path);
  const known = named ?? (format === 'reviewbench' || content.hash === AACR_HASH ? format : undefined);
  const isTaken = KNOWN_DATASETS.some((taken) => taken === name.toLowerCase());
  return { name: known ?? (isTaken ? `${name}-local` : name), format, ...content };
}

/**
 * Whether a file of a repository under review holds a dataset's references, as it does where a team commits its
 * benchmark. It goes by name and content, so it also knows an older copy in another folder.
 */
export async function holdsReferences(path: string, read: () => Promise<Buffer | undefined>): Promise<boolean> {
  const name = path.slice(path.lastIndexOf('/') + 1);
  if (name === POSITIVE_FILE || name === NEGATIVE_FILE) return !!(await read())?.includes('"comments"');
  if (!OWN_NAME.test(name)) return false;
  const bytes = await read();
  return ['"changes"', '"head"'].every((key) => bytes?.includes(key));
}
