import * as z from 'zod';
import { describeIssues } from '../common/data-file.ts';
import { LIMITS, nestsTooDeep } from '../common/limits.ts';
import type { ToolCall, ToolSpec } from './model.ts';

/** Every request pays for a tool's schema, so it keeps only what tells the model something. */
export function toolSpec(name: string, description: string, schema: z.ZodType): ToolSpec {
  const { $schema: _, ...parameters } = z.toJSONSchema(schema, {
    io: 'input',
    override({ jsonSchema: node }) {
      if (node.additionalProperties === false) delete node.additionalProperties;
      if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
      if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
      if (node.minLength === 1) delete node.minLength;
    },
  });
  return { name, description, parameters };
}

/** The arguments of a call as a JSON object, or what is wrong with them. No arguments are an empty object. */
export function readArguments(json: string): { value: object } | { error: string } {
  let value: unknown;
  try {
    value = JSON.parse(json.trim() || '{}');
  } catch {
    return { error: 'not valid JSON' };
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return { error: 'not a JSON object' };
  return nestsTooDeep(value) ? { error: `nested deeper than ${LIMITS.nesting} levels` } : { value };
}

/** Models write null for a field that they mean to leave out. */
function withoutNulls(value: object): unknown {
  return JSON.parse(JSON.stringify(value, (_, part) => part ?? undefined));
}

/** Checks a call against its tool's schema. The error is written for the model, so that it can try again. */
export function parseArguments<T>(schema: z.ZodType<T>, call: ToolCall): { value: T } | { error: string } {
  const read = readArguments(call.arguments);
  if ('error' in read) return { error: `The arguments of ${call.name} are ${read.error}.` };
  const result = schema.safeParse(withoutNulls(read.value));
  if (result.success) return { value: result.data };
  return { error: `Invalid arguments for ${call.name}: ${describeIssues(result.error)}` };
}
