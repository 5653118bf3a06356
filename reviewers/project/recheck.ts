// Asks whether earlier findings, whose code has changed, are fixed.
import PQueue from 'p-queue';
import * as z from 'zod';
import type { Finding } from '../../change/finding.ts';
import { fileRows, maxPieceTokens, renderRows } from '../../change/pieces.ts';
import { bestMatches, pagesOf, textOf } from '../../change/place.ts';
import { block, idOf, languageOf, paragraphs, renderFindings } from '../../change/render.ts';
import type { ReviewTask } from '../../change/task.ts';
import { chunks, groupBy } from '../../common/collections.ts';
import { messageOf } from '../../common/errors.ts';
import { scope } from '../../common/signals.ts';
import { createBudget } from '../../models/budget.ts';
import { createModel } from '../../models/client.ts';
import { addUsage, NO_USAGE, type Usage } from '../../models/usage.ts';
import { defined, resolveRoles } from '../config/roles.ts';
import type { ReviewControl } from '../reviewer.ts';
import type { ReviewerEnvironment, ReviewerSpec } from '../spec.ts';
import { converse } from './loop.ts';
import { withDefaults } from './options.ts';
import { finalTool, readTools } from './tools.ts';
import { CONSEQUENCES, optional, type Work, workOn } from './work.ts';

/** A finding, and about where its code is now. Line 0 stands for anywhere in its file. */
export interface Suspect {
  finding: Finding;
  start: number;
  end: number;
}

type Place = Pick<Finding, 'path' | 'side' | 'start_line' | 'end_line' | 'existing_code'>;
type Rechecked = { isFixed: boolean; reason: string; place?: Place };

/** What a finding and the code around it may take. */
const TOKENS_EACH = 2500;
const AROUND = 20;
const LINES_OF_A_FILE = 150;

const verdictSchema = z.object({
  id: z.string(),
  reason: z.string().trim().min(1),
  verdict: z.enum(['fixed', 'open']),
  existing_code: z.string().optional().describe('for an open one: the lines that hold the problem now'),
  path: z.string().optional().describe('only if those are in another file'),
});

async function codeNow({ source }: Work, path: string, suspects: Suspect[]): Promise<string> {
  const text = await source.read(path, 'right');
  if (text === undefined) return `== ${JSON.stringify(path)}\n(this file no longer exists)`;
  const all = fileRows(text);
  const rows = all.filter(({ line }) =>
    suspects.some(({ start, end }) =>
      start ? line >= start - AROUND && line <= end + AROUND : line <= LINES_OF_A_FILE,
    ),
  );
  return `== ${JSON.stringify(path)}, ${all.length} lines in all\n${renderRows(rows)}`;
}

async function placeOf({ source }: Work, suspect: Suspect, path: string, quote = ''): Promise<Place | undefined> {
  const pages = (await pagesOf(source, path)).filter(({ side }) => side === 'right');
  const [match] = quote.trim() ? bestMatches(pages, quote, { start_line: suspect.start }) : [];
  return match && { path, side: 'right', start_line: match.start, end_line: match.end, existing_code: textOf(match) };
}

/** The verdict on each suspect that got one. A conversation that fails gives none, so its findings stay open. */
async function recheck(work: Work, suspects: Suspect[]): Promise<Map<Suspect, Rechecked>> {
  const verdicts = new Map<Suspect, Rechecked>();
  const ask = async (batch: Suspect[]): Promise<void> => {
    const schema = z.object({ verdicts: z.array(verdictSchema) });
    const submit = finalTool('submit_recheck', 'Give every verdict.', schema, async (answer) => {
      const given = batch.map((_, at) => answer.verdicts.filter(({ id }) => id === idOf(at)));
      if (given.some(({ length }) => length !== 1)) {
        throw new Error(`Give one verdict for each of ${batch.map((_, at) => idOf(at)).join(', ')}.`);
      }
      for (const [at, suspect] of batch.entries()) {
        const [{ verdict, reason, existing_code, path }] = given[at] as [z.infer<typeof verdictSchema>];
        const place = await placeOf(work, suspect, path || suspect.finding.path, existing_code);
        verdicts.set(suspect, { isFixed: verdict === 'fixed', reason, place });
      }
    });
    const files = [...groupBy(batch, ({ finding }) => finding.path)].map(([path, own]) => codeNow(work, path, own));
    const comments = renderFindings(batch.map(({ finding, start }) => ({ ...finding, start_line: start })));
    await converse(work, {
      stage: 'recheck',
      model: work.models.reflection,
      system: work.prompts.render('recheck', { language: languageOf(work.task) }),
      opening: [
        { role: 'user', text: paragraphs(comments, block('code_now', paragraphs(...(await Promise.all(files))))) },
      ],
      tools: [...readTools(work), submit],
      maxTurns: 10,
    });
  };
  const atOnce = Math.ceil(maxPieceTokens(work.models.reflection) / TOKENS_EACH);
  await Promise.all(chunks(suspects, atOnce).map((batch) => optional(work, 'recheck', () => ask(batch))));
  return verdicts;
}

export interface Rechecks {
  verdicts: Map<Suspect, Rechecked>;
  warnings: string[];
  failed_stages: { stage: string; count: number }[];
  usage: Usage;
}

/** Asks the model that checks this agent's findings, or the configured one for an agent that has none. Never rejects. */
export async function recheckAll(
  task: ReviewTask,
  suspects: Suspect[],
  { spec, environment, control }: { spec: ReviewerSpec; environment: ReviewerEnvironment; control: ReviewControl },
): Promise<Rechecks> {
  const done: Rechecks = { verdicts: new Map(), warnings: [], failed_stages: [], usage: NO_USAGE };
  if (suspects.length === 0) return done;
  const degrade = (stage: keyof typeof CONSEQUENCES, cause = ''): void => {
    done.warnings = [`${CONSEQUENCES[stage]}. ${cause}`.trim()];
    done.failed_stages = [{ stage, count: (done.failed_stages[0]?.count ?? 0) + 1 }];
  };
  const options = withDefaults(defined(environment.options));
  const limit = scope(control.signal, { seconds: options.timeout * 60, name: '--timeout' });
  try {
    const model = createModel(
      resolveRoles(spec.type === 'project' ? spec : { type: 'project' }, environment).reflection,
    );
    await model.ready?.();
    const emit: Work['emit'] = (event) => {
      if (event.type === 'model_call') done.usage = addUsage(done.usage, event.usage);
      control.emit(event);
    };
    const budget = createBudget({ name: '--budget-tokens', tokens: options.budget_tokens }, control.budget);
    const own = { unit: 'earlier findings', signal: limit.signal, budget, emit, warn: () => {}, stop: limit.abort };
    const requests = new PQueue({ concurrency: options.max_concurrency });
    done.verdicts = await recheck({ ...workOn(task, model, own, options), requests, degrade }, suspects);
  } catch (error) {
    degrade('recheck', messageOf(error));
  } finally {
    limit.close();
  }
  return done;
}
