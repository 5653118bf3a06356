import PQueue from 'p-queue';
import { codeReaderOf } from '../../change/code.ts';
import { atLeast } from '../../change/finding.ts';
import { paragraphs } from '../../change/render.ts';
import type { Identity } from '../../common/identity.ts';
import { scope } from '../../common/signals.ts';
import { plural } from '../../common/text.ts';
import { createBudget } from '../../models/budget.ts';
import { addUsage, NO_USAGE } from '../../models/usage.ts';
import { buildResult, type ResultParts } from '../result.ts';
import type { Reviewer } from '../reviewer.ts';
import { type Checkpoint, finishedItems, type ReviewItem } from '../reviewer.ts';
import { type Cache, NO_CACHE, openCache } from './cache.ts';
import { group, groupByCode } from './group.ts';
import { type Cluster, clusterPasses, collapse, join, rememberedIn } from './merge.ts';
import type { ProjectOptions } from './options.ts';
import { loadPrompts } from './prompts.ts';
import { scan } from './scan.ts';
import { reviewFiles } from './schedule.ts';
import { ROUNDS, ranked, rounds, single, sweep } from './strategies.ts';
import { CONSEQUENCES, type Models, type Work } from './work.ts';

interface ProjectSetup {
  options: ProjectOptions;
  models: Models;
  /** Where finished results are kept. Without it nothing is reused, as a benchmark needs. */
  cacheFolder?: string;
  gate?: Work['gate'];
}

export function createProjectReviewer({ options, models, cacheFolder, gate }: ProjectSetup): Reviewer {
  const prompts = loadPrompts(options.prompts);
  // Limits decide whether a review finishes, not what it finds, so they may be raised when it is resumed.
  const { max_concurrency, max_tool_iterations, timeout, budget_tokens, group_budget_tokens, ...settings } = options;
  const identity: Identity = {
    type: 'project',
    ...settings,
    prompts: prompts.hashes,
    model: models.reviewer.identity,
    reflection: models.reflection.identity,
  };

  return {
    identity,
    async review(task, control) {
      const review = scope(control.signal);
      const warnings: string[] = [];
      const failed_stages: ResultParts['failed_stages'] = [];
      let usage = NO_USAGE;
      let cached = 0;
      const work: Work = {
        task,
        options,
        prompts,
        models,
        gate,
        requests: new PQueue({ concurrency: max_concurrency }),
        unit: 'all files',
        signal: review.signal,
        budget: createBudget({ name: '--budget-tokens', tokens: budget_tokens }, control.budget),
        source: codeReaderOf(task, review.signal),
        emit(event) {
          if (event.type === 'model_call') usage = addUsage(usage, event.usage);
          if (event.type === 'review_item' && event.cached) cached++;
          control.emit(event);
        },
        warn: (message) => warnings.push(message),
        degrade(stage, cause) {
          warnings.push(cause ? `${CONSEQUENCES[stage]} ${cause}` : `${CONSEQUENCES[stage]}.`);
          failed_stages.push({ stage, count: 1 });
        },
        stop: review.abort,
      };
      // The cuts are applied after the cache, so trying another one costs nothing.
      const cache = cacheFolder
        ? openCache(
            cacheFolder,
            {
              ...identity,
              min_confidence: undefined,
              drop_below: undefined,
              gate: options.strategy === 'ranked' ? gate : undefined,
            },
            work,
          )
        : NO_CACHE;
      const flow = task.input.mode === 'scan' ? scan : reviewChange;
      const parts = await flow(work, cache, control.resumed ?? []).finally(review.close);
      return buildResult(task, {
        ...parts,
        findings: [...task.findings, ...parts.findings],
        summary: paragraphs(cached ? `${plural(cached, 'file')} came from the cache.` : '', parts.summary ?? ''),
        warnings,
        failed_stages,
        usage,
        stoppedBy: review.signal.reason,
      });
    },
  };
}

const STRATEGIES = { ranked, rounds, single, sweep };

/** Reviews a diff group by group, then merges what several groups found. */
async function reviewChange(work: Work, cache: Cache, resumed: Checkpoint[]): Promise<ResultParts> {
  const { strategy, effort } = work.options;
  const items = await reviewFiles(work, work.task.files, {
    group: strategy === 'ranked' ? groupByCode : group,
    strategy: STRATEGIES[strategy],
    rounds: strategy === 'single' ? 1 : ROUNDS[effort],
    cache,
    finished: finishedItems(resumed),
  });
  const passes = items.map(({ findings }) => findings);
  const clusters = await clusterPasses(work, passes, rememberedIn(cache));
  const { findings, dropped } = collapse(
    strategy === 'ranked' ? await joinAcrossParts(work, cache, items, clusters) : clusters,
  );
  return {
    files: items.map(({ file }) => file),
    findings,
    dropped: [...items.flatMap((item) => item.dropped), ...dropped],
  };
}

/** Two parts of a change may each report one fault at their own end of it. That matters where readers will see both. */
async function joinAcrossParts(work: Work, cache: Cache, items: ReviewItem[], clusters: Cluster[]): Promise<Cluster[]> {
  const leads = (cluster: Cluster): boolean => cluster.some(({ severity }) => atLeast(severity, 'medium'));
  const parts = new Set(items.filter(({ findings }) => leads(findings)).map(({ unit }) => unit));
  if (parts.size < 2) return clusters;
  const joined = await join(work, clusters.filter(leads), rememberedIn(cache));
  return [...joined, ...clusters.filter((cluster) => !leads(cluster))];
}
