// Where a run gets its dataset and its repositories.

import { join } from 'node:path';
import { UsageError } from '../common/errors.ts';
import { AACR_SOURCE, ensureDownloaded } from '../dataset/aacr.ts';
import type { Dataset, Format } from '../dataset/dataset.ts';
import { detectFormat, FORMAT_SPECS, formatOf, readDataset } from '../dataset/formats.ts';
import { buildSample, SAMPLE_FOLDER } from '../dataset/sample.ts';
import { workFolders } from './folders.ts';
import type { Lab, LabOptions, Stage } from './lab.ts';
import type { Repositories, RepositoryOptions } from './repositories/cache.ts';
import { createRepositories } from './repositories/cache.ts';
import type { RepoUrls } from './repositories/origin.ts';
import type { Rows, RunPlan } from './store/rows.ts';

export async function loadDataset(lab: Lab): Promise<Dataset> {
  const { dataset, datasetDir, workDir } = lab.options;
  if (dataset === 'sample') {
    if (datasetDir) throw new UsageError('--dataset sample is bundled, so it takes no --dataset-dir');
    return readDataset(SAMPLE_FOLDER, dataset);
  }
  if (datasetDir) return readDataset(datasetDir, dataset);
  if (dataset === 'reviewbench') {
    throw new UsageError(
      '--dataset reviewbench needs --dataset-dir with a clone of https://github.com/review-bench/ReviewBench',
    );
  }
  const folder = join(workFolders(workDir).datasets, 'aacr');
  await ensureDownloaded(AACR_SOURCE, folder, lab);
  return readDataset(folder, 'aacr');
}

/** The format of the run's dataset, also before the run is prepared. It loads no data. */
export async function runFormat({ store, options: { dataset, datasetDir } }: Stage): Promise<Format> {
  if (!store.exists()) return dataset ?? (datasetDir ? detectFormat(datasetDir) : 'aacr');
  const [{ plan }] = (await store.read((select) => select('FROM runs'))) as [Rows['runs']];
  return formatOf(plan.dataset);
}

/** Where a dataset's repositories are fetched from. The sample's are built here first. */
export async function repoUrlsOf(
  format: Format,
  options: Pick<LabOptions, 'workDir' | 'repoUrl'>,
  own?: RunPlan['repositories'],
): Promise<RepoUrls> {
  if (format === 'sample') return buildSample(workFolders(options.workDir).cache);
  // Only our own format has no usual address, and that names its repositories.
  return (options.repoUrl ?? own ?? FORMAT_SPECS[format].repoUrl) as RepoUrls;
}

/** Where a run's repositories are cached, and where they come from. */
export async function repositoryPlaces(
  { options, signal }: Lab<Pick<LabOptions, 'workDir' | 'repoUrl'>>,
  plan: RunPlan,
): Promise<Omit<RepositoryOptions, 'concurrency'>> {
  const format = formatOf(plan.dataset);
  if (format === 'sample' && options.repoUrl) {
    throw new UsageError("--repo-url would have no effect: the sample's repositories are bundled.");
  }
  return {
    folder: workFolders(options.workDir).repositories,
    urls: await repoUrlsOf(format, { ...options, repoUrl: options.repoUrl ?? plan.repo_url }, plan.repositories),
    signal,
  };
}

export async function openRepositories(lab: Lab, plan: RunPlan): Promise<Repositories> {
  return createRepositories({ ...(await repositoryPlaces(lab, plan)), concurrency: lab.options.repositoryConcurrency });
}
