import type { Dropped, Finding } from '../finding.ts';
import { buildResult } from '../result.ts';
import type { Reviewer, ReviewResult } from '../reviewer.ts';
import type { ReviewTask, Rule } from '../task/task.ts';
import { partsOf } from './parts.ts';
import { isWhitelisted } from './whitelist.ts';

/** Gives each finding its rule's severity and drops what that rule whitelists, alike for every type of reviewer. */
export function withRules(reviewer: Reviewer): Reviewer {
  return { ...reviewer, review: async (task, control) => applyRules(await reviewer.review(task, control), task) };
}

function applyRules(result: ReviewResult, task: ReviewTask): ReviewResult {
  const rules = new Map(task.files.map((file) => [file.path, file.rules]));
  const keyOf = (finding: Finding): string => JSON.stringify([finding.path, finding.start_line, finding.content]);
  const secrets = new Set(task.findings.map(keyOf));
  const parts = partsOf(result, task);
  const findings: Finding[] = [];
  const dropped: Dropped[] = [...parts.dropped];
  for (const found of parts.findings) {
    const rule = secrets.has(keyOf(found)) ? undefined : ruleOf(found, rules.get(found.path) ?? []);
    const finding = rule ? { ...found, rule: rule.name, severity: rule.severity ?? found.severity } : found;
    if (rule?.whitelist && isWhitelisted(finding.existing_code, rule.whitelist)) {
      dropped.push({ ...finding, dropped_by: 'whitelist', drop_reason: `the rule ${rule.name} allows this call` });
    } else {
      findings.push(finding);
    }
  }
  return buildResult(task, { ...parts, findings, dropped });
}

/** A finding that names no rule falls under the user's rule if that is all that its reviewer was asked to check. */
function ruleOf(finding: Finding, rules: Rule[]): Rule | undefined {
  if (finding.rule) return rules.find((rule) => rule.name === finding.rule);
  return rules.length === 1 && rules[0]?.layer !== 'built-in' ? rules[0] : undefined;
}
