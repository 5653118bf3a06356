// Rewrites the files that are derived from the schemas. Run it with: npm run generate
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import * as z from 'zod';
import { policySchema } from '../change/policy.ts';
import { TUNING_KEYS, without } from '../change/tuning.ts';
import { packagePath } from '../common/package.ts';
import { ownDatasetSchema } from '../dataset/own.ts';
import { printedResultSchema } from '../delivery/printed.ts';
import { PRESETS } from '../models/presets.ts';
import { programAt } from '../models/programs/names.ts';
import { configSchema, SETTINGS, type Setting } from '../reviewers/config/settings.ts';
import { agentReplySchema, agentRequestSchema } from '../reviewers/external/protocol.ts';
import { projectOptionsSchema } from '../reviewers/project/options.ts';
import { reviewerSpecSchema } from '../reviewers/spec.ts';

const SCHEMAS = {
  policy: policySchema,
  config: configSchema,
  result: printedResultSchema,
  dataset: ownDatasetSchema,
  'agent-request': agentRequestSchema,
  'agent-reply': agentReplySchema,
};

function table(header: string[], rows: unknown[][]): string {
  return [header, header.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |\n`).join('');
}

const code = (name: unknown): string => `\`${name}\``;

function keyTable(isShown: (setting: Setting) => boolean): string {
  const rows = SETTINGS.filter(isShown).map(({ key, fallback, schema }) => [
    code(key),
    fallback === undefined ? '' : code(fallback),
    schema.description,
  ]);
  return table(['Key', 'Default', 'Meaning'], rows);
}

function agentTable(): string {
  const rows = reviewerSpecSchema.out.options.map(({ shape: { type, ...keys } }) => {
    const name = type instanceof z.ZodDefault ? type.unwrap().value : type.value;
    const cell = (shape: object): string => Object.keys(shape).map(code).join(', ');
    if (name !== 'project') return [code(name), cell(keys) || 'none'];
    return [code(name), `${cell(without(keys, projectOptionsSchema.keyof().options))} and any review option`];
  });
  return table(['`type`', 'Keys'], rows);
}

function providerTable(): string {
  const served = Object.entries(PRESETS).filter(([, { base_url }]) => !programAt(base_url));
  const rows = served.map(([name, { base_url, addressVariable, apiPath, protocol, keyVariable }]) =>
    [name, base_url ?? `$${addressVariable}${apiPath}`, protocol, keyVariable].map((cell) =>
      cell ? code(cell) : 'none',
    ),
  );
  return table(['Provider', 'Base URL', 'Protocol', 'Key variable'], rows);
}

function meaningTable({ shape }: z.ZodObject): string {
  const rows = Object.entries<z.ZodType>(shape).map(([key, { description }]) => [code(key), description]);
  return table(['Key', 'Meaning'], rows);
}

/** What goes between `<!-- NAME -->` and `<!-- end -->` in the manual. */
const TABLES = {
  role: keyTable(({ section }) => section === 'reviewer'),
  tuning: `${TUNING_KEYS.map(code).join(', ')}\n`,
  agents: agentTable(),
  providers: providerTable(),
  policy: meaningTable(z.object(without(policySchema.shape, TUNING_KEYS))),
  rule: meaningTable(policySchema.shape.rules.in.unwrap().unwrap().element),
};

/** Content by path from the package root. */
export function generatedFiles(): Record<string, string> {
  const schemas = Object.entries(SCHEMAS).map(([name, schema]) => [
    `schemas/${name}.schema.json`,
    `${JSON.stringify(z.toJSONSchema(schema, { target: 'draft-7', io: 'input' }), null, 2)}\n`,
  ]);
  const pages = ['docs/agents.md', 'docs/configuration.md', 'docs/reviewing.md'].map((path) => [
    path,
    readFileSync(packagePath(path), 'utf8').replace(
      /<!-- (\w+) -->\n[\s\S]*?<!-- end -->/g,
      (_, name: keyof typeof TABLES) => `<!-- ${name} -->\n${TABLES[name]}<!-- end -->`,
    ),
  ]);
  return Object.fromEntries([...schemas, ...pages]);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [path, content] of Object.entries(generatedFiles())) writeFileSync(packagePath(path), content);
}
