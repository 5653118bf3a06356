import { readFileSync } from 'node:fs';
import { packagePath } from '../common/package.ts';
import { checklistName, matcher } from './file-names.ts';
import type { FileOutcome } from './finding.ts';
import { locate, pathFromRoot } from './git/repository.ts';
import { type Layers, loadLayers, type RuleLayer } from './policy.ts';
import { type PolicyFile, policyOnDisk } from './policy-file.ts';
import { maskSecrets } from './secrets.ts';
import type { ReviewTask, Rule, TaskOptions } from './task.ts';

export interface RuleVerdict {
  rule: Rule;
  applies: boolean;
  reason: string;
}

const checklists = new Map<string, Rule>();

export function checklistFor(path: string): Rule {
  const name = checklistName(path) ?? 'general';
  const rule = checklists.get(name) ?? {
    name,
    layer: 'built-in',
    prompt: readFileSync(packagePath('change/checklists', `${name}.md`), 'utf8').trim(),
  };
  checklists.set(name, rule);
  return rule;
}

/** Weighs every rule for a path. The matching rules of the first layer that has one apply, beside the checklist. */
export function ruleBook(layers: RuleLayer[]): (path: string) => RuleVerdict[] {
  const entries = layers.flatMap(({ name: layer, policy }) =>
    policy.rules.map(({ files = ['**'], replace_builtin: replaces, archived, ...fields }) => ({
      rule: { ...fields, prompt: maskSecrets(fields.prompt.trim()), layer },
      globs: files.join(', '),
      matches: matcher(files),
      replaces,
      archived,
    })),
  );
  return (path) => {
    const matching = entries.filter((entry) => !entry.archived && entry.matches(path));
    const winner = matching[0]?.rule.layer;
    const verdicts = entries.map((entry): RuleVerdict => {
      const { rule, globs } = entry;
      if (entry.archived) return { rule, applies: false, reason: 'it is archived' };
      if (!matching.includes(entry)) return { rule, applies: false, reason: `the path does not match ${globs}` };
      if (rule.layer === winner) return { rule, applies: true, reason: `the path matches ${globs}` };
      return { rule, applies: false, reason: `the path matches ${globs}, but the ${winner} layer comes first` };
    });
    const replacer = matching.find(({ rule, replaces }) => replaces && rule.layer === winner)?.rule.name;
    const reason = replacer ? `the rule ${replacer} replaces it` : 'it is the checklist for this kind of file';
    return [...verdicts, { rule: checklistFor(path), applies: !replacer, reason }];
  };
}

/** The user's rules that applied to a file that was reviewed. */
export function rulesApplied(task: ReviewTask, outcomes: FileOutcome[]): Pick<Rule, 'name' | 'owner' | 'severity'>[] {
  const reviewed = new Set(outcomes.filter(({ status }) => status === 'reviewed').map(({ path }) => path));
  const rules = task.files
    .flatMap(({ path, rules }) => (reviewed.has(path) ? rules : []))
    .filter(({ layer }) => layer !== 'built-in');
  const byName = new Map(rules.map(({ name, owner, severity }) => [name, { name, owner, severity }]));
  return [...byName.values()];
}

/** The policy as the working tree has it now. */
export async function openPolicy(options: TaskOptions): Promise<Layers & { root: string; file?: PolicyFile }> {
  const { root } = await locate(options.repo);
  const file = await policyOnDisk(root);
  return { root, file, ...(await loadLayers(options, file)) };
}

/** Says of every rule whether it applies to a path, and why. The file need not exist. */
export async function explainRules(
  options: TaskOptions,
  typed: string,
): Promise<{ path: string; rules: (Rule & Omit<RuleVerdict, 'rule'>)[] }> {
  const location = await locate(options.repo);
  const { layers } = await loadLayers(options, await policyOnDisk(location.root));
  const path = pathFromRoot(location, typed);
  return { path, rules: ruleBook(layers)(path).map(({ rule, ...verdict }) => ({ ...rule, ...verdict })) };
}
