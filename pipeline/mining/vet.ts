// Has the judge's model check each mined reference against the code, and word it as a review comment.
import * as z from 'zod';
import { block, paragraphs } from '../../change/render.ts';
import { maskSecrets } from '../../change/secrets.ts';
import { plural } from '../../common/text.ts';
import { openVerdictCache } from '../../judge/cache.ts';
import { askAll, describeJudge, type JudgeAnswer } from '../../judge/judge.ts';
import { type Form, judgeBy, prompt } from '../../judge/model-judge.ts';
import { createBudget, withBudget } from '../../models/budget.ts';
import { createModel } from '../../models/client.ts';
import { parseArguments, toolSpec } from '../../models/tools.ts';
import type { Usage } from '../../models/usage.ts';
import { requireRole } from '../../reviewers/config/load.ts';
import { workFolders } from '../folders.ts';
import { type Lab, type LabOptions, trackProgress } from '../lab.ts';
import { budgetLimits } from '../ledger.ts';
import { leaveOut, type MinedChange, type Mining } from './changes.ts';

export type VetOptions = Pick<LabOptions, 'workDir' | 'judgeConcurrency' | 'budgetTokens'>;

export interface Vetted {
  /** Without the rejected references. A change that is left with none goes too: it is not known to be clean. */
  changes: MinedChange[];
  model: string;
  usage: Usage;
}

const answerSchema = z.object({
  analysis: z.string().default('').describe('what the code shows, condition by condition'),
  sound: z.boolean(),
  text: z.string().trim().min(1),
});

const FORM: Form = {
  tool: toolSpec('submit_reference', 'Say whether the candidate is sound, and word it.', answerSchema),
  read(call) {
    const parsed = parseArguments(answerSchema, call);
    return 'error' in parsed ? parsed : { same: [parsed.value.sound], reason: parsed.value.text };
  },
};

/** Fails now, before any mining, if there is no model. Answers are kept, so a second build pays only for new ones. */
export async function openVetting(
  lab: Lab<VetOptions>,
): Promise<(mining: Mining, mined: MinedChange[]) => Promise<Vetted>> {
  const { options, signal } = lab;
  const [model, limits] = [createModel(requireRole(lab.config, 'judge')), budgetLimits(lab)];
  await model.ready?.();
  const held = limits ? withBudget(model, createBudget(limits)) : model;
  const judge = judgeBy(held, prompt('vet'), FORM, ({ comment, references }) =>
    paragraphs(block('candidate', comment), ...references),
  );
  const cache = openVerdictCache(workFolders(options.workDir).verdicts, judge.identity);
  const progress = (total: number): ReturnType<typeof trackProgress> => trackProgress(lab, 'References', total);

  return async (mining, mined) => {
    const questions = mined.flatMap(({ references }) =>
      references.map(({ path, side, start_line, end_line, text, evidence }) => ({
        comment: `${path}, ${side === 'left' ? 'removed ' : ''}lines ${start_line}-${end_line}\n\n${text}`,
        references: [evidence],
      })),
    );
    const asking = { judge, cache, progress, signal, concurrency: options.judgeConcurrency };
    const { answers, usage, warnings } = await askAll(questions, asking);
    for (const warning of warnings) lab.log(`Warning: ${warning}`);
    const open = answers.filter(({ same }) => !same);
    if (open[0]) {
      const rest = 'Nothing was written. The same command asks about those again.';
      throw new Error(`The model left ${plural(open.length, 'reference')} undecided (${open[0].reason}). ${rest}`);
    }
    const changes = mined.map((change) => ({
      ...change,
      references: change.references.flatMap((reference) => {
        const { same, reason } = answers.shift() as JudgeAnswer;
        if (same?.[0]) return { ...reference, text: maskSecrets(reason), origin: 'model' as const };
        return leaveOut(mining, 'references', 'the model found it unsound') ?? [];
      }),
    }));
    return { changes: changes.filter(({ references }) => references[0]), model: describeJudge(judge.identity), usage };
  };
}
