// Rewrites the files that are derived from the schemas. Run it with: npm run generate
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import * as z from 'zod';
import { packagePath } from '../../common/package.ts';
import { PRESETS } from '../../models/presets.ts';
import { printedResultSchema } from '../../reviewers/daily/printed.ts';
import { agentReplySchema, agentRequestSchema } from '../../reviewers/external/protocol.ts';
import { policySchema } from '../../reviewers/task/policy.ts';
import { configSchema } from './schema.ts';
import { SETTINGS, valueName } from './settings.ts';

const SCHEMAS = {
  policy: policySchema,
  config: configSchema,
  result: printedResultSchema,
  'agent-request': agentRequestSchema,
  'agent-reply': agentReplySchema,
};

const MANUAL = 'docs/configuration.md';

function table(header: string[], rows: unknown[][]): string {
  return [header, header.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |\n`).join('');
}

function keyTable(sections: string[]): string {
  const rows = SETTINGS.filter(({ section }) => sections.includes(section)).map((setting) => {
    const { key, fallback = '', schema } = setting;
    return [`\`${key}\``, valueName(setting).replaceAll('|', ', '), fallback, schema.description];
  });
  return table(['Key', 'Takes', 'Default', 'Meaning'], rows);
}

function providerTable(): string {
  const rows = Object.entries(PRESETS).map(([name, { settings, keyVariable }]) =>
    [name, settings.base_url, settings.protocol, keyVariable].map((cell) => (cell ? `\`${cell}\`` : 'none')),
  );
  return table(['Provider', 'Base URL', 'Protocol', 'Key variable'], rows);
}

/** Content by path from the package root. In the manual, only the tables between the markers are replaced. */
export function generatedFiles(): Record<string, string> {
  const schemas = Object.entries(SCHEMAS).map(([name, schema]) => [
    `schemas/${name}.schema.json`,
    `${JSON.stringify(z.toJSONSchema(schema, { target: 'draft-7', io: 'input' }), null, 2)}\n`,
  ]);
  const manual = readFileSync(packagePath(MANUAL), 'utf8').replace(
    /(<!-- (?:keys: (.+)|providers) -->\n)[\s\S]*?(?=<!-- end -->)/g,
    (_, marker: string, sections?: string) => marker + (sections ? keyTable(sections.split(' ')) : providerTable()),
  );
  return { ...Object.fromEntries(schemas), [MANUAL]: manual };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [path, content] of Object.entries(generatedFiles())) writeFileSync(packagePath(path), content);
}
