import * as z from 'zod';

/** Most severe first. */
export const SEVERITIES = ['blocker', 'high', 'medium', 'low'] as const;
export const CATEGORIES = ['correctness', 'security', 'performance', 'maintainability', 'style'] as const;
export type Severity = (typeof SEVERITIES)[number];
export type Category = (typeof CATEGORIES)[number];
/** `left` is the code before the change, `right` the code after it. */
export type Side = 'left' | 'right';

export const findingSchema = z.object({
  /** The file's path after the change, on either side. */
  path: z.string(),
  side: z.enum(['left', 'right']).describe('left: the lines are those from before the change'),
  start_line: z.int().min(0).describe('both lines are 0 when the finding could not be placed'),
  end_line: z.int().min(0),
  severity: z.enum(SEVERITIES),
  category: z.enum(CATEGORIES),
  content: z.string(),
  /** The code that it is about, with LF between lines and none at the end. */
  existing_code: z.string(),
  /** Replaces `existing_code`. It can be applied only where that equals the placed lines exactly. */
  suggestion_code: z.string().optional(),
  confidence: z.number().min(0).max(1).optional(),
  /** The name of the rule that it falls under. */
  rule: z.string().optional(),
  /** How many independent finders raised it. */
  votes: z.int().optional(),
  /** The stage that was to set its confidence failed, so the reviewer's cut leaves it alone. */
  unverified: z.boolean().optional(),
  /** A remark of ours for the reader, such as why it is unplaced or was downgraded. */
  note: z.string().optional(),
});
export type Finding = z.infer<typeof findingSchema>;

export const commentSchema = z.object({
  id: z.string(),
  ...findingSchema.shape,
  /** Tells its code from equal code elsewhere in the file. With hashes of its neighbours, another quote of it is known. */
  surroundings: z
    .object({ hash: z.string(), copies: z.int(), above: z.string().optional(), below: z.string().optional() })
    .optional(),
});
export type Comment = z.infer<typeof commentSchema>;

/** A candidate that did not become a comment. */
export const droppedSchema = findingSchema.extend({
  dropped_by: z.enum(['duplicate', 'reflection', 'verifier', 'confidence', 'severity', 'evidence', 'whitelist']),
  drop_reason: z.string(),
});
export type Dropped = z.infer<typeof droppedSchema>;

export const fileOutcomeSchema = z.object({
  path: z.string(),
  /** `skipped` is left out on purpose. Source that could not be reviewed, for any reason, is `failed`. */
  status: z.enum(['reviewed', 'skipped', 'failed']),
  reason: z.string().optional(),
  /** Set on a failed file whose review was under way when a limit or a lost finding cut it short. */
  partial: z.boolean().optional(),
});
export type FileOutcome = z.infer<typeof fileOutcomeSchema>;

export function atLeast(severity: Severity, threshold: Severity): boolean {
  return SEVERITIES.indexOf(severity) <= SEVERITIES.indexOf(threshold);
}

/** The one rule of every confidence cut. A finding that states no confidence counts as even odds. */
export function meetsConfidence({ confidence }: { confidence?: number | null }, cut: number): boolean {
  return (confidence ?? 0.5) >= cut;
}

export function isPlaced(finding: { start_line: number }): boolean {
  return finding.start_line > 0;
}
