import { resolve } from 'node:path';
import { UsageError } from '../../common/errors.ts';
import { type Dataset, type PullRequest, prName } from '../../dataset/dataset.ts';
import { FORMAT_SPECS } from '../../dataset/formats.ts';
import { storedLocation } from '../../dataset/location.ts';
import { type Selection, selectPrs, sideOf } from '../../dataset/select.ts';
import type { LabOptions, Stage } from '../lab.ts';
import { trackProgress } from '../lab.ts';
import { loadDataset, openRepositories } from '../sources.ts';
import { type RunState, readState } from '../state.ts';
import type { NewRows, Rows, RunPlan } from '../store/rows.ts';
import { chooseVariants } from '../variants.ts';

/** A run as it is or would be. Nothing is stored before `save`, so a mistake in the flags costs no run id. */
interface RunDraft {
  state: RunState;
  /** The correct references of the pull requests that get jobs. */
  references: number;
  /** `more` is stored with a new run, in the same step. */
  save(more?: NewRows): Promise<void>;
}

export interface Prepared {
  run_id: string;
  dataset: Dataset['name'];
  prs: number;
  repositories: number;
  references: number;
  skipped: { pr_url: string; reason: string | null }[];
}

function selectionOf({ pr, repo, split, repoCount, seed = 42, limit }: LabOptions, draw?: number): Selection {
  return { pr, repo, split, repo_count: repoCount ?? (pr || repo || split ? undefined : draw), seed, limit };
}

function planOf({ options, config }: Stage, { name, format, hash, repositories }: Dataset): RunPlan {
  const { repoUrl, variants } = options;
  return {
    dataset: { name, format, hash },
    repositories,
    selection: selectionOf(options, FORMAT_SPECS[format].draw),
    skip_unavailable: options.skipUnavailable ?? false,
    diff_base: options.diffBase ?? 'merge-base',
    repo_url: repoUrl && storedLocation(repoUrl),
    repetitions: options.repetitions,
    language: config.language,
    reviewers: options.reviewer,
    variants_file: typeof variants === 'string' ? resolve(variants) : undefined,
  };
}

async function markUnavailable(stage: Stage, plan: RunPlan, prs: PullRequest[]): Promise<Rows['prs'][]> {
  const repositories = await openRepositories(stage, plan);
  const progress = trackProgress(stage, 'fetch', prs.length);
  try {
    return await Promise.all(
      prs.map(async (pr) => {
        const cause = await repositories.unavailable(pr, plan.diff_base);
        progress.advance(cause && `${prName(pr)} is left out: ${cause}`);
        return { ...pr, skipped_reason: cause ?? null };
      }),
    );
  } finally {
    progress.close();
    await repositories.close();
  }
}

/** Chooses the pull requests. Needs no model, and no repository unless it is to skip some. */
export async function draftRun(stage: Stage): Promise<RunDraft> {
  const { store } = stage;
  if (store.exists()) {
    const positives = 'SELECT ref_id FROM refs JOIN prs USING (pr_url) WHERE positive AND skipped_reason IS NULL';
    const { length: references } = await store.read((select) => select(positives));
    return { state: await readState(store), references, save: async () => {} };
  }
  // The names are about to be saved, so a misspelt one is refused now.
  await chooseVariants(stage);
  const dataset = await loadDataset(stage);
  const plan = planOf(stage, dataset);
  const selected = selectPrs(dataset.prs, plan.selection);
  const all = plan.skip_unavailable
    ? await markUnavailable(stage, plan, selected)
    : selected.map((pr) => ({ ...pr, skipped_reason: null }));
  const [prs, skipped] = [all.filter((pr) => !pr.skipped_reason), all.filter((pr) => pr.skipped_reason)];
  if (prs.length === 0)
    throw new UsageError(
      `None of the pull requests is available. Check --repo-url. The first: ${skipped[0]?.skipped_reason}`,
    );
  const urls = new Set(all.map((pr) => pr.pr_url));
  const kept = new Set(prs.map((pr) => pr.pr_url));
  const run = { run_id: store.runId, created_at: new Date().toISOString(), plan };
  const refs = dataset.references.filter((ref) => urls.has(ref.pr_url));
  const pr_details = all.map((pr) => ({ pr_url: pr.pr_url, split: sideOf(pr), clean: pr.clean ?? false }));
  return {
    state: { run, prs, skipped, reviewers: [], jobs: [] },
    references: dataset.references.filter((ref) => ref.positive && kept.has(ref.pr_url)).length,
    save: (more) => store.create({ ...more, runs: [run], prs: all, pr_details, refs, ref_details: refs }),
  };
}

/** Freezes the pull requests and their references. */
export async function saveRun(stage: Stage, { state, references, save }: RunDraft): Promise<Prepared> {
  const { run_id, plan } = state.run;
  if (!stage.options.dryRun) await save();
  return {
    run_id,
    dataset: plan.dataset.name,
    prs: state.prs.length,
    repositories: new Set(state.prs.map((pr) => pr.repo)).size,
    references,
    skipped: state.skipped.map((pr) => ({ pr_url: pr.pr_url, reason: pr.skipped_reason })),
  };
}
