// ReviewBench (github.com/review-bench/ReviewBench): a clone's golden files, and the findings that its judge takes.

import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { UsageError } from '../common/errors.ts';
import { digest } from '../common/identity.ts';
import { byPlace, type Dataset, gitPath, type PullRequest, parsePrUrl, prKey, type Reference } from './dataset.ts';
import { commit, label, readJson, text } from './json.ts';

export const GOLDEN_FOLDER = 'golden';
const MANIFEST = join('corpus', 'manifest.json');

/** Its authors' mirrors keep the commits that a force-push has taken from the repositories themselves. */
export const REVIEWBENCH_REPO_URL = 'https://github.com/review-bench/{owner}_{name}.git';

const place = { repo: z.string(), pr_number: z.int() };
const urlOf = (pr: { repo: string; pr_number: number }): string => `${pr.repo}/pull/${pr.pr_number}`;

/** How golden files and findings name a pull request. */
export const benchPrSchema = z
  .object({ ...place, base: commit, head: commit })
  .refine((pr) => parsePrUrl(urlOf(pr)), 'repo must look like https://github.com/OWNER/NAME, and pr_number be above 0')
  .transform((pr) => ({
    ...(parsePrUrl(urlOf(pr)) as Pick<PullRequest, 'pr_url' | 'repo' | 'number'>),
    source_commit: pr.base,
    target_commit: pr.head,
  }));

/** Its matching has no line test, so a finding without lines still counts. */
const line = z.int32().min(0).nullish();

/** Fields that are not named here, such as the reasons for each label, are ignored. */
const goldenSchema = z.object({
  pr: benchPrSchema,
  findings: z.array(
    z.object({
      file: text,
      start_line: line,
      end_line: line,
      message: text,
      tp_fp: z
        .string()
        .toLowerCase()
        .pipe(z.enum(['tp', 'fp'])),
      severity: label,
      category: label,
      context_required: label,
      producer: label,
      source: z.object({ url: z.string() }).optional().catch(undefined),
    }),
  ),
});

/** The golden files say all that a score depends on. This adds a label. */
const manifestSchema = z.array(z.object({ ...place, language: label })).catch([]);

function originOf(producer: string): Reference['origin'] {
  if (/^human/.test(producer)) return 'human';
  if (/^deterministic/.test(producer)) return 'tool';
  return producer === 'unknown' ? producer : 'model';
}

/** An id starts with the finding's place in its file, since a comment takes the label of the first that it covers. */
function referencesOf({ pr, findings }: z.infer<typeof goldenSchema>): Reference[] {
  return findings.map((finding, index) => {
    const start = finding.start_line || finding.end_line || 0;
    const reference = {
      pr_url: pr.pr_url,
      positive: finding.tp_fp === 'tp',
      path: gitPath(finding.file),
      side: 'right' as const,
      start_line: Math.min(start, finding.end_line || start),
      end_line: Math.max(start, finding.end_line || start),
      content: finding.message,
      category: finding.category,
      context: finding.context_required,
      origin: originOf(finding.producer),
      severity: finding.severity,
      source: finding.source?.url ?? finding.producer,
    };
    return { ref_id: `${String(index + 1).padStart(7, '0')}-${digest(reference, 16)}`, ...reference };
  });
}

export async function readReviewBench(clone: string): Promise<Omit<Dataset, 'format'>> {
  const folder = join(clone, GOLDEN_FOLDER);
  const names = (await readdir(folder)).filter((name) => /^[^.].*\.json$/.test(name)).sort();
  if (names.length === 0) throw new UsageError(`${folder} holds no .json file`);
  const manifest = existsSync(join(clone, MANIFEST)) ? await readJson(manifestSchema, join(clone, MANIFEST)) : [];
  const languages = new Map(manifest.map((entry) => [prKey(urlOf(entry)), entry.language]));
  const read = new Map<string, { name: string; pr: PullRequest; references: Reference[] }>();
  for (const name of names) {
    const golden = await readJson(goldenSchema, join(folder, name));
    const key = prKey(golden.pr.pr_url);
    const earlier = read.get(key);
    if (earlier) throw new UsageError(`${folder} has ${golden.pr.pr_url} twice: ${earlier.name} and ${name}`);
    const pr = { ...golden.pr, language: languages.get(key) ?? 'unknown' };
    read.set(key, { name, pr, references: referencesOf(golden) });
  }
  const all = [...read.values()].sort((a, b) => byPlace(a.pr, b.pr));
  const [prs, references] = [all.map(({ pr }) => pr), all.flatMap((one) => one.references)];
  return { name: 'reviewbench', hash: digest([prs, references]), prs, references };
}

/** One review in the input format of ReviewBench's judge, and the name that ReviewBench gives that file. */
export function findingsFile(
  pr: PullRequest,
  agent: string,
  comments: Pick<Reference, 'path' | 'start_line' | 'end_line' | 'content'>[],
): { name: string; data: object } {
  const repo = pr.pr_url.replace(/\/pull\/\d+$/, '');
  return {
    name: `${pr.repo.replace('/', '_')}_${pr.number}-${pr.target_commit.slice(0, 8)}.json`,
    data: {
      pr: { repo, pr_number: pr.number, base: pr.source_commit, head: pr.target_commit },
      agent,
      // It takes no line 0 and matches by file, so an unplaced comment goes on the first line.
      findings: comments.map(({ path, start_line, end_line, content }) => ({
        file: path,
        start_line: Math.max(1, start_line),
        end_line: Math.max(1, end_line),
        message: content,
        producer: agent,
      })),
    },
  };
}
