import { atLeast, type Dropped, type Finding, type Severity } from '../change/finding.ts';
import type { ReviewTask, Rule } from '../change/task.ts';
import { buildResult, partsOf } from './result.ts';
import type { Reviewer, ReviewResult } from './reviewer.ts';

type Graded = Pick<Finding, 'severity' | 'existing_code'>;

/** The least severity that is kept. No cut hides a finding from the gate. */
export function severityCut(dropBelow: Severity = 'low', gate: Severity = 'blocker'): Severity {
  return atLeast(dropBelow, gate) ? gate : dropBelow;
}

/**
 * Gives each finding its rule's severity and drops what that rule whitelists, alike for every type of reviewer. What
 * is then less severe than `cut` is dropped too, except a secret.
 */
export function withRules(reviewer: Reviewer, cut?: Severity): Reviewer {
  return { ...reviewer, review: async (task, control) => applyRules(await reviewer.review(task, control), task, cut) };
}

export function applyRules(result: ReviewResult, task: ReviewTask, cut: Severity = 'low'): ReviewResult {
  const keyOf = (finding: Finding): string => JSON.stringify([finding.path, finding.start_line, finding.content]);
  const secrets = new Set(task.findings.map(keyOf));
  const ruleOf = (found: Finding): Rule | undefined =>
    secrets.has(keyOf(found)) ? undefined : rulesFor(task, found.path).find(({ name }) => name === found.rule);
  const graded = <T extends Finding>(found: T): T => ({
    ...found,
    severity: ruleOf(found)?.severity ?? found.severity,
  });
  const parts = partsOf(result, task);
  const findings: Finding[] = [];
  const dropped: Dropped[] = parts.dropped.map(graded);
  for (const finding of parts.findings.map(graded)) {
    const rule = ruleOf(finding);
    if (rule && allows(rule, finding)) {
      dropped.push({ ...finding, dropped_by: 'whitelist', drop_reason: `the rule ${rule.name} allows this call` });
    } else if (!atLeast(finding.severity, cut) && !secrets.has(keyOf(finding))) {
      dropped.push({ ...finding, dropped_by: 'severity', drop_reason: `below ${cut}` });
    } else {
      findings.push(finding);
    }
  }
  return buildResult(task, { ...parts, findings, dropped });
}

/** The rules that a finding at this path can name. Outside the reviewed files, that is any of theirs. */
export function rulesFor({ files }: ReviewTask, path: string): Rule[] {
  return files.find((file) => file.path === path)?.rules ?? [...new Set(files.flatMap(({ rules }) => rules))];
}

function allows({ whitelist }: Rule, { existing_code }: Graded): boolean {
  return whitelist !== undefined && isWhitelisted(existing_code, whitelist);
}

/** Whether the finding would be lowered or dropped under this rule. */
export function weakens(rule: Rule, finding: Graded): boolean {
  return !atLeast(rule.severity ?? finding.severity, finding.severity) || allows(rule, finding);
}

/** A finding that names no rule falls under the only one that it can mean. That is a guess, so it may not weaken it. */
export function impliedRule(finding: Graded, [rule, other]: Rule[]): Rule | undefined {
  return rule && !other && rule.layer !== 'built-in' && !weakens(rule, finding) ? rule : undefined;
}

const STRING_OR_COMMENT = /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(?:\/\/|#) .*/g;
/** A name, with the parenthesis that makes it a call if there is one; or a parenthesis alone. */
const TOKEN = /([\p{L}\p{N}_$.]+(?:(?:::|->|\?\.)[\p{L}\p{N}_$.]+)*)(!?\s*\()?|[()]/gu;
const KEYWORDS = new Set('if elif for foreach while switch catch return await not and or in func function'.split(' '));

/** The calls that are no argument of another call, and not chained to one. */
function outermostCalls(code: string): string[] {
  const calls: string[] = [];
  const open: boolean[] = [];
  for (const [token, name, parenthesis] of code.replace(STRING_OR_COMMENT, '""').matchAll(TOKEN)) {
    if (token === ')') open.pop();
    else if (!name || parenthesis) {
      const isCall = name !== undefined && !KEYWORDS.has(name);
      const inCall = open.at(-1) === true;
      if (isCall && !inCall && !name.startsWith('.')) calls.push(name);
      open.push(isCall || inCall);
    }
  }
  return calls;
}

/** `log.Debug` matches that call with anything before it, such as `s.log.Debug`, and `log.*` any call on `log`. */
function matches(call: string, entry: string): boolean {
  const bare = (name: string): string => `.${name.replace(/::|->|\?\./g, '.').replace(/^\./, '')}`;
  const wanted = bare(entry.replace(/[(!].*/s, '').trim());
  return wanted.endsWith('*') ? bare(call).includes(wanted.slice(0, -1)) : bare(call).endsWith(wanted);
}

/** Whether the code makes whitelisted calls and no others beside them, which the finding might be about. */
export function isWhitelisted(code: string, whitelist: string[]): boolean {
  const calls = outermostCalls(code);
  return calls.length > 0 && calls.every((call) => whitelist.some((entry) => matches(call, entry)));
}
