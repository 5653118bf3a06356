import * as z from 'zod';
import type { Message } from '../../../models/model.ts';
import type { Finding } from '../../finding.ts';
import { converse } from '../agent/loop.ts';
import { finalTool } from '../agent/tool.ts';
import { locate } from '../location/choose.ts';
import { pagesOf } from '../location/match.ts';
import { readTools } from '../tools/read.ts';
import { languageOf } from '../view/opening.ts';
import { renderFindings } from '../view/render.ts';
import { drop, type Outcome, optional, type Work } from '../work.ts';

const verificationSchema = z.object({
  evidence: z.string().trim().min(1).describe('the consecutive lines of code that decide it'),
  evidence_path: z.string().optional().describe("their file, if not the comment's"),
  reason: z.string(),
  refuted: z.boolean(),
  confidence: z.number().min(0).max(1).describe('the probability that the comment is right'),
});

/**
 * Tries to refute one candidate in a fresh context. A verdict counts only if the code that it quotes exists. If there is
 * no verdict, the candidate stays, without a confidence, so that no cut can hide it.
 */
export async function verify(
  work: Work,
  opening: Message[],
  candidate: Finding,
  onReply: () => void,
): Promise<Outcome> {
  const verdicts: z.infer<typeof verificationSchema>[] = [];
  const submit = finalTool('submit_verification', 'Give the verdict.', verificationSchema, async (verdict) => {
    const path = verdict.evidence_path || candidate.path;
    if (locate(await pagesOf(work.source, path), verdict.evidence).length === 0) {
      throw new Error(`That evidence is not in ${path}. Copy consecutive lines exactly, and give their evidence_path.`);
    }
    verdicts.push(verdict);
  });
  await optional(work, 'Verification failed, so its comment is kept unchecked', () =>
    converse(work, {
      stage: 'verification',
      system: work.prompts.render('verifier', { language: languageOf(work.task) }),
      opening: [...opening, { role: 'user', text: renderFindings([candidate]) }],
      tools: [...readTools(work), submit],
      maxTurns: 20,
      onReply,
    }),
  );
  const verdict = verdicts.at(-1);
  const remarked = (remark: string): Finding => ({
    ...candidate,
    confidence: verdict?.confidence,
    note: [candidate.note, remark].filter(Boolean).join('\n'),
  });
  if (!verdict?.refuted) return { findings: [remarked(verdict?.reason ?? 'Not verified.')], dropped: [] };
  // Beside a refutation, some models give their confidence in the refutation.
  const confidence = Math.min(verdict.confidence, 1 - verdict.confidence);
  return {
    findings: [],
    dropped: [drop({ ...candidate, confidence }, 'verifier', `${verdict.reason}\n${verdict.evidence}`)],
  };
}
