import { lstat } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { parseData, readData, validate } from '../../common/data-file.ts';
import { UsageError } from '../../common/errors.ts';
import { readLimited } from '../../common/files.ts';
import { LIMITS } from '../../common/limits.ts';
import { POLICY_FILE, type Policy, policySchema } from './policy.ts';
import type { TaskOptions } from './request.ts';
import type { Rule } from './task.ts';

export interface Layer {
  name: Exclude<Rule['layer'], 'built-in'>;
  policy: Policy;
}

export interface Layers {
  /** The user's layers, strongest first. */
  layers: Layer[];
  /** Their settings joined: the strongest one's value, and every layer's exclusions and rules. */
  policy: Policy;
}

export async function policyOnDisk(root: string): Promise<Buffer | undefined> {
  const path = join(root, POLICY_FILE);
  return (await lstat(path).catch(() => undefined)) && readLimited(path, LIMITS.configBytes);
}

/** Reads the rule files and joins them with the repository's policy, whose bytes are given. */
export async function loadLayers(options: TaskOptions, bytes?: Buffer, name = POLICY_FILE): Promise<Layers> {
  const data = bytes ? parseData(z.looseObject({}, 'must be a mapping of settings'), bytes, name) : {};
  for (const key of options.configKeys ?? []) delete data[key];
  const read = async (file: string | Policy | undefined): Promise<Policy> => {
    if (file === '') throw new UsageError('The name of a rule file is empty');
    return typeof file === 'string' ? readData(policySchema, file) : (file ?? { rules: [] });
  };
  const layers: Layer[] = [
    { name: 'rule-file', policy: await read(options.ruleFile) },
    { name: 'repository', policy: validate(policySchema, data, name) },
    { name: 'global', policy: await read(options.globalRuleFile) },
  ];
  const policies = layers.map((layer) => layer.policy);
  return {
    layers,
    policy: {
      ...Object.assign({}, ...policies.toReversed()),
      exclude: policies.flatMap((policy) => policy.exclude ?? []),
      rules: policies.flatMap((policy) => policy.rules),
    },
  };
}
